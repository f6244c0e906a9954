"""Figures with their 95% intervals.

A student's enrolments are not independent, so an interval counts each student once. `people`
numbers the student of each row.
"""

import math
from typing import NamedTuple

import numpy as np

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


def auc(
    failed: np.ndarray, risk: np.ndarray, classes: np.ndarray, people: np.ndarray
) -> Estimate | None:
    """DeLong's interval, on the logit scale so that it stays between 0 and 1."""
    value, pulls = auc_and_pulls(failed, risk, classes)
    if math.isnan(value):
        return None
    if math.isclose(value, round(value), abs_tol=1e-9) or not pulls.any():
        # The scores show no spread, which is not certainty.
        return _wilson(round(value, 9), min(count(people[failed]), count(people[~failed])))
    reach = around(value, pulls, people).high - value
    odds, factor = value / (1 - value), math.exp(reach / (value * (1 - value)))
    return Estimate(value, odds / (odds + factor), odds * factor / (1 + odds * factor))


def auc_and_pulls(
    failed: np.ndarray, risk: np.ndarray, classes: np.ndarray
) -> tuple[float, np.ndarray]:
    """The ROC-AUC, and how far each row moves it. It is NaN if there is no pair to compare.

    Only rows of one class, numbered from 0, are compared. A class counts by its size, not by its
    pairs, or a large one would drown the rest.
    """
    floors = classes * len(risk)
    places = floors + np.unique(risk, return_inverse=True)[1]
    wins, pairs = np.zeros((2, len(risk)))
    for own in failed, ~failed:
        others = np.sort(places[~own])
        first, end = (others.searchsorted(floors[own] + past) for past in (0, len(risk)))
        below = others.searchsorted(places[own]) + others.searchsorted(places[own], "right")
        wins[own], pairs[own] = below / 2 - first, end - first
    wins = np.where(failed, wins, pairs - wins)
    sizes = np.bincount(classes)[classes]
    if not (total := (pairs / sizes)[failed].sum()):
        return math.nan, pairs
    value = float((wins / sizes)[failed].sum() / total)
    return value, (wins - value * pairs) / sizes / total


def around(value: float, pulls: np.ndarray, people: np.ndarray) -> Estimate:
    """From how far each row moves the value."""
    reach = _Z * math.sqrt((np.bincount(people, pulls) ** 2).sum())
    return Estimate(value, value - reach, value + reach)


def _wilson(value: float, size: int) -> Estimate:
    prior = _Z**2 / size
    centre = (value + prior / 2) / (1 + prior)
    reach = math.sqrt(prior * value * (1 - value) + prior**2 / 4) / (1 + prior)
    return Estimate(value, max(0.0, centre - reach), min(1.0, centre + reach))
