"""The forms that outlast a sign-in: what was typed is held, and sent once its author is back."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from earlybell.store.people.scope import Viewer
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import Tutor
from earlybell.web.pages import many, referrals, steps
from earlybell.web.pages.student import student_page
from earlybell.web.rendering import link

HELD_PATHS = steps.STEPS_PATH, referrals.STEPS_PATH, many.STEPS_PATH
router = APIRouter()


@router.post("/held")
def send_held(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    """The browser keeps a form while single sign-on takes it away, and then sends it here."""
    held = Submission.unpacked(site, form.get("held"))
    if held.author != viewer.tutor:
        return RedirectResponse("/inbox", 303)
    return take_held(request, site, viewer, held)


def take_held(request: Request, site: Site, viewer: Viewer, held: Submission) -> Response:
    if "referral" in held.fields:
        return referrals.take_step(request, site, viewer, held)
    own = many.take_step if "back" in held.fields else steps.take_step
    return own(request, site, viewer, held)


def show_again(request: Request, site: Site, viewer: Viewer, form: Submission) -> Response:
    """Its page, with what was typed."""
    if "referral" in form.fields:
        return referrals.referral_page(request, site, viewer, form, 403)
    if "back" in form.fields:
        return many.many_page(request, site, viewer, form, 403)
    return student_page(request, site, viewer, form.get("student"), form, status=403)


def page_of_form(form: Submission) -> str:
    if "referral" in form.fields:
        return link("/referral", id=form.get("referral"))
    if "back" in form.fields:
        return many.way_back(form)
    return link("/student", id=form.get("student"))
