"""Every id of one student. Closed cases and notes stay under the id that they began with."""

from sqlalchemy import Connection, literal, select

from earlybell.store.schema.core import aliases


def student_ids(connection: Connection, student: str) -> set[str]:
    found = select(literal(student).label("id")).cte(recursive=True)
    of_students = aliases.c.of == "student"
    found = found.union(
        select(aliases.c.name).where(of_students, aliases.c.id == found.c.id),
        select(aliases.c.id).where(of_students, aliases.c.name == found.c.id),
    )
    return set(connection.scalars(select(found.c.id)))
