"""A tutor's students with open cases, a row a person, and then those on the watch list."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, distinct, exists, func, select
from xxhash import xxh3_64_hexdigest

from earlybell.store.cases.casework import (
    AWAITS_CONTACT,
    HANDLED_CASES,
    ITS_STANDING,
    Case,
    find_cases,
)
from earlybell.store.cases.enrolment_status import IS_WATCHED, flagged_for
from earlybell.store.cases.enrolments import BY_ID, Enrolment, find_enrolments
from earlybell.store.cases.lifetimes import IS_BY_HAND
from earlybell.store.engine.portable import among, gathered, truncated
from earlybell.store.people.scope import OPERATOR, Condition, Viewer
from earlybell.store.people.unit_filters import in_units
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.site import handling, steps
from earlybell.store.state.editions import ending_edition
from earlybell.units import Kind

Tray = Literal["open", "mine", "snoozed"]

_IS_OPEN = cases.c.closed.is_(None)
# Sums of whole numbers, which do not depend on the order of the rows.
_MARKS = (
    func.count(),
    *(func.sum(truncated(each)) for each in (cases.c.time, cases.c.risk * 1e9, cases.c.worsened)),
)


class TrayCounts(NamedTuple):
    """People, not cases."""

    open: int
    mine: int
    snoozed: int
    waiting: int  # Of those in the open tray, how many have a case with no contact yet.


class Listed(NamedTuple):
    """A person, with just enough to put them in order."""

    student: str
    risk: float  # The highest of their listed enrolments.
    since: float | None  # When their oldest case was raised or, if watched, their last active day.
    awaits_contact: int = 0  # In how many cases.
    by_hand: int = 0  # How many of those a person opened, of which a risk says little.


def _trays(viewer: Viewer, today: int) -> dict[Tray, Condition]:
    asleep = func.coalesce(handling.c.snoozed_until, 0) > today
    mine = handling.c.assignee == viewer.tutor
    return {"open": ~asleep, "mine": mine, "snoozed": asleep}


def _visible_and_open(viewer: Viewer) -> Condition:
    return _IS_OPEN & viewer.sees(cases.c.course, cases.c.student)


def people_with_cases(
    connection: Connection, viewer: Viewer, tray: Tray, today: int, units: Mapping[Kind, str]
) -> list[Listed]:
    """Those not yet contacted come first: cases opened by hand, then the highest present risk."""
    query = (
        select(cases.c.student, func.max(func.coalesce(standings.c.risk, cases.c.risk)))
        .add_columns(func.min(cases.c.time), func.count().filter(AWAITS_CONTACT))
        .add_columns(func.count().filter(AWAITS_CONTACT, IS_BY_HAND))
        .select_from(HANDLED_CASES.outerjoin(standings, ITS_STANDING))
        .where(_visible_and_open(viewer), *_in_tray(viewer, tray, today, units))
        .group_by(cases.c.student)
    )
    return _most_urgent_first(gathered(connection, query))


def cases_of(
    connection: Connection,
    viewer: Viewer,
    tray: Tray,
    today: int,
    units: Mapping[Kind, str],
    students: Iterable[str],
) -> dict[str, list[Case]]:
    """Each one's cases in the tray, the highest risk first."""
    theirs = _IS_OPEN, among(cases.c.student, students), *_in_tray(viewer, tray, today, units)
    found = defaultdict(list)
    for case in sorted(find_cases(connection, viewer, *theirs), key=lambda case: -case.risk_now):
        found[case.student].append(case)
    return found


def watch_list(connection: Connection, viewer: Viewer, units: Mapping[Kind, str]) -> list[Listed]:
    own = standings.c
    query = select(own.student, func.max(own.risk), func.max(own.last_active))
    query = query.where(flagged_for(viewer), *_watched(viewer, units)).group_by(own.student)
    return _most_urgent_first(gathered(connection, query))


def watched_enrolments(
    connection: Connection, viewer: Viewer, units: Mapping[Kind, str], students: Iterable[str]
) -> dict[str, list[Enrolment]]:
    found, theirs = defaultdict(list), among(standings.c.student, students)
    for enrolment in find_enrolments(connection, viewer, theirs, *_watched(viewer, units)):
        found[enrolment.student].append(enrolment)
    return found


def _in_tray(viewer: Viewer, tray: Tray, today: int, units: Mapping[Kind, str]) -> list[Condition]:
    return [_trays(viewer, today)[tray], *in_units(units, cases.c.course, cases.c.student)]


def _watched(viewer: Viewer, units: Mapping[Kind, str]) -> list[Condition]:
    """Someone with an open case has a row in a tray, and so none in the watch list."""
    has_a_row = exists().where(cases.c.student == standings.c.student, _visible_and_open(viewer))
    return [~has_a_row, IS_WATCHED, *in_units(units, *BY_ID)]


def _most_urgent_first(rows: Iterable[Sequence[Any]]) -> list[Listed]:
    listed = (Listed(*row) for row in rows)
    return sorted(
        listed, key=lambda row: (not row.awaits_contact, not row.by_hand, -row.risk, row.student)
    )


def inbox_state(connection: Connection, viewer: Viewer, today: int) -> tuple[TrayCounts, str]:
    """Its counts and its version, from one pass over the open cases.

    The version changes when a case opens, closes, is acted on or gets other reasons, or a
    student goes.
    """
    trays, persons = _trays(viewer, today), func.count(distinct(cases.c.student))
    counts = [persons.filter(kind) for kind in (*trays.values(), trays["open"] & AWAITS_CONTACT)]
    query = select(*counts, *_MARKS, func.sum(func.length(standings.c.reasons)))
    query = query.select_from(HANDLED_CASES.outerjoin(standings, ITS_STANDING))
    state = connection.execute(query.where(_visible_and_open(viewer))).one()
    return TrayCounts._make(state[: len(counts)]), _version(connection, viewer, today, *state)


def campus_version(connection: Connection, today: int) -> str:
    """Quick enough to ask often, as it leaves out the cases' reasons."""
    marks = connection.execute(select(*_MARKS).where(_IS_OPEN)).one()
    return _version(connection, OPERATOR, today, *marks)


def _version(connection: Connection, viewer: Viewer, today: int, *of_cases: object) -> str:
    acted = select(func.max(steps.c.id)).where(viewer.sees_step())
    watched = select(func.count()).where(flagged_for(viewer))
    rest = connection.scalar(acted), connection.scalar(watched), ending_edition(connection, "sight")
    return xxh3_64_hexdigest(repr((*of_cases, *rest, today)).encode())
