"""The marks that students can see, and how far the marking of each assessment has come."""

import math
from typing import NamedTuple

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.streams.features.assessments import NO_ITEM, Assessments
from earlybell.streams.features.stack import Stack, Stacked
from earlybell.streams.history.course import History
from earlybell.streams.history.facts import IN_POINTS, Kind

# A blank is missed work once over half the class has a mark, and either this share has done the
# work, or all but one student, or over half did it more than a week ago.
DONE_SHARE = 0.8
WEEK_SECONDS = 7 * DAY_SECONDS
# Marking is under way while more than one student, and more than this share, got a first mark
# in the last two days, unless they all came at once.
STILL_COMING_SHARE = 0.05
STILL_COMING_SECONDS = 2 * DAY_SECONDS


class Marks(NamedTuple):
    """Students x assessments, but for the last."""

    values: np.ndarray  # NaN if there is none, or it is withheld or unconfirmed.
    is_raw: np.ndarray  # The value is in points, out of an unknown maximum, and is no share.
    first: np.ndarray  # When they first had a value; infinite if they have none now.
    is_credited: np.ndarray  # Marked, whether or not it may be shown, and not with a 0.
    is_zero: np.ndarray
    latest: np.ndarray  # Classes x assessments: when the newest value came, or 0.


def marks_of(stack: Stack, assessments: Assessments, given: Stacked) -> Marks:
    shape, at = (stack.size, assessments.items.shape[1]), assessments.cells(given)
    values, is_confirmed = np.full(shape, math.nan, order="F"), np.zeros(shape, bool, order="F")
    values[at], is_confirmed[at] = given.values, True
    is_raw, points = values == IN_POINTS, stack.facts(Kind.POINTS, stack.first)
    points = points.take(is_raw[assessments.cells(points)])
    values[assessments.cells(points)] = points.values

    is_zero = values == 0
    is_credited = is_confirmed & ~is_zero
    for kind in Kind.UNCONFIRMED_SCORE, Kind.UNCONFIRMED_POINTS:
        if len((said := stack.facts(kind, stack.first)).rows):
            said = said.take(assessments.columns(said) != NO_ITEM)
            said = said.take(~is_confirmed[assessments.cells(said)])
            is_credited[assessments.cells(said.take(said.values != 0))] = True
            is_zero[assessments.cells(said.take(said.values == 0))] = True

    shown = given.take(~np.isnan(given.values) & ~np.isnan(values[at]))
    first, latest = np.full_like(values, math.inf), np.zeros(assessments.items.shape)
    np.minimum.at(first, assessments.cells(shown), shown.times)
    np.maximum.at(latest, (shown.owners, assessments.columns(shown)), shown.times)
    return Marks(values, is_raw, first, is_credited, is_zero, latest)


class Marking:
    """When each class's marks came."""

    def __init__(self, stack: Stack, marks: Marks) -> None:
        self._stack, self._first = stack, marks.first
        self.began = stack.reduce(np.minimum, marks.first.min(1, initial=math.inf), math.inf)
        came_later = (stack.by_row(self.began)[:, None] < marks.first) & (marks.first < math.inf)
        self.came_first = stack.totals(came_later) == 0  # By assessment: all its marks came then.

    def is_over(self, expected: np.ndarray, done_at: np.ndarray) -> np.ndarray:
        """Classes x assessments: whether a blank, in an expected student, means missed work."""
        stack = self._stack
        now = np.array([[stack.days.end(day)] for day in stack.day.tolist()])
        is_marked, size = expected & (self._first < math.inf), stack.totals(expected)
        is_recent = is_marked & (self._first >= stack.by_row(now - STILL_COMING_SECONDS))
        has_paused = stack.totals(is_recent) <= np.maximum(1, STILL_COMING_SHARE * size)
        done, done_long_ago = (
            stack.totals(expected & (done_at < stack.by_row(now - ago)))
            for ago in (-math.inf, WEEK_SECONDS)
        )
        is_most = (done >= np.minimum(DONE_SHARE * size, size - 1)) | (done_long_ago > size / 2)
        is_most &= stack.totals(is_marked) > size / 2
        return np.asarray(is_most & (has_paused | self._have_one_time(is_recent)))

    def _have_one_time(self, cells: np.ndarray) -> np.ndarray:
        """As the marks of one download of a gradebook do: it does not say when each was given."""
        stack = self._stack
        earliest = stack.reduce(np.minimum, np.where(cells, self._first, math.inf), math.inf)
        return np.asarray(stack.totals(cells & (self._first > stack.by_row(earliest))) == 0)


def is_withheld(history: History, row: int, assessment: int) -> bool:
    """Whether a student who had a mark has none to see now, by all that the history holds."""
    given, row = history.facts.all_of(Kind.MARKED), history.students.merges.get(row, row)
    own = given.values[(given.rows == row) & (given.items == assessment)]
    return not len(own) or math.isnan(own[-1])
