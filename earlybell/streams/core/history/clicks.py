"""A course's clicks, by student, day and channel."""

from collections.abc import Iterable

import numpy as np

from earlybell.events import CHANNELS
from earlybell.streams.core.history.entries import (
    SLOT_SHIFT,
    Cells,
    Merged,
    are_visits,
    as_counted,
    sum_neighbours,
)

_CHANNEL_LIMIT = np.iinfo(np.uint16).max
_DAILY_LIMIT = np.iinfo(np.uint32).max


class Clicks:
    """A day takes a slot when its first click comes, so a stray date costs one column."""

    def __init__(self) -> None:
        self.slots: dict[int, int] = {}
        self.newest = 0
        self.visit_days: set[int] = set()  # Known only from students' last-access times.
        self._in_order = np.zeros(0, np.intp), np.zeros(0, np.intp)
        self.daily = np.zeros((0, 0), np.uint32)
        self.by_channel = np.zeros((0, 0, len(CHANNELS)), np.uint16)

    def reserve(self, rows: int, slots: int = 0) -> None:
        height, width = self.daily.shape
        if rows > height or slots > width:
            height = max(rows, height + height // 4) if rows > height else height
            width = slots + 8 + width // 8 if slots > width else width
            self.daily = _grown(self.daily, height, width)
            self.by_channel = _grown(self.by_channel, height, width)

    def add(self, by_day: list[tuple[int, Cells]], merged: Merged) -> None:
        """Their rows must be reserved. A day may come in several pieces."""
        self._make_slots(day for day, _ in by_day)
        cells, counts = map(np.concatenate, zip(*(own for _, own in by_day), strict=True))
        if not len(cells):
            return
        if self.visit_days or are_visits(cells).any():
            self._note_visit_days(by_day)
        cells += np.repeat(
            [self.slots[day] << SLOT_SHIFT for day, _ in by_day], [len(own[0]) for _, own in by_day]
        )
        slots, rows, channels, counts = as_counted(cells, counts, merged)
        places = rows * self.daily.shape[1] + slots
        by_channel, at = self.by_channel.reshape(-1), places * len(CHANNELS) + channels
        by_channel[at] = np.minimum(by_channel[at] + counts, _CHANNEL_LIMIT)
        daily, (at, counts) = self.daily.reshape(-1), sum_neighbours(places, counts)
        daily[at] = np.minimum(daily[at] + counts, _DAILY_LIMIT)

    def clear(self, day: int) -> None:
        if day in self.slots:
            self.daily[:, self.slots[day]] = self.by_channel[:, self.slots[day]] = 0

    def between(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """The days with clicks, in order, and their slots."""
        days, slots = self._in_order
        within = slice(days.searchsorted(first), days.searchsorted(last, "right"))
        return days[within], slots[within]

    def _note_visit_days(self, by_day: list[tuple[int, Cells]]) -> None:
        """Before these cells are added."""
        self.visit_days.update(day for day, _ in by_day if not self.daily[:, self.slots[day]].any())
        self.visit_days -= {day for day, (cells, _) in by_day if not are_visits(cells).all()}

    def _make_slots(self, days: Iterable[int]) -> None:
        known = len(self.slots)
        for day in days:
            self.slots.setdefault(day, len(self.slots))
        if len(self.slots) > known:
            by_slot = np.fromiter(self.slots, np.intp, len(self.slots))
            self._in_order = np.sort(by_slot), by_slot.argsort()
            self.newest = self._in_order[0].item(-1)
            self.reserve(0, len(self.slots))


def _grown(counts: np.ndarray, height: int, width: int) -> np.ndarray:
    grown = np.zeros((height, width, *counts.shape[2:]), counts.dtype)
    grown[: counts.shape[0], : counts.shape[1]] = counts
    return grown
