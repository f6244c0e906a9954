"""A person's own password and API tokens."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.store.people import credentials
from earlybell.store.people.accounts import account, change_account
from earlybell.store.people.credentials import TOKEN_DAYS, Kind
from earlybell.store.people.scope import Viewer
from earlybell.web.context import Site, TheSite
from earlybell.web.guard import Field, Tutor, begin_session
from earlybell.web.pages.signin import check_password
from earlybell.web.passwords import hash_password
from earlybell.web.rendering import page

router = APIRouter(prefix="/account")


@router.get("")
def own_account(request: Request, site: TheSite, viewer: Tutor, changed: bool = False) -> Response:
    return _show(request, site, viewer, changed=changed)


@router.post("/password")
def change_password(
    request: Request, site: TheSite, viewer: Tutor, current: Field, password: Field
) -> Response:
    if not check_password(request, site, viewer.tutor, current):
        raise EarlybellError("That is not your current password.")
    hashed = hash_password(password)
    with site.database.writing() as connection:
        change_account(connection, viewer.tutor, password=hashed)
        credentials.revoke_all(connection, viewer.tutor, *Kind)
        begin_session(request, site, connection, viewer.tutor)
    return RedirectResponse("/account?changed=1", 303)


@router.post("/tokens")
def make_token(request: Request, site: TheSite, viewer: Tutor, label: Field) -> Response:
    with site.database.writing() as connection:
        token = credentials.issue(
            connection, Kind.TOKEN, viewer.tutor, site.clock(), TOKEN_DAYS * DAY_SECONDS, label
        )
    return _show(request, site, viewer, token)


@router.post("/tokens/revoke")
def revoke_token(site: TheSite, viewer: Tutor, token: Field) -> Response:
    with site.database.writing() as connection:
        credentials.revoke_all(connection, viewer.tutor, Kind.TOKEN, only=token)
    return RedirectResponse("/account", 303)


def _show(
    request: Request, site: Site, viewer: Viewer, token: str = "", changed: bool = False
) -> Response:
    with site.database.reading() as connection:
        tokens = credentials.tokens_of(connection, viewer.tutor, site.clock())
        own = account(connection, viewer.tutor)
    return page(
        request,
        "account.html",
        tokens=tokens,
        new_token=token,
        changed=changed,
        has_password=bool(own and own.password),
    )
