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
        return np.asarray(self.totals(values * weights) / np.maximum(self.totals(weights), 1e-9))

    def least(self, values: np.ndarray, at_most: float = math.inf) -> np.ndarray:
        least = np.full(self.size, at_most, np.float64)
        np.minimum.at(least, self.of, values)
        return least

    def most(self, values: np.ndarray, at_least: float = 0) -> np.ndarray:
        return -self.least(-values, -at_least)

    def norms(
        self, values: np.ndarray, peers: np.ndarray, least_spread: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The centre and spread of the members that are peers."""
        centre = self.mean(values, peers)
        return centre, np.sqrt(self.mean((values - centre[self.of]) ** 2, peers) + least_spread**2)

    def standard_scores(
        self, values: np.ndarray, peers: np.ndarray, least_spread: float
    ) -> np.ndarray:
        """For each member."""
        centre, spread = self.norms(values, peers, least_spread)
        # Rounded, or where a class is all alike the order of a sum could decide a tree's branch.
        return np.asarray((values - centre[self.of]) / spread[self.of]).round(12)


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in many ranges, end to end, each after the place of its range.

    The ranges 5 to 7 and 2 to 3 give [0, 0, 1] and [5, 6, 2].
    """
    lengths = stops - starts
    places = np.arange(len(lengths)).repeat(lengths)
    return places, np.arange(len(places)) + (stops - lengths.cumsum())[places]
