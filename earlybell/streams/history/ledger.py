"""One course's events of one day, by hash: what tells a duplicate."""

from array import array

import numpy as np

from earlybell.events import CHANNELS
from earlybell.store.blobs import pack, unpack
from earlybell.store.records import DayChunk

COUNT_BITS = 24
MAX_CHUNKS = 16


def entry(row: int, channel: int, count: int) -> int:
    return (row * len(CHANNELS) + channel) << COUNT_BITS | count


def summed(entries: "array[int]") -> tuple[np.ndarray, np.ndarray]:
    """The distinct cells that entries touch, in order, and the clicks in each."""
    packed = np.frombuffer(entries, np.int64)
    packed = np.sort(packed[packed != 0])
    cells, counts = packed >> COUNT_BITS, packed & (1 << COUNT_BITS) - 1
    if len(cells) < 2:
        return cells, counts
    is_first = np.ones(len(cells), bool)
    is_first[1:] = cells[1:] != cells[:-1]
    (firsts,) = is_first.nonzero()
    return cells[firsts], np.add.reduceat(counts, firsts)


class Page:
    """An event that is not a click has the entry 0."""

    __slots__ = ("chunks", "counted", "day", "end", "entries", "hashes", "saved", "seen", "start")

    def __init__(self, day: int, start: float, end: float, stored: list[bytes]) -> None:
        self.day, self.start, self.end = day, start, end
        self.hashes, self.entries = array("Q"), array("q")
        for chunk in stored:
            hashes, entries = unpack(chunk, tuple[bytes, bytes])
            self.hashes.frombytes(hashes)
            self.entries.frombytes(entries)
        self.seen = set(self.hashes)
        self.counted = self.saved = len(self.entries)
        self.chunks = len(stored)

    def take_uncounted(self) -> tuple[np.ndarray, np.ndarray]:
        start, self.counted = self.counted, len(self.entries)
        return summed(self.entries[start:])

    def take_chunk(self, course: str, closed: bool) -> DayChunk | None:
        """What is unsaved; or the whole day as one chunk, once it is closed or in many pieces."""
        unsaved = self.saved < len(self.entries)
        if not unsaved and not (closed and self.chunks > 1):
            return None
        if closed or self.chunks >= MAX_CHUNKS:
            self.saved = self.chunks = 0
        hashes, entries = self.hashes[self.saved :], self.entries[self.saved :]
        cells, counts = summed(entries)
        chunk = DayChunk(
            course,
            self.day,
            self.chunks,
            clicks=pack((cells.tobytes(), counts.tobytes())),
            ledger=pack((hashes.tobytes(), entries.tobytes()), compress=False),
        )
        self.saved, self.chunks = len(self.entries), self.chunks + 1
        return chunk


def stored_clicks(blob: bytes) -> tuple[np.ndarray, np.ndarray]:
    cells, counts = unpack(blob, tuple[bytes, bytes])
    return np.frombuffer(cells, np.int64), np.frombuffer(counts, np.int64)
