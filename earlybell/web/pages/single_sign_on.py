"""Signing in through the institution's OpenID Connect provider."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import URL

from earlybell.settings import Settings
from earlybell.store.people.accounts import account, add_account, change_account, is_tutor, login_of
from earlybell.web.context import Site, TheSite, home_of
from earlybell.web.guard import begin_session
from earlybell.web.pages.signin import local_path
from earlybell.web.rendering import link

router = APIRouter(prefix="/login/sso")
_ENTRA_EMAIL = (
    "Microsoft Entra has not verified your e-mail address. Whoever runs earlybell should set "
    "oidc_claim to upn, or have Entra send the claim xms_edov."
)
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
async def begin(
    request: Request, site: TheSite, provider: Provider, next: str = "", moved: bool = False
) -> Any:
    home = home_of(request, site)
    # The provider answers at home, where a cookie of another host name is not sent. A proxy may
    # hide the name that the browser used, so this is done only once.
    if URL(home).netloc != request.url.netloc and not moved:
        return RedirectResponse(home + link("/login/sso", next=next, moved=1), 303)
    request.session["next"] = local_path(next)
    with _talking_to_provider(request, site):
        return await provider.authorize_redirect(request, f"{home}/login/sso/callback")


@router.get("/callback")
async def finish(request: Request, site: TheSite, provider: Provider) -> Response:
    claim = site.settings.oidc_claim
    with _talking_to_provider(request, site):
        token = await provider.authorize_access_token(request)
        claims = dict(token["userinfo"])  # The ID token's.
        if not claims.get(claim) and "userinfo_endpoint" in await provider.load_server_metadata():
            told = await provider.userinfo(token=token)
            claims |= {
                name: told[name] for name in (claim, "email_verified", "name") if name in told
            }
    wanted = local_path(request.session.get("next", ""))
    await run_in_threadpool(_admit, request, site, claims)
    return RedirectResponse(wanted, 303)


def _admit(request: Request, site: Site, claims: dict[str, Any]) -> None:
    """Students have the same provider, so only known tutors get in."""
    claim = site.settings.oidc_claim
    if not (login := login_of(str(claims.get(claim) or ""))):
        raise HTTPException(403, f"The provider gives no `{claim}`. Check oidc_claim.")
    if claim == "email" and claims.get("email_verified") in (False, "false"):
        raise HTTPException(403, "The provider has not verified your e-mail address.")
    subject = f"{claims['iss']} {claims['sub']}"
    with site.database.writing() as connection:
        found = account(connection, login)
        if claim == "email" and _is_unchecked(claims) and not (found and found.subject == subject):
            raise HTTPException(403, _ENTRA_EMAIL)
        if not is_tutor(connection, login) or (found and found.disabled):
            raise HTTPException(403, f"{login} is not a tutor here. Ask an administrator.")
        if found and found.subject not in (None, subject):
            raise HTTPException(403, f"{login} was first used by someone else at the provider.")
        add_account(connection, login, claims.get("name"))
        change_account(connection, login, subject=subject)
        begin_session(request, site, connection, login)


def _is_unchecked(claims: dict[str, Any]) -> bool:
    """Entra's `email` may be anyone's address, unless `xms_edov` says that its domain is proved."""
    is_entra = "tid" in claims and ("oid" in claims or str(claims["tid"]) in claims["iss"])
    return is_entra and claims.get("xms_edov") not in (True, "true", "1")


@contextmanager
def _talking_to_provider(request: Request, site: Site) -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise HTTPException(
            401, "This sign-in is out of date, or began in another browser. Sign in again."
        ) from None
    except AuthlibBaseError as error:
        raise HTTPException(401, f"Single sign-on failed ({error.error}). Try again.") from None
    # Authlib raises the others at a reply that is not the protocol's, such as a page of HTML.
    except (
        httpx2.HTTPError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        logger.error("The OIDC provider failed: %s: %s", type(error).__name__, error)
        request.app.state.provider = provider_of(site.settings)  # The old one caches bad replies.
        raise HTTPException(
            502,
            "The sign-on provider is not answering as it should, perhaps for maintenance. Try "
            "again later, or sign in with a password.",
        ) from None
