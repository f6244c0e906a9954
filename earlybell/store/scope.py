"""Whom a person may see. Every query behind a page or the API takes its condition from here."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select, true

from earlybell.store.schema.core import aliases, courses
from earlybell.store.schema.people import course_tutors, personal_tutors

Condition = ColumnElement[bool]


@dataclass(frozen=True)
class Viewer:
    tutor: str
    name: str
    admin: bool

    def teaches(self, course: ColumnElement[str]) -> Condition:
        own = select(course_tutors.c.course).where(course_tutors.c.tutor == self.tutor)
        return true() if self.admin else course.in_(own)

    def sees(self, course: ColumnElement[str], student: ColumnElement[str]) -> Condition:
        """The enrolments of their courses, and every enrolment of their personal tutees."""
        tutees = select(personal_tutors.c.student).where(personal_tutors.c.tutor == self.tutor)
        other_ids = select(aliases.c.id).where(
            aliases.c.of == "student", aliases.c.name.in_(tutees)
        )
        own = student.in_(tutees.union_all(other_ids))
        return true() if self.admin else self.teaches(course) | own

    def may_open(self, connection: Connection, course: str) -> bool:
        named = courses.c.course
        return bool(connection.scalar(select(named).where(named == course, self.teaches(named))))


OPERATOR = Viewer("", "The operator", admin=True)  # Whoever can read the store.
