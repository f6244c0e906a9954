"""Who is in a course at an instant, and what they brought to it."""

import math
from typing import NamedTuple

import numpy as np

from earlybell.models.inputs import TRAITS
from earlybell.streams.features.stack import Stack, Stacked
from earlybell.streams.history.facts import ROLES, Kind
from earlybell.streams.history.runs import FOREVER


class Roster(NamedTuple):
    """Arrays with a row for each student that the history has ever named."""

    member: np.ndarray  # Enrolled in this run at some time, or seen in it.
    began: np.ndarray  # The class: its members, but for those who withdrew before the start.
    enrolled: np.ndarray  # A member who has not withdrawn.
    reachable: np.ndarray  # One for whom an alert could still do any good.
    rostered: np.ndarray  # Has an enrolment event.
    joined: np.ndarray  # The day of their enrolment or, without one, of their first event.
    withdrew: np.ndarray  # The day, or FOREVER.
    has_outcome: np.ndarray
    away_until: np.ndarray  # The last day of their leave, or 0.
    traits: np.ndarray

    def take(self, rows: slice) -> "Roster":
        return Roster._make([column[rows] for column in self])


class Spell(NamedTuple):
    """Of leave."""

    row: int
    first: int
    last: int


def roster_of(stack: Stack, seen: np.ndarray, leave: list[Spell]) -> Roster:
    """`seen` is the day of each row's first click in the run, or FOREVER."""
    size, days = stack.size, stack.days
    enrolments = stack.facts(Kind.ENROLLED, stack.opens)
    withdrawals = stack.facts(Kind.WITHDREW, stack.opens)
    work = stack.facts(Kind.SUBMITTED, stack.first), stack.facts(Kind.MARKED, stack.first)

    joined = seen.copy()
    for found in enrolments, withdrawals, *work:
        np.minimum.at(joined, found.rows, days.of_each(found.times))
    member = joined < FOREVER
    if len((staff := stack.facts(Kind.STAFF)).rows):
        member &= ~_are_staff(stack, staff)

    left, came = _latest(withdrawals, size), _latest(enrolments, size)
    gone = (left > 0) & (left >= came)
    withdrew = np.full(size, FOREVER)
    withdrew[gone] = days.of_each(left[gone])

    has_outcome = np.zeros(size, bool)
    has_outcome[stack.facts(Kind.OUTCOME, stack.first).rows] = True
    away_until = np.zeros(size, np.intp)
    for row, _, last in leave:
        away_until[row] = max(away_until[row], last)

    traits = np.full((size, len(TRAITS)), math.nan, order="F")
    given = stack.facts(Kind.TRAIT, stack.opens)
    traits[given.rows, given.items] = np.where(np.isfinite(given.values), given.values, math.nan)
    enrolled = member & ~gone
    return Roster(
        member=member,
        began=member & (withdrew >= stack.by_row(stack.start)),
        enrolled=enrolled,
        reachable=enrolled & (away_until < stack.by_row(stack.day)) & ~has_outcome,
        rostered=came > 0,
        joined=joined,
        withdrew=withdrew,
        has_outcome=has_outcome,
        away_until=away_until,
        traits=traits,
    )


def _are_staff(stack: Stack, staff: Stacked) -> np.ndarray:
    """Staff never were students, however late it is said, so every fact counts, whatever its time.

    Only a later enrolment that knows the role overrules it. A source's unconfirmed word also gives
    way to any enrolment of this run that is not given to staff and students alike.
    """
    enrolments, size = stack.facts(Kind.ENROLLED), stack.size
    as_student = _latest(enrolments.take(enrolments.items == ROLES.index("student")), size)
    said = _latest(staff.take(staff.items == 0), size)
    of_run = enrolments.times >= np.array(stack.opens)[enrolments.owners]
    listed = _latest(enrolments.take(of_run & (enrolments.items != ROLES.index("unknown"))), size)
    unconfirmed = _latest(staff.take(staff.items == 1), size)
    return np.asarray(((said > 0) & (said >= as_student)) | ((unconfirmed > 0) & (listed == 0)))


def leave_of(stack: Stack) -> list[Spell]:
    """Leave announced while a student is already away corrects its end."""
    found = stack.facts(Kind.ON_LEAVE, stack.opens)
    spells: dict[int, list[Spell]] = {}
    for row, time, last in zip(found.rows.tolist(), found.times, found.values, strict=True):
        first, own = stack.days.of(time), spells.setdefault(row, [])
        if own and first <= own[-1].last:
            first = own.pop().first
        own.append(Spell(row, first, int(last)))
    return [spell for own in spells.values() for spell in own]


def _latest(found: Stacked, size: int) -> np.ndarray:
    times = np.zeros(size)
    times[found.rows] = found.times
    return times
