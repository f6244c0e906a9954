"""Moodle and Canvas connectors: add, test, sync with progress, change and remove."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection, select

from earlybell.errors import FieldError
from earlybell.intake.connectors import managing
from earlybell.intake.connectors.findings import problems_of
from earlybell.intake.connectors.schedule import next_sync
from earlybell.producers.connectors.canvas import site as canvas
from earlybell.producers.connectors.moodle import api as moodle
from earlybell.producers.connectors.records import Findings
from earlybell.store.intake import connectors as store
from earlybell.store.intake.connectors import Connector
from earlybell.store.schema.core import courses
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.setup.frame import Section, Step, setup_page

router = APIRouter(prefix="/setup/connectors")

T = TypeVar("T")


def steps(site: Site, connection: Connection) -> list[Step]:
    found = store.all_connectors(connection)
    words = "With an address and a token, earlybell reads courses, rosters and coursework itself."
    if failing := [each.name for each in found if each.problem]:
        words = f"The last sync of {', '.join(failing)} stopped."
    elif found:
        words = (
            ", ".join(
                f"{each.name} {'has been' if each.synced else 'is being'} read" for each in found
            )
            + "."
        )
    is_done = not failing and any(each.synced for each in found)
    is_optional = not failing and (
        is_done or bool(connection.scalar(select(courses.c.course).limit(1)))
    )
    return [Step("Connect Moodle or Canvas", is_done, words, router.prefix, is_optional)]


section = Section("Connectors", router, steps)


@router.get("")
def show_connectors(request: Request, site: TheSite, done: str = "") -> Response:
    return _show(request, site, Submission(site), done=done)


@router.post("")
def add_connector(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    token, platform = _taken_token(form), form.get("platform")
    with form.checked():
        name, prefix = form.get("name").strip() or platform, form.get("prefix").strip()
        given = Connector(name, platform, form.get("address"), prefix=prefix, **_choices(form))
        with site.database.reading() as connection:
            if form.earlier(connection):
                return RedirectResponse(router.prefix, 303)
            new = managing.checked_connector(connection, site.settings, given, token)
        found = managing.tried_before_adding(site.settings, new, site.clock())
        with site.database.writing() as connection:
            if not form.earlier(connection):
                managing.add_connector(connection, site.settings, given, token)
                form.spend(connection, viewer.tutor, router.prefix)
        return _tested(request, site, name, then_sync=True, found=found)
    return _show(request, site, form)


@router.post("/test")
def test_connection(request: Request, site: TheSite, form: Submitted) -> Response:
    return _tested(request, site, form.get("connector"))


@router.post("/sync")
def ask_for_sync(site: TheSite, form: Submitted) -> Response:
    depth: store.Depth = "everything" if form.get("everything") else "changes"
    with site.database.writing() as connection:
        managing.request_sync(connection, form.get("connector"), depth)
    return RedirectResponse(router.prefix, 303)


@router.post("/change")
def change_connector(request: Request, site: TheSite, form: Submitted) -> Response:
    token, name = _taken_token(form), form.get("connector")
    with form.checked():
        with site.database.writing() as connection:
            managing.alter_connector(connection, site.settings, name, token, **_choices(form))
        if token:
            return _tested(request, site, name, then_sync=True)
        return RedirectResponse(f"{router.prefix}?done=changed", 303)
    return _show(request, site, form)


@router.post("/remove")
def remove_connector(site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    removed = f"{router.prefix}?done=removed"
    with site.database.writing() as connection:
        if not form.earlier(connection):
            store.remove_connector(connection, form.get("connector"))
            form.spend(connection, viewer.tutor, removed)
    return RedirectResponse(removed, 303)


def _taken_token(form: Submission) -> str:
    """Out of the form, so that no page shows it again and no record of the form holds it."""
    token = form.get("token").strip()
    form.fields = {name: values for name, values in form.fields.items() if name != "token"}
    return token


def _choices(form: Submission) -> dict[str, Any]:
    """An empty field has its default."""
    return {
        "courses": tuple(form.get("courses").replace(",", " ").split()),
        "past_days": _number(form, "past_days", int, Connector.past_days),
        "pass_percent": _number(form, "pass_percent", float, None),
        "every_minutes": _number(form, "every_minutes", int, Connector.every_minutes),
    }


def _number(form: Submission, field: str, read: Callable[[str], T], default: T | None) -> T | None:
    try:
        return read(text) if (text := form.get(field).strip()) else default
    except ValueError:
        raise FieldError(field, "Give a number.") from None


def _tested(
    request: Request, site: Site, name: str, then_sync: bool = False, found: Findings | None = None
) -> Response:
    with site.database.reading() as connection:
        connector = store.connector_named(connection, name)
    found = found or managing.check_connection(site.settings, connector, site.clock())
    if not found.faults and (then_sync or connector.problem):
        with site.database.writing() as connection:
            if not store.connector_named(connection, name).is_syncing:
                managing.request_sync(connection, name, "changes")
    return _show(request, site, Submission(site), tested={name: found})


def _show(
    request: Request,
    site: Site,
    form: Submission,
    tested: dict[str, Findings] | None = None,
    done: str = "",
) -> Response:
    with site.database.reading() as connection:
        found = [
            (each, problems_of(connection, each, site.days, site.clock()), next_sync(each))
            for each in store.all_connectors(connection)
        ]
    needs = {
        "functions": sorted({*moodle.NEEDED, *moodle.USEFUL}),
        "rights": sorted({*moodle.RIGHTS, *moodle.SITE_RIGHTS}),
        "permissions": list(canvas.RIGHTS.values()),
    }
    return setup_page(
        request,
        "setup/connectors.html",
        form,
        connectors=found,
        tested=tested or {},
        done=done,
        needs=needs,
        blank=Submission(site),
        defaults=Connector("", "", ""),
    )
