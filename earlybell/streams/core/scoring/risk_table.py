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
from earlybell.models.inputs import DEADLINE_FEATURES, FEATURES
from earlybell.streams.core.features.model_inputs import NORMS_SHAPE
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.entries import COUNT_MASK, ROW_SHIFT, channel_of

ROW = np.dtype(
    [
        ("lift", "f8"),  # What the full blend added to the linear model's logit at the close.
        ("shown", "f8"),  # The linear logit behind the stored standing, before any fresh click.
        ("summary", "f4", len(Column)),  # As of the close, with the facts that came since.
        *((flag, "?") for flag in ("member", "enrolled", "reachable", "rostered")),
    ],
    align=True,
)
COURSE = np.dtype(  # What a block's rows are scored by.
    [
        ("disengaging", "f8", len(FEATURES) + 1),  # The weights of its two river models.
        ("deadline", "f8", len(DEADLINE_FEATURES) + 1),
        ("norms", "f4", NORMS_SHAPE),
        ("start", "i4"),
        ("as_of", "i4"),
        ("has_only_visits", "?"),
        ("in_term", "?"),
    ],
    align=True,
)
NOBODY = -1
_BY_ROW = "rows", "dirty", "block_of", "person", "activity", "fresh", "last_fresh"


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Block:
    """The room that one course has in the table. It is given back when the course leaves memory."""

    number: int
    start: int
    capacity: int


class RiskTable:
    def __init__(self) -> None:
        self.courses = np.zeros(1, COURSE)  # By block.
        self.rows = np.zeros(1, ROW)
        self.dirty = np.zeros(1, bool)  # The rows whose stored standing is out of date.
        self.block_of = np.zeros(1, np.int32)
        self.person = np.zeros(1, np.int32)  # The member's row that this id counts as, or NOBODY.
        self.activity = np.zeros(1, np.int64)  # All their clicks in this run,
        self.fresh = np.zeros((1, len(CHANNELS)), np.float32)  # those since the close,
        self.last_fresh = np.zeros(1, np.int64)  # and the day of the last of those.
        self._blocks = self._used = 0
        self._free: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # By capacity.

    def put(
        self, block: Block | None, rows: np.ndarray, people: np.ndarray, dirty: np.ndarray | bool
    ) -> Block:
        """Store a course's rows: in its block, if they still fit. Their clicks are not set."""
        if block is None or block.capacity < len(rows):
            block = self._allocate(len(rows))
        own = slice(block.start, block.start + len(rows))
        self.rows[own], self.dirty[own] = rows, dirty
        self.person[own] = np.where(rows["member"][people], block.start + people, NOBODY)
        return block

    def add_clicks(
        self, starts: np.ndarray, sizes: np.ndarray, entries: np.ndarray, days: np.ndarray
    ) -> np.ndarray:
        """Each entry has the start and size of its block. Returns which were a member's in it."""
        own = entries >> ROW_SHIFT
        is_added = own < sizes
        rows = self.person[(starts + own) * is_added]
        is_added &= rows != NOBODY
        rows, entries = rows[is_added].astype(np.intp), entries[is_added]
        counts, cells = entries & COUNT_MASK, rows * len(CHANNELS) + channel_of(entries)
        np.add.at(self.activity, rows, counts)
        np.add.at(self.fresh.reshape(-1), cells, counts.astype(np.float32))
        np.maximum.at(self.last_fresh, rows, days[is_added])
        self.dirty[rows] = True
        return np.asarray(is_added)

    def take_dirty(self, blocks: list[int]) -> np.ndarray:
        """The dirty rows of these blocks, in order. They then count as clean."""
        is_wanted, (rows,) = np.zeros(len(self.courses), bool), self.dirty[: self._used].nonzero()
        is_wanted[blocks] = True
        rows = rows[is_wanted[self.block_of[rows]]]
        self.dirty[rows] = False
        return np.asarray(rows)

    def _allocate(self, size: int) -> Block:
        # Capacities go up in steps of at most a quarter, so that freed blocks get reused.
        step = 1 << max(2, size.bit_length() - 3)
        capacity = (size // step + 1) * step
        if not (free := self._free[capacity]):
            free.append((self._blocks, self._used))
            self.courses = _with_room(self.courses, self._blocks, 1)
            for name in _BY_ROW:
                setattr(self, name, _with_room(getattr(self, name), self._used, capacity))
            self._blocks, self._used = self._blocks + 1, self._used + capacity
        number, start = free.pop()
        own, self.courses["start"][number] = slice(start, start + capacity), start
        self.block_of[own], self.dirty[own] = number, False
        block = Block(number, start, capacity)
        weakref.finalize(block, free.append, (number, start)).atexit = False
        return block


def _with_room(array: np.ndarray, used: int, more: int) -> np.ndarray:
    if used + more <= len(array):
        return array
    grown = np.zeros((2 * (used + more), *array.shape[1:]), array.dtype)
    grown[:used] = array[:used]
    return grown
