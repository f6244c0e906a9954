"""One sync: glances at each running course, and reads those that may have changed."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.intake.connectors.batch import Batch
from earlybell.intake.connectors.managing import cutoff_of, is_wanted, opened
from earlybell.producers.connectors.records import (
    EXCUSED,
    Contents,
    Course,
    Disconnected,
    Glance,
    Platform,
    Refused,
    Unanswered,
)
from earlybell.producers.connectors.tables import has_results, tables_of, visit_events
from earlybell.producers.formats.tables.members import STUDENT
from earlybell.producers.parsing.ids import digest
from earlybell.store.intake import connectors as store
from earlybell.store.intake.connectors import Connector, Cursor
from earlybell.workspace import Workspace

COURSES_TOGETHER = 25
MOST_UNANSWERED = 3  # Courses in a row. One may just be too large; three mean the site is down.
CLOCK_SLACK_SECONDS = 120  # The platform's clock may be behind ours.
UNUSED_DAYS = 28  # A course with no end date is skipped only after this long with no visit.
_SIGNATURE, _VISITS, _UNUSED = "signature", "visits", "unused"  # Keys in `Cursor.digests`.


@dataclass
class Report:
    courses: int = 0
    read: int = 0  # Whole.
    requests: int = 0
    events: int = 0
    rejected: int = 0
    failed: dict[str, str] = field(default_factory=dict)  # By course.
    gaps: list[str] = field(default_factory=list)
    access: list[str] = field(default_factory=list)


def sync_connector(
    workspace: Workspace,
    name: str,
    advance: Callable[[float], None] = lambda share: None,
    stop: threading.Event | None = None,
    clock: Callable[[], float] = time.time,
    only_if: Callable[[Connector], bool] = lambda connector: True,
) -> Report | None:
    """None if it was not this process's turn. A failure is recorded, and then raised."""
    database = workspace.database
    with database.reading() as connection:
        store.connector_named(connection, name)
    with database.exclusively(f"connector-{name}") as has_turn:
        if not has_turn:
            return None
        with database.writing() as connection:
            if not only_if(connector := store.connector_named(connection, name)):
                return None
            if connector.requested == "everything":
                store.forget_cursors(connection, name)
            store.change_connector(
                connection, name, requested=None, started=clock(), ended=None, done=0, total=0
            )
        sync = _Sync(workspace, connector, advance, clock)
        try:
            with opened(workspace.settings, connector, True, stop) as (platform, client):
                sync.run(platform)
        except EarlybellError as error:
            sync.record(ended=clock(), problem=str(error))
            raise
        sync.report.requests = client.requests
        sync.record(ended=clock(), synced=clock(), problem=None)
        return sync.report


class _Sync:
    def __init__(
        self,
        workspace: Workspace,
        connector: Connector,
        advance: Callable[[float], None],
        clock: Callable[[], float],
    ) -> None:
        self._workspace, self._connector, self._advance = workspace, connector, advance
        self._clock, self._days, self.report = clock, workspace.days, Report()
        self._cutoff = cutoff_of(workspace.settings, connector, clock())
        with workspace.database.reading() as connection:
            self._cursors = store.read_cursors(connection, connector.name)
        self._batch = Batch(workspace, connector, clock())
        self._done, self._unanswered, self._shown = 0, 0, 0.0

    def run(self, platform: Platform) -> None:
        found = platform.connect()
        if found.faults:
            raise Disconnected(" ".join(found.faults))
        due = sorted(filter(self._is_due, platform.courses()), key=self._turn_of)
        self.report.courses, self.report.gaps = len(due), found.gaps
        with self._workspace.database.writing() as connection:
            store.clear_problems_but(connection, self._connector.name, {each.id for each in due})
        self.record()
        try:
            for at in range(0, len(due), COURSES_TOGETHER):
                self._take(platform, due[at : at + COURSES_TOGETHER])
        except (Disconnected, Unanswered):
            self._ingest()
            raise
        self._ingest()

    def record(self, **values: object) -> None:
        with self._workspace.database.writing() as connection:
            progress = {"done": self._done, "total": self.report.courses}
            store.change_connector(connection, self._connector.name, **progress | values)
        self._shown = time.monotonic()

    def _is_due(self, course: Course) -> bool:
        now, cursor = self._clock(), self._cursors.get(course.id, Cursor())
        if not is_wanted(self._connector, course, now):
            return False
        if course.has_ended(now):
            is_finished = cursor.is_final and has_results(course, now)
            awaits_results = bool(cursor.read) and not cursor.is_final
            if is_finished or (course.has_ended(self._cutoff) and not awaits_results):
                return False
        is_quiet = course.has_ended(now) or _UNUSED in cursor.digests
        return not is_quiet or self._last_whole_day(cursor.read) < self._last_whole_day(now)

    def _turn_of(self, course: Course) -> tuple[bool, bool, float]:
        """Running courses first, and of those the longest unread, as after a failure."""
        cursor = self._cursors.get(course.id, Cursor())
        return bool(cursor.problem), course.has_ended(self._clock()), cursor.read

    def _take(self, platform: Platform, courses: Sequence[Course]) -> None:
        began = self._clock()
        last_read = {each.id: self._cursors.get(each.id, Cursor()).read for each in courses}
        try:
            platform.prepare({id_: max(0, t - CLOCK_SLACK_SECONDS) for id_, t in last_read.items()})
        except (Refused, Unanswered) as error:
            if len(courses) == 1:
                return self._finish(courses[0], error)
            for course in courses:  # One broken course must not hold back the others.
                self._take(platform, [course])
            return
        for course in courses:
            try:
                self._batch.cursors[course.id] = self._sync_course(platform, course, began)
            except (Refused, Unanswered) as error:
                self._finish(course, error)
            else:
                self._finish(course)

    def _finish(self, course: Course, error: EarlybellError | None = None) -> None:
        self._unanswered = self._unanswered + 1 if isinstance(error, Unanswered) else 0
        if error:
            cursor = self._cursors.get(course.id, Cursor())
            self._batch.cursors[course.id] = cursor._replace(problem=str(error))
            self.report.failed[course.id] = str(error)
            if self._unanswered >= MOST_UNANSWERED:
                raise Disconnected(str(error))
        self._done += 1
        self._advance(self._done / self.report.courses)
        if self._batch.is_full:
            self._ingest()
        if time.monotonic() - self._shown > 1:
            self.record()

    def _sync_course(self, platform: Platform, course: Course, now: float) -> Cursor:
        """`now` is from before anything was asked of it. Nothing is kept unless all is answered."""
        glance, known = platform.glance(course), self._batch.recall.known(course)
        if self._is_unused(course, glance, now):
            return Cursor(now, digests={_UNUSED: ""})
        # With nobody known, the course is new to us, or retention has cleared it.
        cursor = before = self._cursors.get(course.id, Cursor()) if known.roles else Cursor()
        roles = dict(known.roles)
        if self._may_have_changed(glance, cursor, now):
            contents = platform.read(course, known, now)
            cursor = self._add_contents(course, contents, glance, cursor, now)
            roles |= {person.id: person.role for person in contents.people}
        seen = {id_: time for id_, time in glance.visits.items() if roles.get(id_) == STUDENT}
        told = digest(*sorted((id_, self._days.of(time)) for id_, time in seen.items()))
        if told != before.digests.get(_VISITS):
            since = before.read - DAY_SECONDS if _SIGNATURE in before.digests else 0
            news = {n: t for n, t in seen.items() if t > since or known.roles.get(n) != STUDENT}
            self._batch.visits += visit_events(course, news, self._batch.recall, self._days, now)
        return cursor._replace(digests={**cursor.digests, _VISITS: told}, problem=None)

    def _add_contents(
        self, course: Course, contents: Contents, glance: Glance, before: Cursor, now: float
    ) -> Cursor:
        """Adds the tables that have changed, or all of them if the course's start has."""
        batch, name = self._batch, self._connector.prefix + course.id
        tables = tables_of(course, contents, batch.recall, self._connector.pass_percent, now)
        digests = {each: digest(course.start, rows) for each, rows in tables.items()}
        batch.add(name, {n: tables[n] for n in tables if digests[n] != before.digests.get(n)})
        batch.recall.note(course, contents)
        batch.close_days(name, self._last_whole_day(now), now)
        self.report.read += 1
        dates = [*(work.due or 0 for work in contents.work), *contents.own_dates.values()]
        next_due = min((due for due in dates if now <= due < EXCUSED), default=None)
        digests[_SIGNATURE] = glance.signature
        return Cursor(now, next_due, has_results(course, now), digests)

    def _is_unused(self, course: Course, glance: Glance, now: float) -> bool:
        last_used = max([course.start or 0, *glance.visits.values()])
        is_abandoned = last_used < min(self._cutoff, now - UNUSED_DAYS * DAY_SECONDS)
        is_empty = not glance.size and not self._batch.recall.known(course).roles
        return is_empty or (course.end is None and is_abandoned)

    def _may_have_changed(self, glance: Glance, cursor: Cursor, now: float) -> bool:
        """A glance misses some changes, so a course is also read at each deadline and each day."""
        return (
            glance.has_new_work
            or glance.signature != cursor.digests.get(_SIGNATURE)
            or (cursor.next_due is not None and cursor.next_due < now)
            or self._last_whole_day(cursor.read) < self._last_whole_day(now)
        )

    def _last_whole_day(self, instant: float) -> int:
        return self._days.of(instant - self._workspace.settings.grace_minutes * 60) - 1

    def _ingest(self) -> None:
        receipt = self._batch.ingest(self._clock())
        self.report.events += receipt.events
        self.report.rejected += receipt.rejected
        self.report.access += receipt.access
        self._batch = Batch(self._workspace, self._connector, self._clock())
