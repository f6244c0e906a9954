"""Every course at a glance."""

from operator import attrgetter

import numpy as np
from fastapi import APIRouter, Request, Response

from earlybell.store.cases.census import Census
from earlybell.store.cases.course_summaries import CourseSummary, course_summaries
from earlybell.web.context import TheSite
from earlybell.web.guard import Tutor
from earlybell.web.rendering import page
from earlybell.web.student_lists import chosen_units, unit_filters
from earlybell.web.table import Column, Table

router = APIRouter()


def _columns(census: Census) -> list[Column[CourseSummary]]:
    clicked = census.course[~np.isnan(census.columns["last_active"])]
    with_activity = {census.courses[at] for at in np.flatnonzero(np.bincount(clicked)).tolist()}

    def active_share(row: CourseSummary) -> float | None:
        """A course with only a register or a gradebook has no share, rather than one of 0."""
        return row.active / row.enrolled if row.enrolled and row.course in with_activity else None

    return [
        Column("title", "Course", attrgetter("title"), also={"course": attrgetter("course")}),
        Column("enrolled", "Enrolled", attrgetter("enrolled"), "number"),
        Column("active_last_week", "Active in the last week", active_share, "share"),
        Column(
            *("high", "Risk", attrgetter("high")),
            order=attrgetter("need"),
            high_first=True,
            also={"raised": attrgetter("raised")},
        ),
        Column("open_cases", "Open cases", attrgetter("open"), "number"),
        Column("not_contacted", "Not yet contacted", attrgetter("waiting"), "number"),
        Column("as_of", "As of", attrgetter("as_of"), "day"),
    ]


@router.get("/campus")
def show_campus(request: Request, site: TheSite, viewer: Tutor) -> Response:
    units = chosen_units(request.query_params)
    with site.database.reading() as connection:
        census = site.census()
        summaries = course_summaries(connection, viewer, census, units)
        choices = site.unit_choices(connection, viewer)
    table = Table(
        *("courses", "Courses", "/campus", _columns(census), unit_filters(choices)),
        text=lambda row: f"{row.title} {row.course}",
        search_label="Title or id",
    )
    courses = table.listing(request.query_params, summaries)
    counted = courses.searched(summaries)
    return page(request, "campus.html", courses=courses, counted=counted, units=units)
