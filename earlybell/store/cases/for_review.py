"""What a term's review reads besides the courses' state."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, func, select

from earlybell.store.cases.casework import HANDLED_CASES, Action
from earlybell.store.cases.lifetimes import IS_BY_HAND
from earlybell.store.engine.portable import among, gathered
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import cases, courses, fact_chunks
from earlybell.store.schema.site import handling, steps

Rows = Sequence[Sequence[Any]]


class Led(NamedTuple):
    """`Viewer.leads`, for enrolments of earlier runs too, which have no standing to ask about."""

    is_everyone: bool
    courses: Collection[str] = ()
    students: Collection[str] = ()
    enrolments: Collection[tuple[str, str]] = ()
    in_part: Collection[str] = ()  # Courses.

    def opens(self, course: str) -> bool:
        return self.is_everyone or course in self.courses or course in self.in_part

    def has(self, course: str, students: np.ndarray) -> np.ndarray:
        if self.is_everyone or course in self.courses:
            return np.ones(len(students), bool)
        own = [each in self.students or (course, each) in self.enrolments for each in students]
        return np.array(own, bool)


def led_by(connection: Connection, viewer: Viewer) -> Led:
    if viewer.admin:
        return Led(is_everyone=True)
    reach = viewer.reach_as_head
    return Led(
        False,
        set(connection.scalars(select(reach.courses))),
        set(connection.scalars(select(reach.students))),
        {(course, student) for course, student in connection.execute(select(reach.enrolments))},
        set(connection.scalars(select(reach.standings().c.course).distinct())),
    )


def course_editions(connection: Connection) -> dict[str, Hashable]:
    """For each course, a value that changes with its results and its scores."""
    own = fact_chunks.c
    size = select(func.sum(func.length(own.facts))).where(own.course == courses.c.course)
    query = select(courses.c.course, courses.c.closed, size.scalar_subquery())
    return {name: (closed, facts) for name, closed, facts in connection.execute(query)}


def alerts_and_contacts(connection: Connection, names: Collection[str]) -> tuple[Rows, Rows]:
    """(course, student, day, when tutors could first see it, when the agents closed it), and
    (course, student, time).
    """
    shown = func.coalesce(handling.c.shown, cases.c.time)
    alerts = select(cases.c.course, cases.c.student, cases.c.day, shown, handling.c.lapsed)
    alerts = alerts.select_from(HANDLED_CASES)
    contacts = select(steps.c.course, steps.c.student, steps.c.time).where(
        among(steps.c.course, names), steps.c.action == Action.CONTACTED.value
    )
    return (
        gathered(connection, alerts.where(among(cases.c.course, names), ~IS_BY_HAND)),
        gathered(connection, contacts),
    )
