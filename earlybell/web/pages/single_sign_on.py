"""Signing in through the institution's OpenID Connect provider."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from earlybell.settings import Settings
from earlybell.store.people.accounts import account, add_account, change_account, is_tutor, login_of
from earlybell.web.context import Site, TheSite
from earlybell.web.guard import begin_session
from earlybell.web.pages.signin import local_path

router = APIRouter(prefix="/login/sso")
logger = logging.getLogger(__name__)


def provider_of(settings: Settings) -> Any:
    if not (settings.oidc_issuer and settings.oidc_client_secret):
        return None
    return OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret.get_secret_value(),
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256"},
    )


async def _provider(request: Request) -> Any:
    if not request.app.state.provider:
        raise HTTPException(404, "Single sign-on is not set up on this site.")
    return request.app.state.provider


Provider = Annotated[Any, Depends(_provider)]


@router.get("")
async def begin(request: Request, site: TheSite, provider: Provider, next: str = "") -> Any:
    request.session["next"] = local_path(next)
    home = (site.settings.site_url or str(request.base_url)).rstrip("/")
    with _talking_to_provider():
        return await provider.authorize_redirect(request, f"{home}/login/sso/callback")


@router.get("/callback")
async def finish(request: Request, site: TheSite, provider: Provider) -> Response:
    with _talking_to_provider():
        token = await provider.authorize_access_token(request)
    wanted = local_path(request.session.get("next", ""))
    await run_in_threadpool(_admit, request, site, token.get("userinfo") or {})
    return RedirectResponse(wanted, 303)


def _admit(request: Request, site: Site, claims: dict[str, Any]) -> None:
    """Students have the same provider, so only known tutors get in."""
    claim = site.settings.oidc_claim
    if not (login := login_of(str(claims.get(claim) or ""))):
        raise HTTPException(403, f"The provider's ID token has no `{claim}`. Check oidc_claim.")
    if claim == "email" and claims.get("email_verified") in (False, "false"):
        raise HTTPException(403, "The provider has not verified your e-mail address.")
    subject = f"{claims['iss']} {claims['sub']}"
    with site.database.writing() as connection:
        found = account(connection, login)
        if not is_tutor(connection, login) or (found and found.disabled):
            raise HTTPException(403, f"{login} is not a tutor here. Ask an administrator.")
        if found and found.subject not in (None, subject):
            raise HTTPException(403, f"{login} was first used by someone else at the provider.")
        add_account(connection, login, claims.get("name"))
        change_account(connection, login, subject=subject)
        begin_session(request, site, connection, login)


@contextmanager
def _talking_to_provider() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        raise HTTPException(401, f"Single sign-on failed ({error.error}). Try again.") from None
    except httpx2.HTTPError as error:
        logger.error("The OIDC provider failed: %s", error)
        raise HTTPException(502, "The sign-on provider is not answering.") from None
