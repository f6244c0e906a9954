"""A click as one integer: its row, channel and feed (together, its cell), then its count."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args

import numpy as np

from earlybell.events import CHANNELS, Activity, Feed

FEEDS: tuple[Feed | None, ...] = (None, *get_args(Feed))
COUNT_BITS = 24
FEED_BITS = CHANNEL_BITS = 3
ROW_SHIFT = COUNT_BITS + FEED_BITS + CHANNEL_BITS
NOT_A_CLICK = 0
SLOT_SHIFT = 40  # Cells of many days are told apart by their day's slot, above the row.
COUNT_MASK, FEED_MASK, CHANNEL_MASK = (
    (1 << bits) - 1 for bits in (COUNT_BITS, FEED_BITS, CHANNEL_BITS)
)
_FEED_PARTS = {name: number << COUNT_BITS for number, name in enumerate(FEEDS)}
_VISIT = FEEDS.index("visit")
VISIT_BIT = 1 << _VISIT
_ROW_MASK = (1 << SLOT_SHIFT - FEED_BITS - CHANNEL_BITS) - 1

Entries = TypeVar("Entries", int, np.ndarray)
Cells = tuple[np.ndarray, np.ndarray]  # Cells, distinct and in order, and the clicks in each.
Merged = Callable[[np.ndarray], np.ndarray]  # From rows to those of the people that they are.


class _ChannelParts(dict[str, int]):
    def __missing__(self, channel: str) -> int:
        return self.get(channel.strip().lower(), self["other"])


_CHANNEL_PARTS = _ChannelParts(
    (name, at << COUNT_BITS + FEED_BITS) for at, name in enumerate(CHANNELS)
)


def rowless_entries(events: list[Any]) -> list[int]:
    return [
        _CHANNEL_PARTS[event.channel] + _FEED_PARTS[event.feed] + event.count
        if type(event) is Activity
        else NOT_A_CLICK
        for event in events
    ]


def channel_of(entry: Entries) -> Entries:
    channel: Entries = entry >> COUNT_BITS + FEED_BITS & CHANNEL_MASK
    return channel


def parts(entry: int) -> tuple[int, str, Feed | None, int]:
    """An entry's row, channel, feed and count."""
    return (
        entry >> ROW_SHIFT,
        CHANNELS[channel_of(entry)],
        FEEDS[entry >> COUNT_BITS & FEED_MASK],
        entry & COUNT_MASK,
    )


def summed(entries: np.ndarray) -> Cells:
    entries = np.sort(entries[entries != NOT_A_CLICK])
    return sum_neighbours(entries >> COUNT_BITS, entries & COUNT_MASK)


def sum_by(cells: np.ndarray, counts: np.ndarray) -> Cells:
    order = cells.argsort()
    return sum_neighbours(cells[order], counts[order])


def sum_neighbours(cells: np.ndarray, counts: np.ndarray) -> Cells:
    """For cells whose equals lie together."""
    if len(cells) < 2:
        return cells, counts
    is_first = np.ones(len(cells), bool)
    is_first[1:] = cells[1:] != cells[:-1]
    (firsts,) = is_first.nonzero()
    return cells[firsts], np.add.reduceat(counts, firsts)


def are_visits(cells: np.ndarray) -> np.ndarray:
    return np.asarray(cells & FEED_MASK == _VISIT)


def feed_bits(entries: np.ndarray) -> np.ndarray:
    """For each entry, a bit that stands for its feed, or 0 if it names none."""
    return np.asarray(1 << (entries >> COUNT_BITS & FEED_MASK) & ~1)


def as_counted(
    cells: np.ndarray, counts: np.ndarray, merged: Merged
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Distinct (slots, rows, channels) and their counts, with rows merged and one feed kept."""
    feeds, cells = cells & FEED_MASK, cells >> FEED_BITS
    own_rows = cells >> CHANNEL_BITS & _ROW_MASK
    if (rows := merged(own_rows)) is not own_rows:
        cells += rows - own_rows << CHANNEL_BITS
    if feeds.min() != feeds.max():
        _, student_days = np.unique(cells >> CHANNEL_BITS, return_inverse=True)
        totals = np.zeros((student_days.max() + 1, len(FEEDS)), np.int64)
        np.add.at(totals, (student_days, feeds), counts)
        kept = (feeds == 0) | (feeds == 1 + totals[:, 1:].argmax(1)[student_days])
        cells, counts = cells[kept], counts[kept]
    if (cells[1:] <= cells[:-1]).any():
        cells, counts = sum_by(cells, counts)
    slots = cells >> SLOT_SHIFT - FEED_BITS
    return slots, cells >> CHANNEL_BITS & _ROW_MASK, cells & CHANNEL_MASK, counts
