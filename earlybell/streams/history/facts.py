"""Everything that is not a click, as numbers. Facts are only added; the latest wins."""

from array import array
from enum import IntEnum
from typing import NamedTuple

import numpy as np

WHOLE_CLASS = -1


class Kind(IntEnum):
    """Stored by number: never renumber."""

    ENROLLED = 0
    WITHDREW = 1
    ON_LEAVE = 2  # value: its last day
    OUTCOME = 3  # item: the band, 0 being a fail; value: the final score, or NaN
    SUBMITTED = 4  # item: the assessment
    MARKED = 5  # value: the score
    DUE = 6  # value: when; infinite if it can never be missed
    WEIGHT = 7
    OWN_DUE = 8  # value: when; infinite if exempt; NaN for the class's date
    TRAIT = 9  # item: a place in TRAITS
    ATTRIBUTE = 10  # item and value: labels


class Found(NamedTuple):
    """Facts of one kind, oldest first."""

    rows: np.ndarray
    items: np.ndarray
    times: np.ndarray
    values: np.ndarray


_NOTHING = Found(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), np.empty(0))


class Facts:
    def __init__(self) -> None:
        self._sorted: dict[int, Found] = {}
        self._recent = array("d")  # Five numbers to a fact.
        self._sorted_up_to = 0

    def add(self, kind: Kind, row: int, item: int, time: float, value: float = 0.0) -> None:
        self._recent.extend((kind, row, item, time, value))

    def of(self, kind: Kind, since: float, until: float) -> Found:
        self._sort()
        found = self._sorted.get(kind)
        if found is None:
            return _NOTHING
        if since <= found.times[0] and found.times[-1] <= until:
            return found
        span = slice(found.times.searchsorted(since), found.times.searchsorted(until, "right"))
        return Found(found.rows[span], found.items[span], found.times[span], found.values[span])

    @property
    def has_unsaved(self) -> bool:
        return bool(self._recent)

    def take_unsaved(self) -> bytes:
        self._sort()
        unsaved, self._recent, self._sorted_up_to = self._recent, array("d"), 0
        return unsaved.tobytes()

    def dump(self) -> bytes:
        """Every fact, saved or not."""
        self.take_unsaved()
        return b"".join(
            np.column_stack([np.full(len(found.rows), kind), *found]).tobytes()
            for kind, found in self._sorted.items()
        )

    def load(self, dumped: bytes) -> None:
        table = np.frombuffer(dumped).reshape(-1, 5)
        for kind in np.unique(table[:, 0]).astype(int).tolist():
            _, rows, items, times, values = table[table[:, 0] == kind].T
            added = rows.astype(np.intp), items.astype(np.intp), times, values
            joined = Found(
                *map(np.concatenate, zip(self._sorted.get(kind, _NOTHING), added, strict=True))
            )
            order = joined.times.argsort(kind="stable")  # At equal times, the log's order decides.
            self._sorted[kind] = Found(*(column[order] for column in joined))

    def _sort(self) -> None:
        if self._sorted_up_to < len(self._recent):
            self.load(self._recent[self._sorted_up_to :].tobytes())
            self._sorted_up_to = len(self._recent)
