"""A case's referral to a team, from when it is made until the team closes it."""

from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from earlybell.errors import EarlybellError, FieldError
from earlybell.store.cases.casework import (
    Action,
    NotVisibleError,
    Step,
    find_cases,
    record_step,
)
from earlybell.store.cases.referral_news import queue_news
from earlybell.store.people.known import known
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.people.teams import Team, find_team
from earlybell.store.schema.core import cases
from earlybell.store.schema.people import course_titles, people, tutors
from earlybell.store.schema.referrals import referrals
from earlybell.store.state.editions import mark_ended

REFERRED_CASES = referrals.join(cases, cases.c.id == referrals.c.alert)
IS_OPEN = referrals.c.closed.is_(None)
IS_WAITING = IS_OPEN & referrals.c.taken.is_(None)
MAX_ID = 2**31 - 1
_OF_MEMBERS = Action.TAKE_UP, Action.REPLY, Action.TEAM_NOTE, Action.CLOSE_REFERRAL


class Referral(NamedTuple):
    id: int
    alert: str
    team: str
    tutor: str
    time: float
    taken: float | None
    taken_by: str | None
    closed: float | None
    withdrawn: bool
    course: str
    student: str
    title: str
    name: str | None
    email: str | None
    tutor_name: str
    taker_name: str | None

    @property
    def status(self) -> str:
        if self.closed:
            return "withdrawn" if self.withdrawn else "closed"
        return "taken up" if self.taken else "waiting"


def find_referrals(
    connection: Connection, viewer: Viewer, *conditions: Condition
) -> list[Referral]:
    """Oldest first."""
    by, taker = tutors.alias(), tutors.alias()
    is_named = viewer.may_name(cases.c.course, cases.c.student)
    source = (
        REFERRED_CASES.outerjoin(course_titles, course_titles.c.course == cases.c.course)
        .outerjoin(people, (people.c.student == cases.c.student) & is_named)
        .outerjoin(by, by.c.tutor == referrals.c.tutor)
        .outerjoin(taker, taker.c.tutor == referrals.c.taken_by)
    )
    query = select(
        *(referrals, cases.c.course, cases.c.student),
        func.coalesce(course_titles.c.title, cases.c.course),
        *(known(field, cases.c.student, is_named) for field in ("name", "email")),
        func.coalesce(by.c.name, referrals.c.tutor),
        func.coalesce(taker.c.name, referrals.c.taken_by),
    ).select_from(source)
    query = query.where(viewer.sees_referral(), *conditions).order_by(referrals.c.id)
    return [*map(Referral._make, connection.execute(query))]


def count_waiting(connection: Connection, viewer: Viewer) -> int:
    """Referrals to the viewer's teams that nobody has taken up."""
    query = select(func.count()).where(viewer.is_in(referrals.c.team), IS_WAITING)
    return connection.execute(query).scalar_one()


def find_referral(connection: Connection, viewer: Viewer, id_: int) -> Referral:
    if not (found := find_referrals(connection, viewer, referrals.c.id == id_)):
        raise NotVisibleError
    return found[0]


def refer(
    connection: Connection, viewer: Viewer, case_id: str, to: str | None, why: str, now: float
) -> int:
    """Returns the referral's id. Only the student's tutors can refer, so no team passes it on."""
    if not (found := find_cases(connection, viewer, cases.c.id == case_id)):
        raise NotVisibleError
    if not to:
        raise FieldError("team", "Choose a team.")
    case, team = found[0], find_team(connection, to)
    same = referrals.c.alert == case_id, referrals.c.team == team.name, IS_OPEN
    if case.closed:
        raise EarlybellError(f"The case in {case.title} is closed: {case.closed_because}.")
    if not team.active:
        raise FieldError("team", f"{team.name} has no members, so nobody would see it.")
    if connection.scalar(select(referrals.c.id).where(*same)):
        raise FieldError("team", f"The case in {case.title} is with {team.name} already.")
    if not why.strip():
        raise FieldError("note", f"Say in the note why you are referring it to {team.name}.")
    new = insert(referrals).values(
        alert=case_id, team=team.name, tutor=viewer.tutor, time=now, withdrawn=False
    )
    id_: int = connection.execute(new.returning(referrals.c.id)).scalar_one()
    about = case.course, case.student, case_id
    record_step(connection, viewer, about, Step(Action.REFER, why), now, team.name)
    queue_news(connection, case_id, id_, Action.REFER, {*team.active} - {viewer.tutor}, now)
    return id_


def act_on_referral(
    connection: Connection, viewer: Viewer, id_: int, step: Step, now: float
) -> None:
    referral = find_referral(connection, viewer, id_)
    if referral.closed:
        raise EarlybellError(f"This referral has been {referral.status}.")
    team = find_team(connection, referral.team)
    if step.action is Action.WITHDRAW_REFERRAL:
        _withdraw(connection, viewer, referral, team, now)
    elif step.action not in _OF_MEMBERS:
        raise EarlybellError("That cannot be done to a referral.")
    elif viewer.tutor not in team.active:
        raise EarlybellError(f"Only a member of {team.name} can do that.")
    else:
        _advance(connection, viewer, referral, step.action, now)
    about = referral.course, referral.student, referral.alert
    record_step(connection, viewer, about, step, now, team.name)


def _withdraw(
    connection: Connection, viewer: Viewer, referral: Referral, team: Team, now: float
) -> None:
    if not find_cases(connection, viewer, cases.c.id == referral.alert):
        raise EarlybellError("Only the student's tutors can withdraw a referral.")
    if referral.taken and team.active:
        raise EarlybellError(f"{team.name} has taken this up, so only they can close it.")
    own = update(referrals).where(referrals.c.id == referral.id)
    connection.execute(own.values(closed=now, withdrawn=True))
    mark_ended(connection, "sight")


def _advance(
    connection: Connection, viewer: Viewer, referral: Referral, action: Action, now: float
) -> None:
    """A member who writes in a referral, or closes it, has thereby taken it up."""
    own = update(referrals).where(referrals.c.id == referral.id)
    if action is Action.TAKE_UP or not referral.taken:
        connection.execute(own.values(taken=referral.taken or now, taken_by=viewer.tutor))
    if action is Action.CLOSE_REFERRAL:
        connection.execute(own.values(closed=now))
        mark_ended(connection, "sight")
    if action in (Action.CLOSE_REFERRAL, Action.REPLY) or not referral.taken:
        news = Action.TAKE_UP if action is Action.TEAM_NOTE else action
        to = {referral.tutor} - {viewer.tutor}
        queue_news(connection, referral.alert, referral.id, news, to, now)
