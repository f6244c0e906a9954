"""Everyone whom a viewer may see, a row a person, made only of the enrolments that they see."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, func, select, true

from earlybell.store.cases.casework import Action
from earlybell.store.cases.census import Census, most
from earlybell.store.cases.enrolment_status import HAS_OPEN_CASE, IS_WATCHED, flagged_for
from earlybell.store.engine.portable import gathered
from earlybell.store.people.other_ids import with_other_ids
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.site import steps

CURRENT_DAYS = 14  # A course last scored this long before the person's others is a past one.
_LATELY_DAYS = 7


class Person(NamedTuple):
    student: str
    risk: float | None  # The highest in their current courses.
    change: float | None  # Of that highest risk, over a week.
    attendance: float | None  # The mean of their current courses that keep a register.
    courses: int  # The current ones.
    silent: int  # In how many of them.
    active_elsewhere: int  # 1 if they are silent in some, and lately active in another.
    missed: int | None  # Pieces of work, in their current courses.
    deadline: int | None  # The first day on which work that is at risk is due.
    last_active: int | None  # In any course.
    in_future: int  # 1 if a course has activity of theirs that is dated after today.
    as_of: int | None  # The latest day on which a course of theirs was scored.


_FRACTIONS = "risk", "change", "attendance"


class Persons:
    """For each field of `Person`, an array over all the census's students. NaN stands for None."""

    def __init__(self, census: Census, chosen: np.ndarray, today: int) -> None:
        self._students, size = census.students, len(census.students)
        person = census.person[chosen]

        def column(name: str) -> np.ndarray:
            return np.asarray(census.columns[name][chosen])

        def highest(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
            return most(person[counts], values[counts], size)

        def count(counts: np.ndarray) -> np.ndarray:
            return np.bincount(person[counts], minlength=size)

        def total(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            known = counts & ~np.isnan(values)
            sums, number = np.bincount(person[known], values[known], size), count(known)
            return np.where(number, sums, np.nan), number

        self.is_listed = np.bincount(person, minlength=size) > 0
        as_of, is_enrolled = column("as_of"), column("enrolled") == 1
        self.as_of = highest(as_of, is_enrolled)
        is_current = is_enrolled & (as_of >= self.as_of[person] - CURRENT_DAYS)
        self.courses = count(is_current)

        risk, earlier = column("risk"), column("earlier")
        has_risk = is_current & census.is_informed[census.course[chosen]]
        self.risk = highest(risk, has_risk)
        # If their riskiest course is new, a rise would only say that they have joined it.
        is_comparable = highest(risk, has_risk & ~np.isnan(earlier)) == self.risk
        self.change = np.where(is_comparable, self.risk - highest(earlier, has_risk), np.nan)

        last_active = column("last_active")
        self.last_active = highest(last_active, last_active <= today)
        self.in_future = count(last_active > today) > 0
        self.silent = count(is_current & (column("is_silent") == 1))
        # It takes activity elsewhere to be partly silent: a course with no feed shows none.
        is_active = self.last_active > self.as_of - _LATELY_DAYS
        self.active_elsewhere = is_active & (self.silent > 0) & (self.silent < self.courses)

        rates, registers = total(column("attendance"), is_current)
        self.attendance = rates / np.maximum(registers, 1)
        self.missed = total(column("missed"), is_current)[0]
        deadline = column("deadline")
        self.deadline = -highest(-deadline, is_current & (deadline >= today))

    def at(self, places: np.ndarray) -> Iterator[Person]:
        def plain(name: str) -> list[float | None]:
            kind = float if name in _FRACTIONS else int
            values = getattr(self, name)[places].tolist()
            return [None if math.isnan(value) else kind(value) for value in values]

        columns = self._students[places], *map(plain, Person._fields[1:])
        return map(Person._make, zip(*columns, strict=True))


def last_contacts(connection: Connection, viewer: Viewer) -> dict[str, float]:
    """By every id of the student, when a tutor last noted a contact that the viewer may see."""
    noted = (
        select(steps.c.student, func.max(steps.c.time).label("time"))
        .where(steps.c.action == Action.CONTACTED.value)
        .where(viewer.sees(steps.c.course, steps.c.student))
        .group_by(steps.c.student)
    )
    contacts = with_other_ids(select(noted.subquery()), "student")
    query = select(contacts.c.student, func.max(contacts.c.time)).group_by(contacts.c.student)
    return {row[0]: row[1] for row in gathered(connection, query)}


def with_open_cases(connection: Connection, viewer: Viewer, *conditions: Condition) -> set[str]:
    """The conditions are on `standings`, as are those of `watched`."""
    has_one = standings.c.student.in_(select(cases.c.student).where(cases.c.closed.is_(None)))
    is_seen = viewer.sees(standings.c.course, standings.c.student)
    return _enrolled(connection, is_seen, has_one, HAS_OPEN_CASE, *conditions)


def watched(connection: Connection, viewer: Viewer, *conditions: Condition) -> set[str]:
    return _enrolled(connection, flagged_for(viewer), IS_WATCHED, ~HAS_OPEN_CASE, *conditions)


def _enrolled(connection: Connection, *conditions: Condition) -> set[str]:
    own = standings.c
    query = select(own.student).where(own.enrolled == true())
    return {student for (student,) in gathered(connection, query.where(*conditions))}
