"""Gives each assessment that a class's facts name a column, in the order of the course."""

import math
from itertools import accumulate

import numpy as np

from earlybell.streams.core.features.cells import cell_keys
from earlybell.streams.core.features.groups import Groups, filled
from earlybell.streams.core.features.stack import Stack, Stacked
from earlybell.streams.core.history.facts import Kind

NO_COLUMN = -1


class Assessments:
    """Arrays with a value for each column. The columns of a stack come class by class."""

    def __init__(self, stack: Stack, own_dates: Stacked, work: list[Stacked]) -> None:
        labels = [moment.history.labels.names for moment in stack.moments]
        *starts, total = 0, *accumulate(map(len, labels))
        self._starts = np.array(starts)
        dues, weighted, offline = map(stack.facts, (Kind.DUE, Kind.WEIGHT, Kind.OFFLINE_DUE))
        due, offline_due = filled(total, math.nan), filled(total, math.inf)
        weight, begun = filled(total, 1), filled(total, math.inf)
        for column, found in (due, dues), (weight, weighted), (offline_due, offline):
            column[self._places(found)] = found.values
        for found in work:
            np.minimum.at(begun, self._places(found), found.times)
        is_used = begun < math.inf
        is_used[self._places(dues)] = is_used[self._places(own_dates)] = True
        is_undated = np.isnan(due)
        place = np.where(is_undated, np.where(offline_due < math.inf, offline_due, begun), due)

        (used,) = is_used.nonzero()
        owners = self._starts.searchsorted(used, "right") - 1
        items = used - self._starts[owners]
        known = zip(owners.tolist(), place[used].tolist(), items.tolist(), strict=True)
        keys = [(owner, when, labels[owner][item]) for owner, when, item in known]
        order = np.array(sorted(range(len(used)), key=keys.__getitem__), np.intp)
        used, self.items = used[order], items[order]
        self._columns = np.full(total, NO_COLUMN)
        self._columns[used] = np.arange(len(used))
        self.owners, self.by_class = owners, Groups(owners, len(labels))
        self.weights, self.due = weight[used], np.where(is_undated, math.inf, due)[used]
        # Work that is not optional, but has no deadline by which a submission would show.
        self.is_undated, self.offline_due = is_undated[used], offline_due[used]

    def __len__(self) -> int:
        return len(self.items)

    def columns(self, found: Stacked) -> np.ndarray:
        """NO_COLUMN for an assessment that has none."""
        return np.asarray(self._columns[self._places(found)])

    def keys(self, found: Stacked) -> np.ndarray:
        return cell_keys(found.rows, self.columns(found)) if len(found.rows) else found.rows

    def _places(self, found: Stacked) -> np.ndarray:
        return self._starts[found.owners] + found.items if len(found.items) else found.items
