"""Sums a course's clicks when someone looks, which keeps the taking of events short."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter, itemgetter

from earlybell.streams.history.clicks import Clicks
from earlybell.streams.history.entries import (
    CHANNEL_BITS,
    CHANNEL_MASK,
    COUNT_BITS,
    COUNT_MASK,
    FEED_BITS,
    FEED_MASK,
    ROW_SHIFT,
    Cells,
)
from earlybell.streams.history.ledger import Page
from earlybell.streams.history.names import Students

_FEW = 24
_MOST_CELLS = 100_000


class Counting:
    def __init__(self, students: Students) -> None:
        self._students, self._clicks = students, Clicks()
        self.uncounted: set[Page] = set()
        # By day, the rows that the standings have not taken.
        self.clicked: defaultdict[int, set[int]] = defaultdict(set)

    def clicks(self) -> Clicks:
        if len(self._students) > len(self._clicks.daily):
            self._clicks.reserve(len(self._students))
        many = []
        while self.uncounted:
            if not self._count_few(page := self.uncounted.pop()):
                many.append(page)
        if many:
            self._count(sorted(many, key=attrgetter("day")))
        return self._clicks

    def start_again(self, by_day: Iterable[tuple[int, Cells]]) -> None:
        pieces = sorted((each for each in by_day if len(each[1][0])), key=itemgetter(0))
        self._clicks = Clicks()
        self._clicks.reserve(len(self._students), len({day for day, _ in pieces}))
        self._add(pieces)

    def _count(self, pages: list[Page]) -> None:
        by_day = []
        for page in pages:
            cells, counts = page.take_uncounted()
            if not len(cells):
                continue
            rows = self._students.merged(cells >> FEED_BITS + CHANNEL_BITS)
            self.clicked[page.day].update(rows.tolist())
            if len(page.feeds) > 1:  # Which feed is the fullest depends on the whole day.
                self._clicks.clear(page.day)
                cells, counts = page.cells()
            by_day.append((page.day, (cells, counts)))
        self._add(by_day)

    def _count_few(self, page: Page) -> bool:
        """The live case, where array operations cost more than they save. False if not done."""
        if len(page.entries) - page.counted > _FEW:
            return False
        entries = page.entries[page.counted :]
        for entry in entries:
            if feed := entry >> COUNT_BITS & FEED_MASK:
                page.feeds.add(feed)
        if len(page.feeds) > 1:
            return False
        page.counted, clicked = len(page.entries), self.clicked[page.day]
        for entry in filter(None, entries):
            clicked.add(row := self._students.merges.get(row := entry >> ROW_SHIFT, row))
            channel = entry >> COUNT_BITS + FEED_BITS & CHANNEL_MASK
            self._clicks.add_one(page.day, row, channel, entry & COUNT_MASK)
        return True

    def _add(self, by_day: list[tuple[int, Cells]]) -> None:
        """Many days in a call, which is quicker, but not so many that memory suffers."""
        waiting: list[tuple[int, Cells]] = []
        size = 0
        for _, pieces in groupby(by_day, itemgetter(0)):
            for piece in pieces:
                waiting.append(piece)
                size += len(piece[1][0])
            if size > _MOST_CELLS or waiting[-1] is by_day[-1]:
                self._clicks.add(waiting, self._students.merged)
                waiting, size = [], 0
