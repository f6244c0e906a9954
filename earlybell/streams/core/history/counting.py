"""Sums a course's clicks when someone looks, so that recording one is only an append."""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

from earlybell.streams.core.history.clicks import Clicks
from earlybell.streams.core.history.entries import Cells
from earlybell.streams.core.history.ledger import LedgerDay
from earlybell.streams.core.history.names import Students
from earlybell.streams.core.history.openings import Openings

_MOST_CELLS = 100_000  # Many days in one call are quicker, but memory must stay bounded.


def count_new_entries(
    clicks: Clicks, openings: Openings, ledger_days: Iterable[LedgerDay], students: Students
) -> None:
    """Add the entries that these days have gained since they were last counted."""
    by_day = []
    for ledger_day in ledger_days:
        if ledger_day.counted < ledger_day.size:
            day, cells, opened = ledger_day.clicks(ledger_day.counted)
            ledger_day.counted = ledger_day.size
            openings.add(day, opened)
            if ledger_day.has_several_feeds:  # Which is the fullest depends on the whole day.
                clicks.clear(day)
                cells = ledger_day.clicks().cells
            by_day.append((day, cells))
    count_days(clicks, by_day, students)


def count_days(clicks: Clicks, by_day: Iterable[tuple[int, Cells]], students: Students) -> None:
    """A day may come in several pieces."""
    pieces = sorted((each for each in by_day if len(each[1][0])), key=itemgetter(0))
    clicks.reserve(len(students), len(clicks.slots.keys() | {day for day, _ in pieces}))
    waiting: list[tuple[int, Cells]] = []
    size = 0
    for _, own in groupby(pieces, itemgetter(0)):
        for piece in own:
            waiting.append(piece)
            size += len(piece[1][0])
        if size > _MOST_CELLS or waiting[-1] is pieces[-1]:
            clicks.add(waiting, students.merged)
            waiting, size = [], 0
