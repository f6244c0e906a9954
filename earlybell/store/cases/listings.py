"""What people and other programs are shown: students and alerts, as plain values."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select

from earlybell.days import Days, iso
from earlybell.store.cases.bands import Bands, read_bands
from earlybell.store.cases.casework import Case, find_cases
from earlybell.store.cases.enrolment_status import STATUS
from earlybell.store.cases.enrolments import known_day
from earlybell.store.cases.lifetimes import IS_BY_HAND
from earlybell.store.people.known import names_of
from earlybell.store.people.scope import OPERATOR
from earlybell.store.schema.core import cases, outbox, standings
from earlybell.words import shown_id

_OF_A_STUDENT = (
    *("course", "student", "enrolled", "risk", "activity", "band", "rank", "status"),
    *("disengaging", "last_active", "as_of", "model", "attendance"),
    *("next_deadline", "next_due"),
)
_OF_AN_ALERT = (
    *("id", "course", "student", "time", "risk", "reasons", "kind", "band", "status"),
    *("closed", "closed_because", "model"),
)
STUDENT_FIELDS, ALERT_FIELDS = (*_OF_A_STUDENT, "name"), (*_OF_AN_ALERT, "name")
UNSENT_AT_ONCE = 1000
_LAST_DAY = date.max.toordinal()


def students(
    connection: Connection, courses: Sequence[str] = (), today: int = _LAST_DAY
) -> list[dict[str, Any]]:
    """By course, the highest risk first."""
    return _with_names(connection, list(_students(connection, courses, today)))


def _students(
    connection: Connection, courses: Sequence[str], today: int
) -> Iterator[dict[str, Any]]:
    own, bands = standings.c, read_bands(connection)
    highest_first = own.risk.desc().nulls_last()
    rank = func.rank().over(partition_by=own.course, order_by=highest_first)
    query = select(
        *(own.course, own.student, own.enrolled, own.risk, own.activity, rank, STATUS),
        *(own.disengaging, own.last_active, own.as_of, own.model, own.attendance),
        *(own.next_deadline, own.next_due),
    ).order_by(own.course, highest_first, own.student)
    rows = connection.execute(query.where(own.course.in_(courses)) if courses else query)
    written = cache(iso)
    for course, student, here, risk, clicks, place, status, *rest in rows:
        disengaging, last_active, as_of, model, attendance, deadline, due = rest
        active = known_day(last_active, today)
        values = (
            *(course, student, here, round(risk, 6) if here else None, clicks),
            *((bands.of(risk), place) if here else (None, None)),
            *(status, round(disengaging, 6) if here else None),
            *(active and written(active), written(as_of), model),
            attendance and round(attendance, 6),
            *(deadline and round(deadline, 6), due and written(due)),
        )
        yield dict(zip(_OF_A_STUDENT, values, strict=True))


def alerts(
    connection: Connection, days: Days, courses: Sequence[str] = (), only_open: bool = False
) -> list[dict[str, Any]]:
    """Oldest first."""
    conditions: list[ColumnElement[bool]] = [cases.c.course.in_(courses)] if courses else []
    if only_open:
        conditions.append(cases.c.closed.is_(None))
    return _with_names(connection, _alerts(connection, days, [*conditions, ~IS_BY_HAND]))


def unsent(
    connection: Connection, days: Days, destination: str, partitions: Sequence[int]
) -> list[dict[str, Any]]:
    due = select(outbox.c.alert).where(
        outbox.c.destination == destination, outbox.c.partition.in_(partitions)
    )
    return _alerts(connection, days, [cases.c.id.in_(due.limit(UNSENT_AT_ONCE))])


def mark_sent(connection: Connection, destination: str, ids: Sequence[str]) -> None:
    sent = delete(outbox).where(
        outbox.c.destination == destination, outbox.c.alert == bindparam("sent")
    )
    connection.execute(sent, [{"sent": each} for each in ids])


def alert_record(case: Case, days: Days) -> dict[str, Any]:
    def written(instant: float) -> str:
        return days.moment(int(instant)).isoformat()

    values = (
        *(case.id, case.course, case.student, written(case.time), round(case.risk, 6)),
        *(case.first_reasons, case.kind, Bands(case.floor).of(case.risk)),
        *(("closed", written(case.closed)) if case.closed else ("open", None)),
        *(case.closed_because, case.model),
    )
    return dict(zip(_OF_AN_ALERT, values, strict=True))


def _alerts(
    connection: Connection, days: Days, conditions: list[ColumnElement[bool]]
) -> list[dict[str, Any]]:
    return [alert_record(case, days) for case in find_cases(connection, OPERATOR, *conditions)]


def _with_names(connection: Connection, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Only for those whose id was made by earlybell, and so does not say who they are."""
    students = {row["student"] for row in rows}
    names = names_of(connection, {id_ for id_ in students if not shown_id(id_)})
    for row in rows:
        row["name"] = names.get(row["student"])
    return rows
