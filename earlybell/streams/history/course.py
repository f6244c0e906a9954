"""One course's history: takes events in, drops duplicates, and saves what changed."""

import math
from dataclasses import dataclass
from itertools import groupby, takewhile
from operator import attrgetter
from typing import Any

from msgspec import Struct

from earlybell.days import Days
from earlybell.events import Activity, CourseDates, Event, Mark, Submission
from earlybell.identities import ANY_SOURCE, Identities, event_key, event_keys
from earlybell.log.messages import FILE_SOURCE
from earlybell.store.blobs import is_intact, pack, unpack
from earlybell.store.records import Archive, Checkpoint, FactChunk, StoredCourse
from earlybell.streams.history.clicks import Clicks
from earlybell.streams.history.counting import Counting
from earlybell.streams.history.entries import NOT_A_CLICK, entries_of
from earlybell.streams.history.facts import WHOLE_CLASS, Facts, Kind
from earlybell.streams.history.ledger import NO_PAGE, Ledger, Origin, Page, stored_cells
from earlybell.streams.history.names import Names, Students
from earlybell.streams.history.runs import FOREVER, Run, run_on, runs_of
from earlybell.streams.history.translation import facts_in

MAX_FACT_CHUNKS = 64
_MANY = 6
_STUDENT = attrgetter("student")
_KIND_AND_COURSE = attrgetter("__class__", "course", "came_as")


@dataclass(slots=True)
class Results:
    """How many events have had each."""

    applied: int = 0
    duplicate: int = 0
    skipped: int = 0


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
        self.counting = Counting(self.students)
        self.ledger = Ledger(
            name, days, archive, {day for day, _ in stored.clicks} if stored else set()
        )
        self.page = NO_PAGE  # Of the event that came last.
        self.latest = 0.0  # The time of the newest click, submission or mark.
        self.other_ids: set[str] = set()  # Of the course, under which some of its events came.
        # Changes that the live standings have not yet taken.
        self.told: set[int] = set()  # Rows with new facts, or WHOLE_CLASS.
        self.marked: set[int] = set()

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
            self.counting.start_again(stored_cells(stored.clicks))

    def record(self, events: list[Any], results: Results, source: str = FILE_SOURCE) -> None:
        """Take events in order, and count what became of them."""
        if len(events) < _MANY:
            for event in events:
                self._record_one(event, results, source)
            return
        for (kind, _, _), run in groupby(events, _KIND_AND_COURSE):
            own = list(run)
            if kind is Activity and self._record_plain(own, source):
                results.applied += len(own)
                continue
            for event in own:
                self._record_one(event, results, source)

    @property
    def clicks(self) -> Clicks:
        return self.counting.clicks()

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
        """The days with a click, submission or mark, in order."""
        eventful = set(self.clicks.slots)
        for kind in Kind.SUBMITTED, Kind.MARKED:
            eventful.update(self.days.of_each(self.facts.all_of(kind).times).tolist())
        return sorted(day for day in eventful if first <= day <= last)

    def amended(self) -> None:
        """Work everything out again, after the past has been changed."""
        _ = self.clicks
        self.counting.start_again(self.ledger.every_day())
        self._fact_chunks, self._saved, self._runs = MAX_FACT_CHUNKS, (0, 0, 0), (-1, [])
        self.told.add(WHOLE_CLASS)

    def save(self, checkpoint: Checkpoint, closed: int | None) -> None:
        keep = (newest := self.days.of(self.latest)) - 1, newest
        if any(page.day not in keep for page in self.counting.uncounted):
            _ = self.clicks  # Before such a page can be let go.
        checkpoint.days += self.ledger.take_chunks(closed or 0, keep)
        if self.page.day not in self.ledger.pages:
            self.page = NO_PAGE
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

    def _turn_to(self, instant: float) -> Page:
        if not self.page.start <= instant < self.page.end:
            self.page = self.ledger.page(self.days.of(instant))
        return self.page

    def _note_origin(self, page: Page, source: str, event: Event) -> None:
        other_id = "" if (given := event.came_as or event.course) == self.name else given
        if page.origin != (source, other_id):
            page.come_from(Origin(source, other_id))
        if other_id:
            self.other_ids.add(other_id)

    def _record_one(self, event: Event, results: Results, source: str) -> None:
        instant, key = event.time.timestamp(), event_key(event.id)
        page, student = self._turn_to(instant), getattr(event, "student", None)
        if key in page.seen:
            results.duplicate += 1
            return
        voided = self.identities.voided
        if (
            key in voided[ANY_SOURCE]
            or key in voided[source]
            or (student and student not in self.students and student in self.identities.forgotten)
        ):
            results.skipped += 1
            return
        row = self.students[student] if student else WHOLE_CLASS
        results.applied += 1
        self._note_origin(page, source, event)
        page.seen.add(key)
        page.keys.append(key)
        if type(event) is Activity:
            page.entries.fromlist(entries_of((event,), (row,)))
            self.counting.uncounted.add(page)
            if instant > self.latest:
                self.latest = instant
        else:
            page.entries.append(NOT_A_CLICK)
            self._record_facts(event, row, instant, key)

    def _record_plain(self, clicks: list[Activity], source: str) -> bool:
        """The usual case, with no call for each: all new, of one day, and by known students."""
        times = [click.time for click in clicks]
        page, latest = self._turn_to(min(times).timestamp()), max(times).timestamp()
        rows: list[Any] = list(map(self.students.get, map(_STUDENT, clicks)))
        if latest >= page.end or None in rows:
            return False
        fresh = set(keys := event_keys(clicks))
        unwanted = page.seen, self.identities.voided[ANY_SOURCE], self.identities.voided[source]
        if len(fresh) < len(keys) or not all(map(fresh.isdisjoint, unwanted)):
            return False
        self._note_origin(page, source, clicks[0])
        page.seen |= fresh
        page.keys.fromlist(keys)
        page.entries.fromlist(entries_of(clicks, rows))
        self.counting.uncounted.add(page)
        self.latest = max(self.latest, latest)
        return True

    def _record_facts(self, event: Event, row: int, time: float, key: int) -> None:
        for kind, item, value in facts_in(event, self.labels):
            self.facts.add(kind, row, item, time, value, key)
        row = self.students.merges.get(row, row)
        self.told.add(row)
        if isinstance(event, Submission | Mark):
            self.latest = max(self.latest, time)
        if isinstance(event, Mark):
            self.marked.add(row)
        elif isinstance(event, CourseDates):
            self.dates.append(event)


def stored_students(facts: list[bytes]) -> list[str]:
    """The id of each row, from a course's stored facts, up to the first that is damaged."""
    return [
        name for blob in takewhile(is_intact, facts) for name in unpack(blob, _SavedFacts).students
    ]
