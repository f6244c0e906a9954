"""The marks that students can see, and how far the marking of each assessment has come."""

import math
from typing import NamedTuple

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.streams.core.features.assessments import NO_COLUMN, Assessments
from earlybell.streams.core.features.cells import Cells
from earlybell.streams.core.features.groups import Groups, filled
from earlybell.streams.core.features.stack import Stack, Stacked
from earlybell.streams.core.history.facts import IN_POINTS, Kind
from earlybell.streams.core.history.history import History

# A blank is missed work once over half the class has a mark, and either this share has done the
# work, or all but one student, or over half did it more than a week ago.
DONE_SHARE = 0.8
WEEK_SECONDS = 7 * DAY_SECONDS
# Marking is under way while more than one student, and more than this share, got a first mark
# in the last two days, unless they all came at once.
STILL_COMING_SHARE = 0.05
STILL_COMING_SECONDS = 2 * DAY_SECONDS


class Marks(NamedTuple):
    """A value for each cell, but for the last."""

    values: np.ndarray  # NaN if there is none, or it is withheld or unconfirmed.
    is_raw: np.ndarray  # The value is in points, out of an unknown maximum, and is no share.
    first: np.ndarray  # When they first had a value; infinite if they have none now.
    is_credited: np.ndarray  # Marked, whether or not it may be shown, and not with a 0.
    is_zero: np.ndarray
    latest: np.ndarray  # For each assessment: when the newest value came, or 0.


def unconfirmed_marks(stack: Stack, assessments: Assessments) -> list[Stacked]:
    """Those of the assessments that something else names."""
    kinds = Kind.UNCONFIRMED_SCORE, Kind.UNCONFIRMED_POINTS
    found = [stack.facts(kind) for kind in kinds]
    return [said.take(assessments.columns(said) != NO_COLUMN) for said in found if len(said.rows)]


def marks_of(cells: Cells, *facts: tuple[Stacked, np.ndarray]) -> Marks:
    """Takes marks, their points, and any unconfirmed ones, each with the places of their cells."""
    (given, at), (points, in_points), *unconfirmed = facts
    values, is_confirmed = filled(len(cells), math.nan), np.zeros(len(cells), bool)
    values[at], is_confirmed[at] = given.values, True
    is_raw = values == IN_POINTS
    values[in_points] = np.where(is_raw[in_points], points.values, values[in_points])

    is_zero = values == 0
    is_credited = is_confirmed & ~is_zero
    for said, about in unconfirmed:
        is_credited[about[~is_confirmed[about] & (said.values != 0)]] = True
        is_zero[about[~is_confirmed[about] & (said.values == 0)]] = True

    is_shown = ~np.isnan(given.values) & ~np.isnan(values[at])
    shown, times = at[is_shown], given.times[is_shown]
    first = Groups(shown, len(cells)).least(times)
    latest = Groups(cells.columns[shown], cells.by_assessment.size).most(times)
    return Marks(values, is_raw, first, is_credited, is_zero, latest)


def is_marking_over(
    cells: Cells, expected: np.ndarray, first: np.ndarray, done_at: np.ndarray, now: np.ndarray
) -> np.ndarray:
    """For each assessment: whether a blank, in an expected student, means missed work."""
    totals = cells.by_assessment.totals
    is_marked, size = expected & (first < math.inf), totals(expected)
    is_recent = is_marked & (first >= now - STILL_COMING_SECONDS)
    has_paused = totals(is_recent) <= np.maximum(1, STILL_COMING_SHARE * size)
    # As the marks of one download of a gradebook do: it does not say when each was given.
    earliest = cells.by_assessment.least(np.where(is_recent, first, math.inf))
    came_at_once = totals(is_recent & (first > earliest[cells.columns])) == 0
    done, done_long_ago = (
        totals(expected & (done_at < by)) for by in (math.inf, now - WEEK_SECONDS)
    )
    is_most = (done >= np.minimum(DONE_SHARE * size, size - 1)) | (done_long_ago > size / 2)
    return np.asarray(is_most & (totals(is_marked) > size / 2) & (has_paused | came_at_once))


def withheld(history: History, marks: list[tuple[int, int]]) -> list[bool]:
    """For each row and assessment that had a mark: whether the whole history now shows none."""
    given, merges = history.facts.all_of(Kind.MARKED), history.students.merges
    marks = [(merges.get(row, row), assessment) for row, assessment in marks]
    is_asked = np.zeros(len(history.students), bool)
    is_asked[[row for row, _ in marks]] = True
    (theirs,) = is_asked[given.rows].nonzero()
    cells = zip(given.rows[theirs].tolist(), given.items[theirs].tolist(), strict=True)
    latest = dict(zip(cells, given.values[theirs].tolist(), strict=True))
    return [math.isnan(latest.get(each, math.nan)) for each in marks]
