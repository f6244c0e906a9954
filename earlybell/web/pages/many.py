"""What is done with a list's ticked students: one step for all, or a draft for each."""

from collections import defaultdict
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.errors import EarlybellError
from earlybell.outreach.draft import CHECK_IN, CONCERNS, Draft, draft_message
from earlybell.store.cases.casework import Action, assignees_by_case
from earlybell.store.cases.many import Ticked, act_on_many, find_ticked
from earlybell.store.cases.message_templates import Template, list_templates
from earlybell.store.people.scope import Viewer
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.pages.steps import MOST_TICKED, step_in
from earlybell.web.pages.student import snooze_days
from earlybell.web.rendering import csv_file, link, page
from earlybell.words import plural

STEPS_PATH = "/many/steps"
TICKED = "student"  # The name of a list's boxes.
router = APIRouter()
_STEPS = Action.CONTACTED, Action.ASSIGN, Action.SNOOZE
_LISTS = "/inbox", "/students", "/course", "/overdue", "/student"
_MERGE_FIELDS = "email", "name", "student", "subject", "body"


@router.get("/many")
def show_many(request: Request, site: TheSite, viewer: Tutor) -> Response:
    return many_page(request, site, viewer, _asked(request, site))


@router.get("/many.csv")
def mail_merge(request: Request, site: TheSite, viewer: Tutor) -> Response:
    """A row for each draft that has an address: a mail merge stops at a row that has none."""
    form = _asked(request, site)
    with site.database.reading() as connection:
        ticked, template = _ticked(connection, viewer, form), _template(connection, form)
    drafts = _drafts(site, viewer, ticked, template)
    rows = [
        draft._asdict() | {"name": each.name, "student": each.student}
        for each in ticked
        if (draft := drafts[each.student]) and draft.email
    ]
    site.log_viewing(viewer, "mail-merge file", [str(row["student"]) for row in rows])
    return csv_file("mail-merge", _MERGE_FIELDS, rows)


@router.post(STEPS_PATH)
def take_step(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def act(connection: Connection) -> str:
        ticked, step = _ticked(connection, viewer, form), step_in(form)
        if step.action not in _STEPS:
            raise EarlybellError("That cannot be done for many at once.")
        count = act_on_many(connection, viewer, ticked, step, site.clock(), site.today)
        return link("/inbox", done=f"{step.action}-{count}-{len(ticked) - count}")

    if led_to := form.act_once(viewer.tutor, act):
        return RedirectResponse(way_back(form, **dict(parse_qsl(urlsplit(led_to).query))), 303)
    return many_page(request, site, viewer, form, 400)


def many_page(
    request: Request, site: Site, viewer: Viewer, form: Submission, status: int = 200
) -> Response:
    if not form.fields.get(TICKED):
        return RedirectResponse(way_back(form, done="nobody"), 303)
    action = form.get("action") if form.get("action") in _STEPS else "draft"
    with site.database.reading() as connection:
        ticked, template = _ticked(connection, viewer, form), _template(connection, form)
        assignees = _assignees(connection, ticked) if action == Action.ASSIGN else {}
        templates = list_templates(connection)
    site.log_viewing(viewer, "ticked students", [each.student for each in ticked])
    kept = {"back": way_back(form), "course": form.get("course")}
    chosen = [*kept.items(), *((TICKED, each.student) for each in ticked)]
    drafts = _drafts(site, viewer, ticked, template) if action == "draft" else {}
    written = [*kept.items(), *((TICKED, student) for student in drafts if drafts[student])]
    return page(
        request,
        "many_drafts.html" if action == "draft" else "many_step.html",
        status,
        form=form,
        address=f"/many?{urlencode([('action', action), ('template', template.name), *chosen])}",
        action=action,
        ticked=ticked,
        chosen=chosen,
        back=way_back(form),
        assignees=assignees,
        snooze=snooze_days(site),
        templates=templates,
        letter=template,
        only_for=CONCERNS[template.only_for][0] if template.only_for else "",
        drafts=drafts,
        written=urlencode(written),
    )


def way_back(form: Submission, **more: str) -> str:
    """The list in which the students were ticked, which is always one of this site's."""
    path, _, query = form.get("back").partition("?")
    own = {name: value for name, value in parse_qsl(query) if name != "done"}
    if path not in _LISTS:
        path, own = "/inbox", {}
    return f"{path}?{urlencode(own | more)}".removesuffix("?")


def _asked(request: Request, site: Site) -> Submission:
    query = request.query_params
    return Submission(site, {name: query.getlist(name) for name in query})


def _ticked(connection: Connection, viewer: Viewer, form: Submission) -> list[Ticked]:
    if len(students := form.fields.get(TICKED, [])) > MOST_TICKED:
        raise EarlybellError(f"Tick at most {MOST_TICKED} students.")
    return find_ticked(connection, viewer, students, form.get("course"))


def _template(connection: Connection, form: Submission) -> Template:
    known = {each.name: each for each in (CHECK_IN, *list_templates(connection))}
    if form.get("template") not in known:
        raise EarlybellError("That template has been renamed or removed. Choose another.")
    return known[form.get("template")]


def _drafts(
    site: Site, viewer: Viewer, ticked: list[Ticked], template: Template
) -> dict[str, Draft | None]:
    return {
        each.student: draft_message(each.enrolments, viewer.name, site.today, template)
        for each in ticked
    }


def _assignees(connection: Connection, ticked: list[Ticked]) -> dict[str, str]:
    """By login, each one's name, with a count if they cannot see every case."""
    ids = [case.id for each in ticked for case in each.cases]
    seen: defaultdict[tuple[str, str], int] = defaultdict(int)
    for able in assignees_by_case(connection, ids).values():
        for tutor in able.items():
            seen[tutor] += 1
    return {
        login: name if count == len(ids) else f"{name} ({count} of {plural(len(ids), 'case')})"
        for (login, name), count in seen.items()
    }
