"""Records events in their courses' histories, and adds clicks to the risk table.

Every event comes this way. Those of many courses and partitions are turned into columns together,
since an array operation costs as much for one event as for a hundred.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, compress, count, pairwise
from typing import Any, NamedTuple

import numpy as np

from earlybell.events import Activity, Attendance, Mark, Submission
from earlybell.identities import ANY_SOURCE, Identities
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE
from earlybell.streams.core.blame import Blame, suspects_apart
from earlybell.streams.core.course import Course
from earlybell.streams.core.history.entries import (
    NOT_A_CLICK,
    ROW_SHIFT,
    entries_of,
    event_keys,
    feed_bits,
)
from earlybell.streams.core.history.facts import WHOLE_CLASS
from earlybell.streams.core.history.ledger import RECORD, LedgerDay, Origin
from earlybell.streams.core.history.openings import resource_keys
from earlybell.streams.core.history.runs import FOREVER
from earlybell.streams.core.history.seen import SeenEvents
from earlybell.streams.core.scoring.risk_table import RiskTable

RESULTS = "applied", "duplicate", "skipped"  # What can become of an event.
_APPLIED, _DUPLICATE, _SKIPPED = range(len(RESULTS))
_SIGNS_OF_LIFE = Submission, Mark, Attendance  # And clicks.
_NO_ROW = -2


class Arrival(NamedTuple):
    """Events that came one after another from one source, into one partition."""

    identities: Identities
    source: str
    received: int  # When the last of them reached the log, in milliseconds.
    homes: dict[str, Course]  # By the id that the events give it.
    # These run side by side.
    events: list[Any]
    instants: list[float]
    course_ids: list[str]

    def apart(self, suspects: Collection[str]) -> Iterator["Arrival"]:
        """One for each suspect's events, and one for the rest."""
        for ids in suspects_apart([*self.homes], lambda id_: self.homes[id_].name, suspects):
            if len(ids) == len(self.homes):
                yield self
            else:
                homes = {id_: self.homes[id_] for id_ in ids}
                yield self.only([id_ in homes for id_ in self.course_ids], homes)

    def only(self, is_kept: list[bool], homes: dict[str, Course]) -> "Arrival":
        columns: Iterator[Any] = ([*compress(column, is_kept)] for column in self[4:])
        return Arrival(self.identities, self.source, self.received, homes, *columns)


class Recorded(NamedTuple):
    """What became of an arrival."""

    counts: list[int]  # Of each of RESULTS.
    changed: list[Course]


class Recorder:
    """The partitions of a worker share one."""

    def __init__(self) -> None:
        self.table, self._seen = RiskTable(), SeenEvents()

    def record(self, arrivals: Sequence[Arrival]) -> list[Recorded]:
        blame = Blame()
        try:
            batch = _Batch(arrivals, blame)
            batch.find_new(self._seen)
            batch.add_facts()
            batch.add_to_ledgers(self.table)
        except Exception as error:
            blame.note({home.name for each in arrivals for home in each.homes.values()}, error)
        blame.raise_any()
        return batch.results()


class _Batch:
    """Events as columns. A *route* is an arrival and a course id in it; a *page*, a day of one."""

    def __init__(self, arrivals: Sequence[Arrival], blame: Blame) -> None:
        self._arrivals, self._blame = arrivals, blame
        self._events: list[Any] = []
        self._routes: list[tuple[Course, Origin, int]] = []  # With the arrival's place.
        self._route_of: list[int] = []
        instants: list[float] = []
        for at, (_, source, _, homes, events, times, ids) in enumerate(arrivals):
            numbers, usual = dict(zip(homes, count(len(self._routes)))), Origin(source)
            self._routes += [
                (course, usual if id_ == course.name else Origin(source, id_), at)
                for id_, course in homes.items()
            ]
            self._route_of += map(numbers.__getitem__, ids)
            self._events += events
            instants += times
        size = len(instants)
        self._instants = np.fromiter(instants, float, size)
        self._bounds = [0, *accumulate(len(each.events) for each in arrivals)]
        self._changed: list[list[Course]] = [[] for _ in arrivals]
        self._records = np.zeros(size, RECORD)
        self._records["key"] = self._keys = event_keys([event.id for event in self._events])
        self._results = np.full(size, _DUPLICATE)

        days = self._routes[0][0].history.days.of_each(self._instants)
        pages = np.fromiter(self._route_of, np.intp, size) * FOREVER + days
        pages, self._page_of = np.unique(pages, return_inverse=True)
        self._page_routes, self._page_days = np.divmod(pages, FOREVER)
        self._ledger_days: list[LedgerDay] = []
        for route, day in zip(self._page_routes.tolist(), self._page_days.tolist(), strict=True):
            course = self._routes[route][0]
            try:
                self._ledger_days.append(course.history.ledger.day(day))
            except Exception as error:
                blame.note([course.name], error)
        blame.raise_any()

    def find_new(self, seen: SeenEvents) -> None:
        """Those that are not voided, of a forgotten person, or duplicates. Newcomers get a row."""
        for arrival, start in zip(self._arrivals, self._bounds, strict=False):
            for source in ANY_SOURCE, arrival.source:
                if voided := arrival.identities.voided[source]:
                    keys = self._keys[start : start + len(arrival.events)].tolist()
                    self._results[[at for at, key in enumerate(keys, start) if key in voided]] = (
                        _SKIPPED
                    )
        students = [course.history.students for course, _, _ in self._routes]
        names: list[Any] = [getattr(event, "student", None) for event in self._events]
        known = [students[at].get(name, _NO_ROW) for at, name in zip(self._route_of, names)]  # noqa: B905
        self._rows = rows = np.fromiter(known, np.int64, len(known))
        unknown = (rows == _NO_ROW).nonzero()[0]
        for at in unknown.tolist():
            if names[at] and names[at] in students[self._route_of[at]].identities.forgotten:
                self._results[at] = _SKIPPED
        (kept,) = (self._results != _SKIPPED).nonzero()
        self._new = kept[seen.add(self._ledger_days, self._page_of[kept], self._keys[kept])]
        self._results[self._new] = _APPLIED
        unknown = unknown[self._results[unknown] == _APPLIED]
        rows[unknown] = [
            students[self._route_of[at]][names[at]] if names[at] else WHOLE_CLASS
            for at in unknown.tolist()
        ]

    def add_facts(self) -> None:
        """What is not a click is recorded one by one."""
        events, is_click = self._events, np.ones(len(self._events), bool)
        others = [at for at, event in enumerate(events) if type(event) is not Activity]
        is_click[others] = False
        clicks = [event for event in events if type(event) is Activity] if others else events
        self._records["entry"][is_click] = entries_of(clicks, self._rows[is_click])
        self._records["resource"][is_click] = resource_keys([click.resource for click in clicks])
        (places,) = (~is_click & (self._results == _APPLIED)).nonzero()
        columns = places, self._rows[places], self._instants[places], self._keys[places]
        for at, row, instant, key in zip(*(each.tolist() for each in columns), strict=True):
            course, event = self._routes[self._route_of[at]][0], events[at]
            try:
                course.history.add_facts(event, row, instant, key)
            except Exception as error:
                self._blame.note([course.name], error)
            course.calm_until = 0
            if not isinstance(event, _SIGNS_OF_LIFE):
                self._instants[at] = 0

    def add_to_ledgers(self, table: RiskTable) -> None:
        """A page at a time. Then the clicks go to the risk table."""
        if not len(self._new):
            return
        pages = self._page_of[self._new]
        order = pages.astype(np.min_scalar_type(len(self._ledger_days))).argsort(kind="stable")
        new, sizes = self._new[order], np.bincount(pages)
        (pages,) = sizes.nonzero()
        sizes, records = sizes[pages], self._records.take(new)
        stops, entries, stored = sizes.cumsum(), records["entry"], records.tobytes()
        latest = np.maximum.reduceat(self._instants[new], stops - sizes)
        feeds = np.bitwise_or.reduceat(feed_bits(entries), stops - sizes)
        columns: tuple[np.ndarray, ...] = (
            pages,
            self._page_routes[pages],
            stops * RECORD.itemsize,
            latest,
            feeds,
        )
        start, courses, open_rows = 0, [], []
        for page, route, stop, newest, own_feeds in zip(
            *(c.tolist() for c in columns), strict=True
        ):
            (course, origin, at), ledger_day = self._routes[route], self._ledger_days[page]
            course.history.add(ledger_day, stored[start:stop], origin, newest, own_feeds)
            course.head.unreviewed, course.received = True, self._arrivals[at].received
            course.head.live |= origin.source not in (FILE_SOURCE, CLOCK_SOURCE)
            course.last_day, start = ledger_day.day, stop
            self._changed[at].append(course)
            courses.append(course)
            open_rows += course.rows_open_on(ledger_day)

        (clicks,) = (entries != NOT_A_CLICK).nonzero()
        owners, entries = np.arange(len(pages)).repeat(sizes)[clicks], entries[clicks]
        starts, known = np.array(open_rows).reshape(-1, 2).T[:, owners]
        days = self._page_days[pages][owners]
        is_news = ~table.add_clicks(starts, known, entries, days) & (starts >= 0)
        columns = owners[is_news], entries[is_news] >> ROW_SHIFT, days[is_news]
        for owner, row, day in zip(*(each.tolist() for each in columns), strict=True):
            courses[owner].note_unusual_click(row, day)

    def results(self) -> list[Recorded]:
        results = self._results.astype(np.uint8).tobytes()
        return [
            Recorded([results.count(each, *bounds) for each in range(len(RESULTS))], changed)
            for bounds, changed in zip(pairwise(self._bounds), self._changed, strict=True)
        ]
