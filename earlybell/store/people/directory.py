"""The names, addresses and other ids by which a viewer may look their students up."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from earlybell.store.engine.portable import gathered
from earlybell.store.people.known import known
from earlybell.store.people.other_ids import with_other_ids
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import aliases, standings
from earlybell.store.schema.people import people


class Listing(NamedTuple):
    student: str
    is_named: bool  # If not, the viewer knows them by this id alone.
    name: str | None
    email: str | None


def directory(connection: Connection, viewer: Viewer) -> list[Listing]:
    """Everyone whom the viewer sees in some course, in any order."""
    own = standings.c
    is_named = func.count().filter(viewer.may_name(own.course, own.student)) > 0
    seen = (
        select(own.student, is_named.label("is_named"))
        .where(viewer.sees(own.course, own.student))
        .group_by(own.student)
        .subquery()
    )
    named = seen.outerjoin(people, (people.c.student == seen.c.student) & seen.c.is_named)
    fields = (known(field, seen.c.student, seen.c.is_named) for field in ("name", "email"))
    return [*map(Listing._make, gathered(connection, select(seen, *fields).select_from(named)))]


def ids_joined_to(connection: Connection, text: str) -> set[str]:
    """Every id of those who have this one, in either case, with or without its prefix."""
    id_, wanted = func.lower(aliases.c.id), text.lower()
    is_it = (aliases.c.id == text) | (id_ == wanted) | id_.endswith(f":{wanted}", autoescape=True)
    found = select(aliases.c.name.label("student")).where(aliases.c.of == "student", is_it)
    return set(connection.scalars(select(with_other_ids(found, "student"))))
