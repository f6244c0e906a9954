"""The institution's templates for messages to students."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.errors import FieldError
from earlybell.outreach.draft import CHECK_IN, CONCERNS, LONGEST, PLACEHOLDERS, checked
from earlybell.store.cases.message_templates import (
    Template,
    list_templates,
    remove_template,
    save_template,
)
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.rendering import link
from earlybell.web.setup.frame import Section, setup_page

router = APIRouter(prefix="/setup/templates")
section = Section("Templates", router)


@router.get("")
def show_templates(request: Request, site: TheSite, name: str = "", done: str = "") -> Response:
    return _page(request, site, Submission(site), name, done)


@router.post("")
def change_template(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def act(connection: Connection) -> str:
        remove_template(connection, form.get("was"))
        if form.get("action") == "remove":
            return link(router.prefix, done="removed")
        template = checked(Template._make(map(form.get, Template._fields)))
        if template.name.casefold() in [own.name.casefold() for own in list_templates(connection)]:
            raise FieldError("name", "Another template has that name.")
        save_template(connection, template)
        return link(router.prefix, done="saved")

    if led_to := form.act_once(viewer.tutor, act):
        return RedirectResponse(led_to, 303)
    return _page(request, site, form, form.get("was"))


def _page(request: Request, site: Site, form: Submission, name: str, done: str = "") -> Response:
    with site.database.reading() as connection:
        templates = list_templates(connection)
    return setup_page(
        request,
        "setup/templates.html",
        form if form.fields else None,
        templates=templates,
        edited=next((each for each in templates if each.name == name), CHECK_IN),
        done=done,
        concerns={kind: words for kind, (words, _) in CONCERNS.items()},
        placeholders=PLACEHOLDERS,
        longest=LONGEST,
    )
