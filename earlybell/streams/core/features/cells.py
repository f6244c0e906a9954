"""The cells of a gradebook that hold something. Its rows are students; its columns, assessments."""

import numpy as np
from numpy.typing import ArrayLike

from earlybell.streams.core.features.groups import Groups

_COLUMN_BITS = 32


def cell_keys(rows: np.ndarray | int, columns: np.ndarray | int) -> np.ndarray:
    """One number for each cell, which sorts by row and then by column."""
    return np.asarray(rows << _COLUMN_BITS | columns)


class Cells:
    """In the order of their keys. What they hold is kept in flat arrays of the same order."""

    def __init__(self, keys: list[np.ndarray], height: int, width: int) -> None:
        every = np.sort(np.concatenate(keys))
        self.keys = every[np.diff(every, prepend=-1) > 0]  # Several times quicker than `unique`.
        self.rows, self.columns = self.keys >> _COLUMN_BITS, self.keys & (2**_COLUMN_BITS - 1)
        self.by_student, self.by_assessment = Groups(self.rows, height), Groups(self.columns, width)

    def __len__(self) -> int:
        return len(self.keys)

    def plus(self, keys: np.ndarray) -> "Cells":
        return Cells([self.keys, keys], self.by_student.size, self.by_assessment.size)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The places of cells that are among these."""
        return self.keys.searchsorted(keys)

    def of_rows(self, first: int, stop: int) -> slice:
        return slice(*self.rows.searchsorted([first, stop]).tolist())

    def copy_to(self, other: "Cells", *held: tuple[np.ndarray, ArrayLike]) -> list[np.ndarray]:
        """Each array, with what stands for a blank in it, laid out for the other cells."""
        places = self.find(other.keys)
        (theirs,) = (places < self.keys.searchsorted(other.keys, "right")).nonzero()
        ours = places[theirs]
        copies = [np.full(len(other), blank, values.dtype) for values, blank in held]
        for copy, (values, _) in zip(copies, held, strict=True):
            copy[theirs] = values[ours]
        return copies
