"""Every course at a glance, and what has followed the alerts."""

from fastapi import APIRouter, Request, Response

from earlybell.store.cases.enrolments import CourseSummary, course_summaries, course_title
from earlybell.store.cases.follow_up import follow_up
from earlybell.web.context import TheSite
from earlybell.web.guard import Tutor
from earlybell.web.rendering import PAGE_ROWS, PageNumber, last_page, page, to_page

router = APIRouter()
SUMMARY_SECONDS = 5


@router.get("/campus")
def show_campus(
    request: Request, site: TheSite, viewer: Tutor, q: str = "", at: PageNumber = 1
) -> Response:
    def summarise() -> list[CourseSummary]:
        with site.database.reading() as connection:
            return course_summaries(connection, viewer)

    # Only the whole campus is worth keeping, and only it is the same for all who may see it.
    courses = site.lately("campus", SUMMARY_SECONDS, summarise) if viewer.admin else summarise()
    wanted = q.strip().casefold()
    found = [each for each in courses if wanted in f"{each.title} {each.course}".casefold()]
    if at > last_page(len(found)):
        return to_page(request, at=last_page(len(found)))
    return page(
        request,
        "campus.html",
        courses=courses,
        shown=found[(at - 1) * PAGE_ROWS : at * PAGE_ROWS],
        found=len(found),
        q=q,
        at=at,
    )


@router.get("/follow-up")
def show_follow_up(request: Request, site: TheSite, viewer: Tutor, course: str = "") -> Response:
    with site.database.reading() as connection:
        report = follow_up(connection, viewer, course)
        title = (
            course_title(connection, course) if report.cases or report.other_contacts else course
        )
    endings = report.endings[True] + report.endings[False]
    return page(
        request, "follow_up.html", report=report, title=title, endings=endings.most_common()
    )
