"""Keeps what earlier input said that later input needs."""

from collections.abc import Mapping
from functools import cache
from itertools import compress
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, Select, bindparam, delete, exists, select

from earlybell.store.engine.database import put, read_meta, write_meta
from earlybell.store.engine.portable import fits_a_key
from earlybell.store.schema.intake import remembered

_OWN = remembered.c
_KEY = ("topic", "course", "student", "item")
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
    connection: Connection, changes: Mapping[tuple[str, str, str, str], tuple[str, float] | None]
) -> None:
    """Changes are keyed by (topic, course, student, item). None deletes."""
    rows = [key + held for key, held in changes.items() if held and fits_a_key(key)]
    put(connection, remembered, rows)
    if gone := [dict(zip(_KEY, key, strict=True)) for key, held in changes.items() if not held]:
        one = (_OWN[name] == bindparam(name) for name in _KEY)
        connection.execute(delete(remembered).where(*one), gone)
    if changes:
        mark_changed(connection)


def mark_changed(connection: Connection) -> None:
    write_meta(connection, "remembered", uuid4().hex)


def edition(connection: Connection) -> str | None:
    """Differs after each change, so that a process can tell when its copy is stale."""
    return read_meta(connection, "remembered")
