"""One course's history: takes events in, drops duplicates, and saves what changed."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec import Struct

from earlybell.days import Days
from earlybell.events import Activity, CourseDates, Event, Mark, Submission
from earlybell.identities import Identities, event_keys
from earlybell.store.blobs import pack, unpack
from earlybell.store.records import Archive, Checkpoint, FactChunk, StoredCourse
from earlybell.streams.history.clicks import Clicks
from earlybell.streams.history.counting import Counting
from earlybell.streams.history.entries import NOT_A_CLICK, entries_of
from earlybell.streams.history.facts import WHOLE_CLASS, Facts, Kind
from earlybell.streams.history.ledger import NO_PAGE, Ledger, Page, stored_cells
from earlybell.streams.history.names import Names, Students
from earlybell.streams.history.runs import FOREVER, Run, run_on, runs_of
from earlybell.streams.history.translation import facts_in

MAX_FACT_CHUNKS = 64
_STUDENT, _TIME = attrgetter("student"), attrgetter("time")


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

    def record(self, events: list[Event]) -> tuple[int, int]:
        """Take events in order. Returns how many were applied, and how many were duplicates."""
        applied = duplicates = 0
        for kind, run in groupby(events, type):
            for page, own in self._by_page(list(run)):
                keys = event_keys(own)
                rows = self._rows_if_plain(page, own, keys) if kind is Activity else None
                if rows is None:
                    own, keys, rows, repeated = self._sift(page, own, keys)
                    duplicates += repeated
                if own:
                    self._enter(page, own, keys, rows)
                applied += len(own)
        return applied, duplicates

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
        _ = self.clicks
        newest = self.days.of(self.latest)
        checkpoint.days += self.ledger.take_chunks(closed or 0, keep=(newest - 1, newest))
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

    def _by_page(self, events: list[Event]) -> Iterable[tuple[Page, list[Event]]]:
        times = [event.time for event in events]
        if (page := self._turn_to(min(times).timestamp())).end > max(times).timestamp():
            return [(page, events)]
        by_page = defaultdict(list)
        for event in events:
            by_page[self._turn_to(event.time.timestamp())].append(event)
        return by_page.items()

    def _turn_to(self, instant: float) -> Page:
        if not self.page.start <= instant < self.page.end:
            self.page = self.ledger.page(self.days.of(instant))
        return self.page

    def _rows_if_plain(self, page: Page, clicks: list[Any], keys: list[int]) -> list[int] | None:
        """The usual case, told with no step for each: all are new, and by known students."""
        rows: list[Any] = list(map(self.students.get, map(_STUDENT, clicks)))
        fresh = set(keys)
        if len(fresh) < len(keys) or None in rows:
            return None
        if not fresh.isdisjoint(page.seen) or not fresh.isdisjoint(self.identities.voided):
            return None
        page.seen |= fresh
        return rows

    def _sift(
        self, page: Page, events: list[Event], keys: list[int]
    ) -> tuple[list[Event], list[int], list[int], int]:
        """The events to keep, their keys and rows, and how many others were duplicates."""
        students, identities = self.students, self.identities
        kept, kept_keys, rows, duplicates = [], [], [], 0
        for event, key in zip(events, keys, strict=True):
            student = getattr(event, "student", None)
            if key in page.seen:
                duplicates += 1
            elif key not in identities.voided and (
                not student or student in students or student not in identities.forgotten
            ):
                page.seen.add(key)
                kept.append(event)
                kept_keys.append(key)
                rows.append(students[student] if student else WHOLE_CLASS)
        return kept, kept_keys, rows, duplicates

    def _enter(self, page: Page, events: list[Any], keys: list[int], rows: list[int]) -> None:
        """Events of one type."""
        page.keys.fromlist(keys)
        if type(events[0]) is Activity:
            page.entries.fromlist(entries_of(events, rows))
            self.latest = max(self.latest, max(map(_TIME, events)).timestamp())
            self.counting.uncounted.add(page)
            return
        page.entries.fromlist([NOT_A_CLICK] * len(events))
        for event, row, key in zip(events, rows, keys, strict=True):
            self._record_facts(event, row, event.time.timestamp(), key)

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
    """The id of each row, from a course's stored facts."""
    return [name for blob in facts for name in unpack(blob, _SavedFacts).students]
