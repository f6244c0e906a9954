"""What has followed the cases, and the referrals."""

from collections.abc import Callable
from operator import attrgetter

from fastapi import APIRouter, Request, Response

from earlybell.store.cases.enrolments import course_title
from earlybell.store.cases.follow_up import TeamFigures, follow_up, team_figures
from earlybell.web.context import TheSite
from earlybell.web.guard import Tutor
from earlybell.web.rendering import page
from earlybell.web.student_lists import chosen_units, unit_filters
from earlybell.web.table import Column, Table

router = APIRouter()
_TEAMS: Table[TeamFigures] = Table(
    "teams",
    "Referrals by team",
    "/follow-up",
    [
        Column("team", "Team", attrgetter("team")),
        Column("referred", "Referred", attrgetter("referred"), "number"),
        Column("taken_up", "Taken up", attrgetter("taken"), "number"),
        Column("closed", "Closed", attrgetter("closed"), "number"),
        Column("median_seconds", "Median time to take up", attrgetter("wait"), "number"),
    ],
    prefix="teams_",
)


@router.get("/follow-up")
def show_follow_up(request: Request, site: TheSite, viewer: Tutor, course: str = "") -> Response:
    query, units = request.query_params, chosen_units(request.query_params)
    with site.database.reading() as connection:
        report = follow_up(connection, viewer, course, units)
        teams, choices = (
            team_figures(connection, viewer, course, units),
            site.unit_choices(connection, viewer),
        )
        title = (
            course_title(connection, course) if report.cases or report.other_contacts else course
        )

    def count(contacted: bool) -> Callable[[str], int]:
        return lambda ending: report.endings[contacted][ending]

    columns: list[Column[str]] = [
        Column("ending", "The case", str.capitalize),
        Column("contacted", "Contacted", count(True), "number"),
        Column("not_contacted", "Not contacted", count(False), "number"),
    ]
    table = Table(
        "endings", "Cases by how they ended", "/follow-up", columns, unit_filters(choices)
    )
    endings = [each for each, _ in (report.endings[True] + report.endings[False]).most_common()]
    return page(
        request,
        "follow_up.html",
        report=report,
        title=title,
        endings=table.listing(query, endings),
        teams=_TEAMS.listing(query, teams),
    )
