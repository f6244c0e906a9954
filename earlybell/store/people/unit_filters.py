"""Narrows a list to a department, programme, year or group, and says which a row is in."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache, lru_cache

from sqlalchemy import ColumnElement, Connection, select, union_all

from earlybell.store.engine.portable import among, as_stored, gathered
from earlybell.store.people.other_ids import with_other_ids
from earlybell.store.people.reach import Reach
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import aliases, standings
from earlybell.store.schema.structure import placements
from earlybell.units import KINDS, Kind

Id = ColumnElement[str]
Names = dict[Kind, list[str]]
_MOST_GROUPS = 200  # A campus's groups are too many to choose from, but for one course's.


def in_units(chosen: Mapping[Kind, str], course: Id, student: Id) -> list[Condition]:
    """That the enrolment is in each unit that is chosen. An empty name chooses none."""
    return [reach.has(course, student) for reach in unit_reaches(chosen)]


def unit_reaches(chosen: Mapping[Kind, str]) -> list[Reach]:
    return [_reach_of(kind, name) for kind, name in chosen.items() if name]


@lru_cache(256)
def _reach_of(kind: Kind, name: str) -> Reach:
    unit = {"kind": kind, "name": name, "year": ""}
    return Reach(select(*(as_stored(value).label(field) for field, value in unit.items())))


def unit_choices(connection: Connection, viewer: Viewer, course: str | None = None) -> Names:
    """For each kind, the units of the students whom the viewer sees, in one course or in all."""
    own, seen = placements.c, standings.c
    query = select(own.kind, own.name).distinct()
    if not viewer.admin or course:
        place = seen.course, seen.student
        in_course = select(*place).where(seen.course == course, viewer.sees(*place))
        rows = in_course.cte() if course else viewer.reach.standings()
        students = select(rows.c.student).distinct().cte()
        others = select(aliases.c.id).where(
            aliases.c.of == "student", aliases.c.name.in_(select(students))
        )
        courses = with_other_ids(select(rows.c.course).distinct(), "course")
        query = query.where(
            own.student.in_(union_all(select(students), others, select(as_stored("")))),
            (own.course == "") | own.course.in_(select(courses)),
        )
    found = sorted(connection.execute(query).all())
    choices = {kind: [name for own_kind, name in found if own_kind == kind] for kind in KINDS}
    if not course and len(choices["group"]) > _MOST_GROUPS:
        del choices["group"]
    return {kind: names for kind, names in choices.items() if names}


def units_of(
    connection: Connection, enrolments: Collection[tuple[str, str]], kinds: Collection[Kind] = KINDS
) -> dict[tuple[str, str], Names]:
    """By course and student, for enrolments that the caller has found that the viewer sees.

    Enrolments with the same units share one value, which must not be changed.
    """
    own, seen = placements.c, standings.c
    ids = select(seen.student, seen.student.label("listed")).distinct()
    students = with_other_ids(
        ids.where(among(seen.student, {id_ for _, id_ in enrolments})), "student"
    )
    rows = select(own.course, students.c.listed, own.kind, own.name).where(
        own.student == students.c.student
    )
    of_courses = select(own.course, own.student, own.kind, own.name).where(own.student == "")
    placed: defaultdict[tuple[str, str], tuple[tuple[Kind, str], ...]] = defaultdict(tuple)
    for query in rows, of_courses:
        found = with_other_ids(query.where(own.kind.in_(kinds)), "course")
        for course, student, kind, name in gathered(connection, select(found)):
            placed[course, student] += ((kind, name),)

    @cache
    def names_in(units: tuple[tuple[Kind, str], ...]) -> Names:
        names: Names = {}
        for kind, name in sorted(set(units)):
            names.setdefault(kind, []).append(name)
        return names

    return {
        (course, id_): names_in(
            placed.get((course, id_), ()) + placed[course, ""] + placed["", id_]
        )
        for course, id_ in enrolments
    }
