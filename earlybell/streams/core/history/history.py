"""One course's history: takes events in, drops duplicates, and saves what changed."""

import math
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from msgspec import Struct

from earlybell.days import Days
from earlybell.events import Activity, Attendance, CourseDates, Event, Mark, Submission
from earlybell.identities import ANY_SOURCE, Identities, event_key
from earlybell.store.state.blobs import is_intact, pack, unpack
from earlybell.store.state.records import Archive, Checkpoint, FactChunk, StoredCourse
from earlybell.streams.core.history.clicks import Clicks
from earlybell.streams.core.history.counting import count_days, count_new_entries
from earlybell.streams.core.history.entries import NOT_A_CLICK, entry_of
from earlybell.streams.core.history.fact_codes import facts_in
from earlybell.streams.core.history.facts import WHOLE_CLASS, Facts, Kind
from earlybell.streams.core.history.ledger import NO_DAY, Ledger, LedgerDay, Origin, stored_clicks
from earlybell.streams.core.history.names import Names, Students
from earlybell.streams.core.history.openings import NO_RESOURCE, Openings, resource_key
from earlybell.streams.core.history.runs import FOREVER, Run, run_on, runs_of

MAX_FACT_CHUNKS = 64
RESULTS = "applied", "duplicate", "skipped"  # What can become of an event.
Recorded = tuple[int, int, int]  # How many events had each of the results.
Timed = tuple[Any, float]  # An event, and its time as an instant that has been checked.
_SIGNS_OF_LIFE = Submission, Mark, Attendance  # And clicks.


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
        self.ledger = Ledger(
            name, days, archive, {day for day, _ in stored.clicks} if stored else set()
        )
        self._openings = Openings(self.students.merged, self.ledger.openings_by_day)
        self.ledger_day = NO_DAY  # Of the event that came last.
        self.latest = 0.0  # The time of the newest click, submission, mark or attendance.
        self.other_ids: set[str] = set()  # Of the course, under which some of its events came.
        # Changes that the risk table has not yet taken.
        self.told: set[int] = set()  # Rows with new facts, or WHOLE_CLASS.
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

    def record(self, events: Sequence[Timed], source: str) -> Recorded:
        """Every event comes this way. These all came under one id of the course."""
        given = events[0][0].came_as or events[0][0].course
        origin = Origin(source, "" if given == self.name else given)
        voided, own_voided = self.identities.voided[ANY_SOURCE], self.identities.voided[source]
        has_voids, rows, latest = bool(voided or own_voided), self.students, self.latest
        start = end = 0.0
        duplicates = skipped = 0
        for event, instant in events:
            if not start <= instant < end:
                day = self._turn_to(instant, origin)
                start, end, seen = day.start, day.end, day.seen
            if (key := event_key(event.id)) in seen:
                duplicates += 1
                continue
            is_click = type(event) is Activity
            student: Any = event.student if is_click else getattr(event, "student", None)
            row = rows.get(student) if student else WHOLE_CLASS
            if (has_voids and (key in voided or key in own_voided)) or (
                row is None and student in self.identities.forgotten
            ):
                skipped += 1
                continue
            if row is None:
                row = rows[student]
            seen.add(key)
            day.keys.append(key)
            if is_click:
                day.entries.append(entry_of(event, row))
                day.resources.append(resource_key(event.resource))
                if event.feed:
                    day.feeds.add(event.feed)
            else:
                day.entries.append(NOT_A_CLICK)
                day.resources.append(NO_RESOURCE)
                self._record_facts(event, row, instant, key)
            if instant > latest and (is_click or isinstance(event, _SIGNS_OF_LIFE)):
                latest = instant
        if applied := len(events) - duplicates - skipped:
            self.latest, self._is_counted = latest, False
            if origin.course:
                self.other_ids.add(origin.course)
        return applied, duplicates, skipped

    def _turn_to(self, instant: float, origin: Origin) -> LedgerDay:
        day = self.ledger_day
        if not day.start <= instant < day.end:
            day = self.ledger_day = self.ledger.day(self.days.of(instant))
        if day.origin != origin:
            day.come_from(origin)
        return day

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

    def save(self, checkpoint: Checkpoint, closed: int | None, keep: Collection[int] = ()) -> None:
        """The ledgers of the newest two days, and of those to `keep`, stay in memory."""
        keep = {*keep, (newest := self.days.of(self.latest)), newest - 1}
        if not self.ledger.in_memory.keys() <= keep:
            _ = self.clicks  # Before such a day can be let go.
        checkpoint.days += self.ledger.take_chunks(closed or 0, keep)
        if self.ledger_day.day not in self.ledger.in_memory:
            self.ledger_day = NO_DAY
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

    def _record_facts(self, event: Event, row: int, time: float, key: int) -> None:
        for kind, item, value in facts_in(event, self.labels):
            self.facts.add(kind, row, item, time, value, key)
        row = self.students.merges.get(row, row)
        self.told.add(row)
        if isinstance(event, Mark | Attendance):
            self.marked.add(row)
        elif isinstance(event, CourseDates):
            self.dates.append(event)


def stored_students(facts: list[bytes]) -> list[str]:
    """The id of each row, from a course's stored facts, up to the first that is damaged."""
    return [
        name for blob in takewhile(is_intact, facts) for name in unpack(blob, _SavedFacts).students
    ]
