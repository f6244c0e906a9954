"""The list of referrals, and the page of one: all that a team sees of a student."""

from operator import attrgetter
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.store.cases.casework import Action, NotVisibleError, Step, find_cases, find_steps
from earlybell.store.cases.referrals import (
    MAX_ID,
    Referral,
    act_on_referral,
    find_referral,
    find_referrals,
)
from earlybell.store.people.scope import Viewer
from earlybell.store.people.teams import list_teams, teams_of
from earlybell.store.schema.core import cases
from earlybell.store.schema.site import steps
from earlybell.web.awaiting import overdue_before, searched_text
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.history import history_of
from earlybell.web.pages.steps import step_in
from earlybell.web.rendering import link, page
from earlybell.web.table import Column, Filter, Table
from earlybell.words import called

STEPS_PATH = "/referral/steps"
router = APIRouter()
_STATUSES = "waiting", "taken up", "closed", "withdrawn"
COLUMNS: list[Column[Referral]] = [
    Column(
        "name",
        "Student",
        lambda row: called(row.student, row.name, row.email),
        also={"student": attrgetter("student")},
    ),
    Column("course", "Course", attrgetter("title")),
    Column("team", "Team", attrgetter("team")),
    Column("status", "Status", attrgetter("status"), order=lambda row: _STATUSES.index(row.status)),
    Column(
        "referred",
        "Referred",
        attrgetter("time"),
        "moment",
        also={"referred_by": attrgetter("tutor_name")},
    ),
    Column(
        "taken_up",
        "Taken up",
        attrgetter("taken"),
        "moment",
        also={"taken_up_by": attrgetter("taker_name")},
    ),
    Column("closed", "Closed", attrgetter("closed"), "moment"),
]


@router.get("/referrals")
def show_referrals(request: Request, site: TheSite, viewer: Tutor) -> Response:
    with site.database.reading() as connection:
        found, own_teams = find_referrals(connection, viewer), teams_of(connection, viewer.tutor)
    found.sort(key=lambda row: (bool(row.closed), -(row.closed or 0), bool(row.taken)))

    def is_whose(row: Referral, whose: str) -> bool:
        own = {"teams": row.team in own_teams, "taken": row.taken_by == viewer.tutor}
        return own.get(whose, row.tutor == viewer.tutor)

    whose = {"teams": "To my teams", "taken": "Taken up by me"} if own_teams else {}
    teams = {team: team for team in sorted({row.team for row in found})}
    statuses = {each: each.capitalize() for each in _STATUSES}
    filters: list[Filter[Referral]] = [
        Filter("whose", "Whose", whose | {"made": "Made by me"}, is_whose),
        Filter("team", "Team", teams, lambda row, team: row.team == team),
        Filter("status", "Status", statuses, lambda row, status: row.status == status),
    ]
    table = Table(
        "referrals",
        "Referrals",
        "/referrals",
        COLUMNS,
        filters,
        text=searched_text,
        key=lambda row: str(row.id),
    )
    listing = table.listing(request.query_params, found)
    site.log_listing(viewer, "list of referrals", listing)
    return page(
        request, "referrals.html", listing=listing, own_teams=own_teams, before=overdue_before(site)
    )


@router.get("/referral")
def show_referral(
    request: Request,
    site: TheSite,
    viewer: Tutor,
    id: Annotated[int, Query(ge=0, le=MAX_ID)],
    done: str = "",
) -> Response:
    return referral_page(request, site, viewer, Submission(site), id_=id, done=done)


@router.post(STEPS_PATH)
def take_step(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def act(connection: Connection) -> str:
        action = step_in(form).action
        for step in _steps(form, action):
            act_on_referral(connection, viewer, _id_in(form), step, site.clock())
        return link("/referral", id=_id_in(form), done=action.value)

    if led_to := form.act_once(viewer.tutor, act):
        return RedirectResponse(led_to, 303)
    return referral_page(request, site, viewer, form, 400)


def referral_page(
    request: Request,
    site: Site,
    viewer: Viewer,
    form: Submission,
    status: int = 200,
    id_: int | None = None,
    done: str = "",
) -> Response:
    with site.database.reading() as connection:
        referral = find_referral(connection, viewer, _id_in(form) if id_ is None else id_)
        is_it = cases.c.id == referral.alert
        found = find_cases(connection, viewer, is_it, with_referred=True)
        is_tutor = bool(find_cases(connection, viewer, is_it))
        taken = find_steps(connection, viewer, steps.c.alert == referral.alert)
        members = [team.active for team in list_teams(connection) if team.name == referral.team]
    site.log_viewing(viewer, "referral", [referral.student], referral.course)
    titles = dict.fromkeys((step.course for step in taken), referral.title)
    return page(
        request,
        "referral.html",
        status,
        form=form,
        address=link("/referral", id=referral.id),
        done=done,
        referral=referral,
        case=found[0] if found else None,
        is_tutor=is_tutor,
        members=members[0] if members else [],
        history=history_of(found, taken, titles),
    )


def _steps(form: Submission, action: Action) -> list[Step]:
    """Whichever button is pressed, both texts are saved, each for the readers named beside it."""
    kept = Step(Action.TEAM_NOTE, form.get("team_note"))
    shared = Step(action, form.get("note"))
    if not kept.note.strip():
        return [shared]
    return [kept] if action is Action.REPLY and not shared.note.strip() else [kept, shared]


def _id_in(form: Submission) -> int:
    if not (form.get("referral").isdecimal() and len(form.get("referral")) < len(str(MAX_ID))):
        raise NotVisibleError
    return int(form.get("referral"))
