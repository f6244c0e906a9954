"""A set of enrolments as SQL, which holds for every id that is joined to a course or a student.

A faculty may have 20,000 enrolments, each placed in it by its own row of a roster. To list them
under every id is slow, so `has` lists only their courses, and then asks about each row. Students
who are placed as a whole, as in a programme, may be on any course.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

from sqlalchemy import CTE, ColumnElement, FromClause, Select, case, select, tuple_, union_all

from earlybell.store.engine.portable import as_stored, has_row
from earlybell.store.people.other_ids import under_every_id, with_later_ids, with_other_ids
from earlybell.store.schema.core import aliases, standings
from earlybell.store.schema.structure import placements

Id = ColumnElement[str]
Condition = ColumnElement[bool]
Rows = Select[*tuple[Any, ...]]
_AFTER_EVERY_ID = "\U0010ffff"


class Reach:
    def __init__(self, units: Rows, *grants: Rows) -> None:
        """`units` has `kind`, `name` and `year`, and `course` unless any will do for a group.

        `grants` have `course` and `student`, of which an empty one stands for all.
        """
        chosen, placed = units.subquery(), placements.c
        year = chosen.c.year
        self._placed = select(placed.course, placed.student).where(is_in_unit(chosen))
        self._of_the_year = is_of_year(year, placed.student)
        whole_courses = self._placed.where(placed.student == "", year == "")
        places = union_all(whole_courses, *grants).cte()
        own = places.c
        self.courses = with_other_ids(select(own.course).where(own.student == ""), "course")
        tutees = select(own.student).where(own.course == "")
        self._tutees = with_other_ids(tutees, "student")
        members = self._placed.where(placed.course == "", self._of_the_year)
        # Under the ids that standings have. A programme's other ids would be too many to list.
        listed = with_later_ids(members.with_only_columns(placed.student))
        self.students = union_all(select(self._tutees), select(listed)).cte()
        # The units in which students are placed with all their courses.
        self._of_students = (
            select(chosen.c.kind, chosen.c.name, year)
            .where(has_row(placements, is_in_unit(chosen), placed.course == ""))
            .cte()
        )
        self._granted = under_every_id(select(places).where(own.course != "", own.student != ""))
        # Courses of which it has those of a year, and those of which it has the students placed.
        of_a_year = self._placed.where(placed.student == "", year != "")
        self._years = with_other_ids(of_a_year.with_only_columns(placed.course, year), "course")
        parts = self._placed.where(placed.course != "", placed.student != "").with_only_columns(
            placed.course, placed.course.label("placed"), placed.kind, placed.name, year
        )
        self._parts = with_other_ids(parts.distinct(), "course")

    def has(self, course: Id, student: Id) -> Condition:
        return _has(self, course, student)

    def has_student(self, student: Id) -> Condition:
        """Whether it has them with all their courses."""
        return _has_student(self, student)

    def _student_condition(self, student: Id) -> Condition:
        return student.in_(select(self._tutees)) | _under_any_id(student, self._is_member)

    def _condition(self, course: Id, student: Id) -> Condition:
        own, has_members = self._granted, select(self._of_students).exists()
        in_part = union_all(select(self._years.c.course), select(self._parts.c.course))
        first_course = select(as_stored("")).where(has_members).scalar_subquery()
        # In each of these three, the first half is only there so that an index can be used.
        is_granted = student.in_(select(own.c.student)) & tuple_(course, student).in_(select(own))
        is_placed = course.in_(in_part) & self._places(course, student)
        is_member = course.between(first_course, _AFTER_EVERY_ID) & _under_any_id(
            student, self._is_member
        )
        is_whole = course.in_(select(self.courses)) | student.in_(select(self._tutees))
        return is_whole | is_granted | is_placed | is_member

    @cached_property
    def enrolments(self) -> CTE:
        """Those that `courses` and `students` leave out, under the ids that standings have."""
        placed, seen = placements.c, standings.alias().c
        single = self._placed.where(placed.course != "", placed.student != "", self._of_the_year)
        of_a_year = select(seen.course, seen.student).where(
            seen.course.in_(select(self._years.c.course)), self._places(seen.course, seen.student)
        )
        return union_all(select(with_later_ids(single)), select(self._granted), of_a_year).cte()

    def standings(self) -> CTE:
        """The `course` and `student` of them all, some twice. To ask about each row is slower."""
        own = standings.alias().c
        rows = select(own.course, own.student)
        return union_all(
            rows.where(own.course.in_(select(self.courses))),
            rows.where(own.student.in_(select(self.students))),
            rows.where(tuple_(own.course, own.student).in_(select(self.enrolments))),
        ).cte()

    def _is_member(self, id_: Id) -> Condition:
        """Whether the student is placed in one of the units with all their courses."""
        unit, placed = self._of_students.alias(), placements.alias()
        is_in = placed.c.kind == unit.c.kind, placed.c.name == unit.c.name
        is_placed = has_row(placed, *is_in, placed.c.course == "", placed.c.student == id_)
        return has_row(unit, is_placed, is_of_year(unit.c.year, id_))

    def _places(self, course: Id, student: Id) -> Condition:
        return _under_any_id(student, lambda id_: self._places_id(course, id_))

    def _places_id(self, course: Id, id_: Id) -> Condition:
        placed, years = placements.alias(), placements.alias()

        def is_in_part(year: Id) -> Condition:
            own = placed.c
            part = tuple_(course, own.course, own.kind, own.name, year)
            return has_row(
                placed, own.student == id_, own.course != "", part.in_(select(self._parts))
            )

        year = years.c.name
        is_their_year = years.c.student == id_, years.c.course == "", years.c.kind == "year"
        is_wanted = tuple_(course, year).in_(select(self._years)) | is_in_part(year)
        return is_in_part(as_stored("")) | has_row(years, *is_their_year, is_wanted)


_has = lru_cache(256)(Reach._condition)  # Building it costs more than running it.
_has_student = lru_cache(256)(Reach._student_condition)


def is_in_unit(units: FromClause) -> Condition:
    """Joins `placements` to rows that name units."""
    placed, unit = placements.c, units.c
    is_same = (placed.kind == unit.kind) & (placed.name == unit.name)
    if "course" not in unit:
        return is_same
    # Only a group has a course. As a range, the index serves both.
    last = case((unit.kind == "group", unit.course), else_=_AFTER_EVERY_ID)
    return is_same & placed.course.between(unit.course, last)


def is_of_year(year: Id, student: Id) -> Condition:
    """Everyone is of an empty year."""
    years = placements.alias()
    own = years.c
    return (year == "") | has_row(
        years, own.kind == "year", own.name == year, own.course == "", own.student == student
    )


def _under_any_id(student: Id, holds: Callable[[Id], Condition]) -> Condition:
    one = select(student.label("student")).correlate_except(None)
    ids = with_other_ids(one, "student", nesting=True)
    return holds(student) | (_has_used_another_id(student) & has_row(ids, holds(ids.c.student)))


def _has_used_another_id(student: Id) -> Condition:
    """False for most, whose other ids are only an address or a platform's, and lead no further."""
    other, further, placed = aliases.alias(), aliases.alias(), placements.alias()
    is_join = other.c.of == "student", other.c.id != other.c.name
    is_used = has_row(placed, placed.c.student == other.c.id) | has_row(
        further, further.c.of == "student", further.c.name == other.c.id
    )
    return has_row(other, *is_join, other.c.id == student) | has_row(
        other, *is_join, other.c.name == student, is_used
    )
