"""Answers a request whose sign-in or CSRF token has ended. It never acts on the form."""

from contextlib import suppress

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from earlybell.store.cases.casework import NotVisibleError
from earlybell.web.context import Site
from earlybell.web.forms import Submission, submission_of
from earlybell.web.guard import session_holder
from earlybell.web.pages.held import HELD_PATHS, page_of_form, show_again
from earlybell.web.pages.signin import local_path, sign_in_page
from earlybell.web.rendering import link, page


async def ask_to_sign_in(request: Request, _: Exception) -> Response:
    site = request.app.state.site
    if request.method == "GET":
        wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return RedirectResponse(link("/login", next=wanted), 303)
    if request.url.path in HELD_PATHS and (held := await submission_of(request, site)).author:
        form = Submission(site, {"login": [held.author or ""], "held": [held.packed()]})
        return sign_in_page(request, site, page_of_form(held), form, 401)
    return RedirectResponse("/login", 303)


async def refuse_stale_form(request: Request, _: Exception) -> Response:
    site = request.app.state.site
    form = await submission_of(request, site)
    return await run_in_threadpool(_refuse_stale, request, site, form)


def _refuse_stale(request: Request, site: Site, form: Submission) -> Response:
    """Signing in changes the CSRF token, perhaps in another tab or between two clicks."""
    viewer, wanted = session_holder(request, site), request.query_params.get("next", "")
    with site.database.reading() as connection:
        earlier = form.earlier(connection)
    if viewer and earlier and earlier.tutor == viewer.tutor:
        return RedirectResponse(form.leads_to(earlier.led_to), 303)
    form.errors[""] = "This form was out of date, so nothing was done. Send it again."
    if request.url.path == "/login":
        return sign_in_page(request, site, local_path(wanted), form, 403)
    if request.url.path in HELD_PATHS and viewer and form.author == viewer.tutor:
        with suppress(NotVisibleError):
            return show_again(request, site, viewer, form)
    detail = "This form is out of date. Go back, reload it and try again."
    return page(request, "problem.html", 403, detail=detail)
