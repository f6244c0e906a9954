"""The connectors, and the state of their syncs."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, select, update

from earlybell.errors import EarlybellError
from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.schema.connectors import connector_courses, connectors

Depth = Literal["changes", "everything"]


@dataclass(frozen=True)
class Connector:
    name: str
    platform: str
    address: str
    sealed_token: str = field(default="", repr=False)
    prefix: str = ""
    courses: Sequence[str] = ()
    past_days: int = 180
    pass_percent: float | None = None
    every_minutes: int = 60
    requested: Depth | None = None
    started: float | None = None
    ended: float | None = None
    synced: float | None = None
    done: int = 0
    total: int = 0
    problem: str | None = None

    @property
    def is_syncing(self) -> bool:
        """Also true of a sync whose process died, until another takes it up."""
        return self.started is not None and self.ended is None


class Cursor(NamedTuple):
    """How far one course has been read."""

    read: float = 0.0
    next_due: float | None = None
    is_final: bool = False
    digests: Mapping[str, str] = {}
    problem: str | None = None


def all_connectors(connection: Connection) -> list[Connector]:
    rows = connection.execute(select(connectors).order_by(connectors.c.name)).mappings()
    return [Connector(**{**row, "courses": tuple(json.loads(row["courses"]))}) for row in rows]


def connector_named(connection: Connection, name: str) -> Connector:
    for connector in all_connectors(connection):
        if connector.name == name:
            return connector
    raise EarlybellError(f"There is no connector {name}. `earlybell connectors` lists them.")


def insert_connector(connection: Connection, connector: Connector) -> None:
    row = asdict(connector) | {"courses": json.dumps(connector.courses)}
    connection.execute(connectors.insert().values(row))


def change_connector(connection: Connection, name: str, **values: object) -> None:
    if "courses" in values:
        values["courses"] = json.dumps(values["courses"])
    changed = connection.execute(update(connectors).where(connectors.c.name == name).values(values))
    if not changed.rowcount:
        connector_named(connection, name)


def remove_connector(connection: Connection, name: str) -> None:
    connector_named(connection, name)
    connection.execute(delete(connectors).where(connectors.c.name == name))
    forget_cursors(connection, name)


def read_cursors(connection: Connection, name: str) -> dict[str, Cursor]:
    rows = connection.execute(
        select(connector_courses).where(connector_courses.c.connector == name)
    )
    return {
        row.course: Cursor(
            row.read, row.next_due, row.is_final, json.loads(row.digests), row.problem
        )
        for row in rows
    }


def save_cursors(connection: Connection, name: str, cursors: Mapping[str, Cursor]) -> None:
    rows = [
        (name, course, own.read, own.next_due, own.is_final, json.dumps(own.digests), own.problem)
        for course, own in cursors.items()
    ]
    put(connection, connector_courses, rows)


def forget_cursors(connection: Connection, name: str) -> None:
    connection.execute(delete(connector_courses).where(connector_courses.c.connector == name))


def clear_problems_but(connection: Connection, name: str, courses: Collection[str]) -> None:
    """A course that is no longer read has no problem."""
    others = connector_courses.c.connector == name, ~among(connector_courses.c.course, courses)
    connection.execute(update(connector_courses).where(*others).values(problem=None))


def course_problems(connection: Connection, name: str) -> dict[str, list[str]]:
    """Each problem, with the platform's ids of the courses that have it."""
    own, found = connector_courses.c, dict[str, list[str]]()
    query = select(own.problem, own.course).where(
        connector_courses.c.connector == name, own.problem.is_not(None)
    )
    for problem, course in connection.execute(query.order_by(own.course)):
        found.setdefault(problem, []).append(course)
    return found
