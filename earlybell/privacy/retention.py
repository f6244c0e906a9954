"""Clears the courses, and the logs of access and rejections, that are past the retention period."""

import asyncio
import logging
import time
import uuid
from collections.abc import Collection

from sqlalchemy import Connection, delete, func, select

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.events import Clear
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.privacy.erasure import scrub, wait_until
from earlybell.privacy.person import BY_STUDENT
from earlybell.producers.publisher import publish
from earlybell.store.engine.portable import among
from earlybell.store.intake import privacy as intake_privacy
from earlybell.store.people.other_ids import ids_of
from earlybell.store.schema.core import (
    aliases,
    cases,
    courses,
    day_chunks,
    held_events,
    rejections,
    standings,
)
from earlybell.store.schema.lti import lti_members
from earlybell.store.schema.people import (
    course_titles,
    course_tutors,
    grant_origins,
    student_tutors,
)
from earlybell.store.schema.site import steps, viewings
from earlybell.store.schema.structure import placements, unit_tutors
from earlybell.store.tidying import tidy
from earlybell.streams.core.blame import describe, is_a_courses_fault
from earlybell.streams.core.course import Course
from earlybell.streams.core.history.history import stored_students
from earlybell.workspace import Workspace

EVERY_SECONDS = 6 * 3600
_IDS_TO_A_STATEMENT = 1000

logger = logging.getLogger(__name__)


def expired_courses(workspace: Workspace, days_kept: int, now: float) -> list[str]:
    """Those whose end, and whose last event, are both longer ago than the period."""
    cutoff = workspace.days.of(now) - days_kept
    last_event = select(func.max(day_chunks.c.day)).where(day_chunks.c.course == courses.c.course)
    quiet = select(courses.c.course).where(last_event.scalar_subquery() < cutoff)
    with workspace.database.reading() as connection:
        # A course with events held for it is not quiet, whatever its stored state says.
        quiet = quiet.where(courses.c.course.not_in(select(held_events.c.course)))
        names = list(connection.scalars(quiet.order_by(courses.c.course)))

    def is_over(name: str) -> bool:
        try:
            run = Course(name, workspace.days, workspace.checkpoints).history.runs()[-1]
        except Exception as error:
            if not is_a_courses_fault(error):
                raise
            logger.error("Retention passes over course %r. %s", name, describe(error))
            return False
        return (run.end or run.start or 0) < cutoff

    return list(filter(is_over, names))


def apply_retention(
    workspace: Workspace, days_kept: int, now: float, run_agents: bool = True
) -> list[str]:
    """Returns the courses cleared. Inside a server, the agents are running already."""
    names = expired_courses(workspace, days_kept, now)
    with workspace.database.writing() as connection:
        for log in viewings, rejections:
            connection.execute(delete(log).where(log.c.time < now - days_kept * DAY_SECONDS))
    clear_courses(workspace, names, now, run_agents)
    return names


def clear_courses(
    workspace: Workspace, names: list[str], now: float, run_agents: bool = True
) -> None:
    """Deletes all that is held of them, and of the students who are on no other course."""
    checkpoints = workspace.checkpoints
    # This comes first: once a course's state is gone, nothing says who was on it.
    leaving = _students_of(workspace, names)
    others = {*checkpoints.course_names(), *checkpoints.set_aside_courses()} - {*names}
    staying = _students_of(workspace, others) if names else set()
    with workspace.database.writing() as connection:
        _clear_rows(connection, names, leaving, staying)
    moment = workspace.days.moment(now)
    records = [Clear(id=uuid.uuid4().hex, time=moment, course=name) for name in names]
    publish(workspace.log, CLOCK_SOURCE, records)
    if run_agents:
        workspace.process_journal()
    wait_until(
        lambda: set(names).isdisjoint(checkpoints.course_names()),
        "No worker has cleared the courses yet. Start one, and run this again.",
    )
    scrub(workspace)


async def keep_to_retention(workspace: Workspace, days_kept: int | None) -> None:
    """With no period, only what has no reason to stay is deleted."""

    def clear() -> list[str]:
        with workspace.database.exclusively("retention") as has_turn:
            if not has_turn:
                return []
            with workspace.database.writing() as connection:
                tidy(connection, time.time())
            return apply_retention(workspace, days_kept, time.time(), False) if days_kept else []

    while True:
        try:
            if names := await asyncio.to_thread(clear):
                logger.info("Retention has ended for %d courses, which are cleared.", len(names))
        except EarlybellError as error:
            logger.error("%s", error)
        await asyncio.sleep(EVERY_SECONDS)


def _students_of(workspace: Workspace, names: Collection[str]) -> set[str]:
    ids = {
        id_
        for _, stored in workspace.checkpoints.without_clicks(list(names))
        for id_ in stored_students(stored.facts)
    }
    with workspace.database.reading() as connection:
        for table in standings, held_events:  # The facts may be damaged, or behind.
            own = select(table.c.student).where(among(table.c.course, names))
            ids.update(filter(None, connection.scalars(own.distinct())))
    identities = workspace.checkpoints.refresh_identities()
    return {identities.name_of("student", id_) for id_ in ids}


def _clear_rows(
    connection: Connection, names: list[str], leaving: set[str], staying: set[str]
) -> None:
    # Cases and notes stay under the course id that they began with.
    every_name = [id_ for name in names for id_ in connection.scalars(ids_of(name, "course"))]
    of_access = course_tutors, student_tutors, grant_origins, placements, unit_tutors
    for table in cases, steps, course_titles, lti_members, *of_access:
        connection.execute(delete(table).where(among(table.c.course, every_name)))
    for name in names:
        intake_privacy.clear_course(connection, name)
    if gone := sorted(leaving - staying):
        for table in set(BY_STUDENT) - {viewings}:
            connection.execute(delete(table).where(among(table.c.student, gone)))
        for start in range(0, len(gone), _IDS_TO_A_STATEMENT):
            intake_privacy.erase(connection, gone[start : start + _IDS_TO_A_STATEMENT])
        theirs = aliases.c.of == "student", among(aliases.c.name, gone)
        connection.execute(delete(aliases).where(*theirs))
