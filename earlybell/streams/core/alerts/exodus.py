"""When much of a class goes at once, the cause may lie with the course."""

from typing import NamedTuple

import numpy as np

from earlybell.streams.core.alerts.evidence import holding
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.summary import Column

LEAST_SHARE, LEAST_STUDENTS = 0.2, 5
WITHIN_DAYS = 7


class Exodus(NamedTuple):
    students: int
    first: int  # The earliest day on which one of them was last active, or last in class.


def exodus_of(cohort: Cohort, among: np.ndarray | bool = True) -> Exodus | None:
    """The most students who stopped within a week and have not come back, if they are many."""
    summary = cohort.summary[cohort.roster.reachable & among]
    s = summary.T
    held = holding(s)
    left_class = held["missed_classes"] & (s[Column.COMES_TO_CLASS] == 0)
    last_seen = np.maximum(
        held["stopped"] * s[Column.LAST_CLICK], left_class * s[Column.LAST_CLASS]
    )
    days = np.sort(last_seen[last_seen > 0]).astype(int)
    together = days.searchsorted(days + WITHIN_DAYS) - np.arange(len(days))
    if together.max(initial=0) < max(LEAST_STUDENTS, LEAST_SHARE * len(summary)):
        return None
    return Exodus(int(together.max()), int(days[together.argmax()]))
