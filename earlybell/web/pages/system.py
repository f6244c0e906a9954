"""For administrators: how the system is running, and who has looked at whom."""

from fastapi import APIRouter, Request, Response

from earlybell.intake.source_status import source_statuses
from earlybell.store.cases.deliveries import delivery_status
from earlybell.store.models import Registry
from earlybell.store.people.accounts import login_of
from earlybell.store.people.known import ids_matching, names_of
from earlybell.store.people.viewings import latest_viewings
from earlybell.store.state.set_aside import held_counts
from earlybell.web.context import TheSite
from earlybell.web.rendering import PAGE_ROWS, PageNumber, page

router = APIRouter()


@router.get("/system")
def show_system(request: Request, site: TheSite) -> Response:
    with site.database.reading() as connection:
        feeds = source_statuses(connection, site.days, site.clock())
        deliveries = delivery_status(connection, site.settings.destinations())
        held = held_counts(connection)
    return page(
        request,
        "system.html",
        vitals=site.vitals,
        feeds=feeds,
        held=held,
        card=site.blend().card,
        trainings=Registry(site.database).trainings(1),
        deliveries=deliveries,
    )


@router.get("/access-log")
def show_access_log(
    request: Request, site: TheSite, student: str = "", tutor: str = "", at: PageNumber = 1
) -> Response:
    with site.database.reading() as connection:
        ids = ids_matching(connection, student.strip()) if student.strip() else None
        found = latest_viewings(
            connection, ids, login_of(tutor), PAGE_ROWS + 1, (at - 1) * PAGE_ROWS
        )
        names = names_of(connection, {each.student for each in found if each.student})
    return page(
        request, "access_log.html", found=found, names=names, student=student, tutor=tutor, at=at
    )
