"""The rows of many classes, end to end. An array operation costs more than a class's rows do."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from earlybell.streams.core.features.calendar import Calendar, calendar_on
from earlybell.streams.core.features.groups import Groups
from earlybell.streams.core.history.facts import Found, Kind
from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.runs import FOREVER

_ROWS_A_CLASS = 32  # What a class costs besides its rows.
_LABELS_A_ROW = 2  # So many assessments and other labels cost as much as a row.
_MOST_ROWS = 4096  # More would be a little quicker, but live events wait for a stack.
# These facts belong to a run from the day `run.opens`. All others belong from `run.first`.
_COME_EARLY = {
    *(Kind.ENROLLED, Kind.WITHDREW, Kind.ON_LEAVE, Kind.TRAIT),
    *(Kind.DUE, Kind.WEIGHT, Kind.OWN_DUE, Kind.OFFLINE_DUE, Kind.DATE_ONLY),
}
T = TypeVar("T")


class Moment(NamedTuple):
    """A course on its calendar's day."""

    history: History
    calendar: Calendar
    until: float  # Later facts are not known.
    due_by: float  # Later deadlines have not passed.


def end_of(history: History, day: int) -> Moment:
    end = history.days.end(day)
    return Moment(history, calendar_on(history, day, end), end, end)


def moment_now(history: History, calendar: Calendar, now: float, grace: float) -> Moment:
    """With all that has come since the calendar's day ended.

    A deadline has passed once the feed has moved `grace` beyond it: the wall clock cannot say.
    """
    due_by = max(history.days.end(calendar.day), min(history.latest, now) - grace)
    return Moment(history, calendar, max(now, due_by), due_by)


def stackable(items: Iterable[T], history_of: Callable[[T], History]) -> Iterator[list[T]]:
    """Cuts a list into stacks that are quick to work out."""

    def rows_in(item: T) -> int:
        history = history_of(item)
        return _ROWS_A_CLASS + len(history.students) + len(history.labels) // _LABELS_A_ROW

    return batches(items, rows_in, _MOST_ROWS)


def batches(items: Iterable[T], size_of: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Cuts items into lists whose sizes add up to at most `most`. A larger item goes alone."""
    together: list[T] = []
    total = 0
    for item in items:
        size = size_of(item)
        if together and total + size > most:
            yield together
            together, total = [], 0
        together.append(item)
        total += size
    if together:
        yield together


class Stacked(NamedTuple):
    """Facts of one kind: class by class, and oldest first within each."""

    owners: np.ndarray
    rows: np.ndarray
    items: np.ndarray
    times: np.ndarray
    values: np.ndarray

    def take(self, is_kept: np.ndarray) -> "Stacked":
        return self if is_kept.all() else Stacked._make([column[is_kept] for column in self])


_NO_FACTS = Stacked(*np.empty((3, 0), np.intp), *np.empty((2, 0)))


class Stack:
    """A class is known by its place among the moments. A row's class is its owner."""

    def __init__(self, moments: Sequence[Moment]) -> None:
        self.moments, self.days = moments, moments[0].history.days
        self.calendars = calendars = [moment.calendar for moment in moments]
        sizes = [len(moment.history.students) for moment in moments]
        bounds = [0, *accumulate(sizes)]
        self.pieces = pieces_between(bounds)
        self.size, self.sizes, self.starts = bounds[-1], np.array(sizes), np.array(bounds[:-1])
        self.owners = self.by_row(np.arange(len(moments)))
        self.by_class = Groups(self.owners, len(moments))
        self.day, self.start, self.has_feed = np.array(
            [(calendar.day, calendar.start, calendar.has_feed) for calendar in calendars]
        ).T
        self.counted = right_aligned([calendar.counted for calendar in calendars])
        self._counted_keys = (self.counted + np.arange(len(moments))[:, None] * FOREVER).ravel()
        start, end = self.days.start, self.days.end
        self.until, self.due_by, self.closed, self.opens, self.first = np.array(
            [
                (until, due_by, end(own.day), start(max(run.opens, 2)), start(max(run.first, 2)))
                for _, own, until, due_by in moments
                for run in [own.run]
            ]
        ).T
        self._found: defaultdict[int, dict[int, Found]] = defaultdict(dict)  # By kind and class.
        for owner, moment in enumerate(moments):
            for kind, found in moment.history.facts.by_kind().items():
                self._found[kind][owner] = found
        self._known: dict[int, Stacked] = {}

    def by_row(self, by_class: np.ndarray) -> np.ndarray:
        return by_class.repeat(self.sizes, -1)

    def split(self, rows: np.ndarray) -> Iterator[tuple[Moment, slice, np.ndarray]]:
        """For each class among rows that come class by class: where they lie, and its own rows."""
        owners = self.owners[rows]
        own, cuts = rows - self.starts[owners], (owners[1:] != owners[:-1]).nonzero()[0] + 1
        bounds = [0, *cuts.tolist(), len(rows)] if len(rows) else []
        for owner, piece in zip(owners[bounds[:-1]].tolist(), pieces_between(bounds), strict=True):
            yield self.moments[owner], piece, own[piece]

    def counted_after(self, owners: np.ndarray, days: np.ndarray) -> np.ndarray:
        """How many of its class's counted days come after each day."""
        return np.asarray(self.counted.shape[1] - self.places_after(owners, days))

    def places_after(self, owners: np.ndarray, days: np.ndarray | int) -> np.ndarray:
        """The place in `counted` of its class's first day after each day."""
        before = self._counted_keys.searchsorted(owners * FOREVER + days, "right")
        return np.asarray(before - owners * self.counted.shape[1])

    def facts(self, kind: Kind) -> Stacked:
        """Those of each class's run that are known at its moment."""
        if kind not in self._found:
            return _NO_FACTS
        if kind not in self._known:
            since = (self.opens if kind in _COME_EARLY else self.first).tolist()
            self._known[kind] = self._stacked(
                {
                    owner: found.between(since[owner], self.moments[owner].until)
                    for owner, found in self._found[kind].items()
                }
            )
        return self._known[kind]

    def ever(self, kind: Kind) -> Stacked:
        """The facts of every run, even those dated after the class's moment."""
        return self._stacked(self._found[kind]) if kind in self._found else _NO_FACTS

    def _stacked(self, by_class: dict[int, Found]) -> Stacked:
        columns = list(zip(*by_class.values(), strict=True))
        owners = np.array(list(by_class)).repeat(list(map(len, columns[0])))
        rows, items, times, values = map(np.concatenate, columns[:4])
        return Stacked(owners, rows + self.starts[owners], items, times, values)


def pieces_between(bounds: list[int]) -> list[slice]:
    return [slice(*pair) for pair in pairwise(bounds)]


def right_aligned(lists: Sequence[np.ndarray]) -> np.ndarray:
    """A row for each list of whole numbers, padded with zeros in front to whole weeks."""
    weeks = -(-max(1, *map(len, lists)) // 7)
    table = np.zeros((len(lists), 7 * weeks), np.int32)
    for row, own in zip(table, lists, strict=True):
        row[len(row) - len(own) :] = own
    return table
