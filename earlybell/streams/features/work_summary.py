"""Sums up each student's coursework and marks, against the class."""

import math

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.streams.features.coursework import Coursework
from earlybell.streams.features.stack import Stack
from earlybell.streams.features.summary import Column

LATE_AFTER_DAYS = 0.5
LOW_MARK = 0.4
USUAL_MARK = 0.7


def summarise_coursework(
    summary: np.ndarray, stack: Stack, work: Coursework, enrolled: np.ndarray
) -> None:
    """Fill in the coursework columns of every row."""
    out, by_row = summary.T, stack.by_row
    owed, missed, is_set = work.owed, work.missed, by_row(work.class_due < math.inf)
    heaviest = work.weights.max(1, initial=1e-9, keepdims=True)
    weights = by_row(work.weights / heaviest + 0.05)
    out[Column.OWED], out[Column.MISSED] = owed.sum(1), missed.sum(1)
    out[Column.MISSED_WEIGHT] = _mean(missed, owed * weights)
    # Missing what nearly everyone met says more than missing what half the class did.
    rarity = -np.log(np.clip(1 - work.met_by, 0.03, 1))
    out[Column.MISSED_RARITY] = (missed * by_row(rarity)).sum(1)
    out[Column.MISSED_LATELY] = _mean(missed, _lately(owed))
    out[Column.CLASS_MISSED] = _mean(by_row(1 - work.met_by), owed)

    is_in = work.submitted < math.inf
    timed = is_in & (work.due < math.inf)
    early = (np.where(timed, work.due, 0) - np.where(timed, work.submitted, 0)) / DAY_SECONDS
    out[Column.LATE] = _mean(early < -LATE_AFTER_DAYS, timed)
    earliness = _against_class(stack, np.arcsinh(early), timed & owed, enrolled, 0.5)
    out[Column.EARLINESS] = _mean(earliness, timed & owed)
    out[Column.EARLINESS_LATELY] = _mean(earliness, _lately(timed & owed))
    class_size = np.maximum(stack.totals(enrolled), 1)[:, None]
    class_in = stack.totals(is_in & enrolled[:, None]) / class_size
    out[Column.AHEAD] = ((is_in & ~owed & is_set) * by_row(1 - class_in)).sum(1)
    out[Column.SUBMITTED] = is_in.sum(1)
    out[Column.WORK_DONE] = (work.done & ~work.excused & (work.marks != 0)).sum(1)
    out[Column.EXCUSED] = (work.excused & is_set).sum(1)

    has_mark = ~np.isnan(work.marks)
    marks, weights = comparable_marks(stack, work, enrolled), has_mark * weights
    standing = _against_class(stack, marks, has_mark, enrolled, 0.08)
    out[Column.MARKS] = has_mark.sum(1)
    out[Column.MARK] = _mean(marks, weights)
    out[Column.MARK_STANDING] = _mean(standing, weights)
    out[Column.MARK_STANDING_LATELY] = _mean(standing, _lately(has_mark) * weights)
    out[Column.WORST_STANDING] = standing.min(1, initial=0)
    out[Column.LOW_MARKS] = _mean(marks < LOW_MARK, weights)


def comparable_marks(stack: Stack, work: Coursework, enrolled: np.ndarray) -> np.ndarray:
    """Shares, or 0 for no mark. A raw mark stands to USUAL_MARK as it does to its class's mean.

    That share is for the models, and is never shown.
    """
    marks = np.where(np.isnan(work.marks), 0, work.marks)
    rows, columns = at = work.is_raw.nonzero()
    if len(rows):
        peers = work.is_raw & enrolled[:, None]
        means = stack.totals(marks * peers) / np.maximum(stack.totals(peers), 1)
        mean = means[stack.owners[rows], columns]
        ratio = np.divide(marks[at], mean, out=np.ones(len(rows)), where=mean > 1e-9)
        marks[at] = np.clip(USUAL_MARK * ratio, 0, 1)
    return marks


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray((values * weights).sum(1) / np.maximum(weights.sum(1), 1e-9))


def _lately(present: np.ndarray) -> np.ndarray:
    """Weights that halve with each later assessment present."""
    later = present.sum(1, keepdims=True) - present.cumsum(1)
    return np.asarray(present * np.exp2(-later))


def _against_class(
    stack: Stack, values: np.ndarray, present: np.ndarray, enrolled: np.ndarray, least_spread: float
) -> np.ndarray:
    """Standard scores within each assessment, shrunk while few of the class have a value."""
    peers = present & enrolled[:, None]
    scores, count = stack.standard_scores(values, peers, least_spread), stack.totals(peers)
    return np.asarray(present * np.clip(scores, -4, 3) * stack.by_row(count / (count + 2)))
