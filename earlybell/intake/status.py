"""Answers "why do I see no alerts?" from the store alone."""

from contextlib import closing
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from earlybell.days import Days, iso
from earlybell.errors import DamagedState
from earlybell.intake.access_changes import access_findings
from earlybell.intake.connectors.findings import ConnectorStatus, connector_statuses
from earlybell.intake.drops import drop_findings
from earlybell.intake.source_status import SourceStatus, source_statuses
from earlybell.intake.stored import StoredMemory
from earlybell.intake.worker_status import WorkerStatus, worker_findings, worker_statuses
from earlybell.log.journal import Journal
from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Topic
from earlybell.store.engine.database import Database
from earlybell.store.models import Registry
from earlybell.store.schema.core import cases, courses, rejections, standings
from earlybell.store.schema.intake import drops
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.set_aside import held_counts, set_aside_courses
from earlybell.store.workers import latest_reports
from earlybell.streams.core.features.context import LEAST_UNMATCHED
from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.history import History

QUIET_AFTER_DAYS = 2
MOST_NAMED = 10
_BY_HAND = " A drop takes no options: give them, with the files, to `earlybell ingest`."


@dataclass
class CourseStatus:
    course: str
    live: bool
    as_of: str | None
    students: int
    open_alerts: int
    lacks: list[str]  # Of "dates", "roster", "activity", "deadlines", "marks" and "outcomes".
    unmatched: list[str]  # Active, in a course whose roster does not list them.
    ambiguous_names: list[str]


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


def read_status(database: Database, now: float) -> Status:
    days, checkpoints = Days(database.timezone()), Checkpoints(database)
    status = Status(Registry(database).champion() or "starter")
    directory = Directory(StoredMemory(database, days), now)
    say = status.findings.append
    if backlog := _backlog(database, checkpoints):
        say(f"{backlog:,} messages in the log are not processed yet. Is `earlybell serve` running?")
    with database.reading() as connection:
        reports = latest_reports(connection)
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
            f"A drop was not taken. {each}{_BY_HAND * (' --' in each)}"
            for each in connection.scalars(problems)
        ]
        status.findings += access_findings(connection, days, now)
        is_live = dict(connection.execute(select(courses.c.course, courses.c.watched)).all())
        in_use = is_live.keys() - {each.course for each in status.set_aside}
        for course, stored in checkpoints.without_clicks(sorted(in_use)):
            try:
                history = History(course, days, checkpoints, stored)
            except DamagedState as error:
                say(f"Course {course}: {error} Give its id to `earlybell courses resume`.")
                continue
            _add_course(status, connection, history, is_live[course], directory, now)
    status.waiting_submissions = sum(
        len(directory.memory.shelf(Topic.WAITING, prefix))
        for prefix in directory.memory.courses_with(Topic.WAITING)
    )
    if status.waiting_submissions:
        say(
            f"{status.waiting_submissions:,} Canvas submissions wait for an event or a gradebook "
            "that shows their assignment's course."
        )
    for lack, meaning in _LACKS.items():
        if lacking := [each.course for each in status.courses if lack in each.lacks]:
            say(f"{'Courses' if lacking[1:] else 'Course'} {some(lacking)}: {meaning}")
    if not (is_live or status.set_aside):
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


def some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _add_set_aside(status: Status, connection: Connection, days: Days) -> None:
    held = held_counts(connection)
    for course, _, time, reason in set_aside_courses(connection).values():
        since, events = days.moment(int(time)).isoformat(), held.get(course, 0)
        status.set_aside.append(SetAsideStatus(course, since, reason, events))
        status.findings.append(
            f"Course {course} is set aside since {since}, and raises no alerts. {reason} Events "
            f"held for it: {events:,}. `earlybell courses resume` takes it up again."
        )


def _add_course(
    status: Status,
    connection: Connection,
    history: History,
    is_live: bool,
    directory: Directory,
    now: float,
) -> None:
    course, today = history.name, history.days.of(now)
    rows = connection.execute(select(standings).where(standings.c.course == course)).all()
    enrolled = [row for row in rows if row.enrolled]
    as_of = max((row.as_of for row in rows), default=None)
    run = history.run_on(as_of or today, now)

    def has(kind: Kind) -> bool:
        return bool(len(history.facts.of(kind, 0, float("inf")).rows))

    held = {
        "dates": run.start is not None,
        "roster": any(row.rostered for row in rows),
        "activity": any(row.activity for row in rows),
        "deadlines": has(Kind.DUE),
        "marks": has(Kind.MARKED),
        "outcomes": has(Kind.OUTCOME),
    }
    is_open = select(func.count()).where(cases.c.course == course, cases.c.closed.is_(None))
    own = CourseStatus(
        course,
        is_live,
        iso(as_of) if as_of else None,
        len(enrolled),
        connection.scalar(is_open) or 0,
        [name for name, is_held in held.items() if not is_held],
        sorted(row.student for row in enrolled if held["roster"] and not row.rostered),
        directory.ambiguous(course),
    )
    status.courses.append(own)

    def say(finding: str) -> None:
        status.findings.append(f"Course {course} {finding}")

    if run.end and (as_of or today) >= run.end:
        say(f"ended on {iso(run.end)}, so it raises no alerts.")
    elif run.start and (as_of or today) < run.start:
        say(f"starts on {iso(run.start)}, and raises no alerts before that.")
    elif not is_live and as_of and as_of < today - QUIET_AFTER_DAYS:
        say(f"is known only from files, and stands as of {own.as_of}. Ingest a newer log.")
    if own.unmatched:
        say(f"has unmatched ids, which no roster lists: {some(own.unmatched)}.")
        unseen = sum(row.rostered and not row.activity for row in enrolled)
        if unseen and len(own.unmatched) >= max(LEAST_UNMATCHED, unseen / 2):
            say(
                f"has {unseen:,} students who were never seen. They may be those ids, so they are "
                "not alerted. Add the platform's ids to the roster."
            )
    if own.ambiguous_names:
        say(f"has ambiguous names, which join no ids: {some(own.ambiguous_names)}.")
