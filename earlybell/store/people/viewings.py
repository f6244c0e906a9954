"""The access log: who looked at which student."""

from typing import Any

from sqlalchemy import Connection, Row, insert, select

from earlybell.store.people.other_ids import student_ids
from earlybell.store.schema.core import standings
from earlybell.store.schema.site import viewings


def record_viewing(
    connection: Connection,
    now: float,
    tutor: str,
    what: str,
    course: str | None,
    students: list[str | None],
) -> None:
    """A student of None stands for everyone on the course."""
    seen = {"time": now, "tutor": tutor, "what": what, "course": course}
    connection.execute(insert(viewings).values([seen | {"student": each} for each in students]))


def latest_viewings(
    connection: Connection,
    student: str | None = None,
    tutor: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Row[Any]]:
    """Newest first. A student's include the exports of their whole courses."""
    query = select(viewings).order_by(viewings.c.id.desc()).limit(limit).offset(offset)
    if student:
        ids = student_ids(connection, student)
        own = select(standings.c.course).where(standings.c.student.in_(ids))
        whole = viewings.c.student.is_(None) & viewings.c.course.in_(own)
        query = query.where(viewings.c.student.in_(ids) | whole)
    return list(connection.execute(query.where(viewings.c.tutor == tutor) if tutor else query))
