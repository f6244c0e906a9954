"""Of whom each assessment was expected: those who had joined by its deadline."""

import math

import numpy as np

from earlybell.streams.core.features.cells import Cells, cell_keys
from earlybell.streams.core.features.deadlines import MET_BY_SHARE, Deadlines
from earlybell.streams.core.features.groups import ranges
from earlybell.streams.core.features.roster import Roster
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.history.runs import FOREVER

LATE_JOINER_DAYS = 7
_QUEUES = np.array([[0], [1]])


class Expectation:
    def __init__(
        self,
        stack: Stack,
        roster: Roster,
        deadlines: Deadlines,
        cells: Cells,
        first_marked: np.ndarray,
        has_submissions: np.ndarray,
    ) -> None:
        self._owners, self._enrolled, self._deadlines = stack.owners, roster.enrolled, deadlines
        began = stack.by_class.least(cells.by_student.least(first_marked))[stack.owners]
        # Those first heard of in a course's first marks were there before that work was due.
        came_with_marks = began < math.inf
        came_with_marks[came_with_marks] = roster.joined[came_with_marks] == stack.days.of_each(
            began[came_with_marks]
        )
        joined = np.where(came_with_marks & ~roster.rostered, 0, roster.joined)
        # A course's first gradebook holds work of unknown age, maybe from before a late joiner.
        came_later = (began[cells.rows] < first_marked) & (first_marked < math.inf)
        came_first = (cells.by_assessment.totals(came_later) == 0) & ~has_submissions
        self._is_ageless = deadlines.has_no_date & came_first[deadlines.columns]
        is_late = roster.joined > stack.by_row(stack.start) + LATE_JOINER_DAYS
        # The day from which each student's blanks count: in most work, and in work of unknown age.
        self._since = np.array([joined, np.where(is_late, FOREVER, joined)])

    def has_passed(self, rows: np.ndarray, deadline: np.ndarray, done: np.ndarray) -> np.ndarray:
        """For each cell: whether its deadline has passed, and had its student in the class."""
        since = self._since[(self._is_ageless[deadline] & ~done).astype(np.intp), rows]
        return np.asarray(since <= self._deadlines.day[deadline])

    def where_blanks_may_be_owed(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Which assessments have enough cells for anyone to owe them, and who was expected to.

        Nobody owes work that under MET_BY_SHARE of the class did. So blanks need cells only where
        there are at most a few of them to each record, and memory follows the records.
        """
        # Each class is queued twice by `since`. An assessment is expected of the front of a queue.
        stride, columns = FOREVER + 1, slice(cells.by_assessment.size)
        queued = ((2 * self._owners + _QUEUES) * stride + self._since).ravel()
        order, deadlines = queued.argsort(), self._deadlines
        rows, queued = order % len(self._owners), queued[order]
        queue = (2 * deadlines.owners + self._is_ageless)[columns] * stride
        starts, stops = queued.searchsorted([queue, queue + deadlines.day[columns] + 1])
        enrolled = np.concatenate([[0], self._enrolled[rows].cumsum()])
        filled = cells.by_assessment.totals(self._enrolled[cells.rows])
        may_be_owed = filled > MET_BY_SHARE * (enrolled[stops] - enrolled[starts] - filled)
        which, places = ranges(starts, np.where(may_be_owed, stops, starts))
        return may_be_owed, cell_keys(rows[places], which)
