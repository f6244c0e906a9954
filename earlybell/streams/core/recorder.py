"""Records events in their courses' histories, and adds clicks to the risk table.

Every event comes this way. Those of many courses and partitions are recorded together, since an
array operation costs as much for one event as for a hundred.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from earlybell.events import Attendance, Mark, Submission
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE
from earlybell.streams.core.blame import Blame
from earlybell.streams.core.gathering import Arrival, Gathered, Sender
from earlybell.streams.core.history.entries import NOT_A_CLICK, ROW_SHIFT, feed_bits
from earlybell.streams.core.history.facts import WHOLE_CLASS
from earlybell.streams.core.history.ledger import RECORD, LedgerDay
from earlybell.streams.core.history.openings import resource_keys
from earlybell.streams.core.history.runs import FOREVER
from earlybell.streams.core.history.seen import SeenEvents
from earlybell.streams.core.scoring.risk_table import RiskTable

EVENTS_AT_ONCE = 25_000  # When so many are gathered, they are recorded.
_SIGNS_OF_LIFE = Submission, Mark, Attendance  # And clicks.
_NOT_LIVE = FILE_SOURCE, CLOCK_SOURCE


class Recorder:
    """The partitions of a worker share one."""

    def __init__(self) -> None:
        self._gathered, self.table, self._seen = Gathered(), RiskTable(), SeenEvents()
        # If so, every partition may have lost events, and none may be saved.
        self.has_failed = False

    def start_again(self) -> None:
        """For when every partition has been thrown away."""
        self._gathered, self.has_failed = Gathered(), False

    def gather(self, sender: Sender, arrival: Arrival) -> None:
        self.has_failed = True  # Until it is seen to have worked.
        self._gathered.add(sender, arrival)
        self.has_failed = False
        if len(self._gathered.keys) >= EVENTS_AT_ONCE:
            self.record()

    def record(self) -> None:
        """All that is gathered."""
        if not self._gathered.senders:
            return
        self.has_failed = True
        gathered, self._gathered, blame = self._gathered, Gathered(), Blame()
        try:
            gathered.finish()
            if gathered.keys:
                _Recording(gathered, blame).run(self._seen, self.table)
        except Exception as error:
            blame.note({course.name for course, _, _ in gathered.routes}, error)
        blame.raise_any()
        self.has_failed = False


class _Recording:
    """A *page* is the events of one route on one day."""

    def __init__(self, gathered: Gathered, blame: Blame) -> None:
        self._gathered, self._blame = gathered, blame
        self._instants, self._keys = np.array(gathered.instants), np.frombuffer(gathered.keys, "u8")
        self._route_of, self._rows = (
            np.frombuffer(each, "i8") for each in (gathered.route_of, gathered.rows)
        )
        days = gathered.routes[0][0].history.days.of_each(self._instants)
        pages, self._page_of = np.unique(self._route_of * FOREVER + days, return_inverse=True)
        self._page_routes, self._page_days = np.divmod(pages, FOREVER)
        self._ledger_days: list[LedgerDay] = []  # By page.
        for route, day in _each(self._page_routes, self._page_days):
            course = gathered.routes[route][0]
            try:
                self._ledger_days.append(course.history.ledger.day(day))
            except Exception as error:
                blame.note([course.name], error)
        blame.raise_any()

    def run(self, seen: SeenEvents, table: RiskTable) -> None:
        is_new = seen.add(self._ledger_days, self._page_of, self._keys)
        self._tally(is_new)
        if is_new.any():
            self._add_facts(is_new)
            self._add_to_ledgers(is_new.nonzero()[0], table)

    def _tally(self, is_new: np.ndarray) -> None:
        routes = len(self._gathered.routes)
        counts = np.bincount(self._route_of + routes * is_new, minlength=2 * routes)
        duplicates, applied = counts.reshape(2, -1).tolist()
        for sender, own in self._gathered.senders.items():
            sender.tally("applied", sum(map(applied.__getitem__, own.values())))
            sender.tally("duplicate", sum(map(duplicates.__getitem__, own.values())))

    def _add_facts(self, is_new: np.ndarray) -> None:
        """Newcomers get a row, and what is not a click is recorded one by one."""
        gathered, rows = self._gathered, self._rows
        for at, name in gathered.rowless.items():
            if is_new[at]:
                rows[at] = gathered.students[gathered.route_of[at]][name] if name else WHOLE_CLASS
        for at, event in gathered.not_clicks.items():
            if is_new[at]:
                (course, _, sender), instant = (
                    gathered.routes[gathered.route_of[at]],
                    gathered.instants[at],
                )
                try:
                    course.history.add_facts(event, rows.item(at), instant, gathered.keys[at])
                except Exception as error:
                    self._blame.note([course.name], error)
                course.calm_until = 0
                sender.loaded.has_unsaved_marks |= isinstance(event, Mark | Attendance)
                if not isinstance(event, _SIGNS_OF_LIFE):
                    self._instants[at] = 0  # So it is not the course's latest.

    def _records(self) -> np.ndarray:
        gathered, records = self._gathered, np.empty(len(self._keys), RECORD)
        entries = np.frombuffer(gathered.entries, "i8")
        records["key"], records["resource"] = self._keys, resource_keys(gathered.resources)
        records["entry"] = entries + (self._rows << ROW_SHIFT) * (entries != NOT_A_CLICK)
        return records

    def _add_to_ledgers(self, new: np.ndarray, table: RiskTable) -> None:
        """A page at a time. Then the clicks go to the risk table."""
        pages = self._page_of[new].astype(np.min_scalar_type(len(self._ledger_days)))
        new, sizes = new[pages.argsort(kind="stable")], np.bincount(pages)
        (pages,) = sizes.nonzero()
        sizes, records = sizes[pages], self._records().take(new)
        stops, entries, stored = sizes.cumsum(), records["entry"].copy(), records.tobytes()
        latest = np.maximum.reduceat(self._instants[new], stops - sizes)
        feeds = np.bitwise_or.reduceat(feed_bits(entries), stops - sizes)
        start, courses, open_rows = 0, [], list[int]()
        for page, route, stop, newest, own_feeds in _each(
            pages, self._page_routes[pages], stops * RECORD.itemsize, latest, feeds
        ):
            (course, origin, sender), ledger_day = (
                self._gathered.routes[route],
                self._ledger_days[page],
            )
            course.history.add(ledger_day, stored[start:stop], origin, newest, own_feeds)
            course.head.unreviewed, start = True, stop
            course.received, course.last_day = sender.loaded.received, ledger_day.day
            course.head.live |= origin.source not in _NOT_LIVE
            sender.loaded.took_events(course)
            courses.append(course)
            open_rows += course.rows_open_on(ledger_day)

        (clicks,) = (entries != NOT_A_CLICK).nonzero()
        owners, entries = np.arange(len(pages)).repeat(sizes)[clicks], entries[clicks]
        starts, known = np.array(open_rows).reshape(-1, 2).T[:, owners]
        days = self._page_days[pages][owners]
        is_unusual = ~table.add_clicks(starts, known, entries, days) & (starts >= 0)
        rows = entries[is_unusual] >> ROW_SHIFT
        for owner, row, day in _each(owners[is_unusual], rows, days[is_unusual]):
            courses[owner].note_unusual_click(row, day)


def _each(*columns: np.ndarray) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)
