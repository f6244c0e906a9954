"""Every course at a glance."""

from operator import attrgetter

from fastapi import APIRouter, Request, Response

from earlybell.store.cases.course_summaries import CourseSummary, course_summaries
from earlybell.web.context import TheSite
from earlybell.web.guard import Tutor
from earlybell.web.rendering import page
from earlybell.web.student_lists import chosen_units, unit_filters
from earlybell.web.table import Column, Table

router = APIRouter()
_COLUMNS: list[Column[CourseSummary]] = [
    Column("title", "Course", attrgetter("title"), also={"course": attrgetter("course")}),
    Column("enrolled", "Enrolled", attrgetter("enrolled"), "number"),
    Column(
        *("active_last_week", "Active in the last week"),
        *(lambda row: row.active / row.enrolled if row.enrolled else None, "share"),
    ),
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
        summaries = course_summaries(connection, viewer, site.census(), units)
        choices = site.unit_choices(connection, viewer)
    table = Table(
        *("courses", "Courses", "/campus", _COLUMNS, unit_filters(choices)),
        text=lambda row: f"{row.title} {row.course}",
        search_label="Title or id",
    )
    courses = table.listing(request.query_params, summaries)
    counted = courses.searched(summaries)
    return page(request, "campus.html", courses=courses, counted=counted, units=units)
