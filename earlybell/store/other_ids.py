"""Every id of one student. Closed cases and notes stay under the id that they began with."""

from sqlalchemy import Connection, Select, case, select

from earlybell.store.portable import as_stored
from earlybell.store.schema.core import aliases


def student_ids(connection: Connection, student: str) -> set[str]:
    return set(connection.scalars(ids_of(student)))


def ids_of(student: str) -> Select[str]:
    found = select(as_stored(student).label("id")).cte(recursive=True)
    own = aliases.c
    listed, named = ((own.of == "student") & (side == found.c.id) for side in (own.id, own.name))
    other = case((own.id == found.c.id, own.name), else_=own.id)
    found = found.union(select(other).where(listed | named))
    return select(found.c.id)


def listed_id(connection: Connection, id_: str, of: str = "student") -> str:
    """The id that a student or course is listed under."""
    name = select(aliases.c.name).where(aliases.c.of == of, aliases.c.id == id_)
    return str(connection.scalar(name) or id_)
