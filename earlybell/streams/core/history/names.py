"""Surrogate integers for the names that a course's arrays stand for."""

import numpy as np

from earlybell.identities import Identities

ERASED = "\0" * 513  # Longer than any id, so that none is taken for one that was erased.


class Names(dict[str, int]):
    """Numbers each name the first time it is looked up."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, name: str) -> int:
        self[name] = number = len(self.names)
        self.names.append(name)
        return number

    def extend(self, names: list[str]) -> None:
        self.update(zip(names, range(len(self.names), len(self.names) + len(names)), strict=True))
        self.names += names

    def erase(self, number: int) -> None:
        """The number stays taken, as the numbers after it must not move."""
        del self[self.names[number]]
        self.names[number] = f"{ERASED}{number}"
        self[self.names[number]] = number


class Students(Names):
    """A row for each id as it came. Rows that are one person are merged on reading."""

    def __init__(self, identities: Identities) -> None:
        super().__init__()
        self._identities = identities
        self.merges: dict[int, int] = {}
        self.digest = 0  # Of the aliases and erasures that the rows follow: see `Identities`.
        self._table = self._order = np.empty(0, np.intp)

    def __missing__(self, name: str) -> int:
        row = super().__missing__(name)
        if (listed := self._identities.name_of("student", name)) != name:
            self.merges[row] = self[listed]
            self.digest ^= self._identities.digest([name])
        return row

    def remerge(self) -> bool:
        """Follow the aliases as they are now. True if that changes anything."""
        before, name_of = self.merges, self._identities.name_of
        self.merges = {
            row: self[listed]
            for row, id_ in enumerate(self.names.copy())
            if (listed := name_of("student", id_)) != id_
        }
        self._table = np.empty(0, np.intp)
        return self.merges != before

    def in_order(self) -> np.ndarray:
        """The rows by id, so that no result depends on who was seen first."""
        if len(self._order) != len(self.names):
            self._order = np.array(sorted(range(len(self)), key=self.names.__getitem__), np.intp)
        return self._order

    def merged(self, rows: np.ndarray) -> np.ndarray:
        if not self.merges:
            return rows
        if len(self._table) != len(self) + 1:
            self._table = np.append(np.arange(len(self)), -1)  # -1, the whole class, stays itself.
            self._table[list(self.merges)] = list(self.merges.values())
        return np.asarray(self._table[rows])
