"""One course: its activity, the spread of risk, its deadlines and its students."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from earlybell.store.cases import enrolments
from earlybell.store.cases.bands import Bands, read_bands
from earlybell.store.cases.casework import NotVisibleError, find_cases, last_decisions
from earlybell.store.cases.enrolment_status import STATUS, Status
from earlybell.store.cases.enrolments import ClassRisks, find_enrolments
from earlybell.store.engine.portable import among
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import cases, standings
from earlybell.web.classroom import Classroom
from earlybell.web.context import Site, TheSite
from earlybell.web.guard import Tutor
from earlybell.web.rendering import csv_file, last_page, page, page_of, to_page

router = APIRouter()
SPREAD_BINS = 20
OWING_NAMED = 8


class Search(BaseModel):
    id: str
    q: str = Field(default="", max_length=100)
    status: Status | Literal[""] = ""
    owing: str = ""  # An assessment's id: titles may repeat.
    at: int = Field(default=1, ge=1, le=1_000_000)

    def conditions(self, viewer: Viewer, room: Classroom) -> list[Condition]:
        return [
            standings.c.course == self.id,
            *([enrolments.named_like(viewer, self.q)] if self.q else []),
            *([STATUS.in_([self.status])] if self.status else []),
            *([among(standings.c.student, room.markbook.owing(self.owing))] if self.owing else []),
        ]


@router.get("/course")
def show_course(
    request: Request, site: TheSite, viewer: Tutor, search: Annotated[Search, Query()]
) -> Response:
    room = _enter(site, viewer, search.id)
    with site.database.reading() as connection:
        values = course_values(connection, viewer, room, search, **page_of(search.at))
    if search.at > last_page(values["found"]):
        return to_page(request, at=last_page(values["found"]))
    named = [*values["students"], *(own for each in values["deadlines"] for own in each["named"])]
    site.log_viewing(viewer, "course page", [own.student for own in named], search.id)
    return page(request, "course.html", **values)


@router.get("/course.csv")
def export_course(site: TheSite, viewer: Tutor, search: Annotated[Search, Query()]) -> Response:
    room = _enter(site, viewer, search.id)
    with site.database.reading() as connection:
        found = find_enrolments(connection, viewer, *search.conditions(viewer, room))
        records = enrolments.enrolment_records(connection, found)
    site.log_viewing(viewer, "CSV export", [own.student for own in found], search.id)
    name = re.sub(r"[^A-Za-z0-9-]+", "-", search.id)[-80:].strip("-") or "course"
    return csv_file(name, enrolments.RECORD_FIELDS, records)


def course_values(
    connection: Connection,
    viewer: Viewer,
    room: Classroom,
    search: Search,
    limit: int | None = None,
    offset: int = 0,
) -> dict[str, Any]:
    """All that course.html shows. With no limit, every student."""
    chosen, own = search.conditions(viewer, room), standings.c.course == search.id
    students = find_enrolments(connection, viewer, *chosen, limit=limit, offset=offset)
    flagged = among(cases.c.student, (each.student for each in students if each.status == "alert"))
    is_open = cases.c.course == search.id, cases.c.closed.is_(None)
    own_cases = {case.student: case for case in find_cases(connection, viewer, *is_open, flagged)}
    risks = ClassRisks(connection, search.id)
    passed, coming = room.markbook.deadlines()
    most = OWING_NAMED if limit else None
    deadlines = [
        {
            "heading": heading,
            "deadline": deadline,
            "named": find_enrolments(
                connection, viewer, own, among(standings.c.student, deadline.owing), limit=most
            ),
        }
        for heading, deadline in (("Next deadline", coming), ("Last deadline", passed))
        if deadline
    ]
    return {
        "search": search,
        "room": room,
        "title": enrolments.course_title(connection, search.id),
        "class": risks,
        "spread": _spread(risks.risks, read_bands(connection)),
        "open_cases": enrolments.count_enrolments(connection, viewer, own, STATUS.in_(["alert"])),
        "watched": enrolments.count_enrolments(connection, viewer, own, STATUS.in_(["watch"])),
        "deadlines": deadlines,
        "students": students,
        "cases": own_cases,
        "decisions": last_decisions(
            connection, viewer, (each.student for each in students), cases.c.course == search.id
        ),
        "found": enrolments.count_enrolments(connection, viewer, *chosen),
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


def _enter(site: Site, viewer: Viewer, course: str) -> Classroom:
    with site.database.reading() as connection:
        if not viewer.may_open(connection, course):
            raise NotVisibleError
    room = site.classroom(course)
    with site.database.reading() as connection:
        return room.seen_by(connection, viewer)
