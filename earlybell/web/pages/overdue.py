"""Cases and referrals that have waited too long, for whoever leads."""

from operator import attrgetter

from fastapi import APIRouter, HTTPException, Request, Response

from earlybell.store.cases.casework import Case, find_cases
from earlybell.store.cases.overdue import (
    Overdue,
    is_overdue_referral,
    leads_anything,
    overdue_cases,
)
from earlybell.store.cases.referrals import find_referrals
from earlybell.store.engine.portable import among
from earlybell.store.people.unit_filters import Names, in_units
from earlybell.store.schema.core import cases
from earlybell.web.awaiting import overdue_before, searched_text
from earlybell.web.context import TheSite
from earlybell.web.guard import Tutor
from earlybell.web.pages.referrals import COLUMNS
from earlybell.web.rendering import page
from earlybell.web.student_lists import ByName, chosen_units, ticks, unit_filters
from earlybell.web.table import Column, Listing, Table
from earlybell.words import called

router = APIRouter()


@router.get("/overdue")
def show_overdue(request: Request, site: TheSite, viewer: Tutor) -> Response:
    before, query = overdue_before(site), request.query_params
    details: dict[str, Case] = {}  # Of the rows that are shown.
    with site.database.reading() as connection:
        if not leads_anything(connection, viewer):
            raise HTTPException(403, "This page is for those who lead a department or a team.")
        is_leader = viewer.is_leader(connection)
        choices = site.unit_choices(connection, viewer) if is_leader else {}
        by_name = ByName(site, connection, viewer)
        listing = Listing(_table(details, by_name, choices), query)
        units = in_units(chosen_units(query), cases.c.course, cases.c.student)
        rows = overdue_cases(connection, viewer, before, site.today, *units)
        rows = by_name.arranged(listing, rows)
        shown = rows[listing.part(len(rows))]
        wanted = among(cases.c.id, (row.id for row in shown))
        details |= {case.id: case for case in find_cases(connection, viewer, wanted)}
        shown = [row for row in shown if row.id in details]  # One may have been erased meanwhile.
        late = find_referrals(connection, viewer, is_overdue_referral(viewer, before))
    table = Table(
        "referrals",
        "Referrals that wait",
        "/overdue",
        COLUMNS[:3] + COLUMNS[4:5],
        text=searched_text,
        prefix="referrals_",
    )
    referrals = table.listing(query, late)
    exported = [each for each in (listing.showing(shown), referrals) if each.is_export]
    students = [row.student for each in exported or (listing, referrals) for row in each.rows]
    site.log_viewing(viewer, "CSV export" if exported else "overdue list", students)
    return page(
        request,
        "overdue.html",
        cases=listing,
        referrals=referrals,
        details=details,
        is_leader=is_leader,
        days=site.settings.overdue_days,
    )


def _table(details: dict[str, Case], by_name: ByName, choices: Names) -> Table[Overdue]:
    def name(row: Overdue) -> str:
        return called(row.student, details[row.id].name)

    columns: list[Column[Overdue]] = [
        Column(
            "name",
            "Student",
            name,
            order=by_name.rank,
            also={"student": attrgetter("student")},
        ),
        Column("course", "Course", attrgetter("title")),
        Column("since", "Waiting since", attrgetter("since"), "moment", high_first=False),
        Column(
            "assignee",
            "Assigned to",
            lambda row: details[row.id].assignee_name,
            order=attrgetter("assignee"),
        ),
        Column("reasons", "Why", lambda row: details[row.id].reasons, sortable=False, wide=True),
    ]
    return Table(
        "overdue",
        "Cases that wait",
        "/overdue",
        columns=columns,
        filters=unit_filters(choices),
        text=lambda row: f"{row.title} {row.assignee or ''}",
        ticks=ticks(name),
    )
