"""One course: its activity, the spread of risk, its deadlines, its students and their work."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import Connection

from earlybell.store.cases.bands import Bands, read_bands
from earlybell.store.cases.casework import NotVisibleError, find_cases, last_decisions
from earlybell.store.cases.enrolments import BY_ID, ClassRisks, course_title, find_enrolments
from earlybell.store.engine.portable import among
from earlybell.store.people.scope import Viewer
from earlybell.store.people.unit_filters import in_units, unit_choices, units_of
from earlybell.store.schema.core import cases, standings
from earlybell.units import Kind
from earlybell.web.classroom import Classroom
from earlybell.web.context import TheSite
from earlybell.web.guard import Tutor
from earlybell.web.pages.course_tables import CourseTables, keyed
from earlybell.web.rendering import page
from earlybell.web.student_lists import chosen_units

router = APIRouter()
SPREAD_BINS = 20
OWING_NAMED = 8
GRID_COLUMNS, REPORT_GRID_COLUMNS = 30, 120  # At a time: a course may have thousands.


@router.get("/course")
@router.get("/course.csv")
def show_course(
    request: Request,
    site: TheSite,
    viewer: Tutor,
    id: str,
    grid_from: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    query = dict(request.query_params) | (
        {"csv": "list"} if request.url.path.endswith(".csv") else {}
    )
    with site.database.reading() as connection:
        if not viewer.may_open(connection, id):
            raise NotVisibleError
        values = course_values(
            connection, viewer, id, site.classroom(id), site.clock(), query, grid_from
        )
    tables = values["students"], values["grid"]
    if exported := [each for each in tables if each.is_export]:
        site.log_listing(viewer, "course page", exported[0], id)
    else:
        rows = [each.rows for each in tables] + [each["named"] for each in values["deadlines"]]
        site.log_viewing(viewer, "course page", [own.student for each in rows for own in each], id)
    return page(request, "course.html", **values)


def course_values(
    connection: Connection,
    viewer: Viewer,
    course: str,
    room: Classroom,
    now: float,
    query: Mapping[str, str] | None = None,
    grid_from: int = 0,
    only: Mapping[Kind, str] | None = None,
) -> dict[str, Any]:
    """All that course.html shows. With no query, it is for a report, of all or `only` some."""
    is_report, units = query is None, only or chosen_units(query or {})
    narrowed = viewer.sees(*BY_ID), *in_units(units, *BY_ID)
    everyone = find_enrolments(connection, viewer, standings.c.course == course, *narrowed[1:])
    risks = ClassRisks(connection, course, *narrowed)
    room = room.seen_by(connection, viewer, *narrowed[1:])
    if not room.has_risks:
        everyone.sort(key=lambda own: own.status != "alert")
    choices, markbook = unit_choices(connection, viewer, course), room.markbook
    tables = CourseTables(course, room, everyone, risks, choices, room.days.of(now), is_report)

    name = re.sub(r"[^A-Za-z0-9-]+", "-", course)[-80:].strip("-") or "course"
    width = REPORT_GRID_COLUMNS if is_report else GRID_COLUMNS
    first = min(grid_from, max(0, markbook.assessments - 1))
    work = keyed(markbook.grid(slice(first, first + width)))
    students = tables.of_students(name).listing(query or {}, everyone, is_report)
    enrolled = [own for own in everyone if own.enrolled and work]
    grid = tables.of_work(work, name).listing(query or {}, enrolled, is_report)

    shown, here = [own.student for own in students.rows], cases.c.course == course
    is_open = here, cases.c.closed.is_(None), among(cases.c.student, shown)
    tables.cases = {case.student: case for case in find_cases(connection, viewer, *is_open)}
    tables.decisions = last_decisions(connection, viewer, shown, here)
    tables.units = units_of(connection, [(course, student) for student in shown])

    passed, coming = markbook.deadlines()
    most = None if is_report else OWING_NAMED
    rates = [own.attendance for own in everyone if own.enrolled and own.attendance is not None]
    return {
        "course": course,
        "room": room,
        "title": course_title(connection, course),
        "units": units,
        "class": risks,
        "spread": _spread(risks.risks, read_bands(connection)),
        "statuses": Counter(own.status for own in everyone),
        "attendance": np.mean(rates) if rates else None,
        "deadlines": [
            {
                "heading": heading,
                "deadline": deadline,
                "named": [own for own in everyone if own.student in owing][:most],
                "at_risk": sum(
                    own.student in owing and own.next_due == deadline.day
                    for own in everyone
                    if deadline.is_coming and tables.next_deadline(own) == "at risk"
                ),
            }
            for heading, deadline in (("Next deadline", coming), ("Last deadline", passed))
            if deadline
            for owing in [set(deadline.owing)]
        ],
        "tables": tables,
        "students": students,
        "grid": grid,
        "work": work,
        "grid_from": first,
        "grid_width": width,
    }


def _spread(risks: np.ndarray, bands: Bands) -> dict[str, list[int]]:
    """Each band's bins, of about equal width. No bin lies across an edge."""
    edges = pairwise((0, bands.raised, bands.high, 1))
    return {
        name: np.histogram(
            risks[risks < (end if end < 1 else np.inf)],
            max(1, round(SPREAD_BINS * (end - first))),
            (first, end),
        )[0].tolist()
        for name, (first, end) in zip(("low", "raised", "high"), edges, strict=True)
    }
