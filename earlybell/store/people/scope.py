"""Who may see whom. Pages, exports, the API, assignees and e-mail all take their rule from here.

A grant holds for every id that is joined to its own. It is never rewritten, so undoing a join
undoes what the join let people see.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import CTE, ColumnElement, Connection, Table, select, true, tuple_, union
from sqlalchemy.sql import CompoundSelect, Select

from earlybell.store.people.grants import GRANT_TABLES, subjects
from earlybell.store.people.naming import is_named_in
from earlybell.store.people.other_ids import with_other_ids
from earlybell.store.schema.core import courses
from earlybell.store.schema.people import course_tutors, personal_tutors, student_tutors
from earlybell.store.schema.site import accounts

Condition = ColumnElement[bool]
Rows = Select[*tuple[Any, ...]]
ADMINISTRATORS = select(accounts.c.tutor).where(accounts.c.admin, ~accounts.c.disabled)
_DISABLED = select(accounts.c.tutor).where(accounts.c.disabled)


@dataclass(frozen=True)
class Viewer:
    tutor: str
    name: str
    admin: bool

    def teaches(self, course: ColumnElement[str]) -> Condition:
        return true() if self.admin else course.in_(select(_granted(course_tutors, self.tutor)))

    def sees(self, course: ColumnElement[str], student: ColumnElement[str]) -> Condition:
        """Their courses, their students in other courses, and their personal tutees in any."""
        if self.admin:
            return true()
        tutees, own = (_granted(table, self.tutor) for table in (personal_tutors, student_tutors))
        # The first half is only there so that an index can be used.
        is_own = student.in_(select(own.c.student)) & tuple_(course, student).in_(select(own))
        return self.teaches(course) | student.in_(select(tutees)) | is_own

    def may_name(self, course: ColumnElement[str], student: ColumnElement[str]) -> Condition:
        """Whether an enrolment that they see comes with the student's name and address."""
        if self.admin:
            return true()
        tutees = select(_granted(personal_tutors, self.tutor))
        return is_named_in(course, student) | student.in_(tutees)

    def may_open(self, connection: Connection, course: str) -> bool:
        named = courses.c.course
        return bool(connection.scalar(select(named).where(named == course, self.teaches(named))))


class _Courier(Viewer):
    """Sees every case, but writes to the course's tutors, so names only whom they may."""

    def may_name(self, course: ColumnElement[str], student: ColumnElement[str]) -> Condition:
        return is_named_in(course, student)


OPERATOR = Viewer("", "The operator", admin=True)  # Whoever can read the store.
COURIER = _Courier("", "The courier", admin=True)


def tutors_of(enrolments: Rows) -> CompoundSelect[*tuple[Any, ...]]:
    """`sees` the other way round: each row with each `tutor` who sees its `course` and `student`.

    Administrators count only by their grants, and the disabled not at all.
    """
    found = _under_every_id(enrolments, ["course", "student"])
    return union(
        *(
            select(found, table.c.tutor).where(
                *(table.c[of] == found.c[of] for of in subjects(table)),
                table.c.tutor.not_in(_DISABLED),
            )
            for table in GRANT_TABLES
        )
    )


@lru_cache(1024)  # The query, not its answer. A statement that uses it twice then runs it once.
def _granted(table: Table, tutor: str) -> CTE:
    own = select(*(table.c[of] for of in subjects(table))).where(table.c.tutor == tutor)
    return _under_every_id(own, subjects(table))


def _under_every_id(rows: Rows, columns: list[str]) -> CTE:
    found = with_other_ids(rows, columns[0])
    return _under_every_id(select(found), columns[1:]) if columns[1:] else found
