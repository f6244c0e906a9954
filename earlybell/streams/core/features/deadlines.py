"""When each assessment was expected: of its class, and of the students with a date of their own."""

import math

import numpy as np

from earlybell.days import ANYWHERE_ON_EARTH
from earlybell.streams.core.features.assessments import Assessments
from earlybell.streams.core.features.cells import Cells, cell_keys
from earlybell.streams.core.features.roster import Spell
from earlybell.streams.core.features.stack import Stack, Stacked
from earlybell.streams.core.history.facts import Kind

# A deadline that few of the class met is optional or offline work, or its submissions were lost.
MET_BY_SHARE = 0.3
MET_BY_SHARE_IN_OUTAGE = 2 / 3
NOT_PASSED = -1  # As a day: before anyone joined.


class Deadlines:
    """Arrays with a value for each column's deadline, and then for each that is a student's own."""

    def __init__(
        self, stack: Stack, assessments: Assessments, own: Stacked, when_done: np.ndarray
    ) -> None:
        """`when_done` stands in for the deadline of work that has no date at all."""
        self._stack, self._assessments, self._own = stack, assessments, own
        self.columns = np.concatenate([np.arange(len(assessments)), assessments.columns(own)])
        self.owners = owners = assessments.owners[self.columns]
        self.due = np.concatenate([assessments.due, own.values])
        is_own = np.arange(len(owners)) >= len(assessments)
        self.excused = is_own & (self.due == math.inf)
        self.is_undated = ~is_own & assessments.is_undated[self.columns]
        offline_due = assessments.offline_due[self.columns]
        self.has_no_date = self.is_undated & (offline_due == math.inf)
        self.when = np.where(self.is_undated, offline_due, self.due)
        self.when[self.has_no_date] = when_done[self.columns[self.has_no_date]]
        passed = (self.when <= stack.due_by[owners]) | (self.has_no_date & (self.when < math.inf))

        self._as_given = as_given(stack, owners, self.when)
        earliest = np.array([stack.days.start(start - 366) for start in stack.start.tolist()])
        self.day = day = np.full(len(owners), NOT_PASSED)
        day[passed] = stack.days.of_each(np.maximum(self._as_given, earliest[owners])[passed])
        uncovered = stack.counted_after(owners, day - 1) == stack.counted_after(owners, day)
        in_outage = uncovered & (stack.has_feed[owners] > 0) & (day <= stack.day[owners])
        self.share_needed = np.where(in_outage, MET_BY_SHARE_IN_OUTAGE, MET_BY_SHARE)

    def of(self, cells: Cells) -> np.ndarray:
        """The place of each cell's deadline. The cells must include all that have their own."""
        places, own, width = cells.columns.copy(), self._own, len(self._assessments)
        if len(own.rows):
            places[cells.find(self._assessments.keys(own))] = np.where(
                np.isnan(own.values), self.columns[width:], np.arange(width, len(self.columns))
            )
        return np.asarray(places)

    def during(self, leave: list[Spell], cells: Cells) -> np.ndarray:
        """The keys of the cells, blank or not, whose deadline falls in their student's leave."""
        days, places, keys = self._stack.days, self.of(cells), [np.empty(0, np.intp)]
        for row, first_day, last_day in leave:
            owner, own = self._stack.owners[row], cells.of_rows(row, row + 1)
            first, stop = self._assessments.owners.searchsorted([owner, owner + 1])
            when = self._as_given[first:stop].copy()
            when[cells.columns[own] - first] = self._as_given[places[own]]
            (away,) = ((days.start(first_day) <= when) & (when <= days.end(last_day))).nonzero()
            keys.append(cell_keys(row, first + away))
        return np.concatenate(keys)


def as_given(stack: Stack, owners: np.ndarray, when: np.ndarray) -> np.ndarray:
    """A deadline given as a date passes on the next day, but leave and joining go by the date."""
    found = stack.facts(Kind.DATE_ONLY)
    if not len(found.rows):
        return when
    dates = set(zip(found.owners.tolist(), found.values.tolist(), strict=True))
    is_date = [each in dates for each in zip(owners.tolist(), when.tolist(), strict=True)]
    return np.where(is_date, when + ANYWHERE_ON_EARTH.utcoffset(None).total_seconds(), when)
