"""Who is in a course at an instant, and what they brought to it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earlybell.models.inputs import TRAITS
from earlybell.streams.features.calendar import Calendar
from earlybell.streams.history.course import History
from earlybell.streams.history.facts import Found, Kind
from earlybell.streams.history.runs import FOREVER


@dataclass(frozen=True)
class Roster:
    """Arrays with a row for each student that the history has ever named."""

    member: np.ndarray  # Enrolled in this run at some time, or seen in it.
    enrolled: np.ndarray  # A member who has not withdrawn.
    rostered: np.ndarray  # Has an enrolment event.
    joined: np.ndarray  # The day of their enrolment or, without one, of their first event.
    withdrew: np.ndarray  # The day, or FOREVER.
    has_outcome: np.ndarray
    away: np.ndarray  # On leave now.
    leave: list[tuple[int, int, int]]  # (row, first day, last day)
    traits: np.ndarray

    @cached_property
    def reachable(self) -> np.ndarray:
        """Those for whom an alert could still do any good."""
        return np.asarray(self.enrolled & ~self.away & ~self.has_outcome)


def roster_at(history: History, calendar: Calendar, until: float, seen: np.ndarray) -> Roster:
    """`seen` is the day of each row's first click in the run, or FOREVER."""
    size, days, facts = len(history.students), history.days, history.facts
    opens, first = days.start(max(calendar.run.opens, 2)), days.start(max(calendar.run.first, 2))
    enrolments = facts.of(Kind.ENROLLED, opens, until)
    withdrawals = facts.of(Kind.WITHDREW, opens, until)

    joined = seen.copy()
    for found in (
        facts.of(Kind.SUBMITTED, first, until),
        facts.of(Kind.MARKED, first, until),
        withdrawals,
    ):
        np.minimum.at(joined, found.rows, days.of_each(found.times))
    np.minimum.at(joined, enrolments.rows, days.of_each(enrolments.times))
    # Staff never were students, however late the roster says so.
    is_staff = _latest(facts.of(Kind.STAFF, 0, math.inf), size) > _latest(
        facts.of(Kind.ENROLLED, 0, math.inf), size
    )
    member = (joined < FOREVER) & ~is_staff

    left = _latest(withdrawals, size)
    came = _latest(enrolments, size)
    gone = (left > 0) & (left >= came)
    withdrew = np.full(size, FOREVER)
    withdrew[gone] = days.of_each(left[gone])

    has_outcome = np.zeros(size, bool)
    has_outcome[facts.of(Kind.OUTCOME, first, until).rows] = True

    leave = _leave(history, facts.of(Kind.ON_LEAVE, opens, until))
    away = np.zeros(size, bool)
    away[[row for row, _, last in leave if last >= calendar.day]] = True

    traits = np.full((size, len(TRAITS)), math.nan)
    given = facts.of(Kind.TRAIT, opens, until)
    traits[given.rows, given.items] = np.where(np.isfinite(given.values), given.values, math.nan)
    return Roster(
        member, member & ~gone, came > 0, joined, withdrew, has_outcome, away, leave, traits
    )


def _latest(found: Found, size: int) -> np.ndarray:
    times = np.zeros(size)
    times[found.rows] = found.times
    return times


def _leave(history: History, found: Found) -> list[tuple[int, int, int]]:
    """Leave announced while a student is already away corrects its end."""
    spells: dict[int, list[tuple[int, int]]] = {}
    for row, time, last in zip(found.rows.tolist(), found.times, found.values, strict=True):
        first, own = history.days.of(time), spells.setdefault(row, [])
        if own and first <= own[-1][1]:
            first = own.pop()[0]
        own.append((first, int(last)))
    return [(row, first, last) for row, own in spells.items() for first, last in own]
