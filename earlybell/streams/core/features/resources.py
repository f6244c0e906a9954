"""Sums up how much of what their class opens each student opens, and how soon."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from earlybell.streams.core.features.calendar import EARLY_DAYS
from earlybell.streams.core.features.groups import Groups, are_firsts
from earlybell.streams.core.features.stack import Stack, batches
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.openings import DAY_BITS, DAY_MASK, KEY_SHIFT, rows_of

COMMON_SHARE = 0.5  # Of the students who have opened anything.
HALF_LIFE_DAYS = 14  # Of a resource's weight in recent coverage.
LAG_DAYS = 3  # A lag counts in full up to about this, and then by its logarithm.
_PRIOR_RESOURCES = 2  # With only so many in use, they say as much as clicks do.
_MOST_OPENINGS = 16_000  # At a time, so that their arrays stay in the processor's cache.


class Opened(NamedTuple):
    """The enrolled students' first openings, as of each class's day."""

    # A value for each opening, resource by resource.
    by_student: Groups
    days: np.ndarray
    # A value for each resource.
    by_class: Groups
    openers: np.ndarray
    shares: np.ndarray  # Of its class, who opened it.
    usual_days: np.ndarray  # When they did, on average.
    # A value for each student.
    counts: np.ndarray

    def lags(self) -> np.ndarray:
        """For each opening: how far it came after the class's."""
        return np.asarray(np.arcsinh((self.days - self.usual_days.repeat(self.openers)) / LAG_DAYS))


def openings_of(stack: Stack) -> list[np.ndarray]:
    return [
        history.openings(max(calendar.run.first, calendar.start - EARLY_DAYS))
        for history, calendar, *_ in stack.moments
    ]


def opened_in(stack: Stack, enrolled: np.ndarray, classes: Mapping[int, np.ndarray]) -> Opened:
    """Takes the openings of some of its classes, in order. The others are left with none."""
    owners, sizes = np.array(list(classes)), list(map(len, classes.values()))
    openings = np.concatenate(list(classes.values()))
    openings += (stack.starts[owners] << DAY_BITS).repeat(sizes)
    last_days = np.where(enrolled, stack.by_row(stack.day), -1)
    (known,) = ((openings & DAY_MASK) <= last_days.take(rows_of(openings))).nonzero()
    openings, ends = openings.take(known), known.searchsorted(np.cumsum([0, *sizes]))
    is_first = np.append(are_firsts(openings >> KEY_SHIFT), True)
    is_first[ends] = True
    (bounds,) = is_first.nonzero()
    rows, days, openers = rows_of(openings), openings & DAY_MASK, np.diff(bounds)
    owners = owners.repeat(np.diff(bounds.searchsorted(ends)))
    counts = np.bincount(rows, minlength=stack.size)
    shares = openers / stack.by_class.totals(counts > 0).take(owners)
    return Opened(
        *(Groups(rows, stack.size), days, Groups(owners, len(stack.sizes)), openers, shares),
        *(np.diff(np.append(0, days.cumsum()).take(bounds)) / openers, counts),
    )


def _measures(stack: Stack, opened: Opened) -> np.ndarray:
    """For each row: RESOURCES to LAG, and how many resources its class has in use."""
    mine, _, by_class, openers, shares, usual_days, counts = opened
    which = np.arange(len(openers)).repeat(openers)

    def covered(weights: np.ndarray) -> np.ndarray:
        in_all = stack.by_row(by_class.totals(weights))
        return np.asarray(mine.totals(weights.take(which)) / np.maximum(in_all, 1e-30))

    ages = np.minimum(stack.day.take(by_class.of) - usual_days, 50 * HALF_LIFE_DAYS)
    common, lately = 1.0 * (shares >= COMMON_SHARE), shares * np.exp2(ages / -HALF_LIFE_DAYS)
    weights = shares.take(which)
    lag = mine.totals(opened.lags() * weights) / (mine.totals(weights) + _PRIOR_RESOURCES)
    in_use = stack.by_row(by_class.totals(shares**2))
    return np.array([counts, covered(common), covered(lately), lag, in_use])


def summarise_resources(
    summary: np.ndarray, stack: Stack, enrolled: np.ndarray, rows: np.ndarray
) -> None:
    """Fill in the resource columns of these rows, after those of activity."""
    out, measures = summary.T, np.zeros((5, stack.size))
    used = [(owner, own) for owner, own in enumerate(openings_of(stack)) if len(own)]
    for some in batches(used, lambda each: len(each[1]), _MOST_OPENINGS):
        measures += _measures(stack, opened_in(stack, enrolled, dict(some)))
    out[Column.RESOURCES : Column.LAG + 1, rows] = measures[:-1, rows]
    count, *_, in_use = measures

    # Clicks must speak for one whose events name no resource, or who has had fewer days than most.
    trust = in_use / (in_use + _PRIOR_RESOURCES) * ((count > 0) | (out[Column.CLICKS_ALL] == 0))
    for days in out[Column.DAYS_28], out[Column.DAYS_ALL]:
        usual = stack.by_row(stack.by_class.mean(days, enrolled))
        trust *= np.minimum(days / np.maximum(usual, 1), 1) ** 2
    out[Column.RESOURCE_TRUST, rows] = trust[rows]
