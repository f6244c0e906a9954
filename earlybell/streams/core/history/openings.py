"""Which resources each student of a course has opened, and on which day first."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from earlybell.identities import event_key
from earlybell.streams.core.history.entries import ROW_SHIFT, Merged
from earlybell.streams.core.history.runs import FOREVER

# An opening is one integer: its resource's key, then its row, then its day. Sorted, a resource's
# openings lie together. A key is short, so two resources may share one: they then count as one.
DAY_BITS, ROW_BITS, KEY_BITS = 20, 22, 21
KEY_SHIFT = DAY_BITS + ROW_BITS
DAY_MASK, ROW_MASK = (1 << DAY_BITS) - 1, (1 << ROW_BITS) - 1
_KEY_MASK = (1 << KEY_BITS) - 1
NO_RESOURCE = 0
_UNNAMED = event_key("")
NO_OPENINGS = np.empty(0, np.int64)
_MOST_WAITING = 4096  # And as many more as are sorted already, so that each is sorted few times.


def resource_keys(hashes: Sequence[int]) -> np.ndarray:
    """From `keys_of` their names. A name made by `id_for_key` gives that key back."""
    keys = np.asarray(hashes, np.uint64)
    return np.where(keys == _UNNAMED, NO_RESOURCE, np.maximum(keys & _KEY_MASK, 1))


def undated_openings(entries: np.ndarray, resources: np.ndarray) -> np.ndarray:
    """From a ledger's entries and their resources' keys. Their day is left 0."""
    openings = resources.astype(np.int64) << KEY_SHIFT | entries >> ROW_SHIFT << DAY_BITS
    return np.asarray(openings[resources != NO_RESOURCE])


def earliest(openings: np.ndarray) -> np.ndarray:
    """In order, with only the first of those that have the same resource and row."""
    openings = np.sort(openings)
    pairs, is_first = openings >> DAY_BITS, np.ones(len(openings), bool)
    is_first[1:] = pairs[1:] != pairs[:-1]
    return openings[is_first]


def rows_of(openings: np.ndarray) -> np.ndarray:
    return np.asarray(openings >> DAY_BITS & ROW_MASK)


class Openings:
    """Keeps only first openings, from some day on. Asked for another day, it reads them again."""

    def __init__(
        self, merged: Merged, by_day: Callable[[], Iterable[tuple[int, np.ndarray]]]
    ) -> None:
        self._merged, self._by_day = merged, by_day
        self._since, self._first_day = 0, FOREVER
        self._clear()

    def add(self, day: int, undated: np.ndarray) -> None:
        if len(undated):
            self._first_day = min(self._first_day, day)
            if day >= self._since:
                self._waiting.append(undated | day)
                self._waiting_size += len(undated)
                if self._waiting_size > _MOST_WAITING + len(self._sorted):
                    self._sort()

    def since(self, day: int) -> np.ndarray:
        """Each person's first opening of each resource on or after this day, in order."""
        if day != self._since and self._first_day < max(day, self._since):
            self._since = day
            self.read_again()
        if self._waiting:
            self._sort()
        return self._sorted

    def read_again(self) -> None:
        self._clear()
        for day, undated in self._by_day():
            self.add(day, undated)

    def _clear(self) -> None:
        self._waiting: list[np.ndarray] = []
        self._sorted, self._waiting_size = NO_OPENINGS, 0

    def _sort(self) -> None:
        added = np.concatenate(self._waiting)
        own_rows = rows_of(added)
        if (rows := self._merged(own_rows)) is not own_rows:
            added += rows - own_rows << DAY_BITS
        self._sorted = earliest(np.concatenate([self._sorted, added]))
        self._waiting, self._waiting_size = [], 0
