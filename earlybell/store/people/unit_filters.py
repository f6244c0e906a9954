"""Narrows a list to a department, programme, year or group, and says which a row is in."""

from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, select

from earlybell.store.engine.portable import among
from earlybell.store.people.other_ids import with_other_ids
from earlybell.store.people.scope import Condition, Reach, Viewer
from earlybell.store.schema.core import standings
from earlybell.store.schema.structure import placements
from earlybell.units import KINDS, Kind

Id = ColumnElement[str]
Names = dict[Kind, list[str]]


def in_units(chosen: Mapping[Kind, str], course: Id, student: Id) -> list[Condition]:
    """That the enrolment is in each unit that is chosen. An empty name chooses none."""
    own = placements.c
    rows = select(own.course, own.student)
    return [
        Reach.of(rows.where(own.kind == kind, own.name == name)).has(course, student)
        for kind, name in chosen.items()
        if name
    ]


def unit_choices(connection: Connection, viewer: Viewer, course: str | None = None) -> Names:
    """For each kind, the units of the students whom the viewer sees. Groups only in a course."""
    own, seen = placements.c, standings.c
    query = select(own.kind, own.name).distinct()
    if not viewer.admin or course:
        visible = select(seen.course, seen.student).where(viewer.sees(seen.course, seen.student))
        rows = (visible.where(seen.course == course) if course else visible).cte()
        query = query.where(
            own.student.in_(
                select(rows.c.student).union(select(own.student).filter_by(student=""))
            ),
            (own.course == "") | own.course.in_(select(rows.c.course)),
        )
    found = sorted(connection.execute(query).all())
    return {kind: names for kind in KINDS if (names := [n for k, n in found if k == kind])}


def units_of(
    connection: Connection, enrolments: Collection[tuple[str, str]]
) -> dict[tuple[str, str], Names]:
    """By course and student, for enrolments that the caller has found that the viewer sees."""
    own, seen = placements.c, standings.c
    ids = select(seen.student, seen.student.label("listed")).distinct()
    students = with_other_ids(
        ids.where(among(seen.student, {id_ for _, id_ in enrolments})), "student"
    )
    rows = select(own.course, students.c.listed, own.kind, own.name).where(
        own.student == students.c.student
    )
    of_courses = select(own.course, own.student, own.kind, own.name).where(own.student == "")
    placed: dict[tuple[str, str], set[tuple[Kind, str]]] = {}
    for query in rows, of_courses:
        for course, student, kind, name in connection.execute(
            select(with_other_ids(query, "course"))
        ):
            placed.setdefault((course, student), set()).add((kind, name))
    found: dict[tuple[str, str], Names] = {}
    for course, student in enrolments:
        names = found[course, student] = {}
        places = (course, student), (course, ""), ("", student)
        for kind, name in sorted({each for at in places for each in placed.get(at, ())}):
            names.setdefault(kind, []).append(name)
    return found
