"""A student's name and address, which may be on record under an id that they had before."""

from sqlalchemy import ColumnElement, Connection, case, exists, func, select

from earlybell.store.engine.portable import among
from earlybell.store.schema.core import aliases
from earlybell.store.schema.people import people

RENAMINGS_FOLLOWED = 3
Text = ColumnElement[str]


def known(field: str, student: Text, allowed: ColumnElement[bool]) -> Text:
    """The "name" or "email", for a query that has joined `people` where it is `allowed`.

    Nothing is copied at a join, so undoing one leaves nobody with another's name.
    """
    other, found = people.alias(), []
    steps = [aliases.alias() for _ in range(RENAMINGS_FOLLOWED)]
    leads_here: list[ColumnElement[bool]] = []
    for step, later in zip(steps, [student, *(each.c.id for each in steps)], strict=False):
        leads_here += step.c.of == "student", step.c.name == later
        earlier = select(func.min(other.c[field])).where(other.c.student == step.c.id, *leads_here)
        found.append(earlier.correlate_except(other, *steps).scalar_subquery())
    is_renamed = exists().where(*leads_here[:2]).correlate_except(steps[0])
    return func.coalesce(people.c[field], case((is_renamed & allowed, func.coalesce(*found))))


def names_of(connection: Connection, students: set[str]) -> dict[str, str]:
    query = select(people.c.student, people.c.name).where(people.c.name.is_not(None))
    return dict(connection.execute(query.where(among(people.c.student, students))).all())
