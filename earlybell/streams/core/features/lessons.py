"""Labels that ripen for everyone in two weeks, unlike outcomes, which come withdrawals first."""

from functools import lru_cache

import numpy as np

from earlybell.models.online import Lesson
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.model_inputs import silence
from earlybell.streams.core.features.summary import Column

RIPEN_DAYS = 14
EVERY_DAYS = 7
SILENT_DAYS = 10
MOST_ROWS = 256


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
