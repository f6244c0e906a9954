"""The cells of a gradebook that hold something. Its rows are students; its columns, assessments."""

import numpy as np
from numpy.typing import ArrayLike

from earlybell.streams.core.features.groups import Groups, are_firsts

_COLUMN_BITS = 32


def cell_keys(rows: np.ndarray | int, columns: np.ndarray | int) -> np.ndarray:
    """One number for each cell, which sorts by row and then by column."""
    return np.asarray(rows << _COLUMN_BITS | columns)


class Cells:
    """In the order of their keys. What they hold is kept in flat arrays of the same order."""

    def __init__(self, keys: list[np.ndarray], height: int, width: int) -> None:
        every = np.concatenate(keys)
        every.sort()
        self.keys = every[are_firsts(every)]  # Several times quicker than `unique`.
        self.rows, self.columns = self.keys >> _COLUMN_BITS, self.keys & (2**_COLUMN_BITS - 1)
        self.by_student, self.by_assessment = Groups(self.rows, height), Groups(self.columns, width)

    def __len__(self) -> int:
        return len(self.keys)

    def plus(self, keys: np.ndarray) -> "Cells":
        height, width = self.by_student.size, self.by_assessment.size
        return Cells([self.keys, keys], height, width) if len(keys) else self

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The places of cells that are among these."""
        return np.asarray(self.keys.searchsorted(keys))

    def of_rows(self, first: int, stop: int) -> slice:
        return slice(*self.rows.searchsorted([first, stop]).tolist())

    def copy_to(self, other: "Cells", *held: tuple[np.ndarray, ArrayLike]) -> list[np.ndarray]:
        """Each array, with what stands for a blank in it, laid out for the other cells."""
        places = other.find(self.keys)
        (ours,) = (np.concatenate([other.keys, [-1]])[places] == self.keys).nonzero()
        theirs, copies = places[ours], [np.empty(len(other), values.dtype) for values, _ in held]
        for copy, (values, blank) in zip(copies, held, strict=True):
            copy[:], copy[theirs] = blank, values[ours]
        return copies
