"""Answers "why do I see no alerts?" from the store alone."""

from contextlib import closing
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from earlybell.days import Days
from earlybell.intake.access_changes import access_findings
from earlybell.intake.connectors.findings import ConnectorStatus, connector_statuses
from earlybell.intake.course_status import (
    MOST_NAMED,
    CourseCheck,
    CourseStatus,
    check_courses,
    some,
)
from earlybell.intake.drops import drop_findings
from earlybell.intake.source_status import SourceStatus, source_statuses
from earlybell.intake.stored import StoredMemory
from earlybell.intake.worker_status import WorkerStatus, worker_findings, worker_statuses
from earlybell.log.journal import Journal
from earlybell.producers.memory import Topic
from earlybell.store.engine.database import Database
from earlybell.store.models import Registry
from earlybell.store.schema.core import rejections
from earlybell.store.schema.intake import drops
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.set_aside import held_counts, set_aside_courses
from earlybell.store.workers import latest_reports
from earlybell.words import plural

_BY_HAND = " For options, give the files to `earlybell ingest`."


@dataclass
class SetAsideStatus:
    course: str
    since: str
    reason: str
    held_events: int


@dataclass
class Status:
    model: str
    sources: list[SourceStatus] = field(default_factory=list)
    connectors: list[ConnectorStatus] = field(default_factory=list)
    workers: list[WorkerStatus] = field(default_factory=list)
    courses: list[CourseStatus] = field(default_factory=list)
    set_aside: list[SetAsideStatus] = field(default_factory=list)
    rejection_reasons: dict[str, int] = field(default_factory=dict)
    waiting_submissions: int = 0
    findings: list[str] = field(default_factory=list)


_LACKS = {
    "dates": "no dates, so the start is taken from the first event, and neither breaks nor the "
    "end of term stop alerts. Ingest a table of courses.",
    "roster": "no roster, so students are learned from their activity: one who never came cannot "
    "be seen, and staff may be counted. Ingest a roster.",
    "activity": "no activity, so silence cannot be seen. Connect a platform, or ingest its log.",
    "deadlines": "no due dates, so missed work shows only once the class has been marked. Ingest "
    "a table of assessments.",
    "marks": "no marks, so low ones cannot be seen. Ingest a gradebook.",
    "outcomes": "no outcomes, so they cannot train a model. Ingest them when the course has ended.",
}


def read_status(database: Database, now: float, checks: list[CourseCheck] | None = None) -> Status:
    """`checks` are what `check_courses` gave lately, if the caller has kept them."""
    days, checkpoints = Days(database.timezone()), Checkpoints(database)
    checks = check_courses(database, checkpoints, now) if checks is None else checks
    status = Status(Registry(database).champion() or "starter")
    memory = StoredMemory(database, days)
    say = status.findings.append
    backlog = _backlog(database, checkpoints)
    with database.reading() as connection:
        reports = latest_reports(connection)
        # A running worker is always a little ahead of its checkpoint, and reports its own lag.
        if backlog and not any(each.is_running(now) for each in reports):
            say(f"{plural(backlog, 'message')} not yet processed. Is `earlybell serve` running?")
        status.workers = worker_statuses(reports, days, now)
        status.findings += worker_findings(reports, now)
        _add_set_aside(status, connection, days)
        for source, warning in source_statuses(connection, days, now):
            status.sources.append(source)
            status.findings += [warning] if warning else []
        status.findings += drop_findings(connection)
        status.connectors = connector_statuses(connection, days, now)
        for connector in status.connectors:
            status.findings += [f"Connector {connector.name}: {x}" for x in connector.problems]
        reasons = select(rejections.c.reason, func.count()).group_by(rejections.c.reason)
        top = connection.execute(reasons.order_by(func.count().desc()).limit(MOST_NAMED))
        status.rejection_reasons = {row.reason: row[1] for row in top}
        problems = select(drops.c.problem).where(drops.c.problem.is_not(None)).distinct()
        status.findings += [
            f"Files in the drop folder were not loaded. {each}{_BY_HAND * (' --' in each)}"
            for each in connection.scalars(problems)
        ]
        status.findings += access_findings(connection, days, now)
    status.courses = [each.status for each in checks if each.status]
    status.findings += [finding for each in checks for finding in each.findings]
    status.waiting_submissions = sum(
        len(memory.shelf(Topic.WAITING, prefix)) for prefix in memory.courses_with(Topic.WAITING)
    )
    if status.waiting_submissions:
        say(
            f"{status.waiting_submissions:,} Canvas submissions wait for an event or a gradebook "
            "that shows their assignment's course."
        )
    for lack, meaning in _LACKS.items():
        if lacking := [each.course for each in status.courses if lack in each.lacks]:
            say(f"{'Courses' if lacking[1:] else 'Course'} {some(lacking)}: {meaning}")
    if not (checks or status.set_aside):
        say("No course has any events. Run `earlybell ingest`, or `earlybell sources add`.")
    if status.model == "starter":
        say("The starter model is serving: it ranks students, but has not learned from yours.")
    return status


def _backlog(database: Database, checkpoints: Checkpoints) -> int:
    """The journal's unprocessed messages. Kafka's are the workers' lag."""
    if not checkpoints.follows_journal():
        return 0
    with closing(Journal(database.folder)) as journal:
        return max(0, journal.end() - max(1, checkpoints.offset(0)))


def _add_set_aside(status: Status, connection: Connection, days: Days) -> None:
    held = held_counts(connection)
    for course, _, time, reason in set_aside_courses(connection).values():
        since, events = days.moment(int(time)).isoformat(), held.get(course, 0)
        status.set_aside.append(SetAsideStatus(course, since, reason, events))
        status.findings.append(
            f"Course {course} is set aside since {since}, and raises no alerts. {reason} Events "
            f"held for it: {events:,}. `earlybell courses resume` starts it again."
        )
