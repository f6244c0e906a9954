"""What tutors do about cases, and the record of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Row, func, insert, select, true, union, update
from sqlalchemy import case as when

from earlybell.errors import EarlybellError, FieldError
from earlybell.store.cases.bands import FLOOR
from earlybell.store.cases.lifetimes import IS_BY_HAND, NOT_APPLICABLE, WRONGLY_FLAGGED
from earlybell.store.cases.present_reasons import reasons_by_kind, reasons_of_open_case
from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among, as_stored, insert_into
from earlybell.store.people.known import known
from earlybell.store.people.scope import ADMINISTRATORS, Condition, Rows, Viewer, tutors_of
from earlybell.store.people.teams import teams_of
from earlybell.store.schema import referrals as teamwork
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.people import course_titles, people, tutors
from earlybell.store.schema.referrals import opened_by_tutors, referrals
from earlybell.store.schema.site import handling, steps
from earlybell.store.state.records import BY_HAND, MERGED, RESOLVED

MAX_NOTE = 4000
MAX_SNOOZE_DAYS = 180
ASKED_FOR_HELP = "has asked for help"
HANDLED_CASES = cases.outerjoin(handling, handling.c.alert == cases.c.id)
ITS_STANDING = (standings.c.course == cases.c.course) & (standings.c.student == cases.c.student)
AWAITS_CONTACT = handling.c.contacted.is_(None) | cases.c.came_back.is_(True)


class Action(StrEnum):
    NOTE = "note"
    CONTACTED = "contacted"
    ASSIGN = "assign"
    SNOOZE = "snooze"
    WAKE = "wake"
    RESOLVED = "resolved"
    WRONGLY_FLAGGED = "wrongly flagged"
    NOT_APPLICABLE = "not applicable"
    REOPEN = "reopen"
    OPEN = "open"
    ASK_FOR_HELP = "ask for help"  # The student's own step.
    REFER = teamwork.REFER
    TAKE_UP = teamwork.TAKE_UP
    REPLY = teamwork.REPLY
    TEAM_NOTE = teamwork.TEAM_NOTE
    CLOSE_REFERRAL = teamwork.CLOSE_REFERRAL
    WITHDRAW_REFERRAL = teamwork.WITHDRAW_REFERRAL


# Why each of these closes a case. The agents may raise a student again only after the first.
CLOSING = {
    Action.RESOLVED: RESOLVED,
    Action.WRONGLY_FLAGGED: WRONGLY_FLAGGED,
    Action.NOT_APPLICABLE: NOT_APPLICABLE,
}
DISMISSALS = Action.WRONGLY_FLAGGED, Action.NOT_APPLICABLE
_NEED_NO_OPEN_CASE = Action.NOTE, Action.TEAM_NOTE, Action.CONTACTED
_HANDLING = *_NEED_NO_OPEN_CASE, *CLOSING, Action.ASSIGN, Action.SNOOZE, Action.WAKE, Action.REOPEN
_CONCERN = (
    select(steps.c.note)
    .where(steps.c.alert == cases.c.id)
    .where(steps.c.action.in_([Action.OPEN.value, Action.ASK_FOR_HELP.value]))
    .order_by(steps.c.id)
    .limit(1)
    .correlate_except(steps)
    .scalar_subquery()
)
_REFERRED_TO = (
    select(func.aggregate_strings(referrals.c.team, ", "))
    .where(referrals.c.alert == cases.c.id, referrals.c.closed.is_(None))
    .correlate_except(referrals)
    .scalar_subquery()
)
_CONTACTED_BEFORE = (
    select(func.max(steps.c.time))
    .where(steps.c.student == cases.c.student, steps.c.course == cases.c.course)
    .where(steps.c.action == Action.CONTACTED.value, steps.c.alert.is_distinct_from(cases.c.id))
    .where(steps.c.time <= func.coalesce(handling.c.shown, cases.c.time))
    .correlate_except(steps)
    .scalar_subquery()
)


class NotVisibleError(EarlybellError):
    """There is no such thing, or it is not the viewer's. They are not told which."""

    def __init__(self) -> None:
        super().__init__("There is nothing here, or it belongs to another tutor.")


class Step(NamedTuple):
    action: Action
    note: str = ""
    assignee: str | None = None  # None leaves the case with nobody.
    until: date | None = None
    team: str | None = None


class Case(NamedTuple):
    id: str
    course: str
    student: str
    time: float
    risk: float  # When it was raised.
    kind: str
    first_reasons: list[str]
    model: str
    closed: float | None
    closed_because: str | None
    assignee: str | None
    assignee_name: str | None
    contacted: float | None
    snoozed_until: int | None
    contacted_before: float | None  # The last time in this course, before the case was open.
    referred_to: str | None  # The teams that have it now.
    concern: str | None  # What the person wrote who opened it by hand.
    floor: float  # Of alerts, from which the bands follow.
    title: str
    name: str | None
    risk_now: float
    last_active: int | None
    worsened: float | None
    worsened_because: str | None
    came_back: bool | None  # It has got worse, and no contact has been noted since.
    reasons: list[str]  # Those that hold now. Once it is closed, the first.
    kinds: list[str]  # Of the concerns that are known to hold now.

    @property
    def is_by_hand(self) -> bool:
        return self.id.startswith(BY_HAND)


def find_cases(
    connection: Connection,
    viewer: Viewer,
    *conditions: Condition,
    limit: int | None = None,
    offset: int = 0,
    with_referred: bool = False,
) -> list[Case]:
    """Oldest first. Those that the viewer sees only through a team come if asked for."""
    is_own = viewer.sees(cases.c.course, cases.c.student)
    is_tutor = is_own if with_referred else true()
    is_named = viewer.may_name(cases.c.course, cases.c.student)
    name = known("name", cases.c.student, is_named)
    source = (
        HANDLED_CASES.outerjoin(standings, ITS_STANDING)
        .outerjoin(course_titles, course_titles.c.course == cases.c.course)
        .outerjoin(people, (people.c.student == cases.c.student) & is_named)
        .outerjoin(tutors, tutors.c.tutor == handling.c.assignee)
    )
    query = select(
        *(cases.c[name.removeprefix("first_")] for name in Case._fields[:10]),
        *(handling.c.assignee, func.coalesce(tutors.c.name, handling.c.assignee)),
        *(handling.c.contacted, handling.c.snoozed_until),
        *(when((is_tutor, beyond)) for beyond in (_CONTACTED_BEFORE, _REFERRED_TO)),
        *(when((IS_BY_HAND, _CONCERN)), FLOOR),
        *(func.coalesce(course_titles.c.title, cases.c.course), name),
        *(func.coalesce(standings.c.risk, cases.c.risk), standings.c.last_active),
        *(cases.c.worsened, cases.c.worsened_because, cases.c.came_back),
        standings.c.reasons.label("present"),
    ).select_from(source)
    query = query.where(viewer.sees_case() if with_referred else is_own, *conditions)
    query = query.order_by(cases.c.time, cases.c.course, cases.c.student)
    rows = connection.execute(query.limit(limit).offset(offset))
    return _without_former_assignees(connection, [_case_from(row) for row in rows])


def _case_from(row: Row[*tuple[Any, ...]]) -> Case:
    first, present = msgspec.json.decode(row.reasons), None if row.closed else row.present
    reasons = first if row.closed else reasons_of_open_case(present, first)
    if row.id.startswith(BY_HAND):
        reasons = [*first, *reasons_by_kind(present).values()]
    case = Case._make((*row[:-1], reasons, [*reasons_by_kind(present)]))
    return case._replace(first_reasons=first)


def _without_former_assignees(connection: Connection, found: list[Case]) -> list[Case]:
    """A case is nobody's while its assignee cannot see it."""
    if not (assigned := [case.id for case in found if case.assignee and not case.closed]):
        return found
    able = assignees_by_case(connection, assigned)
    return [
        case
        if case.closed or case.assignee in able[case.id]
        else case._replace(assignee=None, assignee_name=None)
        for case in found
    ]


def last_decisions(
    connection: Connection, viewer: Viewer, students: Iterable[str], *conditions: Condition
) -> dict[tuple[str, str], Case]:
    """By course and student, the latest case, if it was a tutor who closed it."""
    found = find_cases(connection, viewer, among(cases.c.student, students), *conditions)
    latest = {(case.course, case.student): case for case in found if case.closed_because != MERGED}
    return {key: case for key, case in latest.items() if case.closed_because in CLOSING.values()}


def find_steps(connection: Connection, viewer: Viewer, *conditions: Condition) -> list[Row[Any]]:
    """Oldest first."""
    by, to = tutors.alias(), tutors.alias()
    query = select(
        steps,
        func.coalesce(by.c.name, steps.c.tutor).label("tutor_name"),
        func.coalesce(to.c.name, steps.c.detail).label("assignee_name"),
    ).select_from(
        steps.outerjoin(by, by.c.tutor == steps.c.tutor).outerjoin(to, to.c.tutor == steps.c.detail)
    )
    return list(
        connection.execute(query.where(viewer.sees_step(), *conditions).order_by(steps.c.id))
    )


def possible_assignees(connection: Connection, course: str, student: str) -> dict[str, str]:
    """The names of those who can see an enrolment, by login. Assigning grants no access."""
    place = {"id": "", "course": course, "student": student}
    return _assignees(connection, select(*(as_stored(place[of]).label(of) for of in place)))[""]


def assignees_by_case(connection: Connection, ids: Sequence[str]) -> dict[str, dict[str, str]]:
    places = select(cases.c.id, cases.c.course, cases.c.student).where(among(cases.c.id, ids))
    return _assignees(connection, places)


def _assignees(connection: Connection, places: Rows) -> dict[str, dict[str, str]]:
    able, administrators = tutors_of(places).subquery(), ADMINISTRATORS.subquery()
    own = places.subquery()
    everywhere = select(own.c.id, administrators.c.tutor).join_from(own, administrators, true())
    pairs = union(select(able.c.id, able.c.tutor), everywhere).subquery()
    query = select(pairs, func.coalesce(tutors.c.name, pairs.c.tutor))
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for id_, login, name in connection.execute(
        query.outerjoin(tutors, tutors.c.tutor == pairs.c.tutor)
    ):
        found[id_][login] = name
    return found


def act_on_cases(
    connection: Connection, viewer: Viewer, ids: Sequence[str], step: Step, now: float, today: int
) -> None:
    """Take one step in each of these cases. On an error, the caller's transaction undoes all."""
    chosen = find_cases(connection, viewer, cases.c.id.in_(ids))
    if len(chosen) != len(set(ids)):
        raise NotVisibleError
    if chosen and step.action not in _HANDLING:
        raise EarlybellError("That cannot be done to a case that exists already.")
    if step.action is Action.ASSIGN and (assignee := (step.assignee or "").lower()):
        able = assignees_by_case(connection, ids)
        if beyond := [case.title for case in chosen if assignee not in able[case.id]]:
            raise FieldError("assignee", f"{assignee} does not tutor this student in {beyond[0]}.")
    for case in chosen:
        if step.action is Action.REOPEN:
            _reopen(connection, viewer, case)
        elif case.closed and step.action not in _NEED_NO_OPEN_CASE:
            raise EarlybellError(f"The case in {case.title} is closed: {case.closed_because}.")
        detail = _handle(connection, case, step, now, today)
        record_step(connection, viewer, (case.course, case.student, case.id), step, now, detail)


def act_outside_cases(
    connection: Connection,
    viewer: Viewer,
    student: str,
    courses: Sequence[str],
    step: Step,
    now: float,
) -> None:
    """A tutor may talk to a student before any alert, and write that down."""
    own = standings.c
    visible = select(own.course).where(own.student == student, viewer.sees(own.course, own.student))
    if not set(courses) <= set(connection.scalars(visible)):
        raise NotVisibleError
    for course in dict.fromkeys(courses):
        if step.action not in _NEED_NO_OPEN_CASE:
            raise EarlybellError("That needs an open case.")
        record_step(connection, viewer, (course, student, None), step, now)


def _reopen(connection: Connection, viewer: Viewer, case: Case) -> None:
    decided = last_decisions(connection, viewer, [case.student], cases.c.course == case.course)
    if case.id not in [each.id for each in decided.values()]:
        raise EarlybellError(
            f"Only the latest case in {case.title} can be reopened, and only if a tutor closed it."
        )
    reopening = update(cases).where(cases.c.id == case.id)
    connection.execute(reopening.values(closed=None, closed_because=None))
    put(connection, opened_by_tutors, [(case.id,)], replace=False)


def _handle(connection: Connection, case: Case, step: Step, now: float, today: int) -> str | None:
    """Change the case as the step says. Returns the step's detail."""
    assignee, contacted, until, detail = case.assignee, case.contacted, case.snoozed_until, None
    if step.action in CLOSING:
        closing = update(cases).where(cases.c.id == case.id)
        connection.execute(closing.values(closed=now, closed_because=CLOSING[step.action]))
    elif step.action is Action.CONTACTED and not case.closed:
        contacted = contacted or now
        connection.execute(update(cases).where(cases.c.id == case.id).values(came_back=False))
    elif step.action is Action.ASSIGN:
        assignee = detail = (step.assignee or "").lower() or None
    elif step.action is Action.SNOOZE:
        if not step.until or not today < step.until.toordinal() <= today + MAX_SNOOZE_DAYS:
            raise FieldError("until", f"Snooze until a day in the next {MAX_SNOOZE_DAYS} days.")
        until, detail = step.until.toordinal(), step.until.isoformat()
    elif step.action in (Action.WAKE, Action.REOPEN):
        until = None
    values = {"assignee": assignee, "contacted": contacted, "snoozed_until": until}
    # No agent holds back alerts for a dismissed concern, so nor does the watch list.
    if step.action is Action.REOPEN or (case.is_by_hand and step.action in CLOSING):
        values["lapsed"] = None if step.action is Action.REOPEN else now
    first = insert_into(connection, handling).values(alert=case.id, **values)
    connection.execute(first.on_conflict_do_update(index_elements=["alert"], set_=values))
    return detail


def record_step(
    connection: Connection,
    viewer: Viewer,
    about: tuple[str, str, str | None],
    step: Step,
    now: float,
    detail: str | None = None,
) -> None:
    note = step.note.replace("\r\n", "\n").strip()
    if len(note) > MAX_NOTE:
        raise FieldError("note", f"A note holds {MAX_NOTE:,} characters at most.")
    if step.action in (Action.NOTE, Action.TEAM_NOTE, Action.REPLY) and not note:
        raise FieldError("note", "The note is empty.")
    if step.action is Action.TEAM_NOTE:
        detail = detail or step.team
        if detail not in teams_of(connection, viewer.tutor):
            raise FieldError("note", "A note can be kept only to a team that you are in.")
    values = *about, now, viewer.tutor, step.action.value, detail, note
    connection.execute(insert(steps).values(dict(zip(list(steps.c)[1:], values, strict=True))))
