"""A student's request for a copy of their data, or for its erasure."""

import json
from collections import defaultdict

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from earlybell.errors import FieldError
from earlybell.privacy.erasure import forget_person
from earlybell.privacy.requests import (
    STAYS_IN_KAFKA,
    Erasure,
    export_on_record,
    plan_erasure,
    unfinished_in,
)
from earlybell.store.cases.enrolments import find_enrolments
from earlybell.store.engine.portable import among
from earlybell.store.people.known import names_of
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import standings
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import LONGEST_FIELD, Tutor
from earlybell.web.rendering import download, link
from earlybell.web.reports.student import student_file
from earlybell.web.setup.frame import Section, setup_page
from earlybell.workspace import Workspace

router = APIRouter(prefix="/setup/privacy")
section = Section("Export and erasure", router)
CONFIRMATION = "erase"
MOST_MATCHES = 20


@router.get("")
def ask_for_student(request: Request, site: TheSite, viewer: Tutor, done: str = "") -> Response:
    return _show(request, site, viewer, Submission(site), done=done)


@router.post("")
def find_student(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    """A form, so that no browser's history keeps the name of someone who is then erased."""
    with form.checked("student"), Workspace(site.settings) as workspace:
        return _show(request, site, viewer, form, plan_erasure(workspace, _student(form)))
    directory = site.directory()
    with site.database.reading() as connection:
        names = names_of(connection, directory.meant_by(connection, _student(form)))
    if matches := sorted(names.items(), key=lambda each: each[::-1])[:MOST_MATCHES]:
        form.errors.clear()
    return _show(request, site, viewer, form, matches=matches)


@router.post("/export")
def export_student(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    with form.checked("student"):
        held = export_on_record(site.database, _student(form), viewer.tutor)
        if form.get("as") == "page":
            return download(
                "student.html", student_file(held, site.days, site.clock()), "text/html"
            )
        return download("student.json", json.dumps(held, indent=1), "application/json")
    return _show(request, site, viewer, form)


@router.post("/erase")
def erase_student(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    plan, erased = None, link(router.prefix, done="erased")
    with site.database.reading() as connection:
        if form.earlier(connection):
            return RedirectResponse(erased, 303)
    with form.checked(), Workspace(site.settings) as workspace:
        plan = plan_erasure(workspace, _student(form))
        if form.get("word").strip().lower() != CONFIRMATION:
            raise FieldError("word", f'Nothing was erased. Type "{CONFIRMATION}" to go ahead.')
        if damaged := forget_person(workspace, plan.person):
            raise FieldError("", unfinished_in(damaged))
        with site.database.writing() as connection:
            form.spend(connection, viewer.tutor, erased)
        return RedirectResponse(erased, 303)
    return _show(request, site, viewer, form, plan if "word" in form.errors else None)


def _student(form: Submission) -> str:
    return form.get("student").strip()[:LONGEST_FIELD]


def _show(
    request: Request,
    site: Site,
    viewer: Viewer,
    form: Submission,
    plan: Erasure | None = None,
    matches: list[tuple[str, str]] | None = None,
    done: str = "",
) -> Response:
    with site.database.reading() as connection:
        named = names_of(connection, set(plan.person.ids)) if plan else dict(matches or ())
        courses = defaultdict(list)  # They tell namesakes apart.
        for own in find_enrolments(connection, viewer, among(standings.c.student, named)):
            courses[own.student].append(own.title)
    site.log_viewing(viewer, "export and erasure page", named)
    return setup_page(
        request,
        "setup/privacy.html",
        form,
        plan=plan,
        matches=matches,
        courses=courses,
        done=done,
        word=CONFIRMATION,
        afterwards=STAYS_IN_KAFKA if site.settings.kafka else "",
    )
