"""Low, raised and high risk. The edges follow the alert floor that the agents last ran with."""

from typing import NamedTuple

from sqlalchemy import Connection, Double, cast, func, select

from earlybell.store.engine.database import write_meta
from earlybell.store.schema.core import meta

_USUAL_FLOOR, _USUAL_HIGH = 0.45, 0.7
_NAME = "alert floor"
FLOOR = func.coalesce(
    select(cast(meta.c.value, Double)).where(meta.c.name == _NAME).scalar_subquery(), _USUAL_FLOOR
)


class Bands(NamedTuple):
    raised: float  # The alert floor.

    @property
    def high(self) -> float:
        """0.7 at the usual floor, and always the same share of the way from the floor to 1."""
        return round(1 - (1 - self.raised) * (1 - _USUAL_HIGH) / (1 - _USUAL_FLOOR), 6)

    def of(self, risk: float) -> str:
        return "low" if risk < self.raised else "raised" if risk < self.high else "high"


def read_bands(connection: Connection) -> Bands:
    return Bands(connection.execute(select(FLOOR)).scalar_one())


def record_floor(connection: Connection, floor: float) -> None:
    write_meta(connection, _NAME, repr(floor))
