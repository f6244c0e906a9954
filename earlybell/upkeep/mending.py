"""Mends the damaged blobs of a course that no worker has in memory."""

import math
from collections.abc import Callable, Iterable, Mapping

from sqlalchemy import Connection, delete, func, select

from earlybell.days import Days
from earlybell.store.cases.casework import CLOSING
from earlybell.store.engine.database import Database
from earlybell.store.schema.core import (
    cases,
    courses,
    day_chunks,
    day_scores,
    fact_chunks,
    held_events,
    standings,
)
from earlybell.store.state.blobs import is_damaged_copy, is_intact, pack
from earlybell.store.state.checkpoints import Checkpoints, save_state
from earlybell.store.state.damage import Damaged, damaged_blobs, replace_blob
from earlybell.store.state.records import RESOLVED, Checkpoint, StoredCourse
from earlybell.streams.core.alerts.caseload import REST_DAYS, OpenCase
from earlybell.streams.core.course import Course, Head
from earlybell.streams.core.history.ledger import clicks_from_ledger
from earlybell.words import plural

_NEVER_AGAIN = {*CLOSING.values()} - {RESOLVED}  # A tutor does not want these raised again.
# Given a course, every value that a backup holds in that course's rows.
Spares = Callable[[str], Iterable[object]]


def mend(database: Database, name: str, spares: Spares | None = None) -> list[Damaged]:
    """Returns the damage that is left. Nothing that it mends loses an event."""
    with database.writing() as connection:
        if spares and (damaged := damaged_blobs(connection, name)):
            _copy_spares(connection, damaged, spares(name))
        for each in damaged_blobs(connection, name):
            if each.column is day_chunks.c.clicks:
                ledger = connection.execute(select(day_chunks.c.ledger).where(*each.row)).one()[0]
                if is_intact(ledger):
                    replace_blob(connection, each, clicks_from_ledger(ledger))
        left = damaged_blobs(connection, name)
        if len(left) != 1 or left[0].column is not courses.c.head:
            return left
        _rebuild_head(connection, Checkpoints(database), Days(database.timezone()), name, True)
    return []


def courses_with_unreadable_ids(database: Database) -> list[str]:
    """Those of which nobody can say who is on them, as their enrolments are damaged."""
    with database.reading() as connection:
        chunks = connection.execute(select(fact_chunks.c.course, fact_chunks.c.facts))
        return sorted({name for name, blob in chunks if not is_intact(blob)})


def cost_of_starting_afresh(database: Database, name: str) -> str:
    """Shows whether the course's files have been ingested again, before its events are dropped."""
    own, held = standings.c, held_events.c
    enrolled = select(func.count()).where(own.course == name, own.enrolled)
    waiting = select(func.count(held.student), func.count(held.student.distinct()))
    with database.reading() as connection:
        students = connection.scalar(enrolled) or 0
        events, named = connection.execute(waiting.where(held.course == name)).one()
    return (
        f"Course {name} has {plural(students, 'student')}. Only its held events would be left: "
        f"{events:,}, about {plural(named, 'student')}. Ingest all its files again first, or "
        "whoever they lack loses their activity, marks and open case."
    )


def start_afresh(database: Database, name: str) -> None:
    """Give up the course's stored events and past scores. Its cases and notes stay."""
    checkpoints, days = Checkpoints(database), Days(database.timezone())
    with database.writing() as connection:
        if connection.scalar(select(courses.c.course).where(courses.c.course == name)):
            for table in fact_chunks, day_chunks, standings:
                connection.execute(delete(table).where(table.c.course == name))
            _rebuild_head(connection, checkpoints, days, name, keep_events=False)
            connection.execute(delete(day_scores).where(day_scores.c.course == name))


def _copy_spares(connection: Connection, damaged: list[Damaged], spares: Iterable[object]) -> None:
    for spare in (each for each in spares if isinstance(each, bytes)):
        for each in damaged:
            if is_damaged_copy(each.blob, spare):
                replace_blob(connection, each, spare)


def _rebuild_head(
    connection: Connection, checkpoints: Checkpoints, days: Days, name: str, keep_events: bool
) -> None:
    """From the tables that repeat what it held. The alert budget and river begin again."""
    row = connection.execute(select(courses).where(courses.c.course == name)).one()
    scored = connection.scalar(
        select(func.max(day_scores.c.day)).where(day_scores.c.course == name)
    )
    head = Head(row.closed, scored, live=row.watched, stale=True)
    stored = checkpoints.course(name) if keep_events else None
    read: Mapping[str, StoredCourse] = {name: stored._replace(head=pack(head))} if stored else {}
    course = Course(name, days, checkpoints, read)
    course.head, history = head, course.history
    if eventful := history.eventful_days():
        history.latest = days.start(eventful[-1])
    head.run = history.run_on(scored or 1, math.inf).first
    for ledger_day in history.ledger.every_day():
        history.other_ids.update(
            origin.course for origin in ledger_day.origins()[0] if origin.course
        )
    for case in connection.execute(select(cases).where(cases.c.course == name)):
        if case.closed is None or case.closed_because in _NEVER_AGAIN:
            own = history.students[history.identities.name_of("student", case.student)]
            head.caseload.adopt(own, OpenCase(case.id, case.day, announced=True))
        elif case.student in history.students:
            until, own = days.of(case.closed) + REST_DAYS, history.students[case.student]
            head.caseload.resting[own] = max(until, head.caseload.resting.get(own, 0))
    course.save(saved := Checkpoint(), stale=True)
    save_state(connection, saved)
