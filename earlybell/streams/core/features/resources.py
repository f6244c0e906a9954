"""Sums up how much of what their class opens each student opens, and how soon."""

from typing import NamedTuple

import numpy as np

from earlybell.streams.core.features.calendar import EARLY_DAYS
from earlybell.streams.core.features.groups import Groups, are_firsts, totals_in_turn
from earlybell.streams.core.features.stack import Stack, batches
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.openings import DAY_BITS, DAY_MASK, KEY_SHIFT, rows_of

COMMON_SHARE = 0.5  # Of the students who have opened anything.
HALF_LIFE_DAYS = 14  # Of a resource's weight in recent coverage.
LAG_DAYS = 3  # A lag counts in full up to about this, and then by its logarithm.
_PRIOR_RESOURCES = 2  # With only so many in use, they say as much as clicks do.
_MOST_OPENINGS = 16_000  # At a time, so that their arrays stay in the processor's cache.


class Readers(NamedTuple):
    """A class on its day."""

    openings: np.ndarray
    enrolled: np.ndarray
    day: int


class Opened:
    """The enrolled students' first openings, resource by resource, as of each class's day."""

    def __init__(self, classes: list[Readers]) -> None:
        each, enrolled, days = zip(*classes, strict=True)
        sizes, self.class_sizes = list(map(len, each)), np.array(list(map(len, enrolled)))
        starts = self.class_sizes.cumsum() - self.class_sizes
        openings = np.concatenate(each) + (starts << DAY_BITS).repeat(sizes)
        last_days = np.concatenate(enrolled) * np.repeat(days, self.class_sizes)
        (known,) = ((openings & DAY_MASK) <= last_days.take(rows_of(openings))).nonzero()
        openings, ends = openings.take(known), known.searchsorted(np.cumsum([0, *sizes]))
        is_first = np.append(are_firsts(openings >> KEY_SHIFT), True)
        is_first[ends] = True
        (bounds,) = is_first.nonzero()
        # For each opening: its student, its day and its resource.
        self.by_student, self.days = Groups(rows_of(openings), len(last_days)), openings & DAY_MASK
        self.which = is_first[:-1].cumsum() - 1
        self.counts = np.bincount(self.by_student.of, None, len(last_days))  # For each student.
        self.resources = np.diff(bounds.searchsorted(ends))  # How many each class has.
        # For each resource: how many opened it, as a share of its class too, and when on average.
        self.openers = np.diff(bounds)
        readers = totals_in_turn(self.counts > 0, self.class_sizes)
        self.shares = self.openers / readers.repeat(self.resources)
        self.usual_days = np.diff(np.append(0, self.days.cumsum())[bounds]) / self.openers
        self.ages = np.repeat(days, self.resources) - self.usual_days

    def lags(self) -> np.ndarray:
        """For each opening: how far it came after the class's."""
        return np.asarray(np.arcsinh((self.days - self.usual_days.take(self.which)) / LAG_DAYS))

    def measures(self) -> np.ndarray:
        """For each row: RESOURCES to LAG, and how many resources its class has in use."""
        shares, total = self.shares, self.by_student.totals
        lately = shares * np.exp2(np.minimum(self.ages, 50 * HALF_LIFE_DAYS) / -HALF_LIFE_DAYS)
        weights = np.array([shares >= COMMON_SHARE, lately, shares**2])
        *in_all, in_use = totals_in_turn(weights, self.resources).repeat(self.class_sizes, 1)
        covered = [total(own.take(self.which)) for own in weights[:2]] / np.maximum(in_all, 1e-30)
        shares = shares.take(self.which)
        lag = total(self.lags() * shares) / (total(shares) + _PRIOR_RESOURCES)
        return np.array([self.counts, *covered, lag, in_use])


def readers_in(stack: Stack, enrolled: np.ndarray) -> list[Readers]:
    return [
        Readers(history.openings(max(on.run.first, on.start - EARLY_DAYS)), enrolled[own], on.day)
        for (history, on, _, _), own in zip(stack.moments, stack.pieces, strict=True)
    ]


def summarise_resources(
    summary: np.ndarray, stack: Stack, enrolled: np.ndarray, rows: np.ndarray
) -> None:
    """Fill in the resource columns of these rows, after those of activity."""
    parts = batches(readers_in(stack, enrolled), lambda each: len(each.openings), _MOST_OPENINGS)
    out, measures = summary.T, np.concatenate([Opened(some).measures() for some in parts], 1)
    out[Column.RESOURCES : Column.LAG + 1, rows] = measures[:-1, rows]
    count, *_, in_use = measures

    # Clicks must speak for one whose events name no resource, or who has had fewer days than most.
    trust = in_use / (in_use + _PRIOR_RESOURCES) * ((count > 0) | (out[Column.CLICKS_ALL] == 0))
    for days in out[Column.DAYS_28], out[Column.DAYS_ALL]:
        usual = stack.by_row(stack.by_class.mean(days, enrolled))
        trust *= np.minimum(days / np.maximum(usual, 1), 1) ** 2
    out[Column.RESOURCE_TRUST, rows] = trust[rows]
