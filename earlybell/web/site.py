"""The tutors' site: an app of its own, so that its middleware costs the gateway nothing."""

import logging
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earlybell.errors import EarlybellError
from earlybell.store.cases.casework import NotVisibleError
from earlybell.web import api, api_referrals
from earlybell.web.context import Site, UnreadableCourse
from earlybell.web.guard import (
    SignInNeededError,
    StaleFormError,
    administrator,
    check_csrf,
    signed_in,
)
from earlybell.web.lti import own_view
from earlybell.web.lti import routes as launches
from earlybell.web.pages import (
    account,
    campus,
    course,
    follow_up,
    held,
    inbox,
    many,
    my_students,
    overdue,
    referrals,
    review,
    signin,
    single_sign_on,
    steps,
    student,
    upload,
)
from earlybell.web.pages import system as system_pages
from earlybell.web.pages.refusals import ask_to_sign_in, refuse_stale_form
from earlybell.web.rendering import page, templates
from earlybell.web.setup.sections import SECTIONS

MAX_BODY_BYTES = 100_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_FRAMED_HEADERS = {
    name: value.replace("frame-ancestors 'none'", "frame-ancestors *")
    for name, value in _HEADERS.items()
}


logger = logging.getLogger(__name__)


def site_app(site: Site) -> FastAPI:
    settings = site.settings
    app = FastAPI(title="earlybell", version="1", openapi_url=None, max_body_size=MAX_BODY_BYTES)
    app.state.site, app.state.provider = site, single_sign_on.provider_of(settings)
    app.state.setup_sections = SECTIONS
    open_to_all = [Depends(check_csrf)]
    for_tutors = [Depends(signed_in), *open_to_all]
    for_administrators = [*for_tutors, Depends(administrator)]
    for routers, guards in (
        ((signin.router, single_sign_on.router, own_view.router), open_to_all),
        ((launches.router,), []),  # A launch comes from another site, and has its own proof.
        ((inbox.router, course.router, campus.router, account.router), for_tutors),
        ((my_students.router, student.router, steps.router, follow_up.router), for_tutors),
        ((referrals.router, overdue.router, many.router, held.router), for_tutors),
        ((upload.router, review.router), for_tutors),
        ((system_pages.router,), for_administrators),
        ([section.router for section in SECTIONS], for_administrators),
    ):
        for router in routers:
            app.include_router(router, dependencies=guards, include_in_schema=False)
    app.include_router(
        upload.receiving,
        dependencies=[Depends(signed_in), Depends(upload.take_files), *open_to_all],
        include_in_schema=False,
        max_body_size=(settings.upload_mb << 20) + MAX_BODY_BYTES,
    )
    app.include_router(api.router)
    app.include_router(api_referrals.router)
    app.include_router(api.description)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in HTTPException, RequestValidationError, EarlybellError:
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(SignInNeededError, ask_to_sign_in)
    app.add_exception_handler(StaleFormError, refuse_stale_form)

    secure = (settings.site_url or "").startswith("https:")
    app.add_middleware(
        SessionMiddleware,
        secret_key=site.key_for("session"),
        session_cookie="__Host-earlybell" if secure else "earlybell",
        max_age=int(settings.session_hours * 3600),
        https_only=secure,
    )
    app.add_middleware(_with_safe_headers)
    for name in templates.list_templates():
        templates.get_template(name)  # Compiled now, so that no tutor waits for it.
    return app


def _with_safe_headers(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                safe = _FRAMED_HEADERS if scope["path"] in launches.FRAMED else _HEADERS
                MutableHeaders(scope=message).update(safe | {"Cache-Control": caching})
            await send(message)

        await app(scope, receive, send_safely)

    return guarded


def _explain(request: Request, error: Exception) -> Response:
    status, detail, headers = 404 if isinstance(error, NotVisibleError) else 400, str(error), None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        problems = (f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
        status, detail = 422, " ".join(problems)
    elif isinstance(error, UnreadableCourse):
        status = 409
    elif error.__cause__:  # The store failed, and the text names its folder.
        logger.error("%s", error)
        status, detail = 503, "The store is not answering. Try again, or tell the operator."
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": detail}, status, headers)
    return page(request, "problem.html", status, detail=detail)
