"""Sums a course's clicks when someone looks, which keeps the taking of events short."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter, itemgetter

from earlybell.streams.history.clicks import Clicks
from earlybell.streams.history.entries import (
    CHANNEL_BITS,
    COUNT_MASK,
    FEED_BITS,
    NOT_A_CLICK,
    ROW_SHIFT,
    Cells,
    channel_of,
    feed_of,
)
from earlybell.streams.history.ledger import Page
from earlybell.streams.history.names import Students

_FEW = 16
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
            is_partly_taken = page.taken > page.counted
            cells, counts = page.take_uncounted()
            if not len(cells):
                continue
            if len(untaken := page.cells(page.taken)[0] if is_partly_taken else cells):
                rows = self._students.merged(untaken >> FEED_BITS + CHANNEL_BITS)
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
            if feed := feed_of(entry):
                page.feeds.add(feed)
        if len(page.feeds) > 1:
            return False
        for at, entry in enumerate(entries, page.counted):
            if entry != NOT_A_CLICK:
                row = self._students.merges.get(row := entry >> ROW_SHIFT, row)
                self._clicks.add_one(page.day, row, channel_of(entry), entry & COUNT_MASK)
                if at >= page.taken:
                    self.clicked[page.day].add(row)
        page.counted = len(page.entries)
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
