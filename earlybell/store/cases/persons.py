"""Everyone whom a viewer may see, a row a person, made only of the enrolments that they see."""

from typing import Literal, NamedTuple

from sqlalchemy import Connection, case, exists, func, or_, select

from earlybell.store.cases.casework import Action
from earlybell.store.cases.enrolment_status import STATUS, Status
from earlybell.store.cases.enrolments import BY_ID
from earlybell.store.engine.portable import gathered
from earlybell.store.people.other_ids import with_other_ids
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import standings
from earlybell.store.schema.site import steps
from earlybell.store.state.records import SILENCES

CURRENT_DAYS = 14  # A course last scored this long before the person's others is a past one.
_LATELY_DAYS = 7
_IS_SILENT = or_(*(standings.c.reasons.contains(f'"{kind}":') for kind in SILENCES))


class Person(NamedTuple):
    student: str
    risk: float | None  # The highest in their current courses.
    courses: int  # The current ones.
    silent: int  # In how many of them.
    last_active: int | None  # In any course.
    as_of: int | None  # The latest day on which a course of theirs was scored.

    @property
    def silence(self) -> Literal["all-silent", "part-silent"] | None:
        """It takes activity elsewhere to be partly silent: a course with no feed shows none."""
        if not self.silent:
            return None
        is_active = (self.last_active or 0) > (self.as_of or 0) - _LATELY_DAYS
        return "part-silent" if is_active and self.silent < self.courses else "all-silent"


def find_persons(connection: Connection, viewer: Viewer, *conditions: Condition) -> list[Person]:
    """In any order."""
    own = standings.c
    seen = (
        select(own.course, own.student, own.risk, own.last_active)
        .add_columns(case((own.enrolled, own.as_of)).label("as_of"), _IS_SILENT.label("is_silent"))
        .where(viewer.sees(*BY_ID), *conditions)
        .cte()
    )
    newest = select(seen.c.student, func.max(seen.c.as_of).label("as_of")).group_by(seen.c.student)
    latest = newest.subquery()
    # A course known only from its roster gives everyone one risk, which says nothing of anyone.
    sample = select(seen.c.course, func.max(seen.c.risk).label("risk")).group_by(seen.c.course)
    one, peer = sample.subquery(), standings.alias()
    differs = (peer.c.activity > 0) | (peer.c.risk != one.c.risk)
    informed = select(one.c.course).where(exists().where(peer.c.course == one.c.course, differs))
    is_current = seen.c.as_of >= latest.c.as_of - CURRENT_DAYS
    query = (
        select(
            seen.c.student,
            func.max(seen.c.risk).filter(is_current, seen.c.course.in_(informed)),
            func.count().filter(is_current),
            func.count().filter(is_current, seen.c.is_silent),
            func.max(seen.c.last_active),
            func.max(latest.c.as_of),
        )
        .join_from(seen, latest, latest.c.student == seen.c.student)
        .group_by(seen.c.student)
    )
    return [*map(Person._make, gathered(connection, query))]


def last_contacts(connection: Connection, viewer: Viewer) -> dict[str, float]:
    """By every id of the student, when a tutor last noted a contact that the viewer may see."""
    noted = (
        select(steps.c.student, func.max(steps.c.time).label("time"))
        .where(steps.c.action == Action.CONTACTED.value)
        .where(viewer.sees(steps.c.course, steps.c.student))
        .group_by(steps.c.student)
    )
    contacts = with_other_ids(select(noted.subquery()), "student")
    query = select(contacts.c.student, func.max(contacts.c.time)).group_by(contacts.c.student)
    return {row[0]: row[1] for row in gathered(connection, query)}


def students_with(connection: Connection, viewer: Viewer, status: Status) -> set[str]:
    query = select(standings.c.student).where(viewer.sees(*BY_ID), STATUS.in_([status]))
    return {student for (student,) in gathered(connection, query)}
