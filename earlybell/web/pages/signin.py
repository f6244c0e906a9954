"""Signing in with a password or a one-time link, and signing out."""

import re

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from earlybell.errors import EarlybellError
from earlybell.store.people import credentials
from earlybell.store.people.accounts import (
    account,
    add_account,
    administrators,
    change_account,
    login_of,
)
from earlybell.store.people.credentials import Kind
from earlybell.web.context import Site, TheSite
from earlybell.web.guard import Field, begin_session
from earlybell.web.passwords import hash_password, matches
from earlybell.web.rendering import page

router = APIRouter()
_USED = "This link has been used, or has expired. `earlybell accounts invite` prints a new one."


def local_path(wanted: str) -> str:
    """Where to go after signing in: never another site."""
    return wanted if re.fullmatch(r"/[a-z][\w./?=&%+~-]*", wanted, re.ASCII) else "/inbox"


def check_password(request: Request, site: Site, login: str, password: str) -> bool:
    client = request.client.host if request.client else ""
    if not site.throttle.allows(login, client):
        raise HTTPException(429, "Too many tries. Wait five minutes.", {"Retry-After": "300"})
    with site.database.reading() as connection:
        found = account(connection, login)
    right = matches(found.password if found and not found.disabled else None, password)
    site.throttle.settle(login, client, right)
    return right


@router.get("/login")
def login_form(request: Request, site: TheSite, next: str = "") -> Response:
    return _form(request, site, 200, next, "")


@router.post("/login")
def sign_in(
    request: Request, site: TheSite, login: Field, password: Field, next: str = ""
) -> Response:
    if not check_password(request, site, login_of(login), password):
        return _form(request, site, 401, next, login)
    with site.database.writing() as connection:
        begin_session(request, site, connection, login_of(login))
    return RedirectResponse(local_path(next), 303)


@router.post("/logout")
def sign_out(request: Request, site: TheSite) -> Response:
    with site.database.writing() as connection:
        credentials.revoke(connection, request.session.get("key", ""))
    request.session.clear()
    return RedirectResponse("/login", 303)


@router.get("/welcome")
def follow_link(request: Request, site: TheSite, key: str) -> Response:
    """Looking does not use up an invitation: mail scanners follow links."""
    with site.database.reading() as connection:
        link = credentials.link(connection, key, site.clock())
    if not link:
        raise HTTPException(410, _USED)
    if link.kind != Kind.DEMO:
        return page(request, "welcome.html", key=key, login=link.tutor)
    with site.database.writing() as connection:
        credentials.revoke(connection, key)
        begin_session(request, site, connection, link.tutor)
    return RedirectResponse("/inbox", 303)


@router.post("/welcome")
def accept_link(
    request: Request,
    site: TheSite,
    key: Field,
    password: Field,
    login: Field = "",
    name: Field = "",
) -> Response:
    with site.database.reading() as connection:
        if not credentials.link(connection, key, site.clock()):
            raise HTTPException(410, _USED)
    hashed = hash_password(password)  # Slow, so done before the store is locked.
    with site.database.writing() as connection:
        if not (link := credentials.link(connection, key, site.clock())):
            raise HTTPException(410, _USED)
        tutor = link.tutor
        if link.kind == Kind.SETUP:
            if administrators(connection):
                raise EarlybellError("This site has an administrator now. Ask them for an account.")
            tutor = add_account(connection, login, name.strip(), admin=True)
        credentials.revoke(connection, key)
        # Whoever had the password that this one replaces may have made tokens with it.
        is_reset = (found := account(connection, tutor)) and found.password
        ended = Kind if is_reset else (Kind.SESSION, Kind.INVITATION)
        credentials.revoke_all(connection, tutor, *ended)
        change_account(connection, tutor, password=hashed)
        begin_session(request, site, connection, tutor)
    return RedirectResponse("/inbox", 303)


def _form(request: Request, site: Site, status: int, wanted: str, login: str) -> Response:
    return page(
        request,
        "login.html",
        status,
        next=local_path(wanted),
        login=login,
        failed=status != 200,
        single_sign_on=bool(site.settings.oidc_issuer),
    )
