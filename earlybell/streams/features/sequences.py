"""Each student's latest days, as the networks see them."""

import math

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import SEQUENCE_CHANNELS, WINDOW
from earlybell.streams.features.activity import expected_days, recent_clicks
from earlybell.streams.features.coursework import Coursework
from earlybell.streams.features.roster import Roster, Spell
from earlybell.streams.features.stack import Stack

_SUBMITTED, _MISSED, _DUE, _CLASS_ACTIVE = range(len(CHANNELS), len(SEQUENCE_CHANNELS))


def sequences_of(
    stack: Stack, roster: Roster, leave: list[Spell], work: Coursework, rows: np.ndarray
) -> np.ndarray:
    """Rows x the last WINDOW counted days x SEQUENCE_CHANNELS, padded with zeros in front."""
    sequences = np.zeros((len(rows), WINDOW, len(SEQUENCE_CHANNELS)), np.float32)
    owners, since = stack.owners[rows], np.full(len(rows), math.inf)
    members = np.maximum(stack.totals(roster.member), 1)[owners, None]
    active = np.zeros((len(rows), WINDOW))
    for (history, calendar, *_), piece, own in stack.split(rows):
        if shown := min(WINDOW, len(calendar.counted)):
            since[piece] = stack.days.start(int(calendar.counted[-shown]))
        if calendar.has_feed:
            sequences[piece, -shown:, : len(CHANNELS)] = recent_clicks(
                history.clicks, calendar, own
            )
            active[piece, -shown:] = calendar.active[-shown:]
    np.log1p(sequences, out=sequences)
    sequences /= 2

    counted = stack.counted[owners, -WINDOW:]
    shown_days = slice(-counted.shape[1], None)
    expected = expected_days(counted, roster.joined, leave, rows)
    sequences[:, shown_days, _CLASS_ACTIVE] = expected * np.sqrt(active[:, shown_days] / members)
    submitted, due = work.submitted[rows], work.due[rows]
    for channel, times, shows in (
        (_SUBMITTED, submitted, True),
        (_MISSED, due, work.missed[rows]),
        (_DUE, due, work.owed[rows]),
    ):
        at = (shows & (since[:, None] <= times) & (times < math.inf)).nonzero()
        later = stack.counted_after(owners[at[0]], stack.days.of_each(times[at]))
        sequences[at[0], -1 - later, channel] = 1
    return sequences
