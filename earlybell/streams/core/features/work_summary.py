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
    total, is_peer = cells.by_student.totals, enrolled[cells.rows]
    heaviest = work.by_class.most(work.weights, 1e-9)[work.by_class.of]
    weights = (work.weights / heaviest + 0.05)[columns]
    out[Column.OWED : Column.LOW_MARKS + 1] = 0
    if work.owed.any():
        _note_missed(out, work, weights)
    if (work.submitted < math.inf).any():
        class_sizes = np.maximum(stack.by_class.totals(enrolled), 1)[work.by_class.of]
        _note_submissions(out, work, is_peer, class_sizes)
    if not np.isnan(work.marks).all():
        _note_marks(out, work, comparable_marks(work, enrolled), is_peer, weights)

    out[Column.WORK_DONE] = total(work.done & ~work.excused & (work.marks != 0))
    class_due, due_by = work.class_due[columns], stack.due_by[work.by_class.of][columns]
    (excused,) = (work.excused & (class_due < math.inf)).nonzero()
    out[Column.EXCUSED] = np.bincount(cells.rows[excused], None, stack.size)
    is_spared = (((due_by < work.due) & ~work.done) | work.excused) & (class_due <= due_by)
    # A late joiner has no cell for the work that their class did before they came.
    is_usual = work.met_by >= _MOST_OF_CLASS
    usual = stack.by_row(work.by_class.totals(is_usual))
    out[Column.SPARED] = usual + total(is_spared.astype(float) - is_usual[columns])


def _note_missed(out: np.ndarray, work: Coursework, weights: np.ndarray) -> None:
    cells, owed, missed = work.cells, work.owed, work.missed
    total, mean = cells.by_student.totals, cells.by_student.mean
    out[Column.OWED] = count = total(owed)
    unmet = 1 - work.met_by
    out[Column.CLASS_MISSED] = total(unmet[cells.columns] * owed) / np.maximum(count, 1)
    if missed.any():
        out[Column.MISSED], out[Column.MISSED_WEIGHT] = total(missed), mean(missed, owed * weights)
        # Missing what nearly everyone met says more than missing what half the class did.
        rarity = -np.log(clipped(unmet, 0.03, 1))
        out[Column.MISSED_RARITY] = total(missed * rarity[cells.columns])
        out[Column.MISSED_LATELY] = mean(missed, _lately(cells, owed, count))


def _note_submissions(
    out: np.ndarray, work: Coursework, is_peer: np.ndarray, class_sizes: np.ndarray
) -> None:
    cells, is_in = work.cells, work.submitted < math.inf
    total, mean = cells.by_student.totals, cells.by_student.mean
    out[Column.SUBMITTED] = total(is_in)
    class_in = cells.by_assessment.totals(is_in & is_peer) / class_sizes
    rarity = (1 - class_in) * (work.class_due < math.inf)
    out[Column.AHEAD] = total((is_in & ~work.owed) * rarity[cells.columns])
    timed = is_in & (work.due < math.inf)
    early = np.subtract(work.due, work.submitted, np.zeros(len(cells)), where=timed) / DAY_SECONDS
    out[Column.LATE] = mean(early < -LATE_AFTER_DAYS, timed)
    timed &= work.owed
    earliness, count = against_class(cells, np.arcsinh(early), timed, is_peer, 0.5), total(timed)
    out[Column.EARLINESS] = total(earliness) / np.maximum(count, 1)
    out[Column.EARLINESS_LATELY] = mean(earliness, _lately(cells, timed, count))


def _note_marks(
    out: np.ndarray, work: Coursework, marks: np.ndarray, is_peer: np.ndarray, weights: np.ndarray
) -> None:
    cells, by_student, has_mark = work.cells, work.cells.by_student, ~np.isnan(work.marks)
    standing, weights = against_class(cells, marks, has_mark, is_peer, 0.08), has_mark * weights
    out[Column.MARKS] = count = by_student.totals(has_mark)
    out[Column.MARK], out[Column.MARK_STANDING], out[Column.LOW_MARKS] = by_student.means(
        weights, marks, standing, marks < LOW_MARK
    )
    lately = _lately(cells, has_mark, count) * weights
    out[Column.MARK_STANDING_LATELY] = by_student.mean(standing, lately)
    out[Column.WORST_STANDING] = by_student.least(standing, 0)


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


def _lately(cells: Cells, present: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Weights that halve with each later assessment present. Each student has `counts` of them."""
    return np.asarray(present * np.exp2(present.cumsum() - counts.cumsum()[cells.rows]))


def against_class(
    cells: Cells, values: np.ndarray, present: np.ndarray, is_peer: np.ndarray, least_spread: float
) -> np.ndarray:
    """Standard scores within each assessment, shrunk while few of the class have a value."""
    scores = cells.by_assessment.standard_scores(values, present & is_peer, least_spread)
    count = cells.by_assessment.totals(present & is_peer)
    return np.asarray(present * clipped(scores, -4, 3) * (count / (count + 2))[cells.columns])
