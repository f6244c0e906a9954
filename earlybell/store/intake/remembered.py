"""Keeps what earlier input said that later input needs."""

from collections.abc import Collection, Mapping
from functools import cache
from itertools import compress
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, Select, bindparam, delete, exists, select

from earlybell.store.engine.database import put, read_meta, write_meta
from earlybell.store.engine.portable import among, fits_a_key
from earlybell.store.schema.intake import remembered

_OWN = remembered.c
_KEY = ("topic", "course", "student", "item")
_ROWS_A_FETCH = 10_000
_OF_COURSE = _OWN.course == bindparam("course")
_RECALL = select(_OWN.student, _OWN.item, _OWN.value, _OWN.time).where(
    _OWN.topic == bindparam("topic"), _OF_COURSE
)


def recall(
    connection: Connection, topic: str, course: str
) -> dict[tuple[str, str], tuple[str, float]]:
    """By (student, item): the value, and since when it has held."""
    rows = connection.execute(_RECALL, {"topic": topic, "course": course}).all()
    return {(student, item): (value, time) for student, item, value, time in rows}


def recall_each(
    connection: Connection, courses: Collection[str], topic: str
) -> dict[str, dict[tuple[str, str], tuple[str, float]]]:
    """As `recall`, for each of these courses."""
    found: dict[str, dict[tuple[str, str], tuple[str, float]]] = {course: {} for course in courses}
    query = select(_OWN.course, *_RECALL.selected_columns)
    rows = connection.execute(query.where(_OWN.topic == topic, among(_OWN.course, courses)))
    for some in rows.partitions(_ROWS_A_FETCH):
        for course, student, item, value, time in some:
            found[course][student, item] = value, time
    return found


def students_in(
    connection: Connection, courses: Collection[str], topic: str
) -> dict[str, set[str]]:
    """By course, those of whom something is remembered."""
    found: dict[str, set[str]] = {course: set() for course in courses}
    query = select(_OWN.course, _OWN.student).distinct()
    rows = connection.execute(query.where(_OWN.topic == topic, among(_OWN.course, courses)))
    for course, student in rows.all():
        found[course].add(student)
    return found


def topics_of(connection: Connection, course: str, topics: tuple[str, ...]) -> set[str]:
    """Those of the topics on which something is remembered."""
    found = connection.execute(_has_each(topics), {"course": course}).one()
    return set(compress(topics, found))


@cache
def _has_each(topics: tuple[str, ...]) -> Select[*tuple[Any, ...]]:
    return select(*(exists().where(_OWN.topic == topic, _OF_COURSE) for topic in topics))


def courses_with(connection: Connection, topic: str) -> list[str]:
    return list(connection.scalars(select(_OWN.course).where(_OWN.topic == topic).distinct()))


def remember(
    connection: Connection,
    changes: Mapping[tuple[Any, str], Mapping[tuple[str, str], tuple[str, float] | None]],
) -> None:
    """Changes are keyed by (topic, course), and then by (student, item). None deletes."""
    rows, gone = [], []
    for topic, course in sorted(changes):  # Rows go in far quicker in the order of their keys.
        own, name = changes[topic, course], str(topic)
        for key in sorted(own):
            if not (held := own[key]):
                gone.append(dict(zip(_KEY, (name, course, *key), strict=True)))
            elif fits_a_key(whole := (name, course, *key)):
                rows.append(whole + held)
    put(connection, remembered, rows)
    if gone:
        one = (_OWN[name] == bindparam(name) for name in _KEY)
        connection.execute(delete(remembered).where(*one), gone)
    if changes:
        mark_changed(connection)


def mark_changed(connection: Connection) -> None:
    write_meta(connection, "remembered", uuid4().hex)


def edition(connection: Connection) -> str | None:
    """Differs after each change, so that a process can tell when its copy is stale."""
    return read_meta(connection, "remembered")
