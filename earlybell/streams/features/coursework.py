"""What each student owes, has done and has missed. Alerts and pages both go by this."""

import math
from typing import NamedTuple

import numpy as np

from earlybell.days import ANYWHERE_ON_EARTH
from earlybell.streams.features.assessments import NO_ITEM, Assessments
from earlybell.streams.features.marks import WEEK_SECONDS, Marking, Marks, marks_of
from earlybell.streams.features.roster import Roster, Spell
from earlybell.streams.features.stack import Stack, Stacked
from earlybell.streams.history.facts import ROLES, Kind

# A deadline that few of the class met is optional or offline work, or its submissions were lost.
MET_BY_SHARE = 0.3
MET_BY_SHARE_IN_OUTAGE = 2 / 3
LATE_JOINER_DAYS = 7
_BY_CLASS = 6  # So many of Coursework's fields, from the first.


class Coursework(NamedTuple):
    """A column for each assessment, by date. A stack's are padded to its widest class."""

    # A row for each class; or one class's row.
    items: np.ndarray  # The assessments' labels.
    weights: np.ndarray
    class_due: np.ndarray
    met_by: np.ndarray  # The share of those who owed it that did it.
    has_submissions: np.ndarray  # Most who did it have one on record, so its lack says something.
    last_marked: np.ndarray
    # A row for each student.
    due: np.ndarray
    submitted: np.ndarray  # When; infinite if not.
    marks: np.ndarray  # NaN if there is none that may be shown.
    is_raw: np.ndarray  # The mark is in points, and its maximum is not known.
    done: np.ndarray  # Handed in, or marked.
    excused: np.ndarray
    owed: np.ndarray
    missed: np.ndarray

    def of_class(self, owner: int, rows: slice) -> "Coursework":
        width = np.count_nonzero(self.items[owner] != NO_ITEM)
        return Coursework(
            *(table[owner, :width] for table in self[:_BY_CLASS]),
            *(table[rows, :width] for table in self[_BY_CLASS:]),
        )

    def has_news_since(self, instant: float) -> bool:
        handed_in = (instant <= self.submitted) & (self.submitted < math.inf)
        return bool(handed_in.any() or (self.last_marked >= instant).any())


def coursework_of(stack: Stack, roster: Roster, leave: list[Spell]) -> Coursework:
    own, by_row, totals = stack.facts(Kind.OWN_DUE, stack.opens), stack.by_row, stack.totals
    handed, given = stack.facts(Kind.SUBMITTED, stack.first), stack.facts(Kind.MARKED, stack.first)
    assessments = Assessments(stack, own, [handed, given])
    marks = marks_of(stack, assessments, given)
    marking, in_gradebook = Marking(stack, marks), _are_in_gradebook(stack, given)

    submitted = np.full_like(marks.values, math.inf)
    np.minimum.at(submitted, assessments.cells(handed), handed.times)
    is_in = submitted < math.inf
    has_submissions = 2 * totals(is_in) > totals(is_in | marks.is_credited | marks.is_zero)
    # Teachers give 0 for work that never came, but only the class's submissions can tell that
    # from a 0 that was earned.
    done = is_in | marks.is_credited | (marks.is_zero & ~by_row(has_submissions))

    due, cells = by_row(assessments.due), assessments.cells(own)
    due[cells] = np.where(np.isnan(own.values), due[cells], own.values)
    excused = np.zeros_like(is_in)
    excused[cells] = own.values == math.inf
    is_undated = by_row(assessments.is_undated) & (due == math.inf) & ~excused
    done_at = np.minimum(submitted, marks.first)
    when = np.where(is_undated, by_row(_when_done(stack, assessments, done_at)), due)
    passed = when <= _due_by(stack)
    passed |= is_undated & (when < math.inf) & by_row(assessments.offline_due == math.inf)
    blank_tells = _are_marks_since(stack, marks, when) & in_gradebook[:, None]

    _move_to_given_dates(stack, when)
    for row, first_day, last_day in leave:
        away = (stack.days.start(first_day) <= when[row]) & (when[row] <= stack.days.end(last_day))
        due[row, away], passed[row, away], excused[row, away] = math.inf, False, True

    rows, columns = at = passed.nonzero()
    owners = stack.owners[rows]
    earliest = np.array([stack.days.start(start - 366) for start in stack.start.tolist()])
    due_day = stack.days.of_each(np.maximum(when[at], earliest[owners]))
    passed[at] = _joined(stack, roster, marking)[rows] <= due_day
    # A course's first gradebook holds work of unknown age, which may be from before a late joiner.
    has_no_date = marking.came_first & ~has_submissions & (assessments.offline_due == math.inf)
    is_late_joiner = roster.joined > by_row(stack.start) + LATE_JOINER_DAYS
    passed &= ~(is_undated & by_row(has_no_date) & is_late_joiner[:, None] & ~done)

    expected = passed & roster.enrolled[:, None]
    size = np.maximum(totals(expected), 1)
    handed_in_by = (totals(expected & is_in) / size)[owners, columns]
    by_submissions = ~is_undated[at] & (handed_in_by >= _share_needed(stack, owners, due_day))
    is_marked = marking.is_over(expected & in_gradebook[:, None], done_at)
    owed = passed
    owed[at] &= by_submissions | (is_marked[owners, columns] & blank_tells[at])
    return Coursework(
        *(assessments.items, assessments.weights, assessments.due),
        *(totals(expected & done) / size, has_submissions, marks.latest),
        *(due, submitted, marks.values, marks.is_raw, done, excused, owed, owed & ~done),
    )


def next_deadlines(stack: Stack, work: Coursework) -> np.ndarray:
    """Each class's first deadline that has not passed, for any of its students."""
    coming = np.where(work.due > _due_by(stack), work.due, math.inf)
    return stack.reduce(np.minimum, coming.min(1, initial=math.inf), math.inf)


def _due_by(stack: Stack) -> np.ndarray:
    return stack.by_row(np.array([[moment.due_by] for moment in stack.moments]))


def _share_needed(stack: Stack, owners: np.ndarray, due_day: np.ndarray) -> np.ndarray:
    uncovered = stack.counted_after(owners, due_day - 1) == stack.counted_after(owners, due_day)
    in_outage = uncovered & (stack.has_feed[owners] > 0) & (due_day <= stack.day[owners])
    return np.where(in_outage, MET_BY_SHARE_IN_OUTAGE, MET_BY_SHARE)


def _when_done(stack: Stack, assessments: Assessments, done_at: np.ndarray) -> np.ndarray:
    """Classes x assessments: offline work's date, or the mean time at which the class did it."""
    count = stack.totals(done_at < math.inf)
    # In whole seconds, so that the mean of equal times is not later than they are.
    total = stack.totals(np.where(done_at < math.inf, np.floor(done_at), 0))
    mean = np.where(count, total // np.maximum(count, 1), math.inf)
    return np.where(assessments.offline_due < math.inf, assessments.offline_due, mean)


def _are_marks_since(stack: Stack, marks: Marks, when: np.ndarray) -> np.ndarray:
    """Whether marks have come since each deadline: a blank in an older gradebook says nothing."""
    of_any_work = marks.latest.max(1, initial=0, keepdims=True) - WEEK_SECONDS
    return np.asarray(when <= stack.by_row(np.maximum(marks.latest, of_any_work)))


def _are_in_gradebook(stack: Stack, given: Stacked) -> np.ndarray:
    """An id known only from a log has no blanks: its marks may lie under another id."""
    listed, enrolments = np.zeros(stack.size, bool), stack.facts(Kind.ENROLLED, stack.opens)
    listed[enrolments.rows[enrolments.items != ROLES.index("unknown")]] = True
    listed[given.rows] = listed[stack.facts(Kind.TOTAL, stack.first).rows] = True
    return listed


def _move_to_given_dates(stack: Stack, when: np.ndarray) -> None:
    """A deadline given as a date passes on the next day, but leave and joining go by the date."""
    dated = stack.facts(Kind.DATE_ONLY, stack.opens)
    for owner in set(dated.owners.tolist()):
        own = when[stack.pieces[owner]]
        is_date = np.isin(own, dated.values[dated.owners == owner])
        own[is_date] += ANYWHERE_ON_EARTH.utcoffset(None).total_seconds()


def _joined(stack: Stack, roster: Roster, marking: Marking) -> np.ndarray:
    """Those first heard of in a course's first marks were there before that work was due."""
    first_marked = marking.began
    day = stack.days.of_each(np.where(first_marked < math.inf, first_marked, stack.until))
    came_with_marks = stack.by_row(first_marked < math.inf) & (roster.joined == stack.by_row(day))
    return np.where(came_with_marks & ~roster.rostered, 0, roster.joined)
