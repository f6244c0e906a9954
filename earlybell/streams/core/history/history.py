"""One course's history: its clicks, its facts, and the ledger of their events."""

import math
from itertools import takewhile

import numpy as np
from msgspec import Struct

from earlybell.days import Days
from earlybell.events import Attendance, CourseDates, Event, Mark
from earlybell.identities import Identities
from earlybell.store.state.blobs import is_intact, pack, unpack
from earlybell.store.state.records import Archive, Checkpoint, FactChunk, StoredCourse
from earlybell.streams.core.history.clicks import Clicks
from earlybell.streams.core.history.counting import count_days, count_new_entries
from earlybell.streams.core.history.entries import VISIT_BIT
from earlybell.streams.core.history.fact_codes import facts_in
from earlybell.streams.core.history.facts import WHOLE_CLASS, Facts, Kind
from earlybell.streams.core.history.ledger import Ledger, LedgerDay, Origin, stored_clicks
from earlybell.streams.core.history.names import Names, Students
from earlybell.streams.core.history.openings import Openings
from earlybell.streams.core.history.runs import FOREVER, Run, run_on, runs_of

MAX_FACT_CHUNKS = 64


class _SavedFacts(Struct, array_like=True):
    students: list[str]
    labels: list[str]
    dates: list[CourseDates]
    facts: bytes


class History:
    def __init__(
        self, name: str, days: Days, archive: Archive, stored: StoredCourse | None
    ) -> None:
        self.name, self.days = name, days
        self.identities: Identities = archive.identities
        self.students, self.labels = Students(self.identities), Names()
        self.dates: list[CourseDates] = []
        self.facts = Facts(self.students.merged)
        self._clicks, self._is_counted = Clicks(), True
        self.ledger = Ledger(name, archive, {day for day, _ in stored.clicks} if stored else set())
        self._openings = Openings(self.students.merged, self.ledger.openings_by_day)
        self._feeds = 0  # Of the clicks that have been added since it was read.
        self.latest = 0.0  # The time of the newest click, submission, mark or attendance.
        self.other_ids: set[str] = set()  # Of the course, under which some of its events came.
        # Changes that the risk table has not yet taken.
        self.told: set[int] = set()  # Rows with new facts, or WHOLE_CLASS.
        self.late: set[int] = set()  # Rows with a new click on a closed day.
        self.marked: set[int] = set()  # Rows with a new mark, for work or in a register.

        self._runs: tuple[int, list[Run]] = -1, []  # And how many dates they were made from.
        chunks = [unpack(blob, _SavedFacts) for blob in (stored.facts if stored else ())]
        for chunk in chunks:
            self.students.extend(chunk.students)
            self.labels.extend(chunk.labels)
            self.dates += chunk.dates
        self._fact_chunks, self._saved = len(chunks), self._sizes()
        if stored:
            self.facts.load(b"".join(chunk.facts for chunk in chunks))
            self.students.remerge()
            by_day = stored_clicks(stored.clicks)
            count_days(self._clicks, ((day, cells) for day, cells, _ in by_day), self.students)
            for day, _, opened in by_day:
                self._openings.add(day, opened)

    def add(
        self, ledger_day: LedgerDay, records: bytes, origin: Origin, latest: float, feeds: int
    ) -> None:
        """Takes events that are known to be new. See recorder.py."""
        ledger_day.add(records, origin, feeds)
        self._is_counted = False
        self._feeds |= feeds
        if latest > self.latest:
            self.latest = latest
        if origin.course:
            self.other_ids.add(origin.course)

    def add_facts(self, event: Event, row: int, time: float, key: int) -> None:
        for fact in facts_in(event, self.labels):
            self.facts.add(fact.kind, row, fact.item, time, fact.value, key)
        row = self.students.merges.get(row, row)
        self.told.add(row)
        if isinstance(event, Mark | Attendance):
            self.marked.add(row)
        elif isinstance(event, CourseDates):
            self.dates.append(event)

    @property
    def may_have_visit_days(self) -> bool:
        """As in `Clicks.visit_days`, but without counting the clicks."""
        return bool(self._feeds & VISIT_BIT or self._clicks.visit_days)

    @property
    def clicks(self) -> Clicks:
        if not self._is_counted or len(self.students) > len(self._clicks.daily):
            ledger_days = self.ledger.in_memory.values()
            count_new_entries(self._clicks, self._openings, ledger_days, self.students)
            self._is_counted = True
        return self._clicks

    def openings(self, since: int) -> np.ndarray:
        """Each person's first opening of each resource from this day on: see openings.py."""
        _ = self.clicks
        return self._openings.since(since)

    def runs(self) -> list[Run]:
        if self._runs[0] != len(self.dates):
            self._runs = len(self.dates), runs_of(self.dates, self.days, math.inf)
        return self._runs[1]

    def run_on(self, day: int, known_by: float) -> Run:
        has_corrections = len(self.dates) > len(self.runs())
        runs = runs_of(self.dates, self.days, known_by) if has_corrections else self.runs()
        return run_on(runs, day)

    def title(self, assessment: int) -> str:
        titles = self.facts.all_of(Kind.TITLE)
        given = titles.values[titles.items == assessment]
        name = self.labels.names[int(given[-1]) if len(given) else assessment]
        return f"assessment {name}" if name.isdigit() else name

    def eventful_days(self, first: int = 1, last: int = FOREVER) -> list[int]:
        """The days with a click, submission, mark or attendance, in order."""
        eventful = set(self.clicks.slots)
        for kind in Kind.SUBMITTED, Kind.MARKED, Kind.ATTENDANCE:
            times = self.facts.all_of(kind).times
            eventful.update(self.days.among(times))
        return sorted(day for day in eventful if first <= day <= last)

    def amended(self) -> None:
        """Work everything out again, after the past has been changed."""
        _ = self.clicks
        self._clicks = Clicks()
        count_days(self._clicks, self.ledger.clicks_by_day(), self.students)
        self._openings.read_again()
        self._fact_chunks, self._saved, self._runs = MAX_FACT_CHUNKS, (0, 0, 0), (-1, [])
        self.told.add(WHOLE_CLASS)

    def save(self, checkpoint: Checkpoint, closed: int | None) -> None:
        """The ledgers of the newest two days stay in memory."""
        keep = {(newest := self.days.of(self.latest)), newest - 1}
        if not self.ledger.in_memory.keys() <= keep:
            _ = self.clicks  # Before such a day can be let go.
        checkpoint.days += self.ledger.take_chunks(closed or 0, keep)
        is_whole = self._fact_chunks >= MAX_FACT_CHUNKS
        if is_whole or self.facts.has_unsaved or self._sizes() != self._saved:
            students, labels, dates = (0, 0, 0) if is_whole else self._saved
            saved = _SavedFacts(
                self.students.names[students:],
                self.labels.names[labels:],
                self.dates[dates:],
                self.facts.dump() if is_whole else self.facts.take_unsaved(),
            )
            number = 0 if is_whole else self._fact_chunks
            checkpoint.facts.append(FactChunk(self.name, number, pack(saved)))
            self._fact_chunks, self._saved = number + 1, self._sizes()

    def _sizes(self) -> tuple[int, int, int]:
        return len(self.students), len(self.labels), len(self.dates)


def stored_students(facts: list[bytes]) -> list[str]:
    """The id of each row, from a course's stored facts, up to the first that is damaged."""
    return [
        name for blob in takewhile(is_intact, facts) for name in unpack(blob, _SavedFacts).students
    ]
