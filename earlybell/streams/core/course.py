"""One course in a partition: its history, its clock, its cases and its latest scores."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct, field

from earlybell.days import Days
from earlybell.models.blend import Blend
from earlybell.models.inputs import FEATURES
from earlybell.models.online import RiverWeights, widened
from earlybell.store.state.blobs import pack, unpack
from earlybell.store.state.records import (
    JOINED,
    MERGED,
    Archive,
    Checkpoint,
    Closure,
    CourseHead,
    StoredCourse,
    TutorsCase,
)
from earlybell.streams.core.alerts.caseload import Caseload, OpenCase
from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.ledger import LedgerDay
from earlybell.streams.core.history.runs import FOREVER
from earlybell.streams.core.scoring.last_close import LastClose
from earlybell.streams.core.scoring.risk_table import Block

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
    deadline_weights: list[float] = []  # Of the river model that forecasts the next deadline.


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
        self.history.students.digest = self.head.people
        self.known_close: LastClose | None = None
        self.block: Block | None = None
        self.rows = slice(0, 0)  # Of the risk table: the part of its block that is in use.
        self.open_days = range(0)  # Those after the close that these rows are of.
        # Until its latest event is this late, nothing has changed but those rows' clicks.
        self.calm_until = 0.0
        self.all_changed = self.head.stale  # Every standing must be written again.
        self.received = 0  # When its last new events reached the log, in milliseconds,
        self.last_day = 0  # and the latest day that they were of.

    @property
    def last_close(self) -> LastClose:
        """The scores of the last close. Raises if this process has not scored the course."""
        assert self.known_close
        return self.known_close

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

    def standing_day(self) -> int | None:
        """The closed day on which its present scores are built, if any has been scored.

        A course that fell quiet and has news today is not left at the day when scoring stopped.
        """
        scored, closed = self.head.scored, self.head.closed or 0
        if scored and scored < closed and self.history.runs()[-1].end is None:
            return closed if self.history.eventful_days(closed + 1, closed + 2) else scored
        return scored

    def inherit(
        self, cases: Sequence[tuple[str, str, bool]], through: int, out: Checkpoint
    ) -> None:
        """Take over the open cases of a course that has joined this one."""
        students, self.head.alerted = self.history.students, through
        for id_, student, announced in cases:
            row = students.get(student)
            row = None if row is None else students.merges.get(row, row)
            if row is not None and self.head.caseload.adopt(
                row, OpenCase(id_, through + 1, announced)
            ):
                out.renamed.append((id_, students.names[row]))
            else:
                out.closures.append(Closure(id_, self.history.days.end(through), JOINED))

    def follow(self, theirs: Sequence[TutorsCase], time: float, out: Checkpoint) -> None:
        """Take on the cases that tutors have opened or reopened, in place of any others."""
        students, held = self.history.students, self.head.caseload.cases
        ids = {case.id for case in theirs}
        for case in theirs:
            if (row := students.get(case.student)) is None:
                continue
            row = students.merges.get(row, row)
            if students.names[row] != case.student:
                out.renamed.append((case.id, students.names[row]))
            if row in held and held[row].id not in ids:
                out.closures.append(Closure(held.pop(row).id, time, MERGED))
            held.setdefault(row, OpenCase(case.id, case.day, announced=True))

    def has_ended(self) -> bool:
        end = self.history.runs()[-1].end
        return end is not None and (self.head.closed or 0) >= end

    def is_in_term(self) -> bool:
        return self.last_close.calendar.in_term and not self.has_ended()

    def is_watched(self) -> bool:
        """Whether its clock must run though no event comes."""
        return self.head.live and not self.has_ended()

    def needs_scoring(self, model: str) -> bool:
        return bool(self.history.students) and (self.all_changed or self.head.model != model)

    def online_weights(self, blend: Blend, lessons_ago: int = 0) -> RiverWeights:
        (disengaging, deadline), taught = blend.river_priors, self.head.online
        if lessons_ago < len(taught):
            disengaging = widened(taught[-1 - lessons_ago], len(FEATURES))
        if self.head.deadline_weights:
            deadline = np.array(self.head.deadline_weights)
        return RiverWeights(disengaging, deadline)

    def set_last_close(self, last_close: LastClose) -> None:
        self.known_close, self.head.model, self.all_changed = (
            last_close,
            last_close.blend.version,
            True,
        )
        self.history.told, self.history.late, self.calm_until = set(), set(), 0

    def rows_open_on(self, ledger_day: LedgerDay) -> tuple[int, int]:
        """Where its rows in the risk table start, or -1, and how many can take that day's clicks.

        Where feeds overlap, a click may repeat one that has been counted.
        """
        if self.known_close is None:
            return -1, 0
        is_open = ledger_day.day in self.open_days and not ledger_day.has_several_feeds
        return self.rows.start, (self.rows.stop - self.rows.start) * is_open

    def note_unusual_click(self, row: int, day: int) -> None:
        """One that could not simply be added to its row in the risk table."""
        row, self.calm_until = self.history.students.merges.get(row, row), 0
        self.history.told.add(row)
        if day < self.open_days.start:
            self.history.late.add(row)

    def save(self, checkpoint: Checkpoint, stale: bool) -> None:
        self.history.save(checkpoint, self.head.closed)
        self.head.latest, self.head.stale = self.history.latest, stale
        self.head.other_ids = sorted(self.history.other_ids)
        self.head.people = self.history.students.digest
        model = None if self.has_ended() else self.head.model
        head = CourseHead(
            self.name, self.head.closed, self.is_watched(), stale, model, pack(self.head)
        )
        checkpoint.heads.append(head)
