"""What intake's own tables hold of a person or a course, and its erasure."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, select

from earlybell.store.intake.remembered import mark_changed
from earlybell.store.schema.intake import remembered
from earlybell.store.state.editions import mark_ended

_OWN = remembered.c
# In these topics the item, or the value, is another id of the row's person.
_ITEM_IS_ID, _VALUE_IS_ID = "link", "listed"


def every_id(connection: Connection, ids: Collection[str]) -> set[str]:
    """These ids, and the others that rosters and platforms have given the same person."""
    listed = (_OWN.topic == _VALUE_IS_ID) & _OWN.student.in_(ids)
    found = {*ids, *connection.scalars(select(_OWN.value).where(listed))}
    others = (_OWN.topic == _VALUE_IS_ID) & _OWN.value.in_(found)
    return found | set(connection.scalars(select(_OWN.student).where(others)))


def held_on(connection: Connection, ids: Collection[str]) -> dict[str, list[dict[str, Any]]]:
    rows = connection.execute(select(remembered).where(_about(connection, ids))).mappings()
    return {"remembered": [dict(row) for row in rows]}


def erase(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(delete(remembered).where(_about(connection, ids)))
    mark_changed(connection)
    mark_ended(connection, "sight")
    mark_ended(connection, "records")


def clear_course(connection: Connection, course: str) -> None:
    """Other ids of its students stay: they belong to the person, and `erase` removes them."""
    named = _OWN.topic.in_(("assignment", "course id")) & (_OWN.value == course)
    connection.execute(delete(remembered).where((_OWN.course == course) | named))
    mark_changed(connection)


def _about(connection: Connection, ids: Collection[str]) -> ColumnElement[bool]:
    own = every_id(connection, ids) - {""}
    return _OWN.student.in_(own) | ((_OWN.topic == _ITEM_IS_ID) & _OWN.item.in_(own))
