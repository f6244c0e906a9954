"""What each student owes, has handed in and has been given, against the class."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.streams.features.roster import Roster, Spell
from earlybell.streams.features.stack import Stack, Stacked
from earlybell.streams.features.summary import Column
from earlybell.streams.history.facts import Kind

# A deadline that few of the class met is optional or offline work, or its submissions were lost.
MET_BY_SHARE = 0.3
MET_BY_SHARE_IN_OUTAGE = 2 / 3
LATE_AFTER_DAYS = 0.5
LOW_MARK = 0.4
_NO_ITEM = -1
_BY_CLASS = 4  # So many of Coursework's fields, from the first.


class Coursework(NamedTuple):
    """A column for each assessment, by due date. A stack's are padded to its widest class."""

    # A row for each class; or one class's row.
    items: np.ndarray  # The assessments' labels.
    weights: np.ndarray
    class_due: np.ndarray
    met_by: np.ndarray  # The share of those who owed it that handed it in.
    # A row for each student.
    due: np.ndarray
    submitted: np.ndarray  # When; infinite if not.
    marks: np.ndarray  # NaN if not marked.
    marked: np.ndarray  # When the latest mark came; 0 if none has.
    owed: np.ndarray
    missed: np.ndarray

    def of_class(self, owner: int, rows: slice) -> "Coursework":
        width = np.count_nonzero(self.items[owner] != _NO_ITEM)
        return Coursework(
            *(table[owner, :width] for table in self[:_BY_CLASS]),
            *(table[rows, :width] for table in self[_BY_CLASS:]),
        )

    def has_news_since(self, instant: float) -> bool:
        handed_in = (instant <= self.submitted) & (self.submitted < math.inf)
        return bool(handed_in.any() or (self.marked >= instant).any())


class _Assessments:
    """Gives each assessment that a class's facts name its column."""

    def __init__(self, stack: Stack, about_students: list[Stacked]) -> None:
        labels = [moment.history.labels.names for moment in stack.moments]
        *starts, total = 0, *accumulate(map(len, labels))
        self._starts = np.array(starts)
        dues, weighted = stack.facts(Kind.DUE, stack.opens), stack.facts(Kind.WEIGHT, stack.opens)
        due, weight, is_used = np.full(total, math.inf), np.ones(total), np.zeros(total, bool)
        due[self._places(dues)], weight[self._places(weighted)] = dues.values, weighted.values
        due[np.isnan(due)] = math.inf
        for found in dues, *about_students:
            is_used[self._places(found)] = True

        (used,) = is_used.nonzero()
        owners = self._starts.searchsorted(used, "right") - 1
        items = used - self._starts[owners]
        names = [labels[owner][item] for owner, item in np.column_stack([owners, items]).tolist()]
        keys = list(zip(owners.tolist(), due[used].tolist(), names, strict=True))
        order = sorted(range(len(used)), key=keys.__getitem__)
        used, items = used[order], items[order]
        columns = np.arange(len(used)) - owners.searchsorted(owners)
        self._columns = np.zeros(total, np.intp)
        self._columns[used] = columns

        shape, at = (len(labels), columns.max(initial=-1) + 1), (owners, columns)
        self.items, self.due = np.full(shape, _NO_ITEM), np.full(shape, math.inf)
        self.weights = np.zeros(shape)
        self.items[at], self.due[at], self.weights[at] = items, due[used], weight[used]

    def cells(self, found: Stacked) -> tuple[np.ndarray, np.ndarray]:
        return found.rows, self._columns[self._places(found)]

    def _places(self, found: Stacked) -> np.ndarray:
        return np.asarray(self._starts[found.owners] + found.items)


def coursework_of(stack: Stack, roster: Roster, leave: list[Spell]) -> Coursework:
    days, own = stack.days, stack.facts(Kind.OWN_DUE, stack.opens)
    handed, given = stack.facts(Kind.SUBMITTED, stack.first), stack.facts(Kind.MARKED, stack.first)
    set_work = _Assessments(stack, [own, handed, given])

    due, at = stack.by_row(set_work.due), set_work.cells(own)
    due[at] = np.where(np.isnan(own.values), due[at], own.values)
    for row, first_day, last_day in leave:
        due[row, (days.start(first_day) <= due[row]) & (due[row] <= days.end(last_day))] = math.inf

    submitted, marks = np.full_like(due, math.inf), np.full_like(due, math.nan)
    np.minimum.at(submitted, set_work.cells(handed), handed.times)
    marked, at = np.zeros_like(due), set_work.cells(given)
    marks[at], marked[at] = np.where(given.values <= 1, given.values, math.nan), given.times

    passed = due <= _due_by(stack)
    rows, columns = passed.nonzero()
    owners, at = stack.owners[rows], (rows, columns)
    earliest = np.array([days.start(start - 366) for start in stack.start.tolist()])
    due_day = days.of_each(np.maximum(due[at], earliest[owners]))
    passed[at] = roster.joined[rows] <= due_day
    owing, is_in = passed & roster.enrolled[:, None], submitted < math.inf
    met_by = stack.totals(owing & is_in) / np.maximum(stack.totals(owing), 1)
    uncovered = stack.counted_after(owners, due_day - 1) == stack.counted_after(owners, due_day)
    in_outage = uncovered & (stack.has_feed[owners] > 0) & (due_day <= stack.day[owners])
    owed = passed
    owed[at] &= met_by[owners, columns] >= np.where(in_outage, MET_BY_SHARE_IN_OUTAGE, MET_BY_SHARE)
    missed = owed & ~is_in & ~(marks > 0)
    by_class = set_work.items, set_work.weights, set_work.due, met_by
    return Coursework(*by_class, due, submitted, marks, marked, owed, missed)


def next_deadlines(stack: Stack, work: Coursework) -> np.ndarray:
    """Each class's first deadline that has not passed, for any of its students."""
    coming = np.where(work.due > _due_by(stack), work.due, math.inf)
    return stack.reduce(np.minimum, coming.min(1, initial=math.inf), math.inf)


def _due_by(stack: Stack) -> np.ndarray:
    return stack.by_row(np.array([[moment.due_by] for moment in stack.moments]))


def summarise_coursework(
    summary: np.ndarray, stack: Stack, work: Coursework, enrolled: np.ndarray
) -> None:
    """Fill in the coursework columns of every row."""
    out, by_row = summary.T, stack.by_row
    owed, missed, is_set = work.owed, work.missed, by_row(work.class_due < math.inf)
    heaviest = work.weights.max(1, initial=1e-9, keepdims=True)
    weights = by_row(work.weights / heaviest + 0.05)
    out[Column.OWED], out[Column.MISSED] = owed.sum(1), missed.sum(1)
    out[Column.MISSED_WEIGHT] = _mean(missed, owed * weights)
    # Missing what nearly everyone met says more than missing what half the class did.
    rarity = -np.log(np.clip(1 - work.met_by, 0.03, 1))
    out[Column.MISSED_RARITY] = (missed * by_row(rarity)).sum(1)
    out[Column.MISSED_LATELY] = _mean(missed, _lately(owed))
    out[Column.CLASS_MISSED] = _mean(by_row(1 - work.met_by), owed)

    is_in = work.submitted < math.inf
    timed = is_in & (work.due < math.inf)
    early = (np.where(timed, work.due, 0) - np.where(timed, work.submitted, 0)) / DAY_SECONDS
    out[Column.LATE] = _mean(early < -LATE_AFTER_DAYS, timed)
    earliness = _against_class(stack, np.arcsinh(early), timed & owed, enrolled, 0.5)
    out[Column.EARLINESS] = _mean(earliness, timed & owed)
    out[Column.EARLINESS_LATELY] = _mean(earliness, _lately(timed & owed))
    class_size = np.maximum(stack.totals(enrolled), 1)[:, None]
    class_in = stack.totals(is_in & enrolled[:, None]) / class_size
    out[Column.AHEAD] = ((is_in & ~owed & is_set) * by_row(1 - class_in)).sum(1)
    out[Column.SUBMITTED] = is_in.sum(1)
    out[Column.EXCUSED] = ((work.due == math.inf) & is_set).sum(1)

    has_mark = ~np.isnan(work.marks)
    marks, weights = np.where(has_mark, work.marks, 0), has_mark * weights
    standing = _against_class(stack, marks, has_mark, enrolled, 0.08)
    out[Column.MARKS] = has_mark.sum(1)
    out[Column.MARK] = _mean(marks, weights)
    out[Column.MARK_STANDING] = _mean(standing, weights)
    out[Column.MARK_STANDING_LATELY] = _mean(standing, _lately(has_mark) * weights)
    out[Column.WORST_STANDING] = standing.min(1, initial=0)
    out[Column.LOW_MARKS] = _mean(marks < LOW_MARK, weights)


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray((values * weights).sum(1) / np.maximum(weights.sum(1), 1e-9))


def _lately(present: np.ndarray) -> np.ndarray:
    """Weights that halve with each later assessment present."""
    later = present.sum(1, keepdims=True) - present.cumsum(1)
    return np.asarray(present * np.exp2(-later))


def _against_class(
    stack: Stack, values: np.ndarray, present: np.ndarray, enrolled: np.ndarray, least_spread: float
) -> np.ndarray:
    """Standard scores within each assessment, shrunk while few of the class have a value."""
    peers = present & enrolled[:, None]
    scores, count = stack.standard_scores(values, peers, least_spread), stack.totals(peers)
    return np.asarray(present * np.clip(scores, -4, 3) * stack.by_row(count / (count + 2)))
