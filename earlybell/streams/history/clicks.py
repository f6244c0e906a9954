"""A course's clicks, by student, day and channel."""

import numpy as np

from earlybell.events import CHANNELS

_CHANNEL_LIMIT = np.iinfo(np.uint16).max
_DAILY_LIMIT = np.iinfo(np.uint32).max


class Clicks:
    """A day takes a slot when its first click comes, so a stray date costs one column."""

    def __init__(self) -> None:
        self.slots: dict[int, int] = {}
        self.newest = 0
        self.daily = np.zeros((0, 0), np.uint32)
        self.by_channel = np.zeros((0, 0, len(CHANNELS)), np.uint16)

    def reserve(self, rows: int, slots: int = 0) -> None:
        height, width = self.daily.shape
        if rows > height or slots > width:
            taller = max(rows, height + height // 4) - height if rows > height else 0
            wider = slots + 8 + width // 8 - width if slots > width else 0
            self.daily = np.pad(self.daily, ((0, taller), (0, wider)))
            self.by_channel = np.pad(self.by_channel, ((0, taller), (0, wider), (0, 0)))

    def add(self, day: int, cells: np.ndarray, counts: np.ndarray) -> None:
        """Cells are `row * channels + channel`, sorted and distinct. Their rows are reserved."""
        rows, channels = np.divmod(cells, len(CHANNELS))
        slot = self._slot(day)
        added = self.by_channel[rows, slot, channels] + counts
        self.by_channel[rows, slot, channels] = np.minimum(added, _CHANNEL_LIMIT)
        added = self.daily[rows, slot] + np.bincount(rows - rows[0], counts)[rows - rows[0]]
        self.daily[rows, slot] = np.minimum(added, _DAILY_LIMIT)

    def add_one(self, day: int, row: int, channel: int, count: int) -> None:
        slot = self._slot(day)
        self.by_channel[row, slot, channel] = min(
            self.by_channel.item(row, slot, channel) + count, _CHANNEL_LIMIT
        )
        self.daily[row, slot] = min(self.daily.item(row, slot) + count, _DAILY_LIMIT)

    def clear(self, day: int) -> None:
        if day in self.slots:
            self.daily[:, self.slots[day]] = self.by_channel[:, self.slots[day]] = 0

    def between(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """The days with clicks, in order, and their slots."""
        days = sorted(day for day in self.slots if first <= day <= last)
        return np.array(days, np.intp), np.array([self.slots[day] for day in days], np.intp)

    def _slot(self, day: int) -> int:
        if day not in self.slots:
            self.slots[day], self.newest = len(self.slots), max(day, self.newest)
            self.reserve(0, len(self.slots))
        return self.slots[day]
