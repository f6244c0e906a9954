"""The first-run checklist, to which each section gives its steps."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection, func, select

from earlybell.store.schema.core import courses
from earlybell.web.context import Site, TheSite
from earlybell.web.setup.frame import Section, Step, setup_page
from earlybell.words import plural

router = APIRouter(prefix="/setup")


def first_steps(site: Site, connection: Connection) -> list[Step]:
    held = connection.scalar(select(func.count()).select_from(courses)) or 0
    zone = site.settings.timezone
    return [
        Step(
            "Bring in a course",
            bool(held),
            f"earlybell holds {plural(held, 'course')}."
            if held
            else "Upload a log and a gradebook. Or connect your platform, below.",
            "/campus" if held else "/upload",
        ),
        Step(
            "Set the time zone",
            site.settings.is_zone_set,
            f"Days begin at midnight in {zone}."
            if site.settings.is_zone_set
            else "Days begin at midnight UTC. For another zone, set `timezone` and start again "
            "with an empty store: a store keeps its first zone.",
            "/setup/status",
            is_optional=True,
        ),
    ]


section = Section("Checklist", router, first_steps)


@router.get("")
def show_checklist(request: Request, site: TheSite) -> Response:
    sections: list[Section] = request.app.state.setup_sections
    with site.database.reading() as connection:
        steps = [step for each in sections for step in each.steps(site, connection)]
    return setup_page(request, "setup/checklist.html", steps=steps)
