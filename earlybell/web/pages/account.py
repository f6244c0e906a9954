"""A person's own password and API tokens."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from earlybell.days import DAY_SECONDS
from earlybell.errors import FieldError
from earlybell.store.people import credentials
from earlybell.store.people.accounts import account, change_account
from earlybell.store.people.credentials import TOKEN_DAYS, Kind
from earlybell.store.people.launched import is_launched
from earlybell.store.people.scope import Viewer
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted, secret_for
from earlybell.web.guard import Field, Tutor, begin_session
from earlybell.web.pages.signin import check_password
from earlybell.web.passwords import hash_password
from earlybell.web.rendering import page

router = APIRouter(prefix="/account")


@router.get("")
def own_account(request: Request, site: TheSite, viewer: Tutor, done: str = "") -> Response:
    return _show(request, site, viewer, Submission(site), done=done)


@router.post("/password")
def change_password(request: Request, site: TheSite, viewer: Tutor, form: Submitted) -> Response:
    changed = "/account?done=password"
    with form.checked():
        if not check_password(request, site, viewer.tutor, form.get("current"), "current"):
            raise FieldError("current", "That is not your current password.")
        hashed = hash_password(form.get("password"))
        with site.database.writing() as connection:
            change_account(connection, viewer.tutor, password=hashed)
            credentials.revoke_all(connection, viewer.tutor, *Kind)
            begin_session(request, site, connection, viewer.tutor)
            form.spend(connection, viewer.tutor, changed)
        return RedirectResponse(changed, 303)
    return _show(request, site, viewer, form)


@router.post("/tokens")
def make_token(
    request: Request, site: TheSite, viewer: Tutor, label: Field, form: Submitted
) -> Response:
    if is_launched(viewer.tutor):  # It would outlast her place on the course.
        raise HTTPException(403, "An API token needs an account of your own.")
    token, now = f"eb_{Kind.TOKEN}_{secret_for(request, form)}", site.clock()
    with site.database.writing() as connection:
        if not form.earlier(connection):
            seconds = TOKEN_DAYS * DAY_SECONDS
            credentials.issue(connection, Kind.TOKEN, viewer.tutor, now, seconds, label, token)
            form.spend(connection, viewer.tutor, "/account")
        is_live = credentials.holder(connection, Kind.TOKEN, token, now)
    return _show(request, site, viewer, Submission(site), token if is_live else "")


@router.post("/tokens/revoke")
def revoke_token(site: TheSite, viewer: Tutor, token: Field) -> Response:
    with site.database.writing() as connection:
        credentials.revoke_all(connection, viewer.tutor, Kind.TOKEN, only=token)
    return RedirectResponse("/account?done=revoke", 303)


def _show(
    request: Request, site: Site, viewer: Viewer, form: Submission, token: str = "", done: str = ""
) -> Response:
    with site.database.reading() as connection:
        tokens = credentials.tokens_of(connection, viewer.tutor, site.clock())
        own = account(connection, viewer.tutor)
    return page(
        request,
        "account.html",
        400 if form.errors else 200,
        form=form,
        address="/account",
        tokens=tokens,
        new_token=token,
        done=done,
        is_launched=is_launched(viewer.tutor),
        has_password=bool(own and own.password),
    )
