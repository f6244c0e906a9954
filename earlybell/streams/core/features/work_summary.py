"""Sums up each student's coursework and marks, against the class."""

import math

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.streams.core.features.cells import Cells
from earlybell.streams.core.features.coursework import Coursework
from earlybell.streams.core.features.groups import clipped
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.summary import Column

LATE_AFTER_DAYS = 0.5
_MOST_OF_CLASS = 0.5
LOW_MARK = 0.4
USUAL_MARK = 0.7


def summarise_coursework(
    summary: np.ndarray, stack: Stack, work: Coursework, enrolled: np.ndarray
) -> None:
    """Fill in the coursework columns of every row."""
    out, cells, columns = summary.T, work.cells, work.cells.columns
    total, mean, is_peer = cells.by_student.totals, cells.by_student.mean, enrolled[cells.rows]
    owed, missed, is_set = work.owed, work.missed, (work.class_due < math.inf)[columns]
    heaviest = work.by_class.most(work.weights, 1e-9)[work.by_class.of]
    weights = (work.weights / heaviest + 0.05)[columns]
    out[Column.OWED], out[Column.MISSED] = total(owed), total(missed)
    out[Column.MISSED_WEIGHT] = mean(missed, owed * weights)
    # Missing what nearly everyone met says more than missing what half the class did.
    rarity = -np.log(clipped(1 - work.met_by, 0.03, 1))
    out[Column.MISSED_RARITY] = total(missed * rarity[columns])
    out[Column.MISSED_LATELY] = mean(missed, _lately(cells, owed))
    out[Column.CLASS_MISSED] = mean(1 - work.met_by[columns], owed)

    is_in = work.submitted < math.inf
    timed = is_in & (work.due < math.inf)
    early = (np.where(timed, work.due, 0) - np.where(timed, work.submitted, 0)) / DAY_SECONDS
    out[Column.LATE] = mean(early < -LATE_AFTER_DAYS, timed)
    timed &= owed
    earliness = against_class(cells, np.arcsinh(early), timed, is_peer, 0.5)
    out[Column.EARLINESS] = mean(earliness, timed)
    out[Column.EARLINESS_LATELY] = mean(earliness, _lately(cells, timed))
    class_size = np.maximum(stack.by_class.totals(enrolled), 1)[work.by_class.of]
    class_in = cells.by_assessment.totals(is_in & is_peer) / class_size
    out[Column.AHEAD] = total((is_in & ~owed & is_set) * (1 - class_in[columns]))
    out[Column.SUBMITTED] = total(is_in)
    out[Column.WORK_DONE] = total(work.done & ~work.excused & (work.marks != 0))
    out[Column.EXCUSED] = total(work.excused & is_set)
    due_by = stack.due_by[stack.owners[cells.rows]]
    is_put_off = (due_by < work.due) & ~work.done
    out[Column.SPARED] = total((is_put_off | work.excused) & (work.class_due[columns] <= due_by))
    # A late joiner has no cell for the work that their class did before they came.
    is_usual = work.met_by >= _MOST_OF_CLASS
    out[Column.SPARED] += stack.by_row(work.by_class.totals(is_usual)) - total(is_usual[columns])

    has_mark = ~np.isnan(work.marks)
    marks, weights = comparable_marks(work, enrolled), has_mark * weights
    standing = against_class(cells, marks, has_mark, is_peer, 0.08)
    out[Column.MARKS] = total(has_mark)
    out[Column.MARK] = mean(marks, weights)
    out[Column.MARK_STANDING] = mean(standing, weights)
    out[Column.MARK_STANDING_LATELY] = mean(standing, _lately(cells, has_mark) * weights)
    out[Column.WORST_STANDING] = cells.by_student.least(standing, 0)
    out[Column.LOW_MARKS] = mean(marks < LOW_MARK, weights)


def comparable_marks(work: Coursework, enrolled: np.ndarray) -> np.ndarray:
    """Shares, or 0 for no mark. A raw mark stands to USUAL_MARK as it does to its class's mean.

    That share is for the models, and is never shown.
    """
    marks, cells = np.where(np.isnan(work.marks), 0, work.marks), work.cells
    if not work.is_raw.any():
        return marks
    mean = cells.by_assessment.mean(marks, work.is_raw & enrolled[cells.rows])[cells.columns]
    ratio = np.divide(marks, mean, out=np.ones(len(cells)), where=mean > 1e-9)
    return np.where(work.is_raw, np.clip(USUAL_MARK * ratio, 0, 1), marks)


def _lately(cells: Cells, present: np.ndarray) -> np.ndarray:
    """Weights that halve with each later assessment present."""
    later = cells.by_student.totals(present).cumsum()[cells.rows] - present.cumsum()
    return np.asarray(present * np.exp2(-later))


def against_class(
    cells: Cells, values: np.ndarray, present: np.ndarray, is_peer: np.ndarray, least_spread: float
) -> np.ndarray:
    """Standard scores within each assessment, shrunk while few of the class have a value."""
    scores = cells.by_assessment.standard_scores(values, present & is_peer, least_spread)
    count = cells.by_assessment.totals(present & is_peer)[cells.columns]
    return np.asarray(present * clipped(scores, -4, 3) * (count / (count + 2)))
