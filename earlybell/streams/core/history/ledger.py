"""A course's events by day and hash: what tells a duplicate, and what a void takes back."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from earlybell.store.state.blobs import pack, unpack
from earlybell.store.state.records import Archive, DayChunk
from earlybell.streams.core.history.entries import Cells, feed_bits, sum_by, summed
from earlybell.streams.core.history.openings import earliest, undated_openings

MAX_CHUNKS = 16
# An event: its key; the click that it is, as in entries.py, or NOT_A_CLICK; its resource's key.
RECORD = np.dtype([("key", "u8"), ("entry", "i8"), ("resource", "u4")])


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

    def records(self) -> np.ndarray:
        records = np.zeros(len(self.keys) // 8, RECORD)
        for name, column in zip(
            RECORD.names or (), (self.keys, self.entries, self.resources), strict=True
        ):
            if column:
                records[name] = np.frombuffer(column, RECORD[name])
        return records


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
    """One day's events, as RECORDs."""

    __slots__ = (
        *("__weakref__", "_origin_numbers", "_origins", "_records", "_summed", "chunks"),
        *("counted", "day", "feeds", "number", "origin", "saved"),
    )

    def __init__(self, day: int, stored: list[bytes]) -> None:
        self.day, self._records = day, bytearray()
        self.number: int | None = None  # By which `SeenEvents` knows its keys.
        self.origin = Origin()  # Of the records past the end of `_origin_numbers`.
        self._origins: dict[Origin, int] = {}
        self._origin_numbers = array("H")
        self._summed: tuple[int, int, DayClicks] | None = None
        self.feeds = 0  # As `feed_bits`.
        for chunk in (unpack(blob, _SavedLedger) for blob in stored):
            self._number_records()  # The chunk's own numbers must come after the earlier ones'.
            records = chunk.records()
            feeds = int(np.bitwise_or.reduce(feed_bits(records["entry"])))
            self.add(records.tobytes(), chunk.origins[0] if chunk.origins else Origin(), feeds)
            numbers = np.array([self._number(origin) for origin in chunk.origins], np.uint16)
            own = numbers[np.frombuffer(chunk.origin_numbers, np.uint16)]
            self._origin_numbers.frombytes(own.tobytes())
        # How many records are in the history's clicks, and in the store.
        self.counted = self.saved = self.size
        self.chunks = len(stored)

    @property
    def size(self) -> int:
        return len(self._records) // RECORD.itemsize

    @property
    def has_several_feeds(self) -> bool:
        return self.feeds.bit_count() > 1

    def add(self, records: bytes, origin: Origin, feeds: int) -> None:
        if origin != self.origin:
            self._number_records()
            self.origin = origin
        self._records += records
        self.feeds |= feeds

    def records(self, since: int = 0) -> np.ndarray:
        """A copy."""
        return np.frombuffer(self._records[since * RECORD.itemsize :], RECORD)

    def origins(self) -> tuple[list[Origin], np.ndarray]:
        """The distinct origins, and each record's place among them."""
        self._number_records()
        return list(self._origins), np.array(self._origin_numbers, np.uint16)

    def came_by(self, is_wanted: Callable[[Origin], bool]) -> np.ndarray:
        """For each record, whether its origin is wanted."""
        origins, numbers = self.origins()
        return np.array([*map(is_wanted, origins)], bool).take(numbers)

    def clicks(self, since: int = 0) -> DayClicks:
        """The last answer is kept, as a close counts a day's clicks and then saves them."""
        if not self._summed or self._summed[:2] != (since, self.size):
            self._summed = since, self.size, _clicks_in(self.day, self.records(since))
        return self._summed[2]

    def remove(self, goes: np.ndarray) -> np.ndarray:
        """Takes a mask of the records, and returns the keys of those that went."""
        records = self.records()
        if goes.any():
            self._origin_numbers = array("H", self.origins()[1][~goes].tobytes())
            self._records, self._summed = bytearray(records[~goes].tobytes()), None
            self.number, self.counted, self.saved, self.chunks = None, self.size, -1, MAX_CHUNKS
        return np.asarray(records["key"][goes])

    def take_chunk(self, course: str, closed: bool) -> DayChunk | None:
        """What is unsaved; or the whole day as one chunk, once it is closed or in many pieces."""
        if self.saved == self.size and not (closed and self.chunks > 1):
            return None
        if closed or self.chunks >= MAX_CHUNKS:
            self.saved = self.chunks = 0
        self._number_records()
        records = self.records(self.saved)
        ledger = _SavedLedger(
            records["key"].tobytes(),
            records["entry"].tobytes(),
            list(self._origins),
            self._origin_numbers[self.saved :].tobytes() if len(self._origins) > 1 else b"",
            records["resource"].tobytes(),
        )
        clicks = _pack_clicks(self.clicks(self.saved))
        chunk = DayChunk(course, self.day, self.chunks, clicks, pack(ledger, compress=False))
        self.saved, self.chunks, self._summed = self.size, self.chunks + 1, None
        return chunk

    def _number_records(self) -> None:
        if unnumbered := self.size - len(self._origin_numbers):
            self._origin_numbers += array("H", [self._number(self.origin)]) * unnumbered

    def _number(self, origin: Origin) -> int:
        return self._origins.setdefault(origin, len(self._origins))


class Ledger:
    """Only the days in use are in memory."""

    def __init__(self, course: str, archive: Archive, stored_days: set[int]) -> None:
        self._course, self._archive = course, archive
        self._stored_days = stored_days
        self.in_memory: dict[int, LedgerDay] = {}

    def day(self, day: int) -> LedgerDay:
        if day not in self.in_memory:
            stored = self._archive.ledger(self._course, day) if day in self._stored_days else []
            self.in_memory[day] = LedgerDay(day, stored)
        return self.in_memory[day]

    def every_day(self) -> list[LedgerDay]:
        return [self.day(day) for day in sorted(self._stored_days | self.in_memory.keys())]

    def clicks_by_day(self) -> Iterator[tuple[int, Cells]]:
        """Each day's clicks, without reading back any ledger."""
        pieces: defaultdict[int, list[Cells]] = defaultdict(list)
        for day, cells, _ in self._only_stored():
            pieces[day].append(cells)
        yield from ((day, sum_by(*np.hstack(own))) for day, own in pieces.items())
        yield from ((day, own.clicks().cells) for day, own in self.in_memory.items())

    def openings_by_day(self) -> Iterator[tuple[int, np.ndarray]]:
        """Undated, and with repeats. A day may come in several pieces."""
        yield from ((day, openings) for day, _, openings in self._only_stored())
        yield from ((day, own.clicks().openings) for day, own in self.in_memory.items())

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
    return _pack_clicks(_clicks_in(0, unpack(chunk, _SavedLedger).records()))


def _clicks_in(day: int, records: np.ndarray) -> DayClicks:
    entries = records["entry"].copy()
    return DayClicks(day, summed(entries), earliest(undated_openings(entries, records["resource"])))


def _pack_clicks(clicks: DayClicks) -> bytes:
    return pack(_SavedClicks(*(each.tobytes() for each in (*clicks.cells, clicks.openings))))


def _numbers(stored: bytes) -> np.ndarray:
    return np.frombuffer(stored, np.int64)
