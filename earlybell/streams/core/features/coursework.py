"""What each student owes, has done and has missed. Alerts and pages both go by this."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from earlybell.streams.core.features.assessments import Assessments
from earlybell.streams.core.features.cells import Cells, cell_keys, cells_with
from earlybell.streams.core.features.deadlines import Deadlines
from earlybell.streams.core.features.expectation import Expectation
from earlybell.streams.core.features.groups import Groups
from earlybell.streams.core.features.marks import (
    DONE_SHARE,
    WEEK_SECONDS,
    is_marking_over,
    marks_of,
    unconfirmed_marks,
)
from earlybell.streams.core.features.roster import Roster, Spell
from earlybell.streams.core.features.stack import Stack, Stacked
from earlybell.streams.core.history.facts import ROLES, Kind


class Coursework(NamedTuple):
    """A gradebook with a column for each assessment, by date.

    It keeps the cells that have a record, and the blanks that are excused or may be missed work.
    Any other blank has its class's deadline, and is not owed.
    """

    by_class: Groups  # Of the columns.
    cells: Cells
    # A value for each column.
    items: np.ndarray  # The assessments' labels.
    weights: np.ndarray
    class_due: np.ndarray
    met_by: np.ndarray  # Of work that anyone owes: the share of them that did it.
    has_submissions: np.ndarray  # Most who did it have one on record, so its lack says something.
    last_marked: np.ndarray
    is_required: np.ndarray
    # A value for each cell.
    due: np.ndarray
    submitted: np.ndarray  # When; infinite if not.
    done_at: np.ndarray  # When handed in or first marked; infinite if neither.
    marks: np.ndarray  # NaN if there is none that may be shown.
    is_raw: np.ndarray  # The mark is in points, and its maximum is not known.
    done: np.ndarray  # Handed in, or marked.
    excused: np.ndarray
    owed: np.ndarray
    missed: np.ndarray

    def of_class(self, owner: int, rows: slice) -> "Coursework":
        first, stop = self.by_class.of.searchsorted([owner, owner + 1]).tolist()
        own = self.cells.of_rows(rows.start, rows.stop)
        keys = self.cells.keys[own] - cell_keys(rows.start, first)
        return Coursework(
            Groups(np.zeros(stop - first, np.intp), 1),
            Cells(keys, rows.stop - rows.start, stop - first),
            *[values[first:stop] for values in self._by_column()],
            *[values[own] for values in self._by_cell()],
        )

    def of_student(self, row: int) -> "Coursework":
        """One whole row, blanks included, so that a cell's place is its column."""
        return self._at(cell_keys(row, np.arange(len(self.items))))

    def in_assessment(self, column: int) -> "Coursework":
        """One whole column, blanks included, so that a cell's place is its row."""
        return self._at(cell_keys(np.arange(self.cells.by_student.size), column))

    def has_news_since(self, instant: float) -> bool:
        handed_in = (instant <= self.submitted) & (self.submitted < math.inf)
        return bool(handed_in.any() or (self.last_marked >= instant).any())

    def _by_column(self) -> tuple[np.ndarray, ...]:
        return self[2:9]

    def _by_cell(self) -> tuple[np.ndarray, ...]:
        return self[9:]

    def _at(self, keys: np.ndarray) -> "Coursework":
        cells = Cells(keys, self.cells.by_student.size, len(self.items))
        blanks: list[ArrayLike] = [
            self.class_due[cells.columns],
            math.inf,
            math.inf,
            math.nan,
            *[False] * 5,
        ]
        held = self.cells.copy_to(cells, *zip(self._by_cell(), blanks, strict=True))
        return Coursework(self.by_class, cells, *self._by_column(), *held)


def coursework_of(stack: Stack, roster: Roster, leave: list[Spell]) -> Coursework:
    # First, what the record says.
    own = stack.facts(Kind.OWN_DUE)
    handed, given = stack.facts(Kind.SUBMITTED), stack.facts(Kind.MARKED)
    assessments = Assessments(stack, own, [handed, given])
    unconfirmed = unconfirmed_marks(stack, assessments)
    of_marks = given, stack.facts(Kind.POINTS), *unconfirmed
    keys = [assessments.keys(found) for found in (handed, own, *of_marks)]
    recorded, (handed_at, _, *marked_at) = cells_with(keys, stack.size, len(assessments))
    marks = marks_of(recorded, *zip(of_marks, marked_at, strict=True))
    totals = recorded.by_assessment.totals
    submitted = Groups(handed_at, len(recorded)).least(handed.times)
    is_in, done_at = submitted < math.inf, np.minimum(submitted, marks.first)
    has_submissions = 2 * totals(is_in) > totals(is_in | marks.is_credited | marks.is_zero)
    # Teachers give 0 for work that never came, but only the class's submissions can tell that
    # from a 0 that was earned.
    done = is_in | marks.is_credited | (marks.is_zero & ~has_submissions[recorded.columns])

    # Then, of whom each assessment was expected.
    deadlines = Deadlines(stack, assessments, own, _when_done(recorded, done_at))
    expectation = Expectation(stack, roster, deadlines, recorded, marks.first, has_submissions)
    away = deadlines.during(leave, recorded)
    noted = recorded.plus(away)
    may_be_owed, blanks = expectation.where_blanks_may_be_owed(noted)
    cells = noted.plus(blanks)
    submitted, values, is_raw, first, done, done_at = recorded.copy_to(
        cells,
        *((submitted, math.inf), (marks.values, math.nan), (marks.is_raw, False)),
        *((marks.first, math.inf), (done, False), (done_at, math.inf)),
    )
    rows, columns, deadline = cells.rows, cells.columns, deadlines.of(cells)
    due, excused = deadlines.due[deadline], deadlines.excused[deadline]
    passed, on_leave = expectation.has_passed(rows, deadline, done), cells.find(away)
    due[on_leave], passed[on_leave], excused[on_leave] = math.inf, False, True

    # Last, whether enough of the class did it for a blank to mean anything.
    expected, share = passed & roster.enrolled[rows], cells.by_assessment.mean
    handed_in_by = share(submitted < math.inf, expected)[deadlines.columns]
    by_submissions = ~deadlines.is_undated & (handed_in_by >= deadlines.share_needed)
    counts = by_submissions[deadline]
    if (passed & ~counts).any():
        in_gradebook, now = _are_in_gradebook(stack, given)[rows], stack.closed[assessments.owners]
        is_marked = is_marking_over(cells, expected & in_gradebook, first, done_at, now[columns])
        is_since = _are_marks_since(assessments, marks.latest, deadlines)
        counts |= (is_marked[deadlines.columns] & is_since)[deadline] & in_gradebook
        # A log gives no deadline, but it shows when nearly everyone has long handed the work in.
        long_ago = np.minimum(now, _end_of_logs(stack, handed)[assessments.owners]) - WEEK_SECONDS
        is_long_in = share(submitted < long_ago[columns], expected) >= DONE_SHARE
        # With marks for online work but no submission, the log may know a student by another id.
        has_online_mark = cells.by_student.totals(done & has_submissions[columns]) > 0
        is_logged = ~has_online_mark | (cells.by_student.totals(submitted < math.inf) > 0)
        is_long_in = (is_long_in[deadlines.columns] & deadlines.has_no_date)[deadline]
        counts |= is_long_in & is_logged[rows]
    owed = passed & may_be_owed[columns] & counts
    return Coursework(
        *(assessments.by_class, cells, assessments.items, assessments.weights, assessments.due),
        *(share(done, expected) * may_be_owed, has_submissions, marks.latest),
        assessments.is_undated | (assessments.due < math.inf),
        *(due, submitted, done_at, values, is_raw, done, excused, owed, owed & ~done),
    )


def next_deadlines(stack: Stack, work: Coursework) -> np.ndarray:
    """Each class's first deadline that has not passed, for any of its students."""
    columns, owners = work.cells.columns, work.by_class.of
    has_blanks = np.bincount(columns, minlength=len(owners)) < stack.sizes[owners]
    due = np.concatenate([work.due, work.class_due[has_blanks]])
    owners = np.concatenate([owners[columns], owners[has_blanks]])
    return Groups(owners, len(stack.sizes)).least(
        np.where(due > stack.due_by[owners], due, math.inf)
    )


def _when_done(cells: Cells, done_at: np.ndarray) -> np.ndarray:
    """For each assessment: the mean time at which the class did it, or infinity."""
    count = cells.by_assessment.totals(done_at < math.inf)
    # In whole seconds, so that the mean of equal times is not later than they are.
    total = cells.by_assessment.totals(np.where(done_at < math.inf, np.floor(done_at), 0))
    return np.where(count, total // np.maximum(count, 1), math.inf)


def _end_of_logs(stack: Stack, handed: Stacked) -> np.ndarray:
    """Each class's last click or submission. Work handed in since then would not be on record."""
    last_clicks = [
        stack.days.end(own.click_days.item(-1)) if len(own.click_days) else 0
        for own in stack.calendars
    ]
    last_submissions = Groups(handed.owners, len(stack.sizes)).most(handed.times)
    return np.asarray(np.maximum(last_submissions, last_clicks))


def _are_marks_since(
    assessments: Assessments, last_marked: np.ndarray, deadlines: Deadlines
) -> np.ndarray:
    """Whether marks have come since each deadline: a blank in an older gradebook says nothing."""
    of_any_work = assessments.by_class.most(last_marked)[deadlines.owners] - WEEK_SECONDS
    return np.asarray(deadlines.when <= np.maximum(last_marked[deadlines.columns], of_any_work))


def _are_in_gradebook(stack: Stack, given: Stacked) -> np.ndarray:
    """An id known only from a log has no blanks: its marks may lie under another id."""
    listed, enrolments = np.zeros(stack.size, bool), stack.facts(Kind.ENROLLED)
    listed[enrolments.rows[enrolments.items != ROLES.index("unknown")]] = True
    listed[given.rows] = listed[stack.facts(Kind.TOTAL).rows] = True
    return listed
