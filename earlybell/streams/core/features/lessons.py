"""Labels that ripen for everyone in two weeks, unlike outcomes, which come withdrawals first."""

from functools import lru_cache

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.models.online import Lesson
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.model_inputs import deadline_table, silence
from earlybell.streams.core.features.summary import Column

RIPEN_DAYS = 14
EVERY_DAYS = 7
SILENT_DAYS = 10
MOST_ROWS = 256
GRACE_DAYS = 3  # Work that comes in so soon after its deadline was late, not missed.


def is_lesson_day(cohort: Cohort) -> bool:
    since_start = cohort.day - cohort.calendar.start
    return since_start >= RIPEN_DAYS and since_start % EVERY_DAYS == 0


@lru_cache(1024)
def _sample(day: int, size: int) -> np.ndarray:
    """In a random order. Cached, since many classes share a size and seeding is slow."""
    return np.random.default_rng(day).permutation(size)[:MOST_ROWS].copy()


def lesson(then: Cohort, now: Cohort) -> Lesson | None:
    """Who went silent, missed a deadline or withdrew. None if too few days between counted."""
    if (now.calendar.counted > then.day).sum() < SILENT_DAYS:
        return None
    rows = then.rows[now.roster.away_until[then.rows] <= then.day]
    rows = rows[_sample(now.day, len(rows))]
    if not len(rows):
        return None
    missed_more = now.summary[rows, Column.MISSED] > then.summary[rows, Column.MISSED]
    disengaged = (
        (silence(now.summary[rows]) >= SILENT_DAYS) | missed_more | ~now.roster.enrolled[rows]
    )
    return Lesson(then.features(rows), disengaged)


def deadline_lesson(then: Cohort, now: Cohort) -> Lesson | None:
    """Of those who had yet to meet their next deadline: who missed it. None if none has passed."""
    if not (
        then.summary[:, Column.NEXT_DUE].max(initial=0) > 0 and now.summary[:, Column.OWED].any()
    ):
        return None
    work, grace = now.work, GRACE_DAYS * DAY_SECONDS
    rows = work.cells.rows
    was_next = work.items[work.cells.columns] == then.summary[rows, Column.NEXT_ITEM]
    is_ripe = was_next & work.owed & (work.due + grace <= now.until)
    cell_of = np.full(len(then.summary), -1)
    cell_of[rows[is_ripe]] = is_ripe.nonzero()[0]
    rows = then.rows[cell_of[then.rows] >= 0]
    if not len(rows):
        return None
    rows = rows[_sample(now.day, len(rows))]
    # Only a submission is dated by its student: a mark may come weeks after the work.
    was_late = (work.submitted < np.inf) & (work.submitted > work.due + grace)
    table = deadline_table(then.summary[rows], then.features(rows))
    return Lesson(table, (work.missed | was_late)[cell_of[rows]])
