"""Sums and extremes of flat arrays by group: by class, by student or by assessment."""

import math
from typing import NamedTuple

import numpy as np


class Groups(NamedTuple):
    """Each method takes a value for each member, and gives one for each group unless it says so."""

    of: np.ndarray  # Each member's group.
    size: int  # How many groups there are, empty ones included.

    def totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of, values, self.size)

    def mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """0 where nothing has weight."""
        return self.means(weights, values)[0]

    def means(self, weights: np.ndarray, *each: np.ndarray) -> list[np.ndarray]:
        """The `mean` of each of several sets of values, which share their weights."""
        weight = np.maximum(self.totals(weights), 1e-9)
        return [self.totals(values * weights) / weight for values in each]

    def least(self, values: np.ndarray, at_most: float = math.inf) -> np.ndarray:
        least = filled(self.size, at_most)
        np.minimum.at(least, self.of, np.asarray(values, float))
        return least

    def most(self, values: np.ndarray, at_least: float = 0) -> np.ndarray:
        most = filled(self.size, at_least)
        np.maximum.at(most, self.of, np.asarray(values, float))
        return most

    def standard_scores(
        self, values: np.ndarray, peers: np.ndarray, least_spread: float
    ) -> np.ndarray:
        """For each member, against those of its group that are peers."""
        count = np.maximum(self.totals(peers), 1e-9)
        gaps = values - (self.totals(values * peers) / count)[self.of]
        spread = np.sqrt(self.totals(gaps * gaps * peers) / count + least_spread**2)
        # Rounded, or where a class is all alike the order of a sum could decide a tree's branch.
        return np.asarray(gaps / spread[self.of]).round(12)


def totals_in_turn(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Of groups that lie end to end on the last axis. [1, 2, 4] in sizes [2, 1] gives [3, 4]."""
    totals, has_any = np.zeros((*values.shape[:-1], len(sizes))), sizes > 0
    totals[..., has_any] = np.add.reduceat(values, (sizes.cumsum() - sizes)[has_any], -1, float)
    return totals


def filled(size: int, value: float) -> np.ndarray:
    """Of floats. For a small class, `np.full` takes three times as long."""
    (values := np.empty(size)).fill(value)
    return values


def clipped(values: np.ndarray, least: float, most: float) -> np.ndarray:
    """As `np.clip`, which is slower for a small class."""
    return np.asarray(np.minimum(np.maximum(values, least), most))


def are_firsts(keys: np.ndarray) -> np.ndarray:
    """Of sorted keys: the first of each run of equals."""
    is_first = np.empty(len(keys), bool)
    is_first[:1], is_first[1:] = True, keys[1:] != keys[:-1]
    return is_first


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in many ranges, end to end, each after the place of its range.

    The ranges 5 to 7 and 2 to 3 give [0, 0, 1] and [5, 6, 2].
    """
    lengths = stops - starts
    places = np.arange(len(lengths)).repeat(lengths)
    return places, np.arange(len(places)) + (stops - lengths.cumsum())[places]


def medians(table: np.ndarray) -> np.ndarray:
    """Of each column; NaN with no rows. For a small class, `np.median` takes ten times as long."""
    ranked = np.sort(table, 0) if len(table) else np.full((1, *table.shape[1:]), math.nan)
    return np.asarray((ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2)
