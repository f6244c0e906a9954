"""Input that could not be used, kept with its reason and place."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select
from xxhash import xxh3_64_hexdigest

from earlybell.errors import EarlybellError
from earlybell.events import Rejection
from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.schema.core import rejections

_BY_PLACE = func.length(rejections.c.place), rejections.c.place  # Line 9 before line 10.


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
    order = rejections.c.time, *_BY_PLACE
    return [KeptAside(*row) for row in connection.execute(select(rejections).order_by(*order))]


def chosen_rejections(connection: Connection, ids: Sequence[str]) -> list[KeptAside]:
    """With no ids, all of them."""
    if not ids:
        return kept_aside(connection)
    rows = connection.execute(select(rejections).where(among(rejections.c.id, ids)))
    kept = {row.id: KeptAside(*row) for row in rows}
    if unknown := [id_ for id_ in ids if id_ not in kept]:
        raise EarlybellError(f"There is no rejection {', '.join(unknown)}.")
    return [kept[id_] for id_ in ids]


def newest_rejections(connection: Connection, limit: int) -> list[KeptAside]:
    """Without their texts, which may be long."""
    query = select(*rejections.c[:-1]).order_by(rejections.c.time.desc(), *_BY_PLACE).limit(limit)
    return [KeptAside._make((*row, b"")) for row in connection.execute(query)]


def count_rejections(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(rejections)) or 0


def discard(connection: Connection, ids: Sequence[str]) -> None:
    if ids:
        statement = delete(rejections).where(rejections.c.id == bindparam("kept"))
        connection.execute(statement, [{"kept": each} for each in ids])
