"""Figures with their 95% intervals.

A student's enrolments are not independent, so an interval counts each student once. `people`
numbers the student of each row.
"""

import math
from typing import NamedTuple

import numpy as np

from earlybell.models.measures import roc_auc

_Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """Of a gap: 0 if its interval holds zero."""
        return int(self.low > 0) - int(self.high < 0)


def count(people: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(people)))


def share(are: np.ndarray, people: np.ndarray) -> Estimate | None:
    return _wilson(float(are.mean()), count(people)) if len(are) else None


def gap(one: Estimate, other: Estimate) -> Estimate:
    """Between the shares of two separate groups, by Newcombe's method."""
    value = one.value - other.value
    below = math.hypot(one.value - one.low, other.high - other.value)
    above = math.hypot(one.high - one.value, other.value - other.low)
    return Estimate(value, value - below, value + above)


def mean(values: np.ndarray, people: np.ndarray) -> Estimate | None:
    if not len(values):
        return None
    return around(float(values.mean()), (values - values.mean()) / len(values), people)


def median(values: np.ndarray, people: np.ndarray) -> Estimate | None:
    if not len(values):
        return None
    reach = min(0.5, _Z / 2 / math.sqrt(count(people)))
    low = np.quantile(values, 0.5 - reach, method="lower")
    high = np.quantile(values, 0.5 + reach, method="higher")
    return Estimate(float(np.median(values)), float(low), float(high))


def auc(failed: np.ndarray, risk: np.ndarray, people: np.ndarray) -> Estimate | None:
    """DeLong's interval, on the logit scale so that it stays between 0 and 1."""
    if math.isnan(value := roc_auc(failed, risk)):
        return None
    reach = around(value, pulls_on_auc(failed, risk), people).high - value
    if not (0 < value < 1 and reach):  # The scores show no spread, which is not certainty.
        return _wilson(value, min(count(people[failed]), count(people[~failed])))
    odds, factor = value / (1 - value), math.exp(reach / (value * (1 - value)))
    return Estimate(value, odds / (odds + factor), odds * factor / (1 + odds * factor))


def pulls_on_auc(failed: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """How far each row moves the ROC-AUC. Some must have failed, and some not."""
    pulls = np.zeros(len(risk))
    for own, sign in (failed, 1), (~failed, -1):
        others = np.sort(risk[~own])
        below = others.searchsorted(risk[own], "left") + others.searchsorted(risk[own], "right")
        pulls[own] = sign * (below - below.mean()) / (2 * len(others) * len(below))
    return pulls


def around(value: float, pulls: np.ndarray, people: np.ndarray) -> Estimate:
    """From how far each row moves the value."""
    reach = _Z * math.sqrt((np.bincount(people, pulls) ** 2).sum())
    return Estimate(value, value - reach, value + reach)


def _wilson(value: float, size: int) -> Estimate:
    prior = _Z**2 / size
    centre = (value + prior / 2) / (1 + prior)
    reach = math.sqrt(prior * value * (1 - value) + prior**2 / 4) / (1 + prior)
    return Estimate(value, max(0.0, centre - reach), min(1.0, centre + reach))
