"""A course's events by day and hash: what tells a duplicate, and what a void takes back."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from earlybell.days import Days
from earlybell.store.state.blobs import pack, unpack
from earlybell.store.state.records import Archive, DayChunk
from earlybell.streams.core.history.entries import Cells, named_feeds, sum_by, summed
from earlybell.streams.core.history.openings import earliest, undated_openings

MAX_CHUNKS = 16


class Origin(NamedTuple):
    """Who sent an event, and under which id of its course. Blobs of format 2 say neither."""

    source: str = ""
    course: str = ""  # Empty for the id that the course is listed under.


class _SavedLedger(Struct, array_like=True):
    keys: bytes
    entries: bytes
    origins: list[Origin] = []
    origin_numbers: bytes = b""  # Each entry's place among the origins, if there are several.
    resources: bytes = b""  # Each entry's resource's key. Blobs of format 2 have none.

    def resource_keys(self) -> bytes:
        return self.resources or bytes(len(self.entries) // 2)


class _SavedClicks(Struct, array_like=True):
    cells: bytes
    counts: bytes
    openings: bytes = b""


class DayClicks(NamedTuple):
    """The clicks of a day, or of a piece of one."""

    day: int
    cells: Cells
    openings: np.ndarray  # Undated.


class LedgerDay:
    """One day. `keys`, `entries` and `resources` run side by side."""

    __slots__ = (
        "_origin_numbers",
        "_origins",
        "chunks",
        "counted",
        "day",
        "end",
        "entries",
        "feeds",
        "keys",
        "origin",
        "resources",
        "saved",
        "scored",
        "seen",
        "start",
    )

    def __init__(self, day: int, start: float, end: float, stored: list[bytes]) -> None:
        self.day, self.start, self.end = day, start, end
        # No entry is negative, and an unsigned array is far quicker to append to.
        self.keys, self.entries, self.resources = array("Q"), array("Q"), array("I")
        self.origin = Origin()  # Of the entries past the end of `_origin_numbers`.
        self._origins: dict[Origin, int] = {}
        self._origin_numbers = array("H")
        for chunk in (unpack(blob, _SavedLedger) for blob in stored):
            self.come_from(chunk.origins[0] if chunk.origins else Origin())
            self.keys.frombytes(chunk.keys)
            self.entries.frombytes(chunk.entries)
            self.resources.frombytes(chunk.resource_keys())
            numbers = np.array([self._number(origin) for origin in chunk.origins], np.uint16)
            own = numbers[np.frombuffer(chunk.origin_numbers, np.uint16)]
            self._origin_numbers.frombytes(own.tobytes())
        self.seen = set(self.keys)
        # How many entries are in the history's clicks, in the store, and in the risk table.
        self.counted = self.saved = self.scored = len(self.entries)
        self.chunks = len(stored)
        self.feeds = named_feeds(self.cells()[0]) if stored else set()

    def come_from(self, origin: Origin) -> None:
        """The entries added from now on have this origin."""
        if unnumbered := len(self.keys) - len(self._origin_numbers):
            self._origin_numbers += array("H", [self._number(self.origin)]) * unnumbered
        self.origin = origin

    def origins(self) -> tuple[list[Origin], np.ndarray]:
        """The distinct origins, and each entry's place among them."""
        self.come_from(self.origin)
        return list(self._origins), np.array(self._origin_numbers, np.uint16)

    def came_by(self, is_wanted: Callable[[Origin], bool]) -> np.ndarray:
        """For each entry, whether its origin is wanted."""
        origins, numbers = self.origins()
        return np.array([*map(is_wanted, origins)], bool).take(numbers)

    def cells(self, since: int = 0) -> Cells:
        return summed(np.frombuffer(self.entries[since:], np.int64))

    def openings(self, since: int = 0) -> np.ndarray:
        return _openings(self.entries[since:], self.resources[since:])

    def take_uncounted(self) -> DayClicks:
        since, self.counted = self.counted, len(self.entries)
        return DayClicks(self.day, self.cells(since), self.openings(since))

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the keys and the entries."""
        return np.array(self.keys, np.uint64), np.array(self.entries, np.int64)

    def remove(self, goes: np.ndarray) -> np.ndarray:
        """Takes a mask of the entries, and returns the keys of those that went."""
        keys, entries = self.arrays()
        if goes.any():
            self._origin_numbers = array("H", self.origins()[1][~goes].tobytes())
            self.keys, self.entries = (
                array("Q", keys[~goes].tobytes()),
                array("Q", entries[~goes].tobytes()),
            )
            self.resources = array("I", np.array(self.resources, np.uint32)[~goes].tobytes())
            self.seen, self.counted = set(self.keys), len(self.entries)
            self.saved, self.chunks, self.scored = -1, MAX_CHUNKS, self.counted
        return np.asarray(keys[goes])

    def take_chunk(self, course: str, closed: bool) -> DayChunk | None:
        """What is unsaved; or the whole day as one chunk, once it is closed or in many pieces."""
        if self.saved == len(self.entries) and not (closed and self.chunks > 1):
            return None
        if closed or self.chunks >= MAX_CHUNKS:
            self.saved = self.chunks = 0
        self.come_from(self.origin)
        ledger = _SavedLedger(
            self.keys[self.saved :].tobytes(),
            self.entries[self.saved :].tobytes(),
            list(self._origins),
            self._origin_numbers[self.saved :].tobytes() if len(self._origins) > 1 else b"",
            self.resources[self.saved :].tobytes(),
        )
        clicks = _pack_clicks(ledger)
        chunk = DayChunk(course, self.day, self.chunks, clicks, pack(ledger, compress=False))
        self.saved, self.chunks = len(self.entries), self.chunks + 1
        return chunk

    def _number(self, origin: Origin) -> int:
        return self._origins.setdefault(origin, len(self._origins))


NO_DAY = LedgerDay(0, 0.0, 0.0, [])


class Ledger:
    """Only the days in use are in memory."""

    def __init__(self, course: str, days: Days, archive: Archive, stored_days: set[int]) -> None:
        self._course, self._days, self._archive = course, days, archive
        self._stored_days = stored_days
        self.in_memory: dict[int, LedgerDay] = {}

    def day(self, day: int) -> LedgerDay:
        if day not in self.in_memory:
            stored = self._archive.ledger(self._course, day) if day in self._stored_days else []
            self.in_memory[day] = LedgerDay(
                day, self._days.start(day), self._days.start(day + 1), stored
            )
        return self.in_memory[day]

    def every_day(self) -> list[LedgerDay]:
        return [self.day(day) for day in sorted(self._stored_days | self.in_memory.keys())]

    def clicks_by_day(self) -> Iterator[tuple[int, Cells]]:
        """Each day's clicks, without reading back any ledger."""
        pieces: defaultdict[int, list[Cells]] = defaultdict(list)
        for day, cells, _ in self._only_stored():
            pieces[day].append(cells)
        yield from ((day, sum_by(*np.hstack(own))) for day, own in pieces.items())
        yield from ((day, ledger_day.cells()) for day, ledger_day in self.in_memory.items())

    def openings_by_day(self) -> Iterator[tuple[int, np.ndarray]]:
        """Undated, and with repeats. A day may come in several pieces."""
        yield from ((day, openings) for day, _, openings in self._only_stored())
        yield from ((day, ledger_day.openings()) for day, ledger_day in self.in_memory.items())

    def _only_stored(self) -> list[DayClicks]:
        stored = self._archive.course(self._course) if self._stored_days else None
        chunks = stored.clicks if stored else []
        return stored_clicks([each for each in chunks if each[0] not in self.in_memory])

    def take_chunks(self, closed: int, keep: Collection[int]) -> Iterator[DayChunk]:
        """What changed. Days that did not are let go, but for the days to keep.

        Their clicks must have been counted.
        """
        for day, ledger_day in list(self.in_memory.items()):
            if chunk := ledger_day.take_chunk(self._course, day <= closed):
                self._stored_days.add(day)
                yield chunk
            elif day not in keep:
                del self.in_memory[day]


def stored_clicks(chunks: list[tuple[int, bytes]]) -> list[DayClicks]:
    """A day that was saved in several pieces comes as many times."""
    return [
        DayClicks(day, (_numbers(own.cells), _numbers(own.counts)), _numbers(own.openings))
        for day, blob in chunks
        for own in [unpack(blob, _SavedClicks)]
    ]


def holds_any(chunk: bytes, keys: np.ndarray) -> bool:
    """Whether a stored ledger has any of these keys."""
    return bool(np.isin(np.frombuffer(unpack(chunk, _SavedLedger).keys, np.uint64), keys).any())


def clicks_from_ledger(chunk: bytes) -> bytes:
    """The stored clicks that belong beside a stored ledger."""
    return _pack_clicks(unpack(chunk, _SavedLedger))


def _pack_clicks(ledger: _SavedLedger) -> bytes:
    cells, counts = summed(_numbers(ledger.entries))
    openings = earliest(_openings(ledger.entries, ledger.resource_keys()))
    return pack(_SavedClicks(cells.tobytes(), counts.tobytes(), openings.tobytes()))


def _openings(entries: "bytes | array[int]", resources: "bytes | array[int]") -> np.ndarray:
    return undated_openings(_numbers(entries), np.frombuffer(resources, np.uint32))


def _numbers(stored: "bytes | array[int]") -> np.ndarray:
    return np.frombuffer(stored, np.int64)
