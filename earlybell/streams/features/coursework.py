"""What each student owes, has handed in and has been given, against the class."""

import math
from dataclasses import dataclass

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.streams.features.calendar import Calendar
from earlybell.streams.features.roster import Roster
from earlybell.streams.features.summary import Column
from earlybell.streams.history.course import History
from earlybell.streams.history.facts import Kind

# A deadline that few of the class met is optional or offline work, or its submissions were lost.
MET_BY_SHARE = 0.3
MET_BY_SHARE_IN_OUTAGE = 2 / 3
LATE_AFTER_DAYS = 0.5
LOW_MARK = 0.4


@dataclass(frozen=True)
class Coursework:
    """Matrices have a row for each student and a column for each assessment, by due date."""

    items: np.ndarray  # The assessments' labels.
    weights: np.ndarray
    class_due: np.ndarray
    due: np.ndarray
    submitted: np.ndarray  # When; infinite if not.
    marks: np.ndarray  # NaN if not marked.
    marked: np.ndarray  # When the latest mark came; 0 if none has.
    owed: np.ndarray
    missed: np.ndarray
    met_by: np.ndarray  # For each assessment, the share of those who owed it that handed it in.

    def has_news_since(self, instant: float) -> bool:
        handed_in = (instant <= self.submitted) & (self.submitted < math.inf)
        return bool(handed_in.any() or (self.marked >= instant).any())

    def next_deadline(self, after: float) -> float:
        return float(self.due.min(where=self.due > after, initial=math.inf))


def coursework_at(
    history: History, calendar: Calendar, roster: Roster, until: float, due_by: float
) -> Coursework:
    days, facts = history.days, history.facts
    opens, first = days.start(max(calendar.run.opens, 2)), days.start(max(calendar.run.first, 2))
    dues, weighted = facts.of(Kind.DUE, opens, until), facts.of(Kind.WEIGHT, opens, until)
    own = facts.of(Kind.OWN_DUE, opens, until)
    handed, given = facts.of(Kind.SUBMITTED, first, until), facts.of(Kind.MARKED, first, until)

    class_due, weights = np.full(len(history.labels), math.inf), np.ones(len(history.labels))
    class_due[dues.items], weights[weighted.items] = dues.values, weighted.values
    used = np.zeros(len(history.labels), bool)
    for found in dues, own, handed, given:
        used[found.items] = True
    names = history.labels.names
    ordered = sorted(used.nonzero()[0].tolist(), key=lambda item: (class_due[item], names[item]))
    items = np.array(ordered, np.intp)
    column = np.zeros(len(history.labels), np.intp)
    column[items] = np.arange(len(items))
    class_due, shape = class_due[items], (len(history.students), len(items))

    due = np.full(shape, class_due)
    at = own.rows, column[own.items]
    due[at] = np.where(np.isnan(own.values), class_due[at[1]], own.values)
    for row, first_day, last_day in roster.leave:
        due[row, (days.start(first_day) <= due[row]) & (due[row] <= days.end(last_day))] = math.inf

    submitted, marks, marked = np.full(shape, math.inf), np.full(shape, math.nan), np.zeros(shape)
    submitted[handed.rows[::-1], column[handed.items[::-1]]] = handed.times[::-1]
    at = given.rows, column[given.items]
    marks[at], marked[at] = given.values, given.times

    passed = due <= due_by
    due_day = np.zeros(shape, np.intp)
    due_day[passed] = days.of_each(np.maximum(due[passed], days.start(calendar.start - 366)))
    passed &= roster.joined[:, None] <= due_day
    owing = passed & roster.enrolled[:, None]
    is_in = submitted < math.inf
    met_by = (owing & is_in).sum(0) / np.maximum(owing.sum(0), 1)
    needed = np.full(shape, MET_BY_SHARE)
    if calendar.has_feed:
        uncovered = calendar.counted[calendar.place(due_day)] != due_day
        needed[uncovered & (due_day <= calendar.day)] = MET_BY_SHARE_IN_OUTAGE
    owed = passed & (met_by >= needed)
    missed = owed & ~is_in & ~(marks > 0)
    return Coursework(
        items, weights[items], class_due, due, submitted, marks, marked, owed, missed, met_by
    )


def summarise_coursework(summary: np.ndarray, work: Coursework, enrolled: np.ndarray) -> None:
    """Fill in the coursework columns of every row."""
    out = summary.T
    owed, missed = work.owed, work.missed
    weights = work.weights / max(work.weights.max(initial=0), 1e-9) + 0.05
    out[Column.OWED], out[Column.MISSED] = owed.sum(1), missed.sum(1)
    out[Column.MISSED_WEIGHT] = _mean(missed, owed * weights)
    # Missing what nearly everyone met says more than missing what half the class did.
    rarity = -np.log(np.clip(1 - work.met_by, 0.03, 1))
    out[Column.MISSED_RARITY] = missed @ rarity
    out[Column.MISSED_LATELY] = _mean(missed, _lately(owed))
    out[Column.CLASS_MISSED] = _mean(1 - work.met_by, owed * 1.0)

    is_in = work.submitted < math.inf
    timed = is_in & (work.due < math.inf)
    early = np.subtract(work.due, work.submitted, out=np.zeros(owed.shape), where=timed)
    early /= DAY_SECONDS
    out[Column.LATE] = _mean(early < -LATE_AFTER_DAYS, timed * 1.0)
    earliness = _against_class(np.arcsinh(early), timed & owed, enrolled, 0.5)
    out[Column.EARLINESS] = _mean(earliness, (timed & owed) * 1.0)
    out[Column.EARLINESS_LATELY] = _mean(earliness, _lately(timed & owed))
    class_in = is_in[enrolled].sum(0) / max(enrolled.sum(), 1)
    out[Column.AHEAD] = (is_in & ~owed) @ ((1 - class_in) * (work.class_due < math.inf))
    out[Column.SUBMITTED] = is_in.sum(1)
    excused = (work.due == math.inf) & (work.class_due < math.inf)
    out[Column.EXCUSED] = excused.sum(1)

    has_mark = ~np.isnan(work.marks)
    marks = np.where(has_mark, work.marks, 0)
    standing = _against_class(marks, has_mark, enrolled, 0.08)
    out[Column.MARKS] = has_mark.sum(1)
    out[Column.MARK] = _mean(marks, has_mark * weights)
    out[Column.MARK_STANDING] = _mean(standing, has_mark * weights)
    out[Column.MARK_STANDING_LATELY] = _mean(standing, _lately(has_mark) * weights)
    out[Column.WORST_STANDING] = standing.min(1, initial=0)
    out[Column.LOW_MARKS] = _mean(marks < LOW_MARK, has_mark * weights)


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray((values * weights).sum(1) / np.maximum(weights.sum(1), 1e-9))


def _lately(present: np.ndarray) -> np.ndarray:
    """Weights that halve with each later assessment present."""
    later = present.sum(1, keepdims=True) - present.cumsum(1)
    return np.asarray(present * 0.5**later)


def _against_class(
    values: np.ndarray, present: np.ndarray, enrolled: np.ndarray, least_spread: float
) -> np.ndarray:
    """Standard scores within each assessment, shrunk while few of the class have a value."""
    peers = present & enrolled[:, None]
    count = peers.sum(0)
    gap = values - (values * peers).sum(0) / np.maximum(count, 1)
    spread = np.sqrt((gap**2 * peers).sum(0) / np.maximum(count, 1) + least_spread**2)
    return np.asarray(present * np.clip(gap / spread, -4, 3) * (count / (count + 2)))
