"""Cases that a person opens: a tutor who is worried, or a student who asks for help."""

import secrets
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, insert, select

from earlybell.errors import FieldError
from earlybell.store.cases.casework import (
    ASKED_FOR_HELP,
    Action,
    NotVisibleError,
    Step,
    record_step,
)
from earlybell.store.cases.returns import bring_back, read_by_people
from earlybell.store.engine.database import put
from earlybell.store.people.other_ids import student_ids
from earlybell.store.people.scope import OPERATOR, Viewer
from earlybell.store.schema.core import cases, outbox, standings
from earlybell.store.schema.referrals import opened_by_tutors
from earlybell.store.schema.site import handling
from earlybell.store.state.records import BY_HAND, Worsening

# By kind. What the person wrote is in the case's first step, which no message quotes.
_REASONS = {"concern": "a tutor has raised a concern", "asked_for_help": ASKED_FOR_HELP}


def open_by_hand(
    connection: Connection,
    viewer: Viewer,
    course: str,
    student: str,
    why: str,
    now: float,
    today: int,
) -> str:
    """Returns the id of the new case. Only a person closes it."""
    standing, present = _enrolment(connection, viewer, course, student)
    if present:
        raise FieldError("case", "This student has an open case in that course already.")
    if not why.strip():
        raise FieldError("note", "Say in the note what the concern is.")
    id_ = _open(connection, standing, "concern", now, today)
    record_step(connection, viewer, (course, standing.student, id_), Step(Action.OPEN, why), now)
    return id_


def ask_for_help(
    connection: Connection,
    course: str,
    student: str,
    message: str,
    now: float,
    today: int,
    destinations: Sequence[str],
) -> str:
    """Opens a case, or brings the open one back, and tells the tutors. Returns its id."""
    standing, id_ = _enrolment(connection, OPERATOR, course, student)
    if id_:
        bring_back(connection, [Worsening(id_, now, ASKED_FOR_HELP)], destinations, 0, now)
    else:
        id_ = _open(connection, standing, "asked_for_help", now, today)
        put(connection, outbox, [(to, id_, 0) for to in read_by_people(destinations)])
    step = Step(Action.ASK_FOR_HELP, message)
    record_step(connection, OPERATOR, (course, standing.student, id_), step, now)
    return id_


def _enrolment(
    connection: Connection, viewer: Viewer, course: str, student: str
) -> tuple[Row[Any], str | None]:
    """Its standing, and the id of its open case."""
    own, ids = standings.c, student_ids(connection, student)
    query = select(standings).where(own.course == course, own.student.in_(ids))
    if not (found := connection.execute(query.where(viewer.sees(own.course, own.student))).first()):
        raise NotVisibleError
    theirs = cases.c.course == course, cases.c.student.in_(ids)
    return found, connection.scalar(select(cases.c.id).where(*theirs, cases.c.closed.is_(None)))


def _open(connection: Connection, standing: Row[Any], kind: str, now: float, today: int) -> str:
    id_, reasons = BY_HAND + secrets.token_hex(10), msgspec.json.encode([_REASONS[kind]]).decode()
    about = {"id": id_, "course": standing.course, "student": standing.student}
    state = {"risk": standing.risk or 0, "model": standing.model, "kind": kind, "reasons": reasons}
    connection.execute(insert(cases).values(**about, **state, day=today, time=now))
    connection.execute(insert(handling).values(alert=id_, shown=now))
    put(connection, opened_by_tutors, [(id_,)], replace=False)
    return id_
