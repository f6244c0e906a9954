"""The platforms that may post events, their rights and their tokens."""

from operator import attrgetter

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.intake.granted import Grantable
from earlybell.intake.source_status import SourceStatus, source_statuses
from earlybell.intake.sources import change_source, describe_source, new_source
from earlybell.store.intake.sources import Right, all_sources, revoke_source, source_with
from earlybell.store.people import unconfirmed
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted, secret_for
from earlybell.web.guard import Tutor
from earlybell.web.rendering import link
from earlybell.web.setup.frame import Section, Step, listed_in, setup_page
from earlybell.web.table import Column, Table

router = APIRouter(prefix="/setup/sources")
RIGHTS = {
    Right.ALIAS: "Join ids of people, or of courses",
    Right.VOID: "Take back other sources' events",
    Right.ROLES: "Overrule a roster on who is staff",
}
_TABLE: Table[SourceStatus] = Table(
    "sources",
    "Sources",
    router.prefix,
    [
        Column("name", "Source", attrgetter("name")),
        Column("state", "State", attrgetter("state")),
        Column("applied", "Applied", attrgetter("applied"), "number"),
        Column("rejected", "Rejected", attrgetter("rejected"), "number"),
        Column("last_event", "Last heard", attrgetter("last_event")),
    ],
)


def steps(site: Site, connection: Connection) -> list[Step]:
    active = [each.name for each in all_sources(connection) if not each.revoked]
    words = "With a live feed, risks move within seconds of a click."
    words = f"May post events: {', '.join(active)}." if active else words
    return [Step("Add a live feed", bool(active), words, router.prefix, is_optional=True)]


section = Section("Sources", router, steps)


@router.get("")
def list_sources(request: Request, site: TheSite) -> Response:
    return _list(request, site, Submission(site))


@router.post("")
def add_source(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    name, token = form.get("name").strip(), f"eb_{secret_for(request, form)}"
    with form.checked("name"):
        with site.database.writing() as connection:
            if not form.earlier(connection):
                new_source(connection, name, form.get("prefix").strip(), site.clock(), token)
                # A revoked source that is added again stays held to its courses.
                courses = listed_in(form, "course") or None
                change_source(connection, name, form.fields.get("allow", []), courses)
                form.spend(connection, viewer.tutor, _address(name))
            is_live = source_with(connection, token)
        return _one(request, site, name, None, token=token if is_live else "")
    return _list(request, site, form)


@router.get("/one")
def show_source(request: Request, site: TheSite, name: str = "", done: str = "") -> Response:
    return _one(request, site, name, None, done=done)


@router.post("/one")
def act_on_source(request: Request, site: TheSite, form: Submitted) -> Response:
    name, action = form.get("name"), form.get("action")
    with form.checked():
        with site.database.writing() as connection:
            if action == "revoke":
                revoke_source(connection, name, site.clock())
            elif action == "confirm":
                unconfirmed.confirm(connection, [], [name])
            else:
                rights, courses = form.fields.get("allow", []), listed_in(form, "course")
                change_source(connection, name, rights, courses)
        return RedirectResponse(_address(name, action), 303)
    return _one(request, site, name, form)


def _address(name: str, done: str = "") -> str:
    return link(f"{router.prefix}/one", name=name, done=done)


def _list(request: Request, site: Site, form: Submission) -> Response:
    with site.database.reading() as connection:
        with_token = {each.name for each in all_sources(connection)}
        statuses = source_statuses(connection, site.days, site.clock())
    own = [status for status, _ in statuses if status.name in with_token]
    sources = _TABLE.listing(request.query_params, own)
    return setup_page(request, "setup/sources.html", form, sources=sources, rights=RIGHTS)


def _one(
    request: Request,
    site: Site,
    name: str,
    form: Submission | None,
    token: str = "",
    done: str = "",
) -> Response:
    with site.database.reading() as connection:
        if not (source := next((own for own in all_sources(connection) if own.name == name), None)):
            raise HTTPException(404, "There is no such source.")
        statuses = source_statuses(connection, site.days, site.clock())
        description = describe_source(Grantable(connection), source)
    status, warning = next(each for each in statuses if each[0].name == name)
    as_it_is = {"allow": list(source.rights), "course": [", ".join(source.courses)]}
    return setup_page(
        request,
        "setup/source.html",
        form or Submission(site, as_it_is),
        address=_address(name),
        source=source,
        standing=status,
        warning=None if token else warning,
        description=description,
        rights=RIGHTS,
        token=token,
        done=done,
    )
