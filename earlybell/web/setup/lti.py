"""The platforms from which earlybell may be opened."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.store.people import lti_platforms as platforms
from earlybell.web.context import Site, TheSite, home_of
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.lti import registration
from earlybell.web.lti.calls import host_of
from earlybell.web.rendering import link
from earlybell.web.setup.frame import Section, Step, setup_page

router = APIRouter(prefix="/setup/lti")


def _steps(site: Site, connection: Connection) -> list[Step]:
    names = ", ".join(each.name for each in platforms.all_platforms(connection))
    words = f"Registered: {names}." if names else "Teachers then need no account or password."
    title = "Open earlybell from Moodle or Canvas"
    return [Step(title, bool(names), words, router.prefix, is_optional=True)]


section = Section("LTI", router, _steps)


@router.get("")
def show_platforms(request: Request, site: TheSite, done: str = "") -> Response:
    return _show(request, site, Submission(site), done)


@router.get("/approve")
def ask_for_approval(request: Request, site: TheSite, offer: str = "", token: str = "") -> Response:
    return _approval(request, Submission(site, {"offer": [offer], "token": [token]}))


@router.post("/approve")
def approve(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def act() -> None:
        given = map(form.get, ("offer", "token", "name", "prefix"))
        registration.register_dynamically(
            site.database, site.settings, home_of(request, site), *given
        )

    return _once(site, viewer.tutor, form, act, "approved") or _approval(request, form)


@router.post("/add")
def add(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def act() -> None:
        name, kind, address, client = map(form.get, ("name", "kind", "address", "client_id"))
        platform = registration.described(
            *(name, kind, address, client, form.get("issuer")),
            deployments=form.get("deployments").split(),
            prefix=form.get("prefix"),
        )
        registration.register(site.database, site.settings, platform)

    return _once(site, viewer.tutor, form, act, "added") or _show(request, site, form)


@router.post("/change")
def change(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def act() -> None:
        with site.database.writing() as connection:
            platforms.change_platform(
                connection,
                form.get("platform"),
                deployments=[*form.get("deployments").split(), *form.fields.get("allow", [])],
                prefix=form.get("prefix"),
                student_view=bool(form.get("student_view")),
            )

    return _once(site, viewer.tutor, form, act, "changed") or _show(request, site, form)


@router.post("/remove")
def remove(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def act() -> None:
        with site.database.writing() as connection:
            platforms.remove_platform(connection, form.get("platform"))

    return _once(site, viewer.tutor, form, act, "removed") or _show(request, site, form)


def _once(
    site: Site, tutor: str, form: Submission, act: Callable[[], None], done: str
) -> Response | None:
    """None if the form is refused. The store is not locked while a platform is asked."""
    led_to = link(router.prefix, done=done)
    with form.checked():
        with site.database.reading() as connection:
            earlier = form.earlier(connection)
        if not earlier:
            act()
            with site.database.writing() as connection:
                form.spend(connection, tutor, led_to)
        return RedirectResponse(led_to, 303)
    return None


def _approval(request: Request, form: Submission) -> Response:
    return setup_page(request, "setup/lti_approval.html", form, host=host_of(form.get("offer")))


def _show(request: Request, site: Site, form: Submission, done: str = "") -> Response:
    with site.database.reading() as connection:
        found = platforms.all_platforms(connection)
        connectors = {each.name: platforms.connector_of(connection, each) for each in found}
    addresses = registration.addresses(home_of(request, site))
    values = {"platforms": found, "connectors": connectors, "addresses": addresses, "done": done}
    return setup_page(request, "setup/lti.html", form, **values)
