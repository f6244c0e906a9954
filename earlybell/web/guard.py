"""Who is asking. Pages take a session cookie, and the API a personal token."""

import secrets
from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import Connection

from earlybell.store.people import credentials
from earlybell.store.people.credentials import Kind
from earlybell.store.people.launched import is_launched
from earlybell.store.people.scope import Viewer
from earlybell.web.context import Site, TheSite

LONGEST_FIELD = 512
_bearer = HTTPBearer(auto_error=False, description="A personal token, from your account page.")
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


class SignInNeededError(Exception):
    pass


class StaleFormError(Exception):
    """Its CSRF token is not the session's."""


def session_holder(request: Request, site: Site) -> Viewer | None:
    viewer = _holder(site, Kind.SESSION, request.session.get("key"))
    # A platform vouches for a teacher, and never for an administrator of this site.
    return replace(viewer, admin=False) if viewer and is_launched(viewer.tutor) else viewer


def begin_session(request: Request, site: Site, connection: Connection, tutor: str) -> None:
    credentials.revoke(connection, request.session.get("key", ""))
    seconds = site.settings.session_hours * 3600
    request.session.clear()
    request.session["key"] = credentials.issue(
        connection, Kind.SESSION, tutor, site.clock(), seconds
    )


def csrf_token(request: Request) -> str:
    if "csrf" not in request.session:
        request.session["csrf"] = secrets.token_urlsafe()
    return str(request.session["csrf"])


async def check_csrf(request: Request) -> None:
    if request.method not in ("GET", "HEAD"):
        sent = str((await request.form(max_files=0)).get("csrf", ""))
        if not secrets.compare_digest(sent.encode(), csrf_token(request).encode()):
            raise StaleFormError


def signed_in(request: Request, site: TheSite) -> Viewer:
    if not (viewer := session_holder(request, site)):
        raise SignInNeededError
    request.state.viewer = viewer
    return viewer


def token_holder(site: TheSite, bearer: Bearer) -> Viewer:
    if not (viewer := _holder(site, Kind.TOKEN, bearer.credentials if bearer else None)):
        raise HTTPException(
            401, "Send a personal token as a Bearer token.", {"WWW-Authenticate": "Bearer"}
        )
    return viewer


Tutor = Annotated[Viewer, Depends(signed_in)]
Caller = Annotated[Viewer, Depends(token_holder)]
Field = Annotated[str, Form(max_length=LONGEST_FIELD)]


async def administrator(viewer: Tutor) -> None:
    if not viewer.admin:
        raise HTTPException(403, "This page is for administrators.")


def _holder(site: Site, kind: Kind, secret: str | None) -> Viewer | None:
    if not secret:
        return None
    with site.database.reading() as connection:
        return credentials.holder(connection, kind, secret, site.clock())
