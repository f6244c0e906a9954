"""Sums up how much of what their class opens each student opens, and how soon."""

from typing import NamedTuple

import numpy as np

from earlybell.streams.core.features.calendar import EARLY_DAYS
from earlybell.streams.core.features.groups import Groups
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.openings import DAY_MASK, KEY_BITS, KEY_SHIFT, rows_of

COMMON_SHARE = 0.5  # Of the students who have opened anything.
HALF_LIFE_DAYS = 14  # Of a resource's weight in recent coverage.
LAG_DAYS = 3  # A lag counts in full up to about this, and then by its logarithm.
_PRIOR_RESOURCES = 2  # With only so many in use, they say as much as clicks do.


class Opened(NamedTuple):
    """The enrolled students' first openings, as of each class's day."""

    # A value for each opening.
    by_student: Groups
    by_resource: Groups
    days: np.ndarray
    # A value for each resource.
    by_class: Groups
    shares: np.ndarray  # Of its class, who opened it.
    usual_days: np.ndarray  # When they did, on average.

    def lags(self) -> np.ndarray:
        """For each opening: how far it came after the class's."""
        return np.asarray(np.arcsinh((self.days - self.usual_days[self.by_resource.of]) / LAG_DAYS))


def opened_in(stack: Stack, enrolled: np.ndarray) -> Opened:
    each = [
        history.openings(max(calendar.run.first, calendar.start - EARLY_DAYS))
        for history, calendar, *_ in stack.moments
    ]
    openings, owners = np.concatenate(each), np.arange(len(each)).repeat(list(map(len, each)))
    rows, days = rows_of(openings) + stack.starts[owners], openings & DAY_MASK
    keys = owners << KEY_BITS | openings >> KEY_SHIFT
    (known,) = (days <= np.where(enrolled, stack.by_row(stack.day), -1)[rows]).nonzero()
    rows, days, keys = rows.take(known), days.take(known), keys.take(known)

    is_first = np.diff(keys, prepend=-1) > 0
    by_class = Groups(keys.compress(is_first) >> KEY_BITS, len(each))
    by_resource = Groups(is_first.cumsum() - 1, len(by_class.of))
    openers = np.bincount(by_resource.of)
    readers = stack.by_class.totals(np.bincount(rows, minlength=stack.size) > 0)
    return Opened(
        *(Groups(rows, stack.size), by_resource, days, by_class),
        *(openers / readers[by_class.of], by_resource.totals(days) / openers),
    )


def summarise_resources(
    summary: np.ndarray, stack: Stack, enrolled: np.ndarray, rows: np.ndarray
) -> None:
    """Fill in the resource columns of these rows, after those of activity."""
    opened, out = opened_in(stack, enrolled), summary.T
    mine, which, by_class, shares = (
        opened.by_student,
        opened.by_resource.of,
        opened.by_class,
        opened.shares,
    )

    def covered(weights: np.ndarray) -> np.ndarray:
        in_all = stack.by_row(by_class.totals(weights))
        return np.asarray(mine.totals(weights[which]) / np.maximum(in_all, 1e-30))

    count, weights = np.bincount(mine.of, minlength=stack.size), shares[which]
    ages = np.minimum(stack.day[by_class.of] - opened.usual_days, 50 * HALF_LIFE_DAYS)
    out[Column.RESOURCES, rows] = count[rows]
    out[Column.COVERAGE, rows] = covered(1.0 * (shares >= COMMON_SHARE))[rows]
    out[Column.COVERAGE_LATELY, rows] = covered(shares * np.exp2(-ages / HALF_LIFE_DAYS))[rows]
    lag = mine.totals(opened.lags() * weights) / (mine.totals(weights) + _PRIOR_RESOURCES)
    out[Column.LAG, rows] = lag[rows]

    # Clicks must speak for one whose events name no resource, or who has had fewer days than most.
    in_use = by_class.totals(shares**2)
    trust = stack.by_row(in_use / (in_use + _PRIOR_RESOURCES))
    trust = trust * ((count > 0) | (out[Column.CLICKS_ALL] == 0))
    for days in out[Column.DAYS_28], out[Column.DAYS_ALL]:
        usual = stack.by_row(stack.by_class.mean(days, enrolled))
        trust *= np.minimum(days / np.maximum(usual, 1), 1) ** 2
    out[Column.RESOURCE_TRUST, rows] = trust[rows]
