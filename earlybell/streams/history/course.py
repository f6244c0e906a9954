"""One course's history: takes events in, drops duplicates, and saves what changed."""

import math
from collections.abc import Iterable

from msgspec import Struct

from earlybell.days import Days
from earlybell.events import CHANNELS, Activity, CourseDates, Event, Mark, Submission
from earlybell.identities import Identities, event_key
from earlybell.store.blobs import pack, unpack
from earlybell.store.records import Archive, Checkpoint, FactChunk, StoredCourse
from earlybell.streams.history.clicks import Clicks
from earlybell.streams.history.entries import (
    CHANNEL_BITS,
    CHANNEL_PARTS,
    FEED_BITS,
    FEED_PARTS,
    FEEDS,
    NOT_A_CLICK,
    ROW_SHIFT,
    Cells,
    as_counted,
    parts,
)
from earlybell.streams.history.facts import WHOLE_CLASS, Facts, Kind
from earlybell.streams.history.ledger import NO_PAGE, Ledger, Page, stored_cells
from earlybell.streams.history.names import Names, Students
from earlybell.streams.history.runs import FOREVER, Run, run_on, runs_of
from earlybell.streams.history.translation import facts_in

MAX_FACT_CHUNKS = 64
_FEW = 16
APPLIED, DUPLICATE, SKIPPED = "applied", "duplicate", "skipped"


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
        self.ledger = Ledger(
            name, days, archive, {day for day, _ in stored.clicks} if stored else set()
        )
        self.page = NO_PAGE  # Of the event that came last.
        self.latest = 0.0  # The time of the newest click, submission or mark.
        # Changes that the live standings have not yet taken.
        self.clicked: dict[int, set[int]] = {}  # Rows, by day.
        self.told: set[int] = set()  # Rows with new facts, or WHOLE_CLASS.
        self.marked: set[int] = set()

        self._runs: tuple[int, list[Run]] = -1, []  # And how many dates they were made from.
        self._clicks = Clicks()
        self._uncounted: set[Page] = set()
        chunks = [unpack(blob, _SavedFacts) for blob in (stored.facts if stored else ())]
        for chunk in chunks:
            self.students.extend(chunk.students)
            self.labels.extend(chunk.labels)
            self.dates += chunk.dates
        self._fact_chunks, self._saved = len(chunks), self._sizes()
        if stored:
            self.facts.load(b"".join(chunk.facts for chunk in chunks))
            self.students.remerge()
            self._count_afresh(stored_cells(stored.clicks))

    def turn_to(self, instant: float) -> None:
        """Make an instant's day the current page."""
        self._uncounted.add(self.page)
        self.page = self.ledger.page(self.days.of(instant))

    def record(self, event: Event, instant: float) -> str:
        """Take an event of the current page's day, and say what became of it."""
        page, key = self.page, event_key(event.id)
        if key in page.seen:
            return DUPLICATE
        if key in self.identities.voided:
            return SKIPPED
        student = event.student if type(event) is Activity else getattr(event, "student", None)
        row = self.students.get(student)  # type: ignore[arg-type]
        if row is None:
            if student and student in self.identities.forgotten:
                return SKIPPED
            row = self.students[student] if student else WHOLE_CLASS
        page.seen.add(key)
        page.keys.append(key)
        if type(event) is Activity:
            channel = CHANNEL_PARTS.get(event.channel)
            if channel is None:
                channel = CHANNEL_PARTS.get(event.channel.strip().lower(), CHANNEL_PARTS["other"])
            page.entries.append(row << ROW_SHIFT | channel | FEED_PARTS[event.feed] | event.count)
            if instant > self.latest:
                self.latest = instant
        else:
            page.entries.append(NOT_A_CLICK)
            self._record_facts(event, row, instant, key)
        return APPLIED

    @property
    def clicks(self) -> Clicks:
        """Clicks are summed when someone looks, which keeps `record` short."""
        self._clicks.reserve(len(self.students))
        self._uncounted.add(self.page)
        for page in self._uncounted:
            if page.counted < len(page.entries):
                self._count(page)
        self._uncounted.clear()
        return self._clicks

    def runs(self) -> list[Run]:
        if self._runs[0] != len(self.dates):
            self._runs = len(self.dates), runs_of(self.dates, self.days, math.inf)
        return self._runs[1]

    def run_on(self, day: int, known_by: float) -> Run:
        return run_on(runs_of(self.dates, self.days, known_by), day)

    def title(self, assessment: int) -> str:
        titles = self.facts.of(Kind.TITLE, 0, math.inf)
        given = titles.values[titles.items == assessment]
        name = self.labels.names[int(given[-1]) if len(given) else assessment]
        return f"assessment {name}" if name.isdigit() else name

    def eventful_days(self, first: int = 1, last: int = FOREVER) -> list[int]:
        """The days with a click, submission or mark, in order."""
        eventful = set(self.clicks.slots)
        for kind in Kind.SUBMITTED, Kind.MARKED:
            eventful.update(self.days.of_each(self.facts.of(kind, 0, math.inf).times).tolist())
        return sorted(day for day in eventful if first <= day <= last)

    def amended(self) -> None:
        """Work everything out again, after the past has been changed."""
        _ = self.clicks
        self._count_afresh(self.ledger.every_day())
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

    def _count(self, page: Page) -> None:
        if len(page.entries) - page.counted <= _FEW and self._count_few(page):
            return
        cells, counts = page.take_uncounted()
        if not len(cells):
            return
        rows = self.students.merged(cells >> FEED_BITS + CHANNEL_BITS)
        self.clicked.setdefault(page.day, set()).update(rows.tolist())
        if len(page.feeds) > 1:  # Which feed is the fullest depends on the whole day.
            self._clicks.clear(page.day)
            cells, counts = page.cells()
        self._clicks.add(page.day, *as_counted(cells, counts, self.students.merged))

    def _count_few(self, page: Page) -> bool:
        """The live case, where array operations cost more than they save. False if feeds mix."""
        clicks = [parts(entry) for entry in page.entries[page.counted :] if entry != NOT_A_CLICK]
        page.feeds.update(FEEDS.index(feed) for _, _, feed, _ in clicks if feed)
        if len(page.feeds) > 1:
            return False
        page.counted = len(page.entries)
        for row, channel, _, count in clicks:
            row = self.students.merges.get(row, row)
            self._clicks.add_one(page.day, row, CHANNELS.index(channel), count)
            self.clicked.setdefault(page.day, set()).add(row)
        return True

    def _count_afresh(self, by_day: Iterable[tuple[int, Cells]]) -> None:
        days = [(day, cells) for day, cells in by_day if len(cells[0])]
        self._clicks = Clicks()
        self._clicks.reserve(len(self.students), len(days))
        for day, (cells, counts) in days:
            self._clicks.add(day, *as_counted(cells, counts, self.students.merged))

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
