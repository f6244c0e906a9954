"""The access log: who looked at which student."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from earlybell.store.engine.portable import among
from earlybell.store.schema.core import standings
from earlybell.store.schema.site import viewings


def record_viewing(
    connection: Connection,
    now: float,
    tutor: str,
    what: str,
    course: str | None,
    students: list[str],
) -> None:
    seen = {"time": now, "tutor": tutor, "what": what, "course": course}
    connection.execute(insert(viewings), [seen | {"student": each} for each in students])


def latest_viewings(
    connection: Connection,
    students: Collection[str] | None = None,
    tutor: str | None = None,
    limit: int | None = None,
    offset: int = 0,
    order: tuple[str, bool] | None = None,  # A column, and whether it descends.
) -> list[Row[Any]]:
    """Equals newest first. Version 0.1.0 logged an export for its course, with no student."""
    query = select(viewings).limit(limit).offset(offset)
    if order:
        column = viewings.c[order[0]]
        query = query.order_by((column.desc() if order[1] else column.asc()).nulls_last())
    query = query.order_by(viewings.c.id.desc())
    if students is not None:
        own = select(standings.c.course).where(among(standings.c.student, students))
        whole = viewings.c.student.is_(None) & viewings.c.course.in_(own)
        query = query.where(among(viewings.c.student, students) | whole)
    return list(connection.execute(query.where(viewings.c.tutor == tutor) if tutor else query))
