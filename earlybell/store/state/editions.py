"""Tells a process that only reads when what it holds, or shows, is out of date."""

from typing import Literal
from uuid import uuid4

from sqlalchemy import Connection, func, select

from earlybell.store.engine.database import read_meta, write_meta
from earlybell.store.schema.core import aliases, forgotten

# "sight": someone may see less than they did. "sessions": someone has been signed out.
# "records": a student has been erased.
Ending = Literal["sight", "sessions", "records"]


def identities_edition(connection: Connection) -> tuple[object, ...]:
    """An alias is replaced only by a later one, so the sum of their times moves too."""
    joined = connection.execute(select(func.count(), func.sum(aliases.c.time))).one()
    return *joined, connection.scalar(select(func.count()).select_from(forgotten))


def mark_ended(connection: Connection, what: Ending) -> None:
    write_meta(connection, f"{what} ended", uuid4().hex)


def ending_edition(connection: Connection, what: Ending) -> str | None:
    return read_meta(connection, f"{what} ended")
