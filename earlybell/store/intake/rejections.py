"""Input that could not be used, kept with its reason and place."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select
from xxhash import xxh3_64_hexdigest

from earlybell.events import Rejection
from earlybell.store.engine.database import put
from earlybell.store.schema.core import rejections


class KeptAside(NamedTuple):
    id: str
    time: float
    source: str
    place: str
    reason: str
    text: bytes


def keep_aside(connection: Connection, rejected: Sequence[Rejection], now: float) -> None:
    """The same text from the same place is kept once, however often it comes."""
    rows = [(xxh3_64_hexdigest(each.place.encode() + each.text), now, *each) for each in rejected]
    put(connection, rejections, rows, replace=False)


def kept_aside(connection: Connection) -> list[KeptAside]:
    order = rejections.c.time, func.length(rejections.c.place), rejections.c.place
    return [KeptAside(*row) for row in connection.execute(select(rejections).order_by(*order))]


def discard(connection: Connection, ids: Sequence[str]) -> None:
    if ids:
        statement = delete(rejections).where(rejections.c.id == bindparam("kept"))
        connection.execute(statement, [{"kept": each} for each in ids])
