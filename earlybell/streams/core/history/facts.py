"""Everything that is not a click, as numbers. Facts are only added; the latest wins."""

import math
from array import array
from collections.abc import Callable
from datetime import UTC, date, datetime
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from earlybell.events import EARLIEST, NO_END, OPEN_ENDED_YEAR

WHOLE_CLASS = -1
TAG_SHIFT = 11  # A fact's tag is as much of its event's key as a float can hold.
ROLES = (None, "student", "unknown")
PRESENCE_CODES = 8
IN_POINTS = math.inf  # As a mark's score: it has no known maximum, and POINTS holds the number.
_OPEN_ENDED_DAY = date(OPEN_ENDED_YEAR, 1, 1).toordinal()
_OPEN_ENDED = datetime(OPEN_ENDED_YEAR, 1, 1, tzinfo=UTC).timestamp()


class Kind(IntEnum):
    """Stored by number: never renumber."""

    ENROLLED = 0  # item: a place in ROLES; value: 1 if undated
    WITHDREW = 1
    ON_LEAVE = 2  # value: its last day
    OUTCOME = 3  # item: the band, 0 being a fail; value: the final score, or NaN
    SUBMITTED = 4  # item: the assessment's label
    MARKED = 5  # value: the score; IN_POINTS; or NaN if withheld
    DUE = 6  # value: when; infinite if it can never be missed; NaN if only marks can tell
    WEIGHT = 7
    OWN_DUE = 8  # value: when; infinite if exempt; NaN for the class's date
    TRAIT = 9  # item: a place in TRAITS
    ATTRIBUTE = 10  # item and value: labels
    STAFF = 11  # item: 1 if unconfirmed
    TITLE = 12  # item and value: labels
    POINTS = 13  # Beside a MARKED that is IN_POINTS. value: the raw mark
    UNCONFIRMED_SCORE = 14  # value: the score, or NaN if the feed gave no number
    UNCONFIRMED_POINTS = 15
    TOTAL = 16  # item: 1 if in points; value: NaN if the platform shows none
    OFFLINE_DUE = 17  # Beside a DUE that is NaN. value: when; infinite if there is no date
    DATE_ONLY = 18  # Beside a deadline that was given as a date. value: that deadline
    ATTENDANCE = 19  # item: the session's label; value: see `class_and_presence`


# The kinds whose item is an assessment's label.
OF_ASSESSMENTS = (
    *(Kind.SUBMITTED, Kind.MARKED, Kind.POINTS, Kind.UNCONFIRMED_SCORE, Kind.UNCONFIRMED_POINTS),
    *(Kind.DUE, Kind.WEIGHT, Kind.OWN_DUE, Kind.OFFLINE_DUE, Kind.DATE_ONLY, Kind.TITLE),
)


def class_and_presence(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the values of attendance: when each class was, and a place in PRESENCES."""
    times = np.floor(values / PRESENCE_CODES)  # Ten times quicker than `//` and `%`.
    return times, (values - times * PRESENCE_CODES).astype(np.intp)


def bounded(kind: int, values: np.ndarray) -> np.ndarray:
    """Dates outside the calendar mean "none". The first release stored them as they came."""
    if kind == Kind.ON_LEAVE:
        return np.where(values >= _OPEN_ENDED_DAY, NO_END.toordinal(), values)
    if kind in (Kind.DUE, Kind.OWN_DUE):
        return np.where((values < EARLIEST) | (values >= _OPEN_ENDED), math.inf, values)
    return values


class Found(NamedTuple):
    """Facts of one kind, oldest first."""

    rows: np.ndarray
    items: np.ndarray
    times: np.ndarray
    values: np.ndarray
    tags: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Found":
        return Found._make([column[which] for column in self])

    def between(self, since: float, until: float) -> "Found":
        times = self.times
        if not len(times) or since <= times.item(0) <= times.item(-1) <= until:
            return self
        return self.take(slice(times.searchsorted(since), times.searchsorted(until, "right")))


_NOTHING = Found(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), np.empty(0), np.empty(0))
_WIDTH = 1 + len(Found._fields)
_KIND_BOUNDS = np.arange(len(Kind) + 1.0)


class Facts:
    def __init__(self, merged: Callable[[np.ndarray], np.ndarray]) -> None:
        self._merged = merged
        self._sorted: dict[int, Found] = {}
        self._unsaved = array("d")
        self._sorted_up_to = 0

    def add(self, kind: Kind, row: int, item: int, time: float, value: float, key: int) -> None:
        self._unsaved.fromlist([kind, row, item, time, value, key >> TAG_SHIFT])

    def all_of(self, kind: Kind) -> Found:
        found = self.unmerged().get(kind)
        return _NOTHING if found is None else self._under_merged_rows(found)

    def by_kind(self) -> dict[int, Found]:
        return {kind: self._under_merged_rows(found) for kind, found in self.unmerged().items()}

    def _under_merged_rows(self, found: Found) -> Found:
        rows = self._merged(found.rows)
        return found if rows is found.rows else found._replace(rows=rows)

    def of(self, kind: Kind, since: float, until: float) -> Found:
        return self.all_of(kind).between(since, until)

    def newest(self) -> float:
        return max([found.times.item(-1) for found in self.unmerged().values()], default=0.0)

    def unmerged(self) -> dict[int, Found]:
        """By kind, under the rows that they came with."""
        if self._sorted_up_to < len(self._unsaved):
            self.load(self._unsaved[self._sorted_up_to :].tobytes())
            self._sorted_up_to = len(self._unsaved)
        return self._sorted

    def remove(self, unwanted: Callable[[Found], np.ndarray]) -> list[float]:
        """Returns the tags of what went. What stays must then be saved with `dump`."""
        tags: list[float] = []
        for kind, found in list(self.unmerged().items()):
            goes = unwanted(found)
            tags += found.tags[goes].tolist()
            self._sorted[kind] = found.take(~goes)
            if goes.all():
                del self._sorted[kind]
        return tags

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def take_unsaved(self) -> bytes:
        self.unmerged()
        unsaved, self._unsaved, self._sorted_up_to = self._unsaved, array("d"), 0
        return unsaved.tobytes()

    def dump(self) -> bytes:
        """Every fact, saved or not."""
        self.take_unsaved()
        return b"".join(
            np.column_stack([np.full(len(found.rows), kind), *found]).tobytes()
            for kind, found in self._sorted.items()
        )

    def load(self, dumped: bytes) -> None:
        table = np.frombuffer(dumped).reshape(-1, _WIDTH)
        # At equal times, the log's order decides: both sorts are stable.
        kinds, rows, items, *numbers = table[np.lexsort((table[:, 3], table[:, 0]))].T.copy()
        added = Found(rows.astype(np.intp), items.astype(np.intp), *numbers)
        for kind, (start, stop) in enumerate(pairwise(kinds.searchsorted(_KIND_BOUNDS).tolist())):
            if start < stop:
                found, known = added.take(slice(start, stop)), self._sorted.get(kind)
                found.values[:] = bounded(kind, found.values)
                if known:
                    is_in_order = known.times[-1] <= found.times[0]
                    found = Found(*map(np.concatenate, zip(known, found, strict=True)))
                    if not is_in_order:
                        found = found.take(found.times.argsort(kind="stable"))
                self._sorted[kind] = found
