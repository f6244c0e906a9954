"""Puts a course's rows in the risk table."""

import numpy as np

from earlybell.streams.core.course import Course
from earlybell.streams.core.scoring.risk_table import RiskTable


def place_last_close(course: Course, table: RiskTable) -> None:
    """If it has one that is not in the table yet."""
    if (last_close := course.known_close) and last_close.unplaced is not None:
        place(course, table, last_close.unplaced, dirty=True)
        last_close.unplaced = None


def place(course: Course, table: RiskTable, rows: np.ndarray, dirty: np.ndarray | bool) -> None:
    """Clicks are counted from the history, which knows of merged ids and overlapping feeds."""
    history, calendar = course.history, course.last_close.calendar
    people = history.students.merged(np.arange(len(rows)))
    course.block = block = table.put(course.block, rows, people, dirty)
    course.rows = own = slice(block.start, block.start + len(rows))
    course.open_days = range(calendar.day + 1, calendar.run.last + 1)

    clicks = history.clicks
    days, slots = clicks.between(calendar.run.first, calendar.run.last)
    daily, later = clicks.daily[: len(rows)].take(slots, 1), days.searchsorted(calendar.day + 1)
    activity = daily.sum(1)
    if dirty is not True:
        table.dirty[own] |= (activity != table.activity[own]) & rows["member"]
    table.activity[own], table.last_fresh[own], table.fresh[own] = activity, 0, 0
    if later < len(days):
        table.last_fresh[own] = ((daily[:, later:] > 0) * days[later:]).max(1)
        table.fresh[own] = clicks.by_channel[: len(rows)].take(slots[later:], 1).sum(1)
