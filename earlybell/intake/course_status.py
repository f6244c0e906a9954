"""What each course holds and lacks. This is the slow part of `status`: it reads every course."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from earlybell.days import Days, iso
from earlybell.errors import DamagedState
from earlybell.intake.stored import StoredMemory
from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Topic
from earlybell.store.engine.database import Database
from earlybell.store.intake.remembered import courses_with
from earlybell.store.schema.core import cases, courses, standings
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.set_aside import set_aside_courses
from earlybell.streams.core.features.context import LEAST_UNMATCHED
from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.runs import Run

QUIET_AFTER_DAYS = 2
MOST_NAMED = 10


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


class CourseCheck(NamedTuple):
    status: CourseStatus | None  # None if its state is damaged.
    findings: list[str]


class _Counts(NamedTuple):
    """Of a course's standings."""

    as_of: int | None = None
    enrolled: int = 0
    rostered: int = 0
    active: int = 0
    unseen: int = 0  # Enrolled by a roster, and never active.


def check_courses(database: Database, checkpoints: Checkpoints, now: float) -> list[CourseCheck]:
    """By name. Those that are set aside are left out."""
    days = Days(database.timezone())
    directory = Directory(StoredMemory(database, days), now)
    with database.reading() as connection:
        is_live = dict(connection.execute(select(courses.c.course, courses.c.watched)).all())
        in_use = sorted(is_live.keys() - set_aside_courses(connection).keys())
        counted, unlisted = _counts(connection), _unlisted(connection)
        is_open = select(cases.c.course, func.count()).where(cases.c.closed.is_(None))
        open_cases = dict(connection.execute(is_open.group_by(cases.c.course)).all())
        with_names = set(courses_with(connection, Topic.NAME))
    checks = []
    for course, stored in checkpoints.without_clicks(in_use):
        try:
            history = History(course, days, checkpoints, stored)
        except DamagedState as error:
            finding = f"Course {course}: {error} Give its id to `earlybell courses resume`."
            checks.append(CourseCheck(None, [finding]))
            continue
        counts, today = counted.get(course, _Counts()), days.of(now)
        run = history.run_on(counts.as_of or today, now)
        own = CourseStatus(
            course,
            is_live[course],
            iso(counts.as_of) if counts.as_of else None,
            counts.enrolled,
            open_cases.get(course, 0),
            _lacks(history, run, counts),
            sorted(unlisted[course]) if counts.rostered else [],
            directory.ambiguous(course) if course in with_names else [],
        )
        findings = [f"Course {course} {each}" for each in _findings(own, run, counts, today)]
        checks.append(CourseCheck(own, findings))
    return checks


def some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _counts(connection: Connection) -> dict[str, _Counts]:
    own, count = standings.c, func.count()
    query = select(
        own.course,
        func.max(own.as_of),
        count.filter(own.enrolled),
        count.filter(own.rostered),
        count.filter(own.activity != 0),
        count.filter(own.enrolled, own.rostered, own.activity == 0),
    )
    rows = connection.execute(query.group_by(own.course))
    return {course: _Counts(*counts) for course, *counts in rows}


def _unlisted(connection: Connection) -> defaultdict[str, list[str]]:
    own, found = standings.c, defaultdict[str, list[str]](list)
    query = select(own.course, own.student).where(own.enrolled, ~own.rostered)
    for course, student in connection.execute(query):
        found[course].append(student)
    return found


def _lacks(history: History, run: Run, counts: _Counts) -> list[str]:
    def has(kind: Kind) -> bool:
        return bool(len(history.facts.of(kind, 0, float("inf")).rows))

    held = {
        "dates": run.start is not None,
        "roster": counts.rostered,
        "activity": counts.active,
        "deadlines": has(Kind.DUE),
        "marks": has(Kind.MARKED),
        "outcomes": has(Kind.OUTCOME),
    }
    return [name for name, is_held in held.items() if not is_held]


def _findings(own: CourseStatus, run: Run, counts: _Counts, today: int) -> list[str]:
    as_of, unseen, found = counts.as_of, counts.unseen, list[str]()
    say = found.append
    if run.end and (as_of or today) >= run.end:
        say(f"ended on {iso(run.end)}, so it raises no alerts.")
    elif run.start and (as_of or today) < run.start:
        say(f"starts on {iso(run.start)}, and raises no alerts before that.")
    elif not own.live and as_of and as_of < today - QUIET_AFTER_DAYS:
        say(f"is known only from files, which go up to {own.as_of}. Ingest newer ones.")
    if own.unmatched:
        say(f"has unmatched ids, which no roster lists: {some(own.unmatched)}.")
        if unseen and len(own.unmatched) >= max(LEAST_UNMATCHED, unseen / 2):
            say(
                f"has {unseen:,} students who were never seen. They may be those ids, so they are "
                "not alerted. Add the platform's ids to the roster."
            )
    if own.ambiguous_names:
        say(f"has ambiguous names, which join no ids: {some(own.ambiguous_names)}.")
    return found
