"""The risk table: a row for each enrolment in a worker's memory, holding what moves its risk.

A course has a block of rows, in the order of its history's students. The table is the worker's and
not a partition's: a live tick has a few events for each of 32 partitions, and an array operation
costs more than those few rows do.
"""

import weakref
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from earlybell.events import CHANNELS
from earlybell.streams.core.features.summary import Column

ROW = np.dtype(
    [
        ("lift", "f8"),  # What the full blend added to the linear model's logit at the close.
        ("shown", "f8"),  # The linear logit behind the stored standing, before any fresh click.
        ("activity", "i8"),  # All their clicks in this run.
        ("summary", "f4", len(Column)),  # As of the close, with the facts that came since.
        ("fresh", "f4", len(CHANNELS)),  # Their clicks since the close,
        ("last_fresh", "i4"),  # and the day of the last.
        ("person", "i4"),  # The course's row that this id is counted as.
        *((flag, "?") for flag in ("member", "enrolled", "reachable", "rostered")),
    ],
    align=True,
)


@dataclass(frozen=True)
class Block:
    """The room that one course has in the table. It is given back when the course leaves memory."""

    start: int
    capacity: int


class RiskTable:
    def __init__(self) -> None:
        self.rows = np.zeros(0, ROW)
        self.dirty = np.zeros(0, bool)  # The rows whose stored standing is out of date.
        self._used = 0
        self._free: defaultdict[int, list[int]] = defaultdict(list)  # Starts, by capacity.

    def put(self, block: Block | None, rows: np.ndarray, dirty: np.ndarray | bool) -> Block:
        """Store a course's rows: in its block, if they still fit."""
        if block is None or block.capacity < len(rows):
            if block:
                self.dirty[block.start : block.start + block.capacity] = False
            block = self._allocate(len(rows))
        own = slice(block.start, block.start + len(rows))
        self.rows[own], self.dirty[own] = rows, dirty
        return block

    def add_clicks(
        self, rows: np.ndarray, days: np.ndarray, channels: np.ndarray, counts: np.ndarray
    ) -> None:
        np.add.at(self.rows["activity"], rows, counts)
        np.add.at(self.rows["fresh"], (rows, channels), counts.astype(np.float32))
        np.maximum.at(self.rows["last_fresh"], rows, days.astype(np.int32))
        self.dirty[rows] = True

    def take_dirty(self) -> np.ndarray:
        """In order, so each course's rows lie together."""
        (rows,) = self.dirty.nonzero()
        self.dirty[rows] = False
        return rows

    def _allocate(self, size: int) -> Block:
        # Capacities go up in steps of at most a quarter, so that freed blocks get reused.
        step = 1 << max(2, size.bit_length() - 3)
        capacity = (size // step + 1) * step
        if free := self._free[capacity]:
            start = free.pop()
        else:
            start, self._used = self._used, self._used + capacity
            if self._used > len(self.rows):
                rows, dirty = self.rows[:start], self.dirty[:start]
                self.rows, self.dirty = (
                    np.zeros(2 * self._used, ROW),
                    np.zeros(2 * self._used, bool),
                )
                self.rows[:start], self.dirty[:start] = rows, dirty
        block = Block(start, capacity)
        weakref.finalize(block, free.append, start).atexit = False
        return block
