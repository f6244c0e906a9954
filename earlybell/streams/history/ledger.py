"""A course's events by day and hash: what tells a duplicate, and what a void takes back."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

import numpy as np

from earlybell.days import Days
from earlybell.store.blobs import pack, unpack
from earlybell.store.records import Archive, DayChunk
from earlybell.streams.history.entries import Cells, named_feeds, sum_by, summed

MAX_CHUNKS = 16
_TWO_ARRAYS: type[tuple[bytes, bytes]] = tuple[bytes, bytes]


class Page:
    """One day. `keys` and `entries` run side by side."""

    __slots__ = (
        "chunks",
        "counted",
        "day",
        "end",
        "entries",
        "feeds",
        "keys",
        "saved",
        "seen",
        "start",
        "taken",
    )

    def __init__(self, day: int, start: float, end: float, stored: list[bytes]) -> None:
        self.day, self.start, self.end = day, start, end
        self.keys, self.entries = array("Q"), array("q")
        for chunk in stored:
            keys, entries = unpack(chunk, _TWO_ARRAYS)
            self.keys.frombytes(keys)
            self.entries.frombytes(entries)
        self.seen = set(self.keys)
        # How many entries are in the history's clicks, in the store, and in the standings.
        self.counted = self.saved = self.taken = len(self.entries)
        self.chunks = len(stored)
        self.feeds = named_feeds(self.cells()[0]) if stored else set()

    def cells(self, since: int = 0) -> Cells:
        return summed(np.frombuffer(self.entries[since:], np.int64))

    def take_uncounted(self) -> Cells:
        cells, counts = self.cells(self.counted)
        self.counted = len(self.entries)
        self.feeds |= named_feeds(cells)
        return cells, counts

    def remove(self, unwanted: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> bool:
        """`unwanted` takes keys and entries. True if any went."""
        keys, entries = np.array(self.keys, np.uint64), np.array(self.entries, np.int64)
        goes = unwanted(keys, entries)
        if goes.any():
            self.keys, self.entries = (
                array("Q", keys[~goes].tobytes()),
                array("q", entries[~goes].tobytes()),
            )
            self.seen, self.counted = set(self.keys), len(self.entries)
            self.saved, self.chunks, self.taken = -1, MAX_CHUNKS, self.counted
        return bool(goes.any())

    def take_chunk(self, course: str, closed: bool) -> DayChunk | None:
        """What is unsaved; or the whole day as one chunk, once it is closed or in many pieces."""
        if self.saved == len(self.entries) and not (closed and self.chunks > 1):
            return None
        if closed or self.chunks >= MAX_CHUNKS:
            self.saved = self.chunks = 0
        cells, counts = self.cells(self.saved)
        ledger = self.keys[self.saved :].tobytes(), self.entries[self.saved :].tobytes()
        clicks = pack((cells.tobytes(), counts.tobytes()))
        chunk = DayChunk(course, self.day, self.chunks, clicks, pack(ledger, compress=False))
        self.saved, self.chunks = len(self.entries), self.chunks + 1
        return chunk


NO_PAGE = Page(0, 0.0, 0.0, [])


class Ledger:
    """Only the days in use are in memory."""

    def __init__(self, course: str, days: Days, archive: Archive, stored_days: set[int]) -> None:
        self._course, self._days, self._archive = course, days, archive
        self._stored_days = stored_days
        self.pages: dict[int, Page] = {}

    def page(self, day: int) -> Page:
        if day not in self.pages:
            stored = self._archive.ledger(self._course, day) if day in self._stored_days else []
            self.pages[day] = Page(day, self._days.start(day), self._days.start(day + 1), stored)
        return self.pages[day]

    def every_page(self) -> list[Page]:
        return [self.page(day) for day in sorted(self._stored_days | self.pages.keys())]

    def every_day(self) -> Iterator[tuple[int, Cells]]:
        """Each day's clicks, without reading back any ledger."""
        stored = self._archive.course(self._course) if self._stored_days else None
        pieces: defaultdict[int, list[Cells]] = defaultdict(list)
        for day, cells in stored_cells(stored.clicks if stored else []):
            if day not in self.pages:
                pieces[day].append(cells)
        yield from ((day, sum_by(*np.hstack(own))) for day, own in pieces.items())
        yield from ((day, page.cells()) for day, page in self.pages.items())

    def take_chunks(self, closed: int, keep: Collection[int]) -> Iterator[DayChunk]:
        """What changed. Pages that did not are let go, but for the days to keep."""
        for day, page in list(self.pages.items()):
            if chunk := page.take_chunk(self._course, day <= closed):
                self._stored_days.add(day)
                yield chunk
            elif day not in keep:
                del self.pages[day]


def stored_cells(chunks: list[tuple[int, bytes]]) -> list[tuple[int, Cells]]:
    """A day that was saved in several pieces comes as many times."""
    return [
        (day, (np.frombuffer(cells, np.int64), np.frombuffer(counts, np.int64)))
        for day, blob in chunks
        for cells, counts in [unpack(blob, _TWO_ARRAYS)]
    ]


def holds_any(chunk: bytes, keys: np.ndarray) -> bool:
    """Whether a stored ledger has any of these keys."""
    return bool(np.isin(np.frombuffer(unpack(chunk, _TWO_ARRAYS)[0], np.uint64), keys).any())
