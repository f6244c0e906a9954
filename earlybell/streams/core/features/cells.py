"""The cells of a gradebook that hold something. Its rows are students; its columns, assessments."""

from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from earlybell.streams.core.features.groups import Groups, are_firsts

_COLUMN_BITS = 32
_COLUMN_MASK = 2**_COLUMN_BITS - 1


def cell_keys(rows: np.ndarray | int, columns: np.ndarray | int) -> np.ndarray:
    """One number for each cell, which sorts by row and then by column."""
    return np.asarray(rows << _COLUMN_BITS | columns)


class Cells:
    """In the order of their keys. What they hold is kept in flat arrays of the same order."""

    def __init__(self, keys: np.ndarray, height: int, width: int) -> None:
        self.keys, self.rows, self.columns = keys, keys >> _COLUMN_BITS, keys & _COLUMN_MASK
        self.by_student, self.by_assessment = Groups(self.rows, height), Groups(self.columns, width)

    def __len__(self) -> int:
        return len(self.keys)

    def plus(self, keys: np.ndarray) -> "Cells":
        if not len(keys):
            return self
        every = np.sort(np.concatenate([self.keys, keys]))
        every, height, width = (
            every[are_firsts(every)],
            self.by_student.size,
            self.by_assessment.size,
        )
        return Cells(every, height, width) if len(every) > len(self) else self

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The places of cells that are among these."""
        return np.asarray(self.keys.searchsorted(keys))

    def of_rows(self, first: int, stop: int) -> slice:
        return slice(self.rows.searchsorted(first), self.rows.searchsorted(stop))

    def copy_to(self, other: "Cells", *held: tuple[np.ndarray, ArrayLike]) -> list[np.ndarray]:
        """Each array, with what stands for a blank in it, laid out for the other cells."""
        if other is self:
            return [values for values, _ in held]
        places = other.find(self.keys)
        (ours,) = (np.concatenate([other.keys, [-1]])[places] == self.keys).nonzero()
        theirs, copies = places[ours], [np.empty(len(other), values.dtype) for values, _ in held]
        for copy, (values, blank) in zip(copies, held, strict=True):
            copy[:], copy[theirs] = blank, values[ours]
        return copies


def cells_with(keys: list[np.ndarray], height: int, width: int) -> tuple[Cells, list[np.ndarray]]:
    """The cells of keys that may repeat, and the place of each key among them."""
    every = np.concatenate(keys)
    order, places = every.argsort(), np.empty(len(every), np.intp)
    is_first = are_firsts(every := every[order])
    places[order] = is_first.cumsum() - 1
    pieces = pairwise([0, *accumulate(map(len, keys))])
    return Cells(every[is_first], height, width), [places[start:stop] for start, stop in pieces]
