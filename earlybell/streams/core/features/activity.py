"""Sums up each student's clicks over the counted days."""

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import WINDOW
from earlybell.streams.core.features.calendar import HORIZON_DAYS, Calendar
from earlybell.streams.core.features.groups import are_firsts
from earlybell.streams.core.features.roster import Spell
from earlybell.streams.core.features.stack import Stack, right_aligned
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.runs import FOREVER

_SPANS = 1, 4, FOREVER  # In weeks.
_CLICKS, _ACTIVE, _DAYS = (  # A column for each span.
    slice(first, first + len(_SPANS)) for first in (Column.CLICKS_7, Column.ACTIVE_7, Column.DAYS_7)
)
_GROUPS = {
    Column.STUDY_28: ("content", "video"),
    Column.FORUM_28: ("forum", "session"),
    Column.QUIZ_28: ("quiz", "assignment"),
}
_GROUP_COLUMNS = slice(min(_GROUPS), max(_GROUPS) + 1)
_GROUPING = np.array(
    [[name in group for group in _GROUPS.values()] for name in CHANNELS], np.float32
)
_GROUPING_BY_DAY = np.tile(_GROUPING, (HORIZON_DAYS + 1, 1))
_ONES = np.ones(7 * (HORIZON_DAYS // 7 + 1), np.float32)  # A product is quicker than a sum.


def note_click_days(summary: np.ndarray, stack: Stack, rows: np.ndarray) -> None:
    """Fill in the first and last day on which these rows clicked."""
    if not len(rows):
        return
    days = right_aligned([calendar.click_days for calendar in stack.calendars])
    clicked = np.zeros((len(rows), days.shape[1]), bool)
    for (history, calendar, *_), piece, own in stack.split(rows):
        if len(slots := calendar.slots):
            clicked[piece, -len(slots) :] = _pick(history.clicks.daily, own, slots)
    owners, first = stack.owners[rows], clicked.argmax(1)
    # Read as a string, a row ends at its last click. That is far quicker than searching backwards.
    ends = np.strings.str_len(clicked.view(f"S{days.shape[1]}").ravel())
    summary[rows, Column.FIRST_CLICK] = np.where(ends, days[owners, first], FOREVER)
    summary[rows, Column.LAST_CLICK] = np.where(ends, days[owners, ends - 1], 0)


def _days_after(stack: Stack, rows: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Counted days x these rows: which come after each row's day."""
    places = stack.places_after(stack.owners[rows], days).astype(np.int16)
    return np.arange(stack.counted.shape[1], dtype=np.int16)[:, None] >= places


def expected_days(
    stack: Stack, joined: np.ndarray, leave: list[Spell], rows: np.ndarray
) -> np.ndarray:
    """Counted days x these rows: whether they had joined and were not on leave."""
    expected = _days_after(stack, rows, joined[rows] - 1)
    places = {row: at for at, row in enumerate(rows.tolist())} if leave else {}
    for row, first, last in leave:
        if (at := places.get(row)) is not None:
            counted = stack.counted[stack.owners[row]]
            expected[:, at] &= (counted < first) | (last < counted)
    return expected


def summarise_activity(
    summary: np.ndarray, stack: Stack, joined: np.ndarray, leave: list[Spell], rows: np.ndarray
) -> None:
    """Fill in the activity columns of these rows. Without a feed they stay 0."""
    rows = rows[stack.has_feed[stack.owners[rows]] > 0]
    if not len(rows):
        return
    out, width = summary.T[: Column.DAYS_SINCE_CLICK + 1].take(rows, 1), stack.counted.shape[1]
    daily = np.zeros((len(rows), width), np.float32)
    for (history, calendar, *_), piece, own in stack.split(rows):
        clicks, counted = history.clicks, calendar.counted
        daily[piece, -len(counted) :] = clicks_by_counted_day(clicks.daily, calendar, own, 0)
        first = calendar.click_days.searchsorted(counted[-WINDOW]) if len(counted) > WINDOW else 0
        recent = _pick(clicks.by_channel, own, calendar.slots[first:]).reshape(len(own), -1)
        out.T[piece, _GROUP_COLUMNS] = recent @ _GROUPING_BY_DAY[: recent.shape[1]]
    out[_CLICKS] = [daily[:, -7 * span :] @ _ONES[: min(7 * span, width)] for span in _SPANS]

    # These are days x rows, so that a sum over days adds whole rows of bytes.
    active = np.ascontiguousarray((daily > 0).T)
    expected = expected_days(stack, joined, leave, rows) | active
    in_term = expected & _days_after(stack, rows, stack.start[stack.owners[rows]] - 1)
    away = in_term & ~active
    visits = _by_week(active)
    for columns, by_week in (_ACTIVE, visits), (_DAYS, _by_week(expected)):
        out[columns] = [by_week[-span:].sum(0) for span in _SPANS]
    out[Column.ACTIVE_LAST] = active[-1]
    out[Column.DAYS_IN_TERM] = days_in_term = _by_week(in_term).sum(0)
    since_click = in_term & _days_after(stack, rows, out[Column.LAST_CLICK].astype(np.intp))
    out[Column.DAYS_SINCE_CLICK] = _by_week(since_click).sum(0)
    out[Column.WEEKS_MISSED] = (_by_week(away) == 7).sum(0)
    # Equal visits in n weeks give n; the same visits in one week give 1.
    weeks_used = visits.sum(0) ** 2 / np.maximum((visits**2).sum(0), 1)
    out[Column.REGULARITY] = weeks_used / np.maximum(np.ceil(out[Column.DAYS_ALL] / 7.0), 1)
    out[Column.USUAL_GAP] = _days_since_visits(active, away) / np.maximum(days_in_term, 1)
    summary.T[: len(out), rows] = out


def _by_week(holds: np.ndarray) -> np.ndarray:
    """Weeks x rows: on how many days."""
    weeks = holds.view(np.uint8).reshape(len(holds) // 7, 7, holds.shape[1])
    return np.asarray(weeks.sum(1, np.uint8), np.float32)


def _days_since_visits(active: np.ndarray, away: np.ndarray) -> np.ndarray:
    """For each row: the sum, over its days away, of how many it had been away since a visit."""
    runs, is_idle = away.astype(np.uint16), (~active).astype(np.uint16)
    for before, run, goes_on in zip(runs, runs[1:], is_idle[1:], strict=False):
        run += before * goes_on
    return np.asarray((runs * away).sum(0, np.uint32))


def clicks_by_counted_day(
    counts: np.ndarray, calendar: Calendar, rows: np.ndarray, skip: int
) -> np.ndarray:
    """Without the first `skip`. A day that does not count joins the one before it."""
    days, slots = calendar.click_days, calendar.slots
    if len(calendar.counted) == len(days):
        return _pick(counts, rows, slots[skip:])
    homes = np.maximum(calendar.counted.searchsorted(days, "right") - 1, 0)
    is_kept, is_counted = homes >= skip, calendar.counted[homes] == days
    table = _pick(counts, rows, slots[is_kept & is_counted]).astype(np.float32)
    if len(others := (is_kept & ~is_counted).nonzero()[0]):
        (firsts,) = are_firsts(homes[others]).nonzero()
        joining = np.add.reduceat(_pick(counts, rows, slots[others]), firsts, 1, np.float32)
        table[:, homes[others[firsts]] - skip] += joining
    return table


def _pick(counts: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """`counts[rows][:, slots]`. Days mostly come in order, and a slice is far quicker."""
    is_in_order = len(slots) and (slots[1:] - slots[:-1] == 1).all()
    return counts[rows, slots[0] : slots[-1] + 1] if is_in_order else counts[rows].take(slots, 1)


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
