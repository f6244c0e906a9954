"""Cases and referrals that have waited too long, for whoever leads."""

from typing import NamedTuple

from sqlalchemy import Connection, case, exists, func, select

from earlybell.store.cases.casework import AWAITS_CONTACT, HANDLED_CASES
from earlybell.store.cases.referrals import IS_OPEN, IS_WAITING, REFERRED_CASES
from earlybell.store.engine.portable import gathered
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import cases
from earlybell.store.schema.people import course_titles
from earlybell.store.schema.referrals import referrals, team_members
from earlybell.store.schema.site import handling

_SHOWN = func.coalesce(handling.c.shown, cases.c.time)
# A case that came back after a contact waits afresh.
_SINCE = case(
    (handling.c.contacted.is_not(None) & (cases.c.worsened > _SHOWN), cases.c.worsened),
    else_=_SHOWN,
)


class Overdue(NamedTuple):
    id: str
    course: str
    student: str
    title: str
    since: float
    assignee: str | None


def overdue_cases(
    connection: Connection, viewer: Viewer, before: float, today: int, *conditions: Condition
) -> list[Overdue]:
    """Those that have waited for a contact since before that instant, the longest first."""
    title = func.coalesce(course_titles.c.title, cases.c.course)
    query = select(
        cases.c.id, cases.c.course, cases.c.student, title, _SINCE, handling.c.assignee
    ).select_from(HANDLED_CASES.outerjoin(course_titles, course_titles.c.course == cases.c.course))
    rows = gathered(connection, query.where(*_is_overdue(viewer, before, today), *conditions))
    return sorted(map(Overdue._make, rows), key=lambda each: (each.since, each.id))


def is_overdue_referral(viewer: Viewer, before: float) -> Condition:
    """Not taken up, and either the team or the enrolment is one that the viewer leads."""
    own = team_members.c
    led = referrals.c.team.in_(select(own.team).where(own.tutor == viewer.tutor, own.leads))
    is_late = IS_WAITING & (referrals.c.time < before)
    return is_late & (led | viewer.leads(cases.c.course, cases.c.student))


def count_overdue(
    connection: Connection, viewer: Viewer, before: float, today: int
) -> tuple[int, int]:
    """Cases, and referrals."""
    own = select(func.count()).select_from(HANDLED_CASES).where(*_is_overdue(viewer, before, today))
    sent = select(func.count()).select_from(REFERRED_CASES)
    sent = sent.where(is_overdue_referral(viewer, before))
    # In one statement, the viewer's reach is worked out once.
    counts = connection.execute(select(own.scalar_subquery(), sent.scalar_subquery())).one()
    return counts[0], counts[1]


def leads_anything(connection: Connection, viewer: Viewer) -> bool:
    leading = exists().where(team_members.c.tutor == viewer.tutor, team_members.c.leads)
    return viewer.is_leader(connection) or bool(connection.scalar(select(leading)))


def _is_overdue(viewer: Viewer, before: float, today: int) -> list[Condition]:
    """One that is with a team waits as a referral instead."""
    return [
        *(cases.c.closed.is_(None), AWAITS_CONTACT, before > _SINCE),
        func.coalesce(handling.c.snoozed_until, 0) <= today,
        cases.c.id.not_in(select(referrals.c.alert).where(IS_OPEN)),
        viewer.leads(cases.c.course, cases.c.student),
    ]
