"""Enrolments and courses as they stand, with names, for those who may see them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, Join, func, select

from earlybell.days import iso
from earlybell.store.cases.bands import FLOOR, Bands
from earlybell.store.cases.enrolment_status import STATUS, Status
from earlybell.store.cases.present_reasons import reasons_by_kind
from earlybell.store.engine.portable import gathered, truncated
from earlybell.store.people.known import known
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import standings
from earlybell.store.schema.people import course_titles, people
from earlybell.store.state.records import LIKELY_TO_MISS

RISKIEST_FIRST = standings.c.risk.desc().nulls_last(), standings.c.student, standings.c.course
BY_ID = standings.c.course, standings.c.student
RECORD_FIELDS = (
    *("course", "student", "name", "status", "band", "rank", "risk"),
    *("activity", "last_active", "as_of", "model"),
)
_PARTS = 10**9  # Risks are ranked as whole numbers, which JSON carries exactly.


class Enrolment(NamedTuple):
    course: str
    student: str
    enrolled: bool
    risk: float | None
    activity: int
    last_active: int | None
    as_of: int
    model: str
    floor: float  # Of alerts, from which the bands follow.
    name: str | None
    email: str | None
    title: str
    status: Status
    stored_reasons: str | None
    attendance: float | None
    missed: int | None  # Pieces of work.
    next_deadline: float | None  # The chance that they miss it: 0 once it is handed in.
    next_due: int | None  # Its day.

    @property
    def reasons(self) -> list[str]:
        """Those that hold now, if they have a case or are on the watch list."""
        return [*reasons_by_kind(self.stored_reasons).values()]

    @property
    def is_flagged(self) -> bool:
        """They have an open case, and a reason still holds."""
        return self.status == "alert" and bool(self.reasons)

    @property
    def band(self) -> str | None:
        return None if self.risk is None else Bands(self.floor).of(self.risk)

    @property
    def calibrated(self) -> bool:
        return is_calibrated(self.model)

    @property
    def is_deadline_at_risk(self) -> bool:
        return (self.next_deadline or 0) >= LIKELY_TO_MISS

    @property
    def probability(self) -> float | None:
        """A risk that only ranks is left out."""
        return round(self.risk, 6) if self.calibrated and self.risk is not None else None


class ClassRisks:
    """The risks of everyone enrolled on a course, or of those who meet some conditions."""

    def __init__(self, connection: Connection, course: str, *conditions: Condition) -> None:
        query = select(truncated(standings.c.risk * _PARTS)).where(*conditions)
        query = query.where(standings.c.course == course, standings.c.risk.is_not(None))
        self._parts = np.sort([parts for (parts,) in gathered(connection, query)])
        self.risks, self.size = self._parts / _PARTS, len(self._parts)

    def rank(self, risk: float | None) -> int | None:
        """1 is the highest. Equal risks share a rank."""
        if risk is None:
            return None
        return 1 + self.size - int(self._parts.searchsorted(int(risk * _PARTS), "right"))


def is_calibrated(model: str) -> bool:
    """The starter model's risk ranks students; it is not their chance of failing here."""
    return not model.startswith("starter")


def find_enrolments(
    connection: Connection,
    viewer: Viewer,
    *conditions: Condition,
    order: Sequence[ColumnElement[Any]] = RISKIEST_FIRST,
    limit: int | None = None,
    offset: int = 0,
) -> list[Enrolment]:
    query = select(
        *(standings.c[name] for name in Enrolment._fields[:8]),
        *(FLOOR, _known("name", viewer), _known("email", viewer)),
        func.coalesce(course_titles.c.title, standings.c.course),
        *(STATUS, standings.c.reasons),
        *(standings.c[name] for name in Enrolment._fields[14:]),
    ).select_from(_named_for(viewer))
    query = query.outerjoin(course_titles, course_titles.c.course == standings.c.course)
    query = query.where(viewer.sees(*BY_ID), *conditions).order_by(*order)
    return [Enrolment._make(row) for row in connection.execute(query.limit(limit).offset(offset))]


def known_day(last_active: int | None, today: int) -> int | None:
    """Activity that is dated after today does not say when a student was last active."""
    return last_active if last_active and last_active <= today else None


def enrolment_records(
    connection: Connection, found: list[Enrolment], today: int
) -> list[dict[str, Any]]:
    """As the API gives them."""
    classes = {course: ClassRisks(connection, course) for course in {each.course for each in found}}
    records = []
    for each in found:
        active = known_day(each.last_active, today)
        values = (
            *(each.course, each.student, each.name, each.status),
            *(each.band, classes[each.course].rank(each.risk)),
            each.probability,
            *(each.activity, active and iso(active), iso(each.as_of)),
            each.model,
        )
        more = {
            "attendance": each.attendance,
            "work_owed": each.missed,
            "next_due": each.next_due and iso(each.next_due),
            "next_deadline": each.next_deadline and round(each.next_deadline, 6),
            "next_deadline_at_risk": each.is_deadline_at_risk,
        }
        records.append(dict(zip(RECORD_FIELDS, values, strict=True)) | more)
    return records


def _named_for(viewer: Viewer) -> Join:
    theirs = people.c.student == standings.c.student
    return standings.outerjoin(people, theirs & viewer.may_name(*BY_ID))


def _known(field: str, viewer: Viewer) -> ColumnElement[str]:
    return known(field, standings.c.student, viewer.may_name(*BY_ID))


def course_title(connection: Connection, course: str) -> str:
    query = select(course_titles.c.title).where(course_titles.c.course == course)
    return connection.scalar(query) or course
