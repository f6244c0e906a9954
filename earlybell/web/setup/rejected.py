"""Input that could not be used: see it, mend it, try it again, or discard it."""

from operator import attrgetter

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.errors import FieldError
from earlybell.intake.retry import retry_rejected
from earlybell.store.intake.rejections import (
    KeptAside,
    chosen_rejections,
    count_rejections,
    discard,
    newest_rejections,
)
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.rendering import link
from earlybell.web.setup.frame import Section, Step, setup_page
from earlybell.web.table import Column, Table, Ticks
from earlybell.workspace import Workspace

router = APIRouter(prefix="/setup/rejected")
MOST_LISTED = 5000
LONGEST_MENDED = 20_000  # Bytes. It has to fit in a form.
_TABLE: Table[KeptAside] = Table(
    "rejected",
    "Rejected input",
    router.prefix,
    [
        Column("place", "Place", attrgetter("place"), also={"id": attrgetter("id")}),
        Column("source", "Source", attrgetter("source")),
        Column("time", "When", attrgetter("time"), "moment"),
        Column("reason", "Reason", attrgetter("reason"), wide=True),
    ],
    ticks=Ticks("chosen", "id", attrgetter("id"), attrgetter("place")),
)


def steps(site: Site, connection: Connection) -> list[Step]:
    count = count_rejections(connection)
    words = f"Rows or events that could not be used: {count:,}."
    return [Step("Look at rejected input", False, words, router.prefix)] if count else []


section = Section("Rejected input", router, steps)


@router.get("")
def list_rejected(request: Request, site: TheSite) -> Response:
    return _list(request, site, Submission(site))


@router.post("")
def act_on_rejected(request: Request, site: TheSite, form: Submitted) -> Response:
    with form.checked():
        ids = [] if form.get("all") else form.fields.get("id", [])
        if not (ids or form.get("all")):
            raise FieldError("", "Tick some, or choose all of them.")
        with site.database.reading() as connection:
            chosen = chosen_rejections(connection, ids)
        if form.get("action") == "discard":
            with site.database.writing() as connection:
                discard(connection, [kept.id for kept in chosen])
            return RedirectResponse(link(router.prefix, done=f"discarded {len(chosen)}"), 303)
        with Workspace(site.settings) as workspace:
            taken = len(chosen) - len(retry_rejected(workspace, chosen))
        return RedirectResponse(link(router.prefix, done=f"retried {taken}"), 303)
    return _list(request, site, form)


@router.get("/one")
def show_rejected(request: Request, site: TheSite, id: str = "") -> Response:
    return _one(request, site, _kept(site, id), Submission(site))


@router.post("/one")
def mend_rejected(request: Request, site: TheSite, form: Submitted) -> Response:
    kept = _kept(site, form.get("id"))
    with Workspace(site.settings) as workspace:
        failures = retry_rejected(workspace, [kept], form.get("text").encode())
    if not failures:
        return RedirectResponse(link(router.prefix, done="retried 1"), 303)
    form.errors["text"] = f"It still fails: {failures[kept.id]}"
    return _one(request, site, kept, form)


def _kept(site: Site, id_: str) -> KeptAside:
    with site.database.reading() as connection:
        return chosen_rejections(connection, [id_])[0]


def _list(request: Request, site: Site, form: Submission) -> Response:
    with site.database.reading() as connection:
        count, newest = count_rejections(connection), newest_rejections(connection, MOST_LISTED)
    done, _, number = request.query_params.get("done", "").partition(" ")
    return setup_page(
        request,
        "setup/rejected.html",
        form,
        rejected=_TABLE.listing(request.query_params, newest),
        count=count,
        listed=len(newest),
        done=done if number.isdecimal() else "",
        number=number,
    )


def _one(request: Request, site: Site, kept: KeptAside, form: Submission) -> Response:
    return setup_page(
        request,
        "setup/rejection.html",
        form,
        address=link(f"{router.prefix}/one", id=kept.id),
        kept=kept,
        text=kept.text[:LONGEST_MENDED].decode(errors="backslashreplace"),
        is_whole=len(kept.text) <= LONGEST_MENDED,
    )
