"""Each student's latest days, as the networks see them."""

import math

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import SEQUENCE_CHANNELS, WINDOW
from earlybell.streams.core.features.activity import clicks_by_counted_day, expected_days
from earlybell.streams.core.features.coursework import Coursework
from earlybell.streams.core.features.groups import ranges
from earlybell.streams.core.features.roster import Roster, Spell
from earlybell.streams.core.features.stack import Stack

_SUBMITTED, _MISSED, _DUE, _CLASS_ACTIVE = range(len(CHANNELS), len(SEQUENCE_CHANNELS))


def sequences_of(
    stack: Stack, roster: Roster, leave: list[Spell], work: Coursework, rows: np.ndarray
) -> np.ndarray:
    """Rows x the last WINDOW counted days x SEQUENCE_CHANNELS, padded with zeros in front."""
    sequences = np.zeros((len(rows), WINDOW, len(SEQUENCE_CHANNELS)), np.float32)
    owners, since = stack.owners[rows], np.full(len(rows), math.inf)
    members = np.maximum(stack.by_class.totals(roster.member), 1)[owners, None]
    active = np.zeros((len(rows), WINDOW))
    for (history, calendar, *_), piece, own in stack.split(rows):
        if shown := min(WINDOW, len(calendar.counted)):
            since[piece] = stack.days.start(int(calendar.counted[-shown]))
        if calendar.has_feed:
            sequences[piece, -shown:, : len(CHANNELS)] = clicks_by_counted_day(
                history.clicks.by_channel, calendar, own, len(calendar.counted) - shown
            )
            active[piece, -shown:] = calendar.active[-shown:]
    np.log1p(sequences, out=sequences)
    sequences /= 2

    expected = expected_days(stack, roster.joined, leave, rows)[-WINDOW:].T
    shown_days = slice(-expected.shape[1], None)
    sequences[:, shown_days, _CLASS_ACTIVE] = expected * np.sqrt(active[:, shown_days] / members)
    who, own = ranges(*work.cells.rows.searchsorted([rows, rows + 1]))
    for channel, times, shows in (
        (_SUBMITTED, work.submitted[own], True),
        (_MISSED, work.due[own], work.missed[own]),
        (_DUE, work.due[own], work.owed[own]),
    ):
        (at,) = (shows & (since[who] <= times) & (times < math.inf)).nonzero()
        later = stack.counted_after(owners[who[at]], stack.days.of_each(times[at]))
        sequences[who[at], -1 - later, channel] = 1
    return sequences
