"""Sums up each student's clicks over the counted days."""

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import WINDOW
from earlybell.streams.core.features.calendar import Calendar
from earlybell.streams.core.features.roster import Spell
from earlybell.streams.core.features.stack import Stack, right_aligned
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.clicks import Clicks
from earlybell.streams.core.history.runs import FOREVER

_SPANS = 7, 28, FOREVER
_CLICKS, _ACTIVE, _DAYS = (  # A column for each span.
    slice(first, first + len(_SPANS)) for first in (Column.CLICKS_7, Column.ACTIVE_7, Column.DAYS_7)
)
_GROUPS = {
    Column.STUDY_28: ("content", "video"),
    Column.FORUM_28: ("forum", "session"),
    Column.QUIZ_28: ("quiz", "assignment"),
}
_ONES = np.ones(WINDOW, np.float32)  # A product sums a middle axis ten times quicker than `sum`.
_GROUP_COLUMNS = slice(min(_GROUPS), max(_GROUPS) + 1)
_GROUPING = np.array(
    [[name in group for group in _GROUPS.values()] for name in CHANNELS], np.float32
)


def note_click_days(summary: np.ndarray, stack: Stack, rows: np.ndarray) -> None:
    """Fill in the first and last day on which these rows clicked."""
    if not len(rows):
        return
    days = right_aligned([calendar.click_days for calendar in stack.calendars])
    clicked = np.zeros((len(rows), days.shape[1]), bool)
    for (history, calendar, *_), piece, own in stack.split(rows):
        if len(calendar.slots):
            clicked[piece, -len(calendar.slots) :] = _pick(
                history.clicks.daily, own, calendar.slots
            )
    owners, ever = stack.owners[rows], clicked.any(1)
    summary[rows, Column.FIRST_CLICK] = np.where(ever, days[owners, clicked.argmax(1)], FOREVER)
    summary[rows, Column.LAST_CLICK] = ever * days[owners, -1 - clicked[:, ::-1].argmax(1)]


def expected_days(
    counted: np.ndarray, joined: np.ndarray, leave: list[Spell], rows: np.ndarray
) -> np.ndarray:
    """For these rows and their counted days: whether they had joined and were not on leave."""
    expected = joined[rows, None] <= counted
    if leave:
        places = {row: at for at, row in enumerate(rows.tolist())}
        for row, first, last in leave:
            if (at := places.get(row)) is not None:
                expected[at] &= (counted[at] < first) | (last < counted[at])
    return np.asarray(expected)


def summarise_activity(
    summary: np.ndarray, stack: Stack, joined: np.ndarray, leave: list[Spell], rows: np.ndarray
) -> None:
    """Fill in the activity columns of these rows. Without a feed they stay 0."""
    rows = rows[stack.has_feed[stack.owners[rows]] > 0]
    owners, out = stack.owners[rows], summary[rows].T
    counted = stack.counted[owners]
    daily = np.zeros(counted.shape, np.float32)
    by_channel = np.zeros((len(rows), len(CHANNELS)), np.float32)
    for (history, calendar, *_), piece, own in stack.split(rows):
        clicks = history.clicks
        daily[piece, -len(calendar.counted) :] = clicks_by_counted_day(
            clicks.daily, calendar, own, 0
        )
        recent = recent_clicks(clicks, calendar, own)
        by_channel[piece] = _ONES[: recent.shape[1]] @ recent
    active = daily > 0
    expected = expected_days(counted, joined, leave, rows) | active
    for columns, table in (_CLICKS, daily), (_ACTIVE, active), (_DAYS, expected):
        out[columns] = [table[:, -span:].sum(1) for span in _SPANS]
    out[Column.ACTIVE_LAST] = active[:, -1]
    in_term = expected & (counted >= stack.start[owners, None].astype(np.int32))
    out[Column.DAYS_IN_TERM] = in_term.sum(1)
    last_click = out[Column.LAST_CLICK, :, None].astype(np.int32)
    out[Column.DAYS_SINCE_CLICK] = (in_term & (counted > last_click)).sum(1)
    away = in_term & ~active
    out[Column.WEEKS_MISSED] = np.all([away[:, day::7] for day in range(7)], axis=0).sum(1)
    out[Column.REGULARITY], out[Column.USUAL_GAP] = _regularity(active, expected, away, in_term)
    out[_GROUP_COLUMNS] = (by_channel @ _GROUPING).T
    summary[rows] = out.T


def _regularity(
    active: np.ndarray, expected: np.ndarray, away: np.ndarray, in_term: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How evenly each row's visits are spread over its weeks, and its mean days since a visit."""
    by_week = active.reshape(len(active), active.shape[1] // 7, 7).astype(np.float32) @ _ONES[:7]
    # Equal visits in n weeks give n; the same visits in one week give 1.
    weeks_used = by_week.sum(1) ** 2 / np.maximum((by_week**2).sum(1), 1)
    missed = away.cumsum(1, dtype=np.int16)
    since_visit = (missed - np.maximum.accumulate(missed * active, 1)) * in_term
    return (
        weeks_used / np.maximum(-(-expected.sum(1) // 7), 1),
        since_visit.sum(1) / np.maximum(in_term.sum(1), 1),
    )


def recent_clicks(clicks: Clicks, calendar: Calendar, rows: np.ndarray) -> np.ndarray:
    """Rows x up to WINDOW counted days x channels, for a course with a feed."""
    return clicks_by_counted_day(
        clicks.by_channel, calendar, rows, max(0, len(calendar.counted) - WINDOW)
    )


def clicks_by_counted_day(
    counts: np.ndarray, calendar: Calendar, rows: np.ndarray, skip: int
) -> np.ndarray:
    """A day that does not count joins the one before it."""
    if len(calendar.counted) == len(calendar.click_days):
        return _pick(counts, rows, calendar.slots[skip:])
    starts = calendar.click_days.searchsorted(calendar.counted[skip:])
    if not skip:
        starts[0] = 0
    picked = _pick(counts, rows, calendar.slots[starts[0] :]).astype(np.float32)
    return np.add.reduceat(picked, starts - starts[0], axis=1)


def _pick(counts: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """`counts[rows][:, slots]`, without copying the other days."""
    height, width, *channels = counts.shape
    cells = counts.reshape(height * width, *channels)
    return np.asarray(cells.take(rows[:, None] * width + slots, 0))


def with_fresh_clicks(summary: np.ndarray, fresh: np.ndarray, are_visits: np.ndarray) -> np.ndarray:
    """Count clicks made since the close (rows x channels) as the closed day's.

    Opening a new day instead would push a whole day out of each span to make room for a part of
    one, and a click could then raise its student's risk.

    In the rows that `are_visits` marks, only last visits are known, so the class has no activity to
    set one against. It then ends a silence, and leaves the risk as it is.
    """
    out, total = summary.T.copy(), fresh @ _ONES[: len(CHANNELS)]
    clicked, total = total > 0, total * ~are_visits
    newly_active = (total > 0) & (out[Column.ACTIVE_LAST] == 0)
    out[_CLICKS] += total
    out[_ACTIVE] += newly_active
    np.maximum(out[_DAYS], out[_ACTIVE], out=out[_DAYS])
    out[_GROUP_COLUMNS] += (fresh @ _GROUPING).T * ~are_visits
    out[Column.DAYS_SINCE_CLICK, clicked] = out[Column.DAYS_UNVISITED, clicked] = 0
    return out.T
