"""One student's attendance, as their page shows it."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from earlybell.events import PRESENCES, Presence
from earlybell.streams.core.features.attendance import attendance_rates
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.summary import Column

CLASSES_SHOWN = 12


class StudentAttendance(NamedTuple):
    rate: float | None  # None if every class was excused.
    class_rate: float | None  # The mean of the enrolled students' rates.
    threshold: float  # The institution's, if they are under it. Otherwise 0.
    counts: dict[Presence, int]
    latest: list[tuple[int, Presence]]  # Each class's day, oldest first.


def attendance_of(cohort: Cohort, row: int) -> StudentAttendance | None:
    """None if no register has them. Absences that do not count are left out, unless excused."""
    own = cohort.register(row)
    own = own.take(own.counts | (own.presences == PRESENCES.index("excused")))
    if not len(own.rows):
        return None
    statuses = [PRESENCES[at] for at in own.presences.tolist()]
    rates, counts = attendance_rates(cohort.summary), Counter(statuses)
    peers = rates[cohort.roster.enrolled & ~np.isnan(rates)]
    return StudentAttendance(
        None if np.isnan(rates[row]) else float(rates[row]),
        float(peers.mean()) if len(peers) else None,
        float(cohort.summary[row, Column.UNDER_THRESHOLD]),
        {status: counts[status] for status in PRESENCES if counts[status]},
        list(zip(own.days.tolist(), statuses, strict=True))[-CLASSES_SHOWN:],
    )
