"""A click as one integer: its row, channel and feed (together, its cell), then its count."""

from collections.abc import Callable
from typing import get_args

import numpy as np

from earlybell.events import CHANNELS, Feed

FEEDS: tuple[Feed | None, ...] = (None, *get_args(Feed))
COUNT_BITS = 24
FEED_BITS = CHANNEL_BITS = 3
ROW_SHIFT = COUNT_BITS + FEED_BITS + CHANNEL_BITS
CHANNEL_PARTS = {name: number << COUNT_BITS + FEED_BITS for number, name in enumerate(CHANNELS)}
FEED_PARTS = {name: number << COUNT_BITS for number, name in enumerate(FEEDS)}
NOT_A_CLICK = 0
_FEED_MASK = (1 << FEED_BITS) - 1

Cells = tuple[np.ndarray, np.ndarray]  # Cells, distinct and in order, and the clicks in each.


def parts(entry: int) -> tuple[int, str, Feed | None, int]:
    """An entry's row, channel, feed and count."""
    cell, count = divmod(entry, 1 << COUNT_BITS)
    row, channel = divmod(cell >> FEED_BITS, len(CHANNELS))
    return row, CHANNELS[channel], FEEDS[cell & _FEED_MASK], count


def summed(entries: np.ndarray) -> Cells:
    entries = entries[entries != NOT_A_CLICK]
    return sum_by(entries >> COUNT_BITS, entries & (1 << COUNT_BITS) - 1)


def sum_by(cells: np.ndarray, counts: np.ndarray) -> Cells:
    if len(cells) < 2:
        return cells, counts
    order = cells.argsort()
    cells, is_first = cells[order], np.ones(len(cells), bool)
    is_first[1:] = cells[1:] != cells[:-1]
    (firsts,) = is_first.nonzero()
    return cells[firsts], np.add.reduceat(counts[order], firsts)


def named_feeds(cells: np.ndarray) -> set[int]:
    return set(np.bincount(cells & _FEED_MASK).nonzero()[0].tolist()) - {0}


def as_counted(
    cells: np.ndarray, counts: np.ndarray, merged: Callable[[np.ndarray], np.ndarray]
) -> Cells:
    """Cells of `row * channels + channel`, with each person's rows merged and one feed kept."""
    feeds, cells = cells & _FEED_MASK, cells >> FEED_BITS
    own_rows = cells >> CHANNEL_BITS
    rows = merged(own_rows)
    is_mixed = feeds.min() != feeds.max()
    if rows is own_rows and not is_mixed:
        return cells, counts
    cells = cells + (rows - own_rows << CHANNEL_BITS)
    if is_mixed:
        totals = np.zeros((rows.max() + 1, len(FEEDS)), np.int64)
        np.add.at(totals, (rows, feeds), counts)
        kept = (feeds == 0) | (feeds == 1 + totals[:, 1:].argmax(1)[rows])
        cells, counts = cells[kept], counts[kept]
    return sum_by(cells, counts)
