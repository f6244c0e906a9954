"""Who is who: other ids, voided events, and the people who have been forgotten."""

import hashlib
from collections.abc import Iterable

from sqlalchemy import Connection, select

from earlybell.store.database import put, read_meta
from earlybell.store.records import Forgotten
from earlybell.store.schema.core import aliases, forgotten


def alias_names(connection: Connection, of: str = "student") -> dict[str, str]:
    """The listed name that each other id stands for."""
    rows = connection.execute(select(aliases.c.id, aliases.c.name).where(aliases.c.of == of))
    return {id_: name for id_, name in rows if id_ != name}


def read_forgotten(connection: Connection) -> Forgotten:
    key = hashlib.sha256(f"forget {read_meta(connection, 'secret')}".encode()).digest()
    return Forgotten(key, set(connection.scalars(select(forgotten.c.hash))))


def add_forgotten(connection: Connection, hashes: Iterable[str]) -> None:
    put(connection, forgotten, [(each,) for each in hashes], replace=False)
