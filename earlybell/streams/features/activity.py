"""Sums up each student's clicks over the counted days."""

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import WINDOW
from earlybell.streams.features.calendar import Calendar
from earlybell.streams.features.roster import Roster
from earlybell.streams.features.summary import Column
from earlybell.streams.history.clicks import Clicks
from earlybell.streams.history.runs import FOREVER

_SPANS = (
    (7, Column.CLICKS_7, Column.ACTIVE_7, Column.DAYS_7),
    (28, Column.CLICKS_28, Column.ACTIVE_28, Column.DAYS_28),
    (FOREVER, Column.CLICKS_ALL, Column.ACTIVE_ALL, Column.DAYS_ALL),
)
_GROUPS = {
    Column.STUDY_28: ("content", "video"),
    Column.FORUM_28: ("forum", "session"),
    Column.QUIZ_28: ("quiz", "assignment"),
}
_GROUP_COLUMNS = list(_GROUPS)
_GROUPING = np.array(
    [[name in group for group in _GROUPS.values()] for name in CHANNELS], np.float32
)


def note_click_days(
    summary: np.ndarray, clicks: Clicks, calendar: Calendar, rows: np.ndarray
) -> None:
    """Fill in the first and last day on which these rows clicked."""
    summary[rows, Column.FIRST_CLICK], summary[rows, Column.LAST_CLICK] = FOREVER, 0
    if len(calendar.slots):
        clicked = clicks.daily[rows][:, calendar.slots] > 0
        ever = clicked.any(1)
        summary[rows[ever], Column.FIRST_CLICK] = calendar.click_days[clicked.argmax(1)[ever]]
        summary[rows[ever], Column.LAST_CLICK] = calendar.click_days[::-1][
            clicked[:, ::-1].argmax(1)[ever]
        ]


def expected_days(calendar: Calendar, roster: Roster, rows: np.ndarray) -> np.ndarray:
    """For each row and counted day, whether the student had joined and was not on leave."""
    expected = roster.joined[rows, None] <= calendar.counted
    for row, first, last in roster.leave:
        expected[rows == row] &= (calendar.counted < first) | (last < calendar.counted)
    return np.asarray(expected)


def summarise_activity(
    summary: np.ndarray, clicks: Clicks, calendar: Calendar, roster: Roster, rows: np.ndarray
) -> None:
    """Fill in the activity columns of these rows. Without a feed they stay 0."""
    if not calendar.has_feed:
        return
    out = summary[rows].T
    daily = _by_counted_day(clicks.daily, calendar, rows, 0)
    active = daily > 0
    expected = expected_days(calendar, roster, rows) | active
    for span, total, days_active, days in _SPANS:
        out[total] = daily[:, -span:].sum(1)
        out[days_active] = active[:, -span:].sum(1)
        out[days] = expected[:, -span:].sum(1)
    out[Column.ACTIVE_LAST] = active[:, -1]
    in_term = expected & (calendar.counted >= calendar.start)
    out[Column.DAYS_IN_TERM] = in_term.sum(1)
    out[Column.DAYS_SINCE_CLICK] = (
        in_term & (calendar.counted > out[Column.LAST_CLICK, :, None])
    ).sum(1)
    weeks = len(calendar.counted) // 7
    shape, whole = (len(rows), weeks, 7), slice(len(calendar.counted) - weeks * 7, None)
    away = (in_term & ~active)[:, whole].reshape(shape).all(2)
    out[Column.WEEKS_MISSED] = away.sum(1)
    out[_GROUP_COLUMNS] = (recent_clicks(clicks, calendar, rows).sum(1) @ _GROUPING).T
    summary[rows] = out.T


def recent_clicks(clicks: Clicks, calendar: Calendar, rows: np.ndarray) -> np.ndarray:
    """Rows x up to WINDOW counted days x channels, for a course with a feed."""
    return _by_counted_day(
        clicks.by_channel, calendar, rows, max(0, len(calendar.counted) - WINDOW)
    )


def _by_counted_day(
    counts: np.ndarray, calendar: Calendar, rows: np.ndarray, skip: int
) -> np.ndarray:
    starts = calendar.click_days.searchsorted(calendar.counted[skip:])
    if not skip:
        starts[0] = 0
    picked: np.ndarray = counts[rows[:, None], calendar.slots[starts[0] :]].astype(np.float32)
    if picked.shape[1] == len(starts):
        return picked
    return np.add.reduceat(picked, starts - starts[0], axis=1)


def with_fresh_clicks(summary: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """Count clicks made since the close (rows x channels) as the closed day's.

    Opening a new day instead would push a whole day out of each span to make room for a part of
    one, and a click could then raise its student's risk.
    """
    out, total = summary.T.copy(), fresh.sum(1)
    clicked = total > 0
    newly_active = clicked & (out[Column.ACTIVE_LAST] == 0)
    for _, clicks, days_active, days in _SPANS:
        out[clicks] += total
        out[days_active] += newly_active
        out[days] = np.maximum(out[days], out[days_active])
    out[_GROUP_COLUMNS] += (fresh @ _GROUPING).T
    out[Column.DAYS_SINCE_CLICK, clicked] = 0
    return out.T
