"""Signing in with a password or a one-time link, and signing out."""

import re

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from earlybell.errors import EarlybellError, FieldError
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
from earlybell.web.forms import Submission, Submitted
from earlybell.web.guard import LONGEST_FIELD, Field, begin_session, signed_in
from earlybell.web.pages.held import take_held
from earlybell.web.passwords import hash_password, matches
from earlybell.web.rendering import page

router = APIRouter()
_USED = "This link has been used, or has expired. `earlybell accounts invite` prints a new one."


class TooManyTries(FieldError):
    pass


def local_path(wanted: str) -> str:
    """Where to go after signing in: never another site."""
    return wanted if re.fullmatch(r"/[a-z][\w./?=&%+~-]*", wanted, re.ASCII) else "/inbox"


def check_password(
    request: Request, site: Site, login: str, password: str, field: str = "password"
) -> bool:
    client = request.client.host if request.client else ""
    if not site.throttle.allows(login, client):
        raise TooManyTries(field, "Too many tries. Wait five minutes.")
    with site.database.reading() as connection:
        found = account(connection, login)
    right = matches(found.password if found and not found.disabled else None, password)
    site.throttle.settle(login, client, right)
    return right


@router.get("/login")
def login_form(request: Request, site: TheSite, next: str = "") -> Response:
    return sign_in_page(request, site, next, Submission(site), 200)


@router.post("/login")
def sign_in(request: Request, site: TheSite, form: Submitted, next: str = "") -> Response:
    login = login_of(form.get("login")[:LONGEST_FIELD])
    try:
        is_right = check_password(request, site, login, form.get("password"))
    except TooManyTries as error:
        form.errors[error.field] = str(error)
        answer = sign_in_page(request, site, next, form, 429)
        answer.headers["Retry-After"] = "300"
        return answer
    if not is_right:
        form.errors["password"] = "That login and password do not match."
        return sign_in_page(request, site, next, form, 401)
    with site.database.writing() as connection:
        begin_session(request, site, connection, login)
    held = Submission.unpacked(site, form.get("held"))
    if held.author == login:
        return take_held(request, site, signed_in(request, site), held)
    # Another tutor's form is dropped, and so is the way back to their student.
    return RedirectResponse(local_path("" if held.fields else next), 303)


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
def accept_link(request: Request, site: TheSite, key: Field, form: Submitted) -> Response:
    with site.database.reading() as connection:
        link = credentials.link(connection, key, site.clock())
    with form.checked("login"):
        if (link and _accept(request, site, key, form)) or _accept_again(request, site, form):
            return RedirectResponse("/setup" if link and link.kind == Kind.SETUP else "/inbox", 303)
        raise HTTPException(410, _USED)
    if not link:
        raise HTTPException(410, _USED)
    return page(request, "welcome.html", 400, key=key, login=link.tutor, form=form)


def sign_in_page(
    request: Request, site: Site, wanted: str, form: Submission, status: int
) -> Response:
    held = Submission.unpacked(site, form.get("held"))
    return page(
        request,
        "login.html",
        status,
        next=local_path(wanted),
        form=form,
        held=held if held.author else None,
        single_sign_on=bool(site.settings.oidc_issuer),
    )


def _accept(request: Request, site: Site, key: str, form: Submission) -> bool:
    """False if the link has just been used."""
    hashed = hash_password(form.get("password"))  # Slow, so done before the store is locked.
    with site.database.writing() as connection:
        if not (link := credentials.link(connection, key, site.clock())):
            return False
        tutor = link.tutor
        if link.kind == Kind.SETUP:
            if administrators(connection):
                raise EarlybellError("This site has an administrator now. Ask them for an account.")
            name = form.get("name").strip()[:LONGEST_FIELD]
            tutor = add_account(connection, form.get("login"), name, admin=True)
        credentials.revoke(connection, key)
        # Whoever had the password that this one replaces may have made tokens with it.
        is_reset = (found := account(connection, tutor)) and found.password
        ended = Kind if is_reset else (Kind.SESSION, Kind.INVITATION)
        credentials.revoke_all(connection, tutor, *ended)
        change_account(connection, tutor, password=hashed)
        begin_session(request, site, connection, tutor)
        form.spend(connection, tutor, "/inbox")
    return True


def _accept_again(request: Request, site: Site, form: Submission) -> bool:
    """After a double click, the browser drops the first answer. The password signs them in."""
    with site.database.reading() as connection:
        earlier = form.earlier(connection)
    if not (earlier and check_password(request, site, earlier.tutor, form.get("password"))):
        return False
    with site.database.writing() as connection:
        begin_session(request, site, connection, earlier.tutor)
    return True
