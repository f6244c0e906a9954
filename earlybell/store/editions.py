"""Tells a process that only reads when its copy of the identities is out of date."""

from sqlalchemy import Connection, func, select

from earlybell.store.schema.core import aliases, forgotten


def identities_edition(connection: Connection) -> tuple[object, ...]:
    """An alias is replaced only by a later one, so the sum of their times moves too."""
    joined = connection.execute(select(func.count(), func.sum(aliases.c.time))).one()
    return *joined, connection.scalar(select(func.count()).select_from(forgotten))
