"""Who is in a course at an instant, and what they brought to it."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from earlybell.events import PRESENCES
from earlybell.models.inputs import TRAITS
from earlybell.streams.core.features.groups import filled
from earlybell.streams.core.features.stack import Stack, Stacked
from earlybell.streams.core.history.facts import ROLES, Kind, class_and_presence
from earlybell.streams.core.history.runs import FOREVER

_ALL_ALONG = datetime(2000, 1, 2, tzinfo=UTC).timestamp()  # Readers date earlier what has no date.
TERM_DAYS = 100  # Two intakes of a course are at least this far apart.
ACTIVE_DAYS = 28
LEAST_INTAKE, LEAST_INTAKE_SHARE = 3, 0.1  # Active students, and their share of the busiest day's.
ROLLING_SHARE = 0.25  # Of the latest intake. If so many joined between terms, there are no terms.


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
    """Of leave, or between leaving a course and joining it again."""

    row: int
    first: int
    last: int


def roster_of(stack: Stack, seen: np.ndarray, last_click: np.ndarray, leave: list[Spell]) -> Roster:
    """`seen` is the day of each row's first click in the run, or FOREVER."""
    size, days = stack.size, stack.days
    enrolments = stack.facts(Kind.ENROLLED)
    withdrawals = stack.facts(Kind.WITHDREW)
    work = [stack.facts(Kind.SUBMITTED), stack.facts(Kind.MARKED)]

    first_heard = filled(size, math.inf)
    if len((register := stack.facts(Kind.ATTENDANCE)).rows):
        held, presences = class_and_presence(register.values)
        register = register._replace(times=held)
        # A register may mark a late joiner absent from the classes before they came.
        is_listed = _latest(stack.ever(Kind.ENROLLED), size) >= stack.by_row(stack.opens.clip(1))
        is_due = (presences <= PRESENCES.index("late")) | ~is_listed[register.rows]
        work.append(register.take(is_due & (held >= stack.first[register.owners])))
    for found in _best_dated(stack, enrolments), withdrawals, *work:
        np.minimum.at(first_heard, found.rows, found.times)
    joined, (heard,) = seen.copy(), (first_heard < math.inf).nonzero()
    joined[heard] = np.minimum(seen[heard], days.of_each(first_heard[heard]))
    member = joined < FOREVER
    if len((staff := stack.ever(Kind.STAFF)).rows):
        member &= ~_are_staff(stack, staff)
    if any(each.run.end is None for each in stack.calendars):
        last_active = np.maximum(last_click, np.where(seen < FOREVER, seen, 0)).astype(np.intp)
        for found in work:
            np.maximum.at(last_active, found.rows, days.of_each(found.times))
        member &= ~_are_left_over(stack, member, joined, last_active, enrolments)

    left, came = _latest(withdrawals, size), _latest(_dated(enrolments), size)
    gone = (left > 0) & (left >= came)
    withdrew = np.full(size, FOREVER)
    withdrew[gone] = days.of_each(left[gone])

    has_outcome = np.zeros(size, bool)
    has_outcome[stack.facts(Kind.OUTCOME).rows] = True
    away_until = np.zeros(size, np.intp)
    for row, _, last in leave:
        away_until[row] = max(away_until[row], last)

    traits = np.full((size, len(TRAITS)), math.nan, order="F")
    given = stack.facts(Kind.TRAIT)
    traits[given.rows, given.items] = np.where(np.isfinite(given.values), given.values, math.nan)
    enrolled = member & ~gone
    return Roster(
        member=member,
        began=member & (withdrew >= stack.by_row(stack.start)),
        enrolled=enrolled,
        reachable=enrolled & (away_until < stack.by_row(stack.day)) & ~has_outcome,
        rostered=_latest(enrolments, size) > 0,
        joined=joined,
        withdrew=withdrew,
        has_outcome=has_outcome,
        away_until=away_until,
        traits=traits,
    )


def _are_left_over(
    stack: Stack,
    member: np.ndarray,
    joined: np.ndarray,
    last_active: np.ndarray,
    enrolments: Stacked,
) -> np.ndarray:
    """Students of an earlier term, where a course with no end date has been used again.

    They joined long before the median student who is active now, and have not been heard of since.
    """
    is_left_over, is_active = (
        np.zeros(stack.size, bool),
        member & (last_active > stack.by_row(stack.day) - ACTIVE_DAYS),
    )
    longest = stack.by_class.most(joined * is_active) - stack.by_class.least(joined)
    for owner in (longest >= TERM_DAYS).nonzero()[0].tolist():
        (history, calendar, *_), own = stack.moments[owner], stack.pieces[owner]
        intake = int(np.median(joined[own][is_active[own]]))
        least = max(LEAST_INTAKE, LEAST_INTAKE_SHARE * calendar.active.max(initial=0))
        if (
            calendar.run.end is None
            and is_active[own].sum() >= least
            and not _is_rolling(joined[own][member[own]], intake)
            and history.eventful_days(calendar.run.first, intake - TERM_DAYS)
        ):
            listed = _latest(enrolments, stack.size)[own]
            # A roster with no dates does not say which term it is of.
            is_undated = (listed > 0) & (listed < _ALL_ALONG) & (last_active[own] == 0)
            is_old = listed < stack.days.start(intake - TERM_DAYS)
            is_left_over[own] = (
                is_old
                & ~is_undated
                & (joined[own] <= intake - TERM_DAYS)
                & (last_active[own] < intake)
            )
    return is_left_over


def _is_rolling(joined: np.ndarray, intake: int) -> bool:
    """Whether students join all year round, rather than a term at a time."""
    latest = (joined > intake - TERM_DAYS // 2).sum()
    between = (joined > intake - TERM_DAYS).sum() - latest
    return bool(between >= ROLLING_SHARE * latest)


def _dated(enrolments: Stacked) -> Stacked:
    return enrolments.take(enrolments.values == 0)


def _best_dated(stack: Stack, enrolments: Stacked) -> Stacked:
    """Those that say when a student joined.

    A list of the class gives way to any dated enrolment. A roster with no dates enrols everyone at
    the outset, and gives way to the platform's own record of an enrolment.
    """
    has_real_date = _have_real_dates(stack, enrolments)
    if has_real_date.all():
        return enrolments
    # A later enrolment counts too, so that the days before it are not scored when it comes late.
    ever, days = stack.ever(Kind.ENROLLED), stack.days
    ends = np.array([days.end(each.run.end or each.run.last) for each in stack.calendars])
    ever = ever.take((stack.opens[ever.owners] <= ever.times) & (ever.times <= ends[ever.owners]))
    real = ever.take(_have_real_dates(stack, ever))
    is_dated, is_recorded = (
        _latest(found, stack.size)[enrolments.rows] > 0
        for found in (real, real.take(real.items == ROLES.index("unknown")))
    )
    gives_way = np.where(enrolments.values > 0, is_dated, is_recorded)
    return enrolments.take(has_real_date | ~gives_way)


def _have_real_dates(stack: Stack, enrolments: Stacked) -> np.ndarray:
    starts = np.array([stack.days.start(start) for start in stack.start.tolist()])
    at_outset = (enrolments.times < _ALL_ALONG) | (enrolments.times == starts[enrolments.owners])
    return np.asarray((enrolments.values == 0) & ~at_outset)


def _are_staff(stack: Stack, staff: Stacked) -> np.ndarray:
    """Staff never were students, however late it is said, so every fact counts, whatever its time.

    Only a later enrolment that knows the role overrules it. A source's unconfirmed word also gives
    way to any enrolment of this run that is not given to staff and students alike.
    """
    enrolments, size = stack.ever(Kind.ENROLLED), stack.size
    as_student = _latest(_dated(enrolments.take(enrolments.items == ROLES.index("student"))), size)
    said = _latest(staff.take(staff.items == 0), size)
    of_run = enrolments.times >= stack.opens[enrolments.owners]
    listed = _latest(enrolments.take(of_run & (enrolments.items != ROLES.index("unknown"))), size)
    unconfirmed = _latest(staff.take(staff.items == 1), size)
    return np.asarray(((said > 0) & (said >= as_student)) | ((unconfirmed > 0) & (listed == 0)))


def leave_of(stack: Stack) -> list[Spell]:
    """Leave announced while a student is already away corrects its end."""
    found = stack.facts(Kind.ON_LEAVE)
    spells: dict[int, list[Spell]] = {}
    for row, time, last in zip(found.rows.tolist(), found.times, found.values, strict=True):
        first, own = stack.days.of(time), spells.setdefault(row, [])
        if own and first <= own[-1].last:
            first = own.pop().first
        own.append(Spell(row, first, int(last)))
    return [spell for own in spells.values() for spell in own] + _suspensions(stack)


def _suspensions(stack: Stack) -> list[Spell]:
    """From each withdrawal that an enrolment has since undone, until the day before that."""
    left, spells = stack.facts(Kind.WITHDREW), list[Spell]()
    if len(left.rows):
        came = _dated(stack.facts(Kind.ENROLLED))
        left = left.take(left.times < _latest(came, stack.size)[left.rows])
        for row, time in zip(left.rows.tolist(), left.times.tolist(), strict=True):
            back = came.times[(came.rows == row) & (came.times > time)].min()
            spells.append(Spell(row, stack.days.of(time), stack.days.of(back) - 1))
    return spells


def _latest(found: Stacked, size: int) -> np.ndarray:
    times = np.zeros(size)
    times[found.rows] = found.times
    return times
