"""Every id of one student. Closed cases and notes stay under the id that they began with."""

from sqlalchemy import Connection, Select, literal, select

from earlybell.store.schema.core import aliases


def student_ids(connection: Connection, student: str) -> set[str]:
    return set(connection.scalars(ids_of(student)))


def ids_of(student: str) -> Select[str]:
    found = select(literal(student).label("id")).cte(recursive=True)
    of_students = aliases.c.of == "student"
    found = found.union(
        select(aliases.c.name).where(of_students, aliases.c.id == found.c.id),
        select(aliases.c.id).where(of_students, aliases.c.name == found.c.id),
    )
    return select(found.c.id)


def listed_id(connection: Connection, id_: str, of: str = "student") -> str:
    """The id that a student or course is listed under."""
    name = select(aliases.c.name).where(aliases.c.of == of, aliases.c.id == id_)
    return str(connection.scalar(name) or id_)
