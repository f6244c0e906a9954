"""The first-run checklist, to which each section gives its steps."""

from fastapi import APIRouter, Request, Response

from earlybell.web.context import TheSite
from earlybell.web.setup.frame import Section, setup_page

router = APIRouter(prefix="/setup")
section = Section("Checklist", router)


@router.get("")
def show_checklist(request: Request, site: TheSite) -> Response:
    sections: list[Section] = request.app.state.setup_sections
    with site.database.reading() as connection:
        steps = [step for each in sections for step in each.steps(site, connection)]
    return setup_page(request, "setup/checklist.html", steps=steps)
