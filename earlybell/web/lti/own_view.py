"""The student's own view of one course. It shows no risk, rank, case, mark or classmate."""

import json
import secrets
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection, func, select

from earlybell.errors import FieldError
from earlybell.store.cases.casework import Action
from earlybell.store.cases.concerns import ask_for_help
from earlybell.store.cases.enrolments import find_enrolments
from earlybell.store.people import credentials
from earlybell.store.people.credentials import Kind
from earlybell.store.people.launched import is_launched
from earlybell.store.people.lti_platforms import all_platforms
from earlybell.store.people.other_ids import listed_id, student_ids
from earlybell.store.people.scope import COURIER, tutors_of
from earlybell.store.schema.core import standings
from earlybell.store.schema.people import tutors
from earlybell.store.schema.site import steps
from earlybell.web.context import Site, TheSite, UnreadableCourse
from earlybell.web.forms import Submission, Submitted
from earlybell.web.lti.claims import Launch
from earlybell.web.rendering import page

router = APIRouter(prefix="/me")
VISIT_SECONDS = 3600
ASK_AGAIN_SECONDS = 3600
LONGEST_MESSAGE = 2000


class Visit(NamedTuple):
    course: str
    student: str


def begin_visit(request: Request, site: Site, launch: Launch) -> None:
    """The key says who is visiting. Its hash is stored, so no signed cookie alone can pass."""
    key = json.dumps([secrets.token_urlsafe(), launch.platform.name, launch.course, launch.person])
    with site.database.writing() as connection:
        credentials.issue(connection, Kind.VISIT, "", site.clock(), VISIT_SECONDS, secret=key)
    request.session["key"] = key


def _visiting(request: Request, site: TheSite) -> Visit:
    key = request.session.get("key", "")
    with site.database.reading() as connection:
        if credentials.is_held(connection, Kind.VISIT, key, site.clock()):
            _, platform, course, student = json.loads(key)
            if any(own.name == platform and own.student_view for own in all_platforms(connection)):
                course = listed_id(connection, course, "course")
                return Visit(course, listed_id(connection, student))
    raise HTTPException(403, "Open earlybell from your course to see this page.")


Visiting = Annotated[Visit, Depends(_visiting)]


@router.get("")
def show_own_view(request: Request, site: TheSite, visit: Visiting) -> Response:
    return _show(request, site, visit, Submission(site))


@router.post("/help")
def ask(request: Request, site: TheSite, visit: Visiting, form: Submitted) -> Response:
    message, now = form.get("message").strip(), site.clock()
    with form.checked(), site.database.writing() as connection:
        if not form.earlier(connection):
            if len(message) > LONGEST_MESSAGE:
                raise FieldError("message", f"Keep it to {LONGEST_MESSAGE:,} characters.")
            if now < (_last_asked(connection, visit) or 0) + ASK_AGAIN_SECONDS:
                raise FieldError("message", "You asked within the last hour. Add this later.")
            destinations = site.settings.destinations()
            ask_for_help(connection, *visit, message, now, site.today, destinations)
            form.spend(connection, "", router.prefix)
        return RedirectResponse(router.prefix, 303)
    return _show(request, site, visit, form)


def _show(request: Request, site: Site, visit: Visit, form: Submission) -> Response:
    with site.database.reading() as connection:
        here = standings.c.course == visit.course, standings.c.student == visit.student
        if not (found := find_enrolments(connection, COURIER, *here)):
            return page(request, "lti/own_view.html", own=None)
        record = {
            "title": found[0].title,
            "name": found[0].name,
            "email": found[0].email,
            "last_active": found[0].last_active,
            "attendance": connection.scalar(select(standings.c.attendance).where(*here)),
            "tutors": _tutors(
                connection, select(standings.c.course, standings.c.student).where(*here)
            ),
            "asked": _last_asked(connection, visit),
        }
    return page(
        request,
        "lti/own_view.html",
        400 if form.errors else 200,
        form=form,
        own=record | _from_course(site, visit),
        retention_days=site.settings.retention_days,
        longest=LONGEST_MESSAGE,
    )


def _from_course(site: Site, visit: Visit) -> dict[str, Any]:
    try:
        room = site.classroom(visit.course)
    except UnreadableCourse:
        return {"work": None, "days": [], "as_of": None}
    work = room.markbook.work(visit.student)
    return {
        "work": [
            {"title": each.assessment, "due": each.due, "state": each.state, "owed": each.is_missed}
            for each in work
            if each.is_missed or each.state == "not due yet"
        ],
        "days": room.clicks_by_day(visit.student),
        "as_of": room.last_heard,
    }


def _tutors(connection: Connection, enrolment: Any) -> list[tuple[str, str | None]]:
    """Their names and addresses. Those who only launched may be administrators passing through."""
    logins = select(tutors_of(enrolment, with_heads=False).subquery().c.tutor)
    rows = connection.execute(select(tutors).where(tutors.c.tutor.in_(logins))).all()
    chosen = [each for each in rows if not is_launched(each.tutor)] or rows
    return sorted({(name or email, email) for _, name, email in chosen if name or email}, key=str)


def _last_asked(connection: Connection, visit: Visit) -> float | None:
    own = (
        steps.c.course == visit.course,
        steps.c.student.in_(student_ids(connection, visit.student)),
    )
    asked = select(func.max(steps.c.time)).where(*own, steps.c.action == Action.ASK_FOR_HELP)
    time: float | None = connection.scalar(asked)
    return time
