"""A simulated campus in term, with names, departments, tutors, heads, cases and referrals."""

import random
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, func, select, update

from benchmarks import exports
from earlybell.days import DAY_SECONDS
from earlybell.events import AnyEvent, Attendance, CourseDates, Outcome, encoder
from earlybell.intake.files import ingest_paths
from earlybell.intake.options import read_options
from earlybell.producers.publisher import Backfill
from earlybell.producers.simulator import Campus, Fate, SimulatedCourse
from earlybell.settings import Settings
from earlybell.store.cases.referrals import refer
from earlybell.store.engine.database import put, read_meta, write_meta
from earlybell.store.people.accounts import add_account, grant
from earlybell.store.people.scope import OPERATOR
from earlybell.store.people.units import UnitGrant, add_unit_grants, place
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.referrals import team_members, teams
from earlybell.store.schema.site import handling
from earlybell.units import Place, Unit
from earlybell.workspace import Workspace

SOURCE = "benchmark"
DAYS_IN, CLASS_SIZE = 21, 50
TUTEES, FACULTY = 500, 20_000  # Students.
LAW, LLB = "Law", "LLB"
REFERRALS, TEAM = 500, "Wellbeing"


@contextmanager
def campus_in(
    folder: Path, enrolments: int, days: int = DAYS_IN, courses: int = 0, clicks_a_day: int = 0
) -> Iterator[tuple[Workspace, list[SimulatedCourse]]]:
    """A copy of it, and its courses. Each size is made once."""
    original, built = _made(
        enrolments, days, courses or max(1, enrolments // CLASS_SIZE), clicks_a_day
    )
    shutil.copytree(original.name, folder / "data")
    with Workspace(settings_for(folder / "data")) as workspace:
        yield workspace, built


@cache
def _made(*sizes: int) -> tuple[TemporaryDirectory, list[SimulatedCourse]]:
    folder = TemporaryDirectory()
    with Workspace(settings_for(Path(folder.name))) as workspace:
        return folder, fill(workspace, *sizes)


def settings_for(folder: Path) -> Settings:
    return Settings(data=folder, kafka=None, database=None, retrain_hours=0)


def fill(
    workspace: Workspace, enrolments: int, days: int, courses: int, clicks_a_day: int = 0
) -> list[SimulatedCourse]:
    """Returns the courses, the largest first. A store that was filled before is left as it is."""
    now = time.time()
    with workspace.database.writing() as connection:
        kept = read_meta(connection, SOURCE)
        start = kept or str(date.fromordinal(workspace.days.of(now)) - timedelta(days))
        write_meta(connection, SOURCE, start)
    campus = Campus(
        date.fromisoformat(start),
        workspace.days,
        courses=courses,
        weeks=max(12, days // 7 + 2),
        enrolments=enrolments,
        clicks_a_day=clicks_a_day,  # With 0, each visit is one click, which is quicker to make.
        attendance=bool(clicks_a_day),
    )
    built = sorted(campus.build(), key=lambda course: -len(course.students))
    if not kept:
        backfill = Backfill(workspace.log, SOURCE, workspace.days)
        for events in campus.events(last=days):
            backfill.publish([each for each in events if each.time.timestamp() <= now])
        backfill.close(now, 0)
        with TemporaryDirectory() as folder:
            exports.as_csv(lambda _: roster(built), path := Path(folder, "roster.csv"), 0)
            ingest_paths(workspace, [path], read_options(workspace.settings))
        with workspace.database.writing() as connection:
            give_access(connection, built)
        with Workspace(workspace.settings) as scoring:  # It holds the agents' lock until it closes.
            scoring.process_journal()
        with workspace.database.writing() as connection:
            leave_cases_waiting(connection, now - 30 * DAY_SECONDS)
    return built


def roster(courses: list[SimulatedCourse]) -> exports.Rows:
    """As a real one does, it gives each student other ids, and each course a tutor."""
    yield "course", "student", "role", "name", "email", "moodle_id", "personal_tutor", "gender"
    for at, course in enumerate(courses):
        yield course.name, f"T{at}", "tutor", f"Tutor {at}", f"t{at}@example.edu", "", "", ""
        for id_ in course.students:
            number = int(id_.partition("-")[2])
            contact = f"Student {id_}", f"{id_}@example.edu", number + 10
            adviser, gender = f"T{number % len(courses)}", "fmx"[number % 41 // 20]
            yield course.name, id_, "student", *contact, adviser, gender


def give_access(connection: Connection, courses: list[SimulatedCourse]) -> None:
    """Each head has 20,000 students: one by her department's courses, one by her programme."""
    students = sorted({student for course in courses for student in course.students})
    random.Random(0).shuffle(students)
    size, placed, in_law = min(FACULTY, len(students) // 2), {}, set[str]()
    for at, course in enumerate(courses):
        is_law = len(in_law) < size and at % 2 == 0
        in_law.update(course.students * is_law)
        placed[Place("department", course.name, "")] = [LAW if is_law else f"School {at % 20}"]
    for at, student in enumerate(students):
        placed[Place("programme", "", student)] = [LLB if at < size else f"BSc {at % 50}"]
        placed[Place("year", "", student)] = [str(1 + at % 3)]
    for course in courses[:50]:
        for at, student in enumerate(course.students):
            placed[Place("group", course.name, student)] = [f"G{at // 25}"]
    place(connection, placed)
    for login in "administrator", "tutor", "adviser", "head", "director":
        add_account(connection, login, admin=login == "administrator")
    grant(connection, "tutor", [course.name for course in courses[:5]], [])
    grant(connection, "adviser", [], students[:TUTEES])
    heads = (
        UnitGrant("head", Unit("department", LAW)),
        UnitGrant("director", Unit("programme", LLB)),
    )
    add_unit_grants(connection, heads)


def leave_cases_waiting(connection: Connection, since: float) -> None:
    """Every case is overdue, which is the slowest for a head, and some are with a team."""
    connection.execute(update(handling).values(shown=since))
    put(connection, teams, [(TEAM,)], replace=False)
    put(connection, team_members, [("administrator", TEAM, True)])
    waiting = select(cases.c.id).where(cases.c.closed.is_(None)).order_by(cases.c.id)
    for id_ in connection.scalars(waiting.limit(REFERRALS)).all():
        refer(connection, OPERATOR, id_, TEAM, "Please call.", since)


def register(places: list[tuple[str, str]], when: datetime) -> list[Attendance]:
    """One class for each course and student, which one in seven missed."""
    return [
        Attendance(
            id=f"class-{when.date()}-{student}",
            time=when,
            course=course,
            student=student,
            status="present" if number % 7 else "absent",
        )
        for number, (course, student) in enumerate(places)
    ]


def has_attendance(workspace: Workspace, enrolments: int) -> bool:
    """Whether about so many standings have a rate. A class that few came to gives none."""
    with workspace.database.reading() as connection:
        return connection.scalar(select(func.count(standings.c.attendance))) >= 0.99 * enrolments


def enrolments_in(courses: list[SimulatedCourse]) -> list[tuple[str, str]]:
    return [(course.name, student) for course in courses for student in course.students]


def write_results(path: Path, courses: list[SimulatedCourse]) -> Path:
    """Events that end the term yesterday, and say who passed."""
    now, events = datetime.now(UTC), list[AnyEvent]()
    dates = {"start": now.date() - timedelta(DAYS_IN), "end": now.date() - timedelta(1)}
    for course in courses:
        head = {"time": now, "course": course.name}
        events.append(CourseDates(id="ended", **head, **dates))
        events += [
            Outcome(id=f"result-{id_}", **head, student=id_, passed=bool(fate == Fate.THRIVES))
            for id_, fate in zip(course.students, course.fates, strict=True)
        ]
    path.write_bytes(encoder.encode_lines(events))
    return path
