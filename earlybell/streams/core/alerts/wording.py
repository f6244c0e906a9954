"""How reasons and pages name an assessment, a deadline and a mark."""

from collections import Counter
from datetime import date, datetime
from weakref import WeakKeyDictionary

import numpy as np

from earlybell.days import ANYWHERE_ON_EARTH
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.history import History

_titles: WeakKeyDictionary[Cohort, list[str]] = WeakKeyDictionary()  # Each student's reason asks.


def titles_of(cohort: Cohort) -> list[str]:
    """By column. Those that neither their title nor their deadline tells apart get their id."""
    if (titles := _titles.get(cohort)) is None:
        titles = _titles[cohort] = _distinct_titles(cohort)
    return titles


def _distinct_titles(cohort: Cohort) -> list[str]:
    history, items = cohort.history, cohort.work.items.tolist()
    keys = list(zip(map(history.title, items), cohort.work.class_due.tolist(), strict=True))
    counts = Counter(keys)
    return [
        f"{title} ({id_})" if counts[title, due] > 1 and id_ != title else title
        for (title, due), item in zip(keys, items, strict=True)
        for id_ in [history.labels.names[item]]
    ]


def is_date_only(history: History, due: float) -> bool:
    return due in history.facts.all_of(Kind.DATE_ONLY).values.tolist()


def due_date(history: History, due: float) -> date:
    """The date that was given, though such a deadline passes on the day after it."""
    zone = ANYWHERE_ON_EARTH if is_date_only(history, due) else history.days.zone
    return datetime.fromtimestamp(due, zone).date()


def mark_text(mark: float, is_raw: bool) -> str:
    return f"{mark:,.2f}".rstrip("0").rstrip(".") if is_raw else f"{mark:.0%}"


def class_marks(cohort: Cohort, column: int, are_raw: bool) -> np.ndarray:
    """The enrolled students' raw marks, or their scores: the two cannot be compared."""
    work = cohort.work
    (own,) = (work.cells.columns == column).nonzero()
    marks, is_alike = work.marks[own], work.is_raw[own] == are_raw
    return np.asarray(
        marks[cohort.roster.enrolled[work.cells.rows[own]] & is_alike & ~np.isnan(marks)]
    )
