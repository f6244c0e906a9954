"""Who may see whom. Pages, exports, the API, assignees and e-mail all take their rule from here.

A grant holds for every id that is joined to its own. It is never rewritten, so undoing a join
undoes what the join let people see.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    exists,
    or_,
    select,
    true,
    tuple_,
    union,
)
from sqlalchemy.sql import CompoundSelect, Select

from earlybell.store.engine.portable import as_stored, has_row
from earlybell.store.people.grants import GRANT_TABLES, subjects
from earlybell.store.people.naming import is_named_in
from earlybell.store.people.other_ids import ids_of, under_every_id
from earlybell.store.people.reach import Reach, is_in_unit, is_of_year
from earlybell.store.schema.core import cases, courses, standings
from earlybell.store.schema.people import course_tutors
from earlybell.store.schema.referrals import TEAM_ACTIONS, TEAM_NOTE, referrals, team_members
from earlybell.store.schema.site import accounts, steps
from earlybell.store.schema.structure import placements, unit_tutors

Condition = ColumnElement[bool]
Rows = Select[*tuple[Any, ...]]
ADMINISTRATORS = select(accounts.c.tutor).where(accounts.c.admin, ~accounts.c.disabled)
_DISABLED = select(accounts.c.tutor).where(accounts.c.disabled)
_ANY = standings.alias()
_LEADING = "department", "programme"


@dataclass(frozen=True)
class Viewer:
    tutor: str
    name: str
    admin: bool

    @property
    def reach(self) -> Reach:
        """All that they see, unless they are an administrator."""
        return _granted(self.tutor)

    @property
    def reach_of_units(self) -> Reach:
        return _reach_of_units(self.tutor)

    @property
    def reach_as_head(self) -> Reach:
        """Their departments and programmes."""
        return _reach_of_units(self.tutor, _LEADING)

    def teaches(self, course: ColumnElement[str]) -> Condition:
        """Whether they have the whole course."""
        return true() if self.admin else course.in_(select(_granted(self.tutor).courses))

    def opens(self, course: ColumnElement[str]) -> Condition:
        """Whether they have the course's page. It shows only the students whom they see."""
        if self.admin:
            return true()
        in_a_unit = self.reach_of_units.has(_ANY.c.course, _ANY.c.student)
        return self.teaches(course) | has_row(_ANY, _ANY.c.course == course, in_a_unit)

    def sees(self, course: ColumnElement[str], student: ColumnElement[str]) -> Condition:
        """Their courses, their students in other courses, their tutees, and their units."""
        return true() if self.admin else _granted(self.tutor).has(course, student)

    def leads(self, course: ColumnElement[str], student: ColumnElement[str]) -> Condition:
        """Whether the enrolment is in a department or programme that they have."""
        return true() if self.admin else self.reach_as_head.has(course, student)

    def may_name(self, course: ColumnElement[str], student: ColumnElement[str]) -> Condition:
        """Whether an enrolment that they see comes with the student's name and address."""
        if self.admin:
            return true()
        return is_named_in(course, student) | _granted(self.tutor).has_student(student)

    def may_open(self, connection: Connection, course: str) -> bool:
        named = courses.c.course
        return bool(connection.scalar(select(named).where(named == course, self.opens(named))))

    def has_whole(self, connection: Connection, course: str) -> bool:
        return bool(connection.scalar(select(self.teaches(as_stored(course)))))

    def has_grants(self, connection: Connection, *tables: Table) -> bool:
        """In any of these tables, whether or not they name anybody yet."""
        held = (exists().where(table.c.tutor == self.tutor) for table in tables)
        return self.admin or bool(connection.scalar(select(or_(*held))))

    def is_leader(self, connection: Connection) -> bool:
        own = unit_tutors.c
        leading = exists().where(own.tutor == self.tutor, own.kind.in_(_LEADING))
        return self.admin or bool(connection.scalar(select(leading)))

    def is_in(self, team: ColumnElement[str]) -> Condition:
        """Being an administrator makes nobody a member."""
        return team.in_(select(team_members.c.team).where(team_members.c.tutor == self.tutor))

    def sees_case(self) -> Condition:
        """Of `cases`. A team sees a case, but not its enrolment, while its referral is open."""
        return self.sees(cases.c.course, cases.c.student) | cases.c.id.in_(self._referred_now())

    def sees_referral(self) -> Condition:
        """Of `referrals` joined to `cases`. A team keeps the record of one that it has closed."""
        is_theirs = self.is_in(referrals.c.team) & ~referrals.c.withdrawn
        return self.sees(cases.c.course, cases.c.student) | is_theirs

    def sees_step(self) -> Condition:
        """Of `steps`. A note that is kept to a team is for that team alone."""
        own, sent = steps.c, referrals.alias().c
        is_of_a_team = own.action.in_(TEAM_ACTIONS)
        had = select(sent.alert, sent.team).where(self.is_in(sent.team), ~sent.withdrawn)
        is_open_to_them = (own.action != TEAM_NOTE) | self.is_in(own.detail)
        return (
            (self.sees(own.course, own.student) & is_open_to_them)
            | (~is_of_a_team & own.alert.in_(self._referred_now()))
            | (is_of_a_team & tuple_(own.alert, own.detail).in_(had))
        )

    def _referred_now(self) -> Select[str]:
        sent = referrals.alias().c
        return select(sent.alert).where(self.is_in(sent.team), sent.closed.is_(None))


class _Courier(Viewer):
    """Sees every case, but writes to the course's tutors, so names only whom they may."""

    def may_name(self, course: ColumnElement[str], student: ColumnElement[str]) -> Condition:
        return is_named_in(course, student)


OPERATOR = Viewer("", "The operator", admin=True)  # Whoever can read the store.
COURIER = _Courier("", "The courier", admin=True)


def with_whole_course(connection: Connection, course: str) -> set[str]:
    """The logins that have it under any of its ids, by its own grant or by a department's."""
    ids, placed = ids_of(course, "course"), placements.c
    teaching = select(course_tutors.c.tutor).where(course_tutors.c.course.in_(ids))
    leading = select(unit_tutors.c.tutor).where(
        is_in_unit(unit_tutors),
        unit_tutors.c.year == "",
        placed.student == "",
        placed.course.in_(ids),
    )
    return set(connection.scalars(union(teaching, leading)))


def tutors_of(enrolments: Rows, with_heads: bool = True) -> CompoundSelect[*tuple[Any, ...]]:
    """`sees` the other way round: each row with each `tutor` who sees its `course` and `student`.

    Administrators count only by their grants, and the disabled not at all. Heads are those who
    have a department, a programme or a year.
    """
    found, placed = under_every_id(enrolments), placements.c
    by_grant = (
        select(found, table.c.tutor).where(
            *(table.c[of] == found.c[of] for of in subjects(table)),
            table.c.tutor.not_in(_DISABLED),
        )
        for table in GRANT_TABLES
    )
    by_unit = (
        select(found, unit_tutors.c.tutor).where(
            *(placed.course == course, placed.student == student),
            *(is_in_unit(unit_tutors), is_of_year(unit_tutors.c.year, found.c.student)),
            true() if with_heads else placed.kind == "group",
            unit_tutors.c.tutor.not_in(_DISABLED),
        )
        for course, student in (
            (found.c.course, found.c.student),
            (found.c.course, ""),
            ("", found.c.student),
        )
    )
    return union(*by_grant, *by_unit)


@lru_cache(256)  # The query, not its answer. A statement that uses it twice then runs it once.
def _granted(tutor: str) -> Reach:
    by_grant = (
        select(*(table.c.get(of, as_stored("")).label(of) for of in ("course", "student"))).where(
            table.c.tutor == tutor
        )
        for table in GRANT_TABLES
    )
    return Reach(select(unit_tutors).where(unit_tutors.c.tutor == tutor), *by_grant)


@lru_cache(256)
def _reach_of_units(tutor: str, kinds: tuple[str, ...] = ()) -> Reach:
    units = select(unit_tutors).where(unit_tutors.c.tutor == tutor)
    return Reach(units.where(unit_tutors.c.kind.in_(kinds)) if kinds else units)
