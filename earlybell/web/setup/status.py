"""What `earlybell status` says: what has come in, what is missing, and why there are no alerts."""

from operator import attrgetter

from fastapi import APIRouter, Request, Response

from earlybell.intake.course_status import MOST_NAMED, CourseStatus
from earlybell.intake.status import read_status
from earlybell.web.context import COURSES_A_SECOND, TheSite
from earlybell.web.guard import Tutor
from earlybell.web.setup.frame import Section, setup_page
from earlybell.web.table import Column, Table

router = APIRouter(prefix="/setup/status")
section = Section("Status", router)
MOST_FINDINGS = 200
_COURSES: Table[CourseStatus] = Table(
    "courses",
    "Courses",
    router.prefix,
    [
        Column("course", "Course", attrgetter("course")),
        Column("live", "Live", attrgetter("live")),
        Column("as_of", "As of", attrgetter("as_of")),
        Column("students", "Students", attrgetter("students"), "number"),
        Column("open_alerts", "Open cases", attrgetter("open_alerts"), "number"),
        Column("unmatched", "Unmatched ids", lambda own: len(own.unmatched), "number"),
        Column("lacks", "Lacks", attrgetter("lacks"), wide=True),
    ],
)


@router.get("")
def show_status(request: Request, site: TheSite, viewer: Tutor) -> Response:
    found = read_status(site.database, site.clock(), site.course_checks())
    named = (id_ for course in found.courses for id_ in course.unmatched[:MOST_NAMED])
    site.log_viewing(viewer, "status page", named)
    courses = _COURSES.listing(request.query_params, found.courses)
    return setup_page(
        request,
        "setup/status.html",
        found=found,
        courses=courses,
        most=MOST_FINDINGS,
        kept_seconds=len(found.courses) // COURSES_A_SECOND,
    )
