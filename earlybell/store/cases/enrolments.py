"""Enrolments and courses as they stand, with names, for those who may see them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, Join, func, select

from earlybell.days import iso
from earlybell.store.cases.bands import FLOOR, Bands, read_bands
from earlybell.store.cases.casework import AWAITS_CONTACT, HANDLED_CASES
from earlybell.store.cases.enrolment_status import STATUS, Status
from earlybell.store.cases.present_reasons import reasons_by_kind
from earlybell.store.engine.portable import gathered, has_word, truncated
from earlybell.store.people.known import known
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.people import course_titles, people

RISKIEST_FIRST = standings.c.risk.desc().nulls_last(), standings.c.student, standings.c.course
BY_ID = standings.c.course, standings.c.student
RECORD_FIELDS = (
    *("course", "student", "name", "status", "band", "rank", "risk"),
    *("activity", "last_active", "as_of", "model"),
)
_SMALL_CLASS = 10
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

    @property
    def reasons(self) -> list[str]:
        """Those that hold now, if they have a case or are on the watch list."""
        return [*reasons_by_kind(self.stored_reasons).values()]

    @property
    def band(self) -> str | None:
        return None if self.risk is None else Bands(self.floor).of(self.risk)

    @property
    def calibrated(self) -> bool:
        return is_calibrated(self.model)


class CourseSummary(NamedTuple):
    course: str
    enrolled: int
    high: int
    raised: int
    active: int  # In its last seven days.
    as_of: int
    title: str
    open: int
    waiting: int  # Open cases with no contact yet.

    @property
    def need(self) -> float:
        """The share at high risk, a raised risk counting half. One of two is not yet a pattern."""
        return (self.high + self.raised / 2) / (self.enrolled + _SMALL_CLASS)


class ClassRisks:
    """The risks of everyone enrolled on a course."""

    def __init__(self, connection: Connection, course: str) -> None:
        query = select(truncated(standings.c.risk * _PARTS))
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
    ).select_from(_named_for(viewer))
    query = query.outerjoin(course_titles, course_titles.c.course == standings.c.course)
    query = query.where(viewer.sees(*BY_ID), *conditions).order_by(*order)
    return [Enrolment._make(row) for row in connection.execute(query.limit(limit).offset(offset))]


def enrolment_records(connection: Connection, found: list[Enrolment]) -> list[dict[str, Any]]:
    """As they are exported, with RECORD_FIELDS. A risk that is no probability is left out."""
    classes = {course: ClassRisks(connection, course) for course in {each.course for each in found}}
    records = []
    for each in found:
        values = (
            *(each.course, each.student, each.name, each.status),
            *(each.band, classes[each.course].rank(each.risk)),
            round(each.risk, 6) if each.calibrated and each.risk is not None else None,
            *(each.activity, each.last_active and iso(each.last_active), iso(each.as_of)),
            each.model,
        )
        records.append(dict(zip(RECORD_FIELDS, values, strict=True)))
    return records


def count_enrolments(connection: Connection, viewer: Viewer, *conditions: Condition) -> int:
    query = select(func.count()).select_from(_named_for(viewer))
    return connection.execute(query.where(viewer.sees(*BY_ID), *conditions)).scalar_one()


def _named_for(viewer: Viewer) -> Join:
    theirs = people.c.student == standings.c.student
    return standings.outerjoin(people, theirs & viewer.may_name(*BY_ID))


def _known(field: str, viewer: Viewer) -> ColumnElement[str]:
    return known(field, standings.c.student, viewer.may_name(*BY_ID))


def named_like(viewer: Viewer, text: str) -> Condition:
    """Each word is part of the id or name."""
    whole = standings.c.student + " " + func.coalesce(_known("name", viewer), "")
    found: Condition = whole.is_not(None)
    for word in text.split():
        found &= has_word(whole, word)
    return found


def course_title(connection: Connection, course: str) -> str:
    query = select(course_titles.c.title).where(course_titles.c.course == course)
    return connection.scalar(query) or course


def course_summaries(connection: Connection, viewer: Viewer) -> list[CourseSummary]:
    """A row a course, those in most need first."""
    own, bands = standings.c, read_bands(connection)
    classes = (
        select(
            own.course,
            func.count(own.risk).label("enrolled"),
            func.count().filter(own.risk >= bands.high).label("high"),
            func.count().filter(own.risk >= bands.raised, own.risk < bands.high).label("raised"),
            func.count().filter(own.last_active > own.as_of - 7, own.enrolled).label("active"),
            func.max(own.as_of).label("as_of"),
        )
        .where(viewer.teaches(own.course))
        .group_by(own.course)
        .subquery()
    )
    open_cases = (
        select(
            cases.c.course,
            func.count().label("open"),
            func.count().filter(AWAITS_CONTACT).label("waiting"),
        )
        .select_from(HANDLED_CASES)
        .where(cases.c.closed.is_(None), viewer.teaches(cases.c.course))
        .group_by(cases.c.course)
        .subquery()
    )
    waiting = func.coalesce(open_cases.c.waiting, 0).label("waiting")
    query = (
        select(
            classes,
            func.coalesce(course_titles.c.title, classes.c.course).label("title"),
            *(func.coalesce(open_cases.c.open, 0).label("open"), waiting),
        )
        .outerjoin(open_cases, open_cases.c.course == classes.c.course)
        .outerjoin(course_titles, course_titles.c.course == classes.c.course)
    )
    rows = map(CourseSummary._make, gathered(connection, query))
    return sorted(rows, key=lambda row: (-row.need, -row.waiting, row.course))
