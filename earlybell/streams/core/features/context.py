"""What a student brought to the course, and how their class is doing."""

import math

import numpy as np

from earlybell.streams.core.features.coursework import Coursework
from earlybell.streams.core.features.groups import clipped
from earlybell.streams.core.features.roster import Roster
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.summary import TRAIT_COLUMNS, Column
from earlybell.streams.core.history.runs import FOREVER

USUAL_LENGTH_DAYS = 240  # Stands in for the length of a course with no end date.
MARKED_BY_HALF_WAY = 4  # Assessments. Stands in for the start of a course known by its marks.
LEAST_UNMATCHED = 3


def summarise_context(summary: np.ndarray, stack: Stack, roster: Roster, work: Coursework) -> None:
    """Fill in the remaining columns of every row, from those of activity and coursework."""
    out, enrolled, by_row, totals = summary.T, roster.enrolled, stack.by_row, stack.by_class.totals
    last = work.cells.by_student.most(np.where(work.submitted < math.inf, work.submitted, 0))
    (rows,) = last.nonzero()
    out[Column.DAYS_SINCE_SUBMISSION] = FOREVER
    out[Column.DAYS_SINCE_SUBMISSION, rows] = stack.counted_after(
        stack.owners[rows], stack.days.of_each(last[rows])
    )

    out[TRAIT_COLUMNS], given = 0, ~np.isnan(roster.traits.T)
    if given.any():
        traits = np.where(given, clipped(roster.traits.T, -1e6, 1e6), 0)
        out[Column.PREVIOUS_ATTEMPTS] = traits[0]
        for column, trait, is_given in zip(
            out[TRAIT_COLUMNS][1:], traits[1:], given[1:], strict=True
        ):
            scores = stack.by_class.standard_scores(trait, is_given & enrolled, 0.5)
            column[:] = clipped(scores * is_given, -3, 3)

    lengths = [
        USUAL_LENGTH_DAYS if each.run.end is None else max(each.run.end - each.start + 1, 1)
        for each in stack.calendars
    ]
    progress = (stack.day - stack.start) / lengths
    # A gradebook with no dates and no clicks seems to begin on the day that it was downloaded.
    is_guess = np.array([each.run.start is None and not each.has_feed for each in stack.calendars])
    marked = work.by_class.totals(work.last_marked > 0)
    progress = np.maximum(progress, is_guess * marked / (marked + MARKED_BY_HALF_WAY))
    size = totals(enrolled)
    out[Column.JOINED] = roster.joined
    out[Column.HAS_FEED] = by_row(stack.has_feed)
    out[Column.PROGRESS] = by_row(clipped(progress, 0, 1))
    out[Column.CLASS_WITHDRAWN] = by_row(1 - (size + 1) / (totals(roster.began) + 1))
    unseen = enrolled & (out[Column.CLICKS_ALL] == 0) & (out[Column.SUBMITTED] == 0)
    unmatched = totals(enrolled & ~roster.rostered & ~unseen)
    is_suspect = unmatched >= np.maximum(LEAST_UNMATCHED, totals(unseen) / 2)
    out[Column.MAY_BE_UNMATCHED] = unseen & by_row(is_suspect)
    active = totals(enrolled & (out[Column.ACTIVE_7] > 0))
    out[Column.CLASS_ACTIVE_7] = by_row(active / np.maximum(size, 1))
    rates = out[Column.ACTIVE_28] / np.maximum(out[Column.DAYS_28], 1)
    out[Column.CLASS_RATE_28] = by_row(_upper_medians(stack, rates, enrolled))


def _upper_medians(stack: Stack, shares: np.ndarray, enrolled: np.ndarray) -> np.ndarray:
    owners, shares = stack.owners[enrolled], shares[enrolled]
    sizes = np.bincount(owners, minlength=len(stack.sizes))
    ranked = np.concatenate([shares[(2.0 * owners + shares).argsort()], [0]])
    return np.asarray(ranked[sizes.cumsum() - sizes + sizes // 2] * (sizes > 0))
