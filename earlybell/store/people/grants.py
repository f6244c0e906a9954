"""Who tutors whom, as one set of grants. scope.py says what a grant lets its tutor see."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, Table, bindparam, delete, literal, select

from earlybell.store.engine.database import put
from earlybell.store.schema.people import (
    course_tutors,
    grant_origins,
    personal_tutors,
    student_tutors,
)
from earlybell.store.state.editions import mark_ended

GRANT_TABLES = course_tutors, student_tutors, personal_tutors


class Grant(NamedTuple):
    course: str  # Empty for a personal tutor.
    student: str  # Empty for a course's tutor.
    tutor: str

    @property
    def table(self) -> Table:
        if self.course and self.student:
            return student_tutors
        return course_tutors if self.course else personal_tutors


class Origin(NamedTuple):
    """Of a grant that a roster made."""

    grant: Grant
    roster: str  # The course whose roster it was, if any.
    certain: bool = True  # False if the first release may have inferred it, and none confirmed it.


def subjects(table: Table) -> list[str]:
    return [of for of in ("course", "student") if of in table.c]


def read_grants(connection: Connection, tutor: str | None = None) -> set[Grant]:
    found: set[Grant] = set()
    for table in GRANT_TABLES:
        query = select(*(table.c.get(name, literal("")) for name in Grant._fields))
        rows = connection.execute(query.where(table.c.tutor == tutor) if tutor else query)
        found.update(map(Grant._make, rows.all()))
    return found


def read_origins(connection: Connection, certain: bool | None = None) -> set[Origin]:
    query = select(grant_origins)
    rows = connection.execute(query if certain is None else query.filter_by(certain=certain))
    return {
        Origin(Grant(course, student, tutor), roster, is_certain)
        for course, student, tutor, roster, is_certain in rows.all()
    }


def add_grants(connection: Connection, grants: Collection[Grant]) -> None:
    for table in GRANT_TABLES:
        rows = sorted(tuple(filter(None, each)) for each in grants if each.table is table)
        put(connection, table, rows, replace=False)


def remove_grants(connection: Connection, grants: Collection[Grant]) -> None:
    for table in GRANT_TABLES:
        _delete(connection, table, [each for each in grants if each.table is table])
    _delete(connection, grant_origins, grants)
    if grants:
        mark_ended(connection, "sight")


def add_origins(connection: Connection, origins: Iterable[Origin]) -> None:
    rows = [(*grant, roster, certain) for grant, roster, certain in origins]
    put(connection, grant_origins, rows, replace=False)


def remove_origins(connection: Connection, origins: Collection[Origin]) -> None:
    if origins:
        names = [*Grant._fields, "roster"]
        one = delete(grant_origins).where(
            *(grant_origins.c[own] == bindparam(own) for own in names)
        )
        connection.execute(one, [{**own.grant._asdict(), "roster": own.roster} for own in origins])


def vouch_for(connection: Connection, tutor: str) -> int:
    """Their uncertain grants are from now on as if made by hand. Returns how many there were."""
    uncertain = delete(grant_origins).filter_by(tutor=tutor, certain=False)
    return connection.execute(uncertain).rowcount


def _delete(connection: Connection, table: Table, grants: Collection[Grant]) -> None:
    if grants:
        names = [*subjects(table), "tutor"]
        one = delete(table).where(*(table.c[name] == bindparam(name) for name in names))
        connection.execute(one, [{name: getattr(own, name) for name in names} for own in grants])
