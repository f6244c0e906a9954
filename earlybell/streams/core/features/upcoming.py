"""Each student's next deadline, and whether they have yet to meet it."""

import math

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.streams.core.features.coursework import Coursework
from earlybell.streams.core.features.deadlines import as_given
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.summary import UPCOMING_COLUMNS, Column

NOTHING_LEFT = -1  # As NEXT_ITEM.


def summarise_upcoming(
    summary: np.ndarray, stack: Stack, work: Coursework, enrolled: np.ndarray
) -> None:
    """Fill in the next deadline's columns of every row. With none ahead, NEXT_DUE is 0."""
    out, cells, by_student = summary.T, work.cells, work.cells.by_student
    out[UPCOMING_COLUMNS], out[Column.NEXT_ITEM] = 0, NOTHING_LEFT
    is_ahead = (stack.due_by[stack.owners[cells.rows]] < work.due) & (work.due < math.inf)
    is_column_ahead = (stack.due_by[work.by_class.of] < work.class_due) & (
        work.class_due < math.inf
    )
    if not (is_column_ahead.any() or is_ahead.any()):
        return
    blank = _first_blanks_ahead(stack, work, is_column_ahead)
    blank_due = np.concatenate([work.class_due, [math.inf]])[blank]
    due = np.minimum(blank_due, by_student.least(np.where(is_ahead, work.due, math.inf)))
    has_next, none = due < math.inf, len(work.items)
    is_left = (work.due == due[cells.rows]) & ~work.done
    left = by_student.least(np.where(is_left, cells.columns, none), none).astype(np.intp)
    left = np.minimum(left, np.where(blank_due == due, blank, none))
    (rows,), owners = has_next.nonzero(), stack.owners[has_next]
    out[Column.NEXT_DUE, rows] = stack.days.of_each(as_given(stack, owners, due[rows]))
    out[Column.NEXT_DUE_IN, rows] = (due[rows] - stack.closed[owners]) / DAY_SECONDS
    out[Column.NEXT_ITEM, rows] = np.concatenate([work.items, [NOTHING_LEFT]])[left[rows]]
    out[Column.NEXT_CLASS_IN, rows] = stack.by_class.mean(left == none, has_next & enrolled)[owners]


def _first_blanks_ahead(stack: Stack, work: Coursework, is_ahead: np.ndarray) -> np.ndarray:
    """For each row: the first column still to fall due in which it has no cell, or one past all."""
    cells, owners = work.cells, work.by_class.of
    (ahead,) = is_ahead.nonzero()  # Class by class, and by date.
    bounds = owners[ahead].searchsorted(np.arange(len(stack.sizes) + 1))
    firsts, stops = bounds[stack.owners], bounds[stack.owners + 1]
    (own,) = is_ahead[cells.columns].nonzero()
    rows, places = cells.rows[own], ahead.searchsorted(cells.columns[own])
    # A student's nth such cell is in their class's nth such column, until the first blank.
    is_before_blank = places - firsts[rows] == np.arange(len(rows)) - rows.searchsorted(rows)
    place = firsts + np.bincount(rows[is_before_blank], minlength=stack.size)
    return np.concatenate([ahead, [len(owners)]])[np.where(place < stops, place, len(ahead))]
