"""The names, addresses and other ids by which a viewer may look their students up."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, func, select, true, union

from earlybell.store.engine.portable import among, gathered
from earlybell.store.people.known import known
from earlybell.store.people.naming import is_named_in
from earlybell.store.people.other_ids import with_other_ids
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import aliases, standings
from earlybell.store.schema.people import people

_ROWS_A_READ = 4000  # The agents wait while one read is decoded.


def directory(connection: Connection) -> Iterator[Sequence[Any]]:
    """The id, name and address of everyone who is or was on a course or a roster."""
    last = ""
    while True:
        following = (
            select(id_).distinct().where(id_ > last).order_by(id_).limit(_ROWS_A_READ).subquery()
            for id_ in (standings.c.student, people.c.student)
        )
        seen = union(*map(select, following)).order_by("student").limit(_ROWS_A_READ).subquery()
        fields = (known(field, seen.c.student, true()) for field in ("name", "email"))
        named = seen.outerjoin(people, people.c.student == seen.c.student)
        if not (rows := gathered(connection, select(seen, *fields).select_from(named))):
            return
        yield from rows
        last = max(row[0] for row in rows)


def maybe_unnamed(connection: Connection) -> set[str]:
    """Those whom some viewer may see without their name and address."""
    own = standings.c
    query = select(own.student).where(~is_named_in(own.course, own.student))
    return {student for (student,) in gathered(connection, query)}


def unnamed(connection: Connection, viewer: Viewer, students: Collection[str]) -> set[str]:
    """Those of these students whose name and address the viewer may not see."""
    if viewer.admin or not students:
        return set()
    place = standings.c.course, standings.c.student
    query = select(standings.c.student).where(among(standings.c.student, students))
    named = gathered(connection, query.where(viewer.sees(*place), viewer.may_name(*place)))
    return set(students) - {student for (student,) in named}


def ids_joined_to(connection: Connection, text: str) -> set[str]:
    """Every id of those who have this one, in either case, with or without its prefix."""
    id_ = func.lower(":" + aliases.c.id)
    is_it = (aliases.c.id == text) | id_.endswith(f":{text.lower()}", autoescape=True)
    found = select(aliases.c.name.label("student")).where(aliases.c.of == "student", is_it)
    return set(connection.scalars(select(with_other_ids(found, "student"))))


def with_address(connection: Connection, address: str) -> set[str]:
    own = select(people.c.student).where(func.lower(people.c.email) == address.lower())
    return set(connection.scalars(own))


def every_id_of(connection: Connection, students: Collection[str]) -> set[str]:
    joined = select(aliases.c.name.label("student")).where(
        aliases.c.of == "student", among(aliases.c.id, students) | among(aliases.c.name, students)
    )
    return {*students, *connection.scalars(select(with_other_ids(joined, "student")))}
