"""Takes the steps of a student's page, also when the sign-in ended while a note was typed."""

from datetime import date

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from earlybell.errors import EarlybellError, FieldError
from earlybell.store.cases import casework
from earlybell.store.cases.casework import DISMISSALS, Action, Step
from earlybell.store.cases.concerns import open_by_hand
from earlybell.store.cases.referrals import refer
from earlybell.store.people.scope import Viewer
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.pages.student import student_page
from earlybell.web.rendering import link

STEPS_PATH = "/student/steps"
MOST_TICKED = 200
router = APIRouter()
_NEED_A_CHOICE = *DISMISSALS, Action.REFER
_OPENED_TO_REFER = "Opened for a referral."


@router.post(STEPS_PATH)
def take_step(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    def act(connection: Connection) -> str:
        return link("/student", done=_act(connection, site, viewer, form))

    if led_to := form.act_once(viewer.tutor, act):
        return RedirectResponse(form.leads_to(led_to), 303)
    return student_page(request, site, viewer, form.get("student"), form, status=400)


def _act(connection: Connection, site: Site, viewer: Viewer, form: Submission) -> str:
    """Returns the name of what was done."""
    step, now = step_in(form), site.clock()
    ids, courses = (form.fields.get(name, []) for name in ("case", "course"))
    if not 0 < len(ids) + len(courses) <= MOST_TICKED:
        raise FieldError("case", "Tick at least one course.")
    if step.action in _NEED_A_CHOICE and len(ids) + len(courses) > 1 and not form.get("asked"):
        form.fields = {**form.fields, "case": [], "course": [], "asked": ["yes"]}
        which = "case do you refer" if step.action is Action.REFER else f"is {step.action}"
        raise FieldError("case", f"Which {which}? Tick it, and press the button again.")
    if step.action is Action.OPEN and not courses:
        raise FieldError("case", "Tick a course that has no open case.")
    if step.action in (Action.OPEN, Action.REFER):
        _open_or_refer(connection, site, viewer, form, step)
        return step.action
    done: str = step.action
    if step.action is Action.ASSIGN and step.assignee:
        able = casework.assignees_by_case(connection, ids)
        within = [id_ for id_ in ids if id_ not in able or step.assignee in able[id_]]
        if 0 < len(within) < len(ids):
            ids, done = within, "assign some"
    casework.act_on_cases(connection, viewer, ids, step, now, site.today)
    casework.act_outside_cases(connection, viewer, form.get("student"), courses, step, now)
    return done


def _open_or_refer(
    connection: Connection, site: Site, viewer: Viewer, form: Submission, step: Step
) -> None:
    """To refer a student in a course that has no open case is to open one."""
    now, student = site.clock(), form.get("student")
    # Another team may get the case later, and must not read why this one did.
    why = step.note if step.action is Action.OPEN else _OPENED_TO_REFER
    opened = [
        open_by_hand(connection, viewer, course, student, why, now, site.today)
        for course in dict.fromkeys(form.fields.get("course", []))
    ]
    if step.action is Action.REFER:
        for id_ in dict.fromkeys([*form.fields.get("case", []), *opened]):
            refer(connection, viewer, id_, step.team, step.note, now)


def step_in(form: Submission) -> Step:
    if team := form.get("keep_to"):  # A button of its own, so that no note is shared by a slip.
        return Step(Action.TEAM_NOTE, form.get("note"), team=team)
    try:
        action = Action(form.get("action"))
    except ValueError:
        raise EarlybellError("There is no such action.") from None
    try:
        until = date.fromisoformat(form.get("until"))
    except ValueError:
        until = None  # Only a snooze needs it, and says so.
    return Step(action, form.get("note"), form.get("assignee") or None, until, form.get("team"))
