"""Takes the steps of a student's page, also when the sign-in ended while a note was typed."""

from datetime import date

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.errors import EarlybellError, FieldError
from earlybell.store.cases import casework
from earlybell.store.cases.casework import DISMISSALS, Action, Step
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import cases
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.pages.student import student_page
from earlybell.web.rendering import link

STEPS_PATH = "/student/steps"
MOST_TICKED = 200
router = APIRouter()


@router.post(STEPS_PATH)
def take_step(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    with form.checked(), site.database.writing() as connection:
        if earlier := form.earlier(connection):
            return RedirectResponse(form.leads_to(earlier.led_to), 303)
        led_to = link("/student", done=_act(connection, site, viewer, form))
        form.spend(connection, viewer.tutor, led_to)
        return RedirectResponse(form.leads_to(led_to), 303)
    return student_page(request, site, viewer, form.get("student"), form, status=400)


def _act(connection: Connection, site: Site, viewer: Viewer, form: Submission) -> str:
    """Returns the name of what was done."""
    step, now = _step(form), site.clock()
    ids, courses = (form.fields.get(name, []) for name in ("case", "course"))
    if not 0 < len(ids) + len(courses) <= MOST_TICKED:
        raise FieldError("case", "Tick at least one course.")
    done: str = step.action
    if step.action in DISMISSALS and len(ids) > 1 and not form.get("asked"):
        form.fields = {**form.fields, "case": [], "asked": ["yes"]}
        raise FieldError("case", f"Which is {step.action}? Tick it, and press the button again.")
    if step.action is Action.ASSIGN and step.assignee:
        beyond = [
            case.id
            for case in casework.find_cases(connection, viewer, cases.c.id.in_(ids))
            if step.assignee
            not in casework.possible_assignees(connection, case.course, case.student)
        ]
        if 0 < len(beyond) < len(ids):
            ids, done = [each for each in ids if each not in beyond], "assign some"
    casework.act_on_cases(connection, viewer, ids, step, now, site.today)
    casework.act_outside_cases(connection, viewer, form.get("student"), courses, step, now)
    return done


def _step(form: Submission) -> Step:
    try:
        action = Action(form.get("action"))
    except ValueError:
        raise EarlybellError("There is no such action.") from None
    try:
        until = date.fromisoformat(form.get("until"))
    except ValueError:
        until = None  # Only a snooze needs it, and says so.
    return Step(action, form.get("note"), form.get("assignee") or None, until)
