"""What the set-up pages share: a section, a step of the checklist, and the page around them."""

from collections.abc import Callable
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from earlybell.web.context import Site
from earlybell.web.forms import Submission
from earlybell.web.rendering import page


@dataclass(frozen=True)
class Step:
    """A line of the first-run checklist."""

    title: str
    is_done: bool
    words: str  # How it stands, or what to do.
    path: str
    is_optional: bool = False


@dataclass(frozen=True)
class Section:
    """A tab of the set-up pages. Its first page is at its router's prefix."""

    label: str
    router: APIRouter
    steps: Callable[[Site, Connection], list[Step]] = lambda site, connection: []

    @property
    def path(self) -> str:
        return self.router.prefix


def setup_page(
    request: Request, template: str, form: Submission | None = None, **values: object
) -> Response:
    """For a template that extends setup/frame.html. A form with errors makes it a 400."""
    site: Site = request.app.state.site
    site.course_checks.expect_use()
    site.latest_runs.expect_use()
    sections: list[Section] = request.app.state.setup_sections
    within = (each for each in sections if f"{request.url.path}/".startswith(f"{each.path}/"))
    current = max(within, key=lambda each: len(each.path))
    around: dict[str, object] = {"sections": sections, "section": current}
    if form:
        around |= {"form": form, "address": current.path if request.method == "POST" else None}
    return page(request, template, 400 if form and form.errors else 200, **around | values)


def listed_in(form: Submission, name: str) -> list[str]:
    """The ids in a field that takes several, with commas between."""
    return [part.strip() for part in form.get(name).split(",") if part.strip()]
