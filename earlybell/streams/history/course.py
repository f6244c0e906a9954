"""One course's history: takes events in, drops duplicates, and saves what changed."""

import math
from contextlib import suppress

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from earlybell.days import Days
from earlybell.events import (
    CHANNELS,
    Activity,
    Assessment,
    CourseDates,
    Enrolment,
    Event,
    Leave,
    Mark,
    Outcome,
    Submission,
    Withdrawal,
)
from earlybell.models.inputs import BANDS, TRAITS
from earlybell.store.blobs import pack, unpack
from earlybell.store.records import Archive, Checkpoint, FactChunk, StoredCourse
from earlybell.streams.history.clicks import Clicks
from earlybell.streams.history.facts import WHOLE_CLASS, Facts, Kind
from earlybell.streams.history.ledger import Page, entry, stored_clicks
from earlybell.streams.history.names import Names
from earlybell.streams.history.runs import FOREVER, Run, run_on, runs_of

MAX_FACT_CHUNKS = 64
HIGH_SCORE = 0.7
_CHANNELS = {name: number for number, name in enumerate(CHANNELS)}
_NO_PAGE = Page(0, 0.0, 0.0, [])


class _SavedFacts(Struct, array_like=True):
    students: list[str]
    labels: list[str]
    dates: list[CourseDates]
    facts: bytes


class History:
    def __init__(
        self, name: str, days: Days, archive: Archive, stored: StoredCourse | None
    ) -> None:
        self.name, self.days, self._archive = name, days, archive
        self.students, self.labels = Names(), Names()
        self.dates: list[CourseDates] = []
        self.facts = Facts()
        self._clicks = Clicks()
        self._pages: dict[int, Page] = {}
        self._uncounted: set[Page] = set()
        self.page = _NO_PAGE  # Of the event that came last.
        self.latest = 0.0  # The time of the newest click, submission or mark.
        # Changes that the live standings have not yet taken.
        self.clicked: dict[int, set[int]] = {}  # Rows, by day.
        self.told: set[int] = set()  # Rows with new facts; WHOLE_CLASS among them.
        self.marked: set[int] = set()

        self._is_stored = stored is not None
        self._fact_chunks = len(stored.facts) if stored else 0
        if stored:
            self._restore(stored)
        self._saved = len(self.students), len(self.labels), len(self.dates)

    def turn_to(self, instant: float) -> None:
        """Make an instant's day the current page."""
        day = self.days.of(instant)
        if day not in self._pages:
            stored = self._archive.ledger(self.name, day) if self._is_stored else []
            self._pages[day] = Page(day, self.days.start(day), self.days.start(day + 1), stored)
        self._uncounted.add(self.page)
        self.page = self._pages[day]

    def record(self, event: Event, instant: float) -> bool:
        """Take an event of the current page's day. False if it was seen before."""
        page, key = self.page, xxh3_64_intdigest(event.id.encode())
        if key in page.seen:
            return False
        page.seen.add(key)
        page.hashes.append(key)
        if type(event) is Activity:
            channel = _CHANNELS.get(event.channel)
            if channel is None:
                channel = _CHANNELS.get(event.channel.strip().lower(), _CHANNELS["other"])
            page.entries.append(entry(self.students[event.student], channel, event.count))
            if instant > self.latest:
                self.latest = instant
        else:
            page.entries.append(0)
            self._record_fact(event, instant)
        return True

    @property
    def clicks(self) -> Clicks:
        """Clicks are summed when someone looks, which keeps `record` short."""
        self._uncounted.add(self.page)
        for page in self._uncounted:
            if page.counted < len(page.entries):
                cells, counts = page.take_uncounted()
                if len(cells):
                    self._clicks.reserve(len(self.students))
                    rows = self._clicks.add(page.day, cells, counts)
                    self.clicked.setdefault(page.day, set()).update(rows.tolist())
        self._uncounted.clear()
        self._clicks.reserve(len(self.students))
        return self._clicks

    def runs(self) -> list[Run]:
        return runs_of(self.dates, self.days, math.inf)

    def run_on(self, day: int, known_by: float) -> Run:
        return run_on(runs_of(self.dates, self.days, known_by), day)

    def eventful_days(self, first: int = 1, last: int = FOREVER) -> list[int]:
        """The days with a click, submission or mark, in order."""
        eventful = set(self.clicks.slots)
        for kind in Kind.SUBMITTED, Kind.MARKED:
            eventful.update(self.days.of_each(self.facts.of(kind, 0, math.inf).times).tolist())
        return sorted(day for day in eventful if first <= day <= last)

    def save(self, checkpoint: Checkpoint, closed: int | None) -> None:
        """Add what is unsaved to a checkpoint, and let go of ledgers that are not in use."""
        _ = self.clicks
        newest = self.days.of(self.latest)
        for day, page in list(self._pages.items()):
            if chunk := page.take_chunk(self.name, closed is not None and day <= closed):
                checkpoint.days.append(chunk)
            elif not newest - 1 <= day <= newest:
                del self._pages[day]
                self.page = _NO_PAGE if page is self.page else self.page
        sizes = len(self.students), len(self.labels), len(self.dates)
        if self.facts.has_unsaved or sizes != self._saved:
            if self._fact_chunks >= MAX_FACT_CHUNKS:
                self._fact_chunks, self._saved = 0, (0, 0, 0)
            students, labels, dates = self._saved
            saved = _SavedFacts(
                self.students.names[students:],
                self.labels.names[labels:],
                self.dates[dates:],
                self.facts.take_unsaved() if self._fact_chunks else self.facts.dump(),
            )
            checkpoint.facts.append(FactChunk(self.name, self._fact_chunks, pack(saved)))
            self._fact_chunks, self._saved = self._fact_chunks + 1, sizes
        self._is_stored = True

    def _restore(self, stored: StoredCourse) -> None:
        chunks = [unpack(blob, _SavedFacts) for blob in stored.facts]
        for chunk in chunks:
            self.students.extend(chunk.students)
            self.labels.extend(chunk.labels)
            self.dates += chunk.dates
        self.facts.load(b"".join(chunk.facts for chunk in chunks))
        self._clicks.reserve(len(self.students), len({day for day, _ in stored.clicks}))
        for day, blob in stored.clicks:
            cells, counts = stored_clicks(blob)
            if len(cells):
                self._clicks.add(day, cells, counts)

    def _record_fact(self, event: Event, time: float) -> None:
        student: str | None = getattr(event, "student", None)
        row = WHOLE_CLASS if student is None else self.students[student]
        self.told.add(row)
        add = self.facts.add
        match event:
            case Submission():
                add(Kind.SUBMITTED, row, self.labels[event.assessment], time)
                self.latest = max(self.latest, time)
            case Mark():
                add(Kind.MARKED, row, self.labels[event.assessment], time, event.score)
                self.latest = max(self.latest, time)
                self.marked.add(row)
            case Enrolment():
                add(Kind.ENROLLED, row, 0, time)
                self._record_attributes(event, row, time)
            case Withdrawal():
                add(Kind.WITHDREW, row, 0, time)
            case Leave():
                add(Kind.ON_LEAVE, row, 0, time, event.end.toordinal())
            case Outcome():
                score = math.nan if event.score is None else event.score
                high = event.band == "high" if event.band else score >= HIGH_SCORE
                band = "low" if not event.passed else "high" if high else "medium"
                add(Kind.OUTCOME, row, BANDS.index(band), time, score)
            case Assessment():
                self._record_assessment(event, row, time)
            case CourseDates():
                self.dates.append(event)

    def _record_assessment(self, event: Assessment, row: int, time: float) -> None:
        item = self.labels[event.assessment]
        due = event.due.timestamp() if event.due else math.nan
        if event.exempt or event.optional or event.offline:
            due = math.inf
        if row == WHOLE_CLASS:
            self.facts.add(Kind.DUE, row, item, time, math.inf if math.isnan(due) else due)
            self.facts.add(Kind.WEIGHT, row, item, time, event.weight)
        else:
            self.facts.add(Kind.OWN_DUE, row, item, time, due)

    def _record_attributes(self, event: Enrolment, row: int, time: float) -> None:
        for name, value in event.attributes.items():
            if value is None:
                continue
            if name in TRAITS:
                with suppress(ValueError):
                    self.facts.add(Kind.TRAIT, row, TRAITS.index(name), time, float(value))
            else:
                text = f"{value:g}" if isinstance(value, float) else str(value)
                self.facts.add(Kind.ATTRIBUTE, row, self.labels[name], time, self.labels[text])


def stored_students(stored: StoredCourse) -> list[str]:
    """The student of each row."""
    return [name for blob in stored.facts for name in unpack(blob, _SavedFacts).students]
