"""Courses that failed, and the events that are held for them."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from earlybell.events import Close, decoder, encoder
from earlybell.identities import Forgotten
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.store.engine.portable import among
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import held_events, set_aside, standings
from earlybell.store.state.identities import read_forgotten
from earlybell.store.state.records import Checkpoint, SetAside


def set_aside_courses(connection: Connection) -> dict[str, SetAside]:
    rows = connection.execute(select(set_aside).order_by(set_aside.c.course))
    return {row.course: SetAside(*row) for row in rows}


def set_aside_for(connection: Connection, viewer: Viewer) -> list[SetAside]:
    """Those that the viewer teaches, or has a student on."""
    found = set_aside_courses(connection)
    if found:  # Nearly always there is none, and every page asks.
        own, course = standings.c, set_aside.c.course
        has_student = exists().where(own.course == course, viewer.sees(own.course, own.student))
        visible = connection.scalars(select(course).where(viewer.teaches(course) | has_student))
        return [found[name] for name in sorted(visible)]
    return []


def held_counts(connection: Connection) -> dict[str, int]:
    query = select(held_events.c.course, func.count()).group_by(held_events.c.course)
    return dict(connection.execute(query).all())


def release(connection: Connection, courses: Collection[str]) -> None:
    for table in (set_aside, held_events) if courses else ():
        connection.execute(delete(table).where(among(table.c.course, courses)))


def save_held(connection: Connection, checkpoint: Checkpoint) -> None:
    release(connection, checkpoint.resumed)
    if checkpoint.held:
        connection.execute(insert(held_events), [each._asdict() for each in checkpoint.held])
    if checkpoint.forgotten:
        _erase_held(connection, read_forgotten(connection))


def _erase_held(connection: Connection, gone: Forgotten) -> None:
    own = held_events.c
    held_for = connection.scalars(select(own.student).where(own.student.is_not(None)).distinct())
    if ids := [id_ for id_ in held_for if id_ in gone]:
        connection.execute(delete(held_events).where(among(own.student, ids)))
    # A course that joins one which is set aside hands over its cases, with their students' ids.
    clock_records = select(own.id, own.event).where(own.source == CLOCK_SOURCE)
    for id_, text in connection.execute(clock_records).all():
        if isinstance(record := decoder.decode(text), Close) and record.cases:
            record.cases = tuple(case for case in record.cases if case[1] not in gone)
            rewrite = update(held_events).where(own.id == id_)
            connection.execute(rewrite.values(event=encoder.encode(record).decode()))
