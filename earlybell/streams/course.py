"""One course in a partition: its history, its clock, its cases and its latest scores."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, field

from earlybell.days import Days
from earlybell.models.blend import Blend
from earlybell.store.blobs import pack, unpack
from earlybell.store.records import Archive, Checkpoint, Closure, CourseHead, StoredCourse
from earlybell.streams.alerts.caseload import Case, Caseload
from earlybell.streams.alerts.review import JOINED
from earlybell.streams.baseline import Baseline
from earlybell.streams.history.course import History
from earlybell.streams.history.entries import (
    COUNT_MASK,
    NOT_A_CLICK,
    ROW_SHIFT,
    channel_of,
    feed_of,
)
from earlybell.streams.history.ledger import Page
from earlybell.streams.history.runs import FOREVER

QUIET_COURSE_DAYS = 28  # A course with no end date is not scored after this long with no event.


class Head(Struct):
    """What is stored of a course besides its history."""

    closed: int | None = None  # The clock.
    scored: int | None = None  # The last closed day that was in term.
    alerted: int = 0  # Through this day, a course that joined this one has raised the alerts.
    unreviewed: bool = False  # Events have come since the last clock record.
    run: int = 1  # The first day of the run that the cases belong to.
    live: bool = False  # Fed by something other than files, so it follows the wall clock.
    latest: float = 0.0
    model: str = ""  # The version behind its standings.
    people: int = 0  # A digest of the aliases and erasures that its standings follow.
    stale: bool = False  # The stored standings may lag behind this state.
    other_ids: list[str] = []  # Of the course, under which some of its events came.
    caseload: Caseload = field(default_factory=Caseload)
    online: list[list[float]] = []  # River's weights after each of the latest lessons.


class Course:
    def __init__(
        self,
        name: str,
        days: Days,
        archive: Archive,
        read: Mapping[str, StoredCourse] | None = None,
    ) -> None:
        """`read` holds what has been read from the archive already: if not there, it is new."""
        stored = archive.course(name) if read is None else read.get(name)
        self.name = name
        self.history = History(name, days, archive, stored)
        self.head = unpack(stored.head, Head) if stored else Head()
        self.history.latest, self.history.other_ids = self.head.latest, set(self.head.other_ids)
        self.baseline: Baseline | None = None
        self.all_changed = self.head.stale
        self.quick_rows: set[int] = set()  # In the baseline already, but not in the standings.
        self.quick_until = 0.0  # From this instant, a click may tell of more than itself.
        self.received = 0  # When its last event reached the log, in milliseconds.

    @property
    def founded(self) -> Baseline:
        """Its baseline, for those who know that it has one."""
        assert self.baseline
        return self.baseline

    def days_to_close(self, through: int) -> Iterator[int]:
        """The days in term that have not been scored."""
        for run in self.history.runs():
            first = max(run.first, run.start or 1, (self.head.scored or 0) + 1)
            last = min(run.last, run.end or FOREVER, through)
            if run.end is not None:
                yield from range(first, last + 1)
                continue
            for eventful in self.history.eventful_days(first - QUIET_COURSE_DAYS, last):
                awake = range(max(first, eventful), min(last, eventful + QUIET_COURSE_DAYS) + 1)
                yield from awake
                first = max(first, awake.stop)

    def inherit(
        self, cases: Sequence[tuple[str, str, bool]], through: int, out: Checkpoint
    ) -> None:
        """Take over the open cases of a course that has joined this one."""
        students, self.head.alerted = self.history.students, through
        for id_, student, announced in cases:
            row = students.get(student)
            row = None if row is None else students.merges.get(row, row)
            if row is not None and self.head.caseload.adopt(row, Case(id_, through + 1, announced)):
                out.renamed.append((id_, students.names[row]))
            else:
                out.closures.append(Closure(id_, self.history.days.end(through), JOINED))

    def has_ended(self) -> bool:
        end = self.history.runs()[-1].end
        return end is not None and (self.head.closed or 0) >= end

    def is_watched(self) -> bool:
        """Whether its clock must run though no event comes."""
        return self.head.live and not self.has_ended()

    def needs_scoring(self, model: str) -> bool:
        return bool(self.history.students) and (self.all_changed or self.head.model != model)

    def online_weights(self, blend: Blend, lessons_ago: int = 0) -> Sequence[float]:
        taught = self.head.online
        return taught[-1 - lessons_ago] if lessons_ago < len(taught) else blend.card.online_prior

    def set_baseline(self, baseline: Baseline) -> None:
        self.baseline, self.head.model, self.all_changed = baseline, baseline.blend.version, True
        # Of the changes that the standings wait for, keep those that the baseline has not seen.
        clicked = self.history.counting.clicked
        for day in [day for day in clicked if day <= baseline.calendar.day]:
            del clicked[day]
        self.history.told = set()

    def take_quickly(self, page: Page, known: int) -> bool:
        """Put a page's entries after the first `known` straight in the baseline, if it can be.

        It can if the baseline lacks nothing else, and they are ordinary clicks: of an open day, of
        its one feed, and by members with no case to review. Nearly all live events are.
        """
        baseline, entries, cases = self.baseline, page.entries[known:], self.head.caseload.cases
        if (
            not baseline
            or page.day <= baseline.calendar.day
            or self.history.latest >= self.quick_until
        ):
            return False
        for entry in entries:
            row, feed = entry >> ROW_SHIFT, feed_of(entry)
            if entry == NOT_A_CLICK or row not in baseline.members or row in cases:
                return False
            if feed and page.feeds != {feed}:
                return False
        for entry in entries:
            self.quick_rows.add(row := entry >> ROW_SHIFT)
            baseline.add_click(row, page.day, channel_of(entry), entry & COUNT_MASK)
        page.taken = len(page.entries)
        return True

    def save(self, checkpoint: Checkpoint, stale: bool) -> None:
        self.history.save(checkpoint, self.head.closed)
        self.head.latest, self.head.stale = self.history.latest, stale
        self.head.other_ids = sorted(self.history.other_ids)
        model = None if self.has_ended() else self.head.model
        head = CourseHead(
            self.name, self.head.closed, self.is_watched(), stale, model, pack(self.head)
        )
        checkpoint.heads.append(head)
