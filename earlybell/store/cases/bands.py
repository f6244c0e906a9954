"""Low, raised and high risk. The edges follow the alert floor that the agents last ran with."""

from typing import NamedTuple

from sqlalchemy import Connection, Double, cast, func, select

from earlybell.store.engine.database import write_meta
from earlybell.store.schema.core import meta
from earlybell.store.state.records import USUAL_FLOOR, high_risk

_NAME = "alert floor"
FLOOR = func.coalesce(
    select(cast(meta.c.value, Double)).where(meta.c.name == _NAME).scalar_subquery(), USUAL_FLOOR
)


class Bands(NamedTuple):
    raised: float  # The alert floor.

    @property
    def high(self) -> float:
        return high_risk(self.raised)

    def of(self, risk: float) -> str:
        return "low" if risk < self.raised else "raised" if risk < self.high else "high"


def read_bands(connection: Connection) -> Bands:
    return Bands(connection.execute(select(FLOOR)).scalar_one())


def record_floor(connection: Connection, floor: float) -> None:
    write_meta(connection, _NAME, repr(floor))
