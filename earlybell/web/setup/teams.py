"""The teams to which cases are referred, and their members."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.store.people import teams
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.rendering import link
from earlybell.web.setup.frame import Section, Step, setup_page

router = APIRouter(prefix="/setup/teams")


def steps(site: Site, connection: Connection) -> list[Step]:
    staffed = [team.name for team in teams.list_teams(connection) if team.active]
    words = "Tutors can then refer a case to wellbeing, finance or the like."
    words = f"Cases can be referred to {', '.join(staffed)}." if staffed else words
    return [Step("Add support teams", bool(staffed), words, router.prefix, is_optional=True)]


section = Section("Teams", router, steps)


@router.get("")
def show_teams(request: Request, site: TheSite, done: str = "") -> Response:
    return _show(request, site, Submission(site), done)


@router.post("")
def change_teams(request: Request, site: TheSite, form: Submitted) -> Response:
    team = form.get("team")
    with form.checked("team"):
        with site.database.writing() as connection:
            if form.get("leaver"):
                teams.remove_member(connection, team, form.get("leaver"))
            elif form.get("action") == "member":
                teams.add_member(connection, team, form.get("login"), bool(form.get("leads")))
            elif form.get("action") == "remove":
                teams.remove_team(connection, team)
            else:
                teams.add_team(connection, team)
        return RedirectResponse(link(router.prefix, done="saved"), 303)
    return _show(request, site, form)


def _show(request: Request, site: Site, form: Submission, done: str = "") -> Response:
    with site.database.reading() as connection:
        found = teams.list_teams(connection)
    return setup_page(request, "setup/teams.html", form, teams=found, done=done)
