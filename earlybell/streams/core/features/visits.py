"""Finds who has stopped coming, in a course known only by each student's last visit.

A last visit says nothing of the days before it, so habits cannot be weighed. It does show
that there was none after it. So every visit on record counts here, even one after the class's day:
without it, a student who came yesterday would seem never to have come. No model sees this.
"""

import math

import numpy as np

from earlybell.streams.core.features.calendar import in_break
from earlybell.streams.core.features.coursework import Coursework
from earlybell.streams.core.features.roster import Roster
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.summary import Column

LEAST_DAYS = 14
MOST_OF_CLASS = 2 / 3
_LEAST_CLASS = 3


def summarise_visits(summary: np.ndarray, stack: Stack, roster: Roster, work: Coursework) -> None:
    """Fill in DAYS_UNVISITED, once the other columns are."""
    summary[:, Column.DAYS_UNVISITED] = 0
    owners = [at for at, calendar in enumerate(stack.calendars) if calendar.has_only_visits]
    if not owners:
        return
    submitted = work.cells.by_student.most(np.where(work.submitted < math.inf, work.submitted, 0))
    last_seen = np.zeros(stack.size, np.intp)
    last_seen[submitted > 0] = stack.days.of_each(submitted[submitted > 0])
    is_elsewhere = summary[:, Column.FINISHED] + summary[:, Column.COMES_TO_CLASS] > 0
    for owner in owners:
        (history, calendar, *_), own = stack.moments[owner], stack.pieces[owner]
        days, slots = history.clicks.between(calendar.run.first, calendar.run.last)
        came = history.clicks.daily[: stack.sizes[owner], slots] > 0
        last = np.maximum((came * days).max(1, initial=0), last_seen[own])
        if len(enrolled := np.sort(last[roster.enrolled[own]])[::-1]) < _LEAST_CLASS:
            continue
        # Most of the class has come on this day or since.
        class_day = enrolled[math.ceil(MOST_OF_CLASS * len(enrolled)) - 1]
        term = np.arange(calendar.start, max(calendar.day, enrolled[0]) + 1)
        teaching_days_to = term[~in_break(calendar.run, term)].searchsorted
        since = np.maximum.reduce([last, roster.joined[own] - 1, roster.away_until[own]])
        until = teaching_days_to(min(class_day, calendar.day), "right")
        gap = until - teaching_days_to(since, "right")
        # The more seldom a class comes, the longer a gap must be.
        spread = np.diff(teaching_days_to([class_day, enrolled[0]], "right")).item()
        is_long = (gap >= max(LEAST_DAYS, 2 * spread)) & ~is_elsewhere[own]
        summary[own, Column.DAYS_UNVISITED] = gap * is_long
