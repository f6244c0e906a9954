"""The addresses that a platform sends a browser to.

A launch always goes on in a window of its own, so it needs no third-party cookie:

1. `login` leaves the platform's frame, if it is in one.
2. `begin` gives the browser a cookie, and asks for a token whose nonce is made from it.
3. `launch` gets the token, in a cross-site post that carries no cookie, and posts it on.
4. `enter` gets the token and the cookie together, and signs the person in.
"""

import secrets
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.store.people import credentials
from earlybell.store.people.lti_platforms import (
    Platform,
    all_platforms,
    change_platform,
    own_prefix,
    platform_named,
)
from earlybell.store.people.other_ids import listed_id
from earlybell.web.context import Site, TheSite, home_of
from earlybell.web.guard import Tutor
from earlybell.web.lti import own_view
from earlybell.web.lti.admission import admit_teacher
from earlybell.web.lti.claims import Launch, fetch_keys, has_role, verified
from earlybell.web.lti.keys import public_keys
from earlybell.web.lti.registration import canvas_configuration
from earlybell.web.rendering import link, page, templates

router = APIRouter(prefix="/lti")
FRAMED = "/lti/login", "/lti/register"  # They show nothing, and only lead out of the frame.
KEYS_LAST_SECONDS = 60
_LOGIN_FIELDS = "iss", "client_id", "login_hint", "lti_message_hint"
_AGAIN = "Open earlybell from the course again."
Posted = Annotated[str, Form()]


@router.get("/jwks")
def publish_keys(site: TheSite) -> dict[str, Any]:
    return public_keys(site.database)


@router.get("/canvas.json")
def configure_canvas(request: Request, site: TheSite) -> dict[str, Any]:
    return canvas_configuration(home_of(request, site))


@router.get("/register")
def offer_registration(
    request: Request, site: TheSite, openid_configuration: str = "", registration_token: str = ""
) -> Response:
    """Anyone can come here, so nothing is fetched or stored."""
    approval = link("/setup/lti/approve", offer=openid_configuration, token=registration_token)
    return _between_sites("register", to=home_of(request, site) + approval)


@router.api_route("/login", methods=["GET", "POST"])
async def leave_frame(request: Request, site: TheSite) -> Response:
    given = request.query_params if request.method == "GET" else await request.form(max_files=0)
    beginning = link("/lti/begin", **{name: given.get(name) for name in _LOGIN_FIELDS})
    return _between_sites("login", to=home_of(request, site) + beginning)


@router.get("/begin")
def begin(
    request: Request,
    site: TheSite,
    iss: str,
    login_hint: str,
    client_id: str = "",
    lti_message_hint: str = "",
) -> Response:
    with site.database.reading() as connection:
        platforms = all_platforms(connection)
    found = [each for each in platforms if each.issuer == iss and client_id in ("", each.client_id)]
    if len(found) != 1:
        raise HTTPException(403, "An administrator has yet to register this platform in earlybell.")
    platform, home, name = found[0], home_of(request, site), _cookie_name(site)
    browser = request.cookies.get(name) or secrets.token_urlsafe()
    state = f"{platform.name}.{secrets.token_urlsafe(16)}"
    asked = {
        "scope": "openid",
        "response_type": "id_token",
        "response_mode": "form_post",
        "prompt": "none",
        "client_id": platform.client_id,
        "redirect_uri": f"{home}/lti/launch",
        "login_hint": login_hint,
        "state": state,
        "nonce": _nonce(site, browser, state),
    } | ({"lti_message_hint": lti_message_hint} if lti_message_hint else {})
    joint = "&" if "?" in platform.login_url else "?"
    answer = RedirectResponse(platform.login_url + joint + urlencode(asked), 303)
    answer.set_cookie(name, browser, httponly=True, secure=name.startswith("__Host-"))
    return answer


@router.post("/launch")
def post_on(id_token: Posted = "", state: Posted = "", error: Posted = "") -> Response:
    return _between_sites("launch", fields={"id_token": id_token, "state": state, "error": error})


@router.post("/enter")
def enter(
    request: Request, site: TheSite, id_token: Posted = "", state: Posted = "", error: Posted = ""
) -> Response:
    if error or not id_token:
        raise HTTPException(401, f"The platform did not vouch for you ({error[:60]}). {_AGAIN}")
    if not (browser := request.cookies.get(_cookie_name(site))):
        raise HTTPException(401, f"This launch began in another browser. {_AGAIN}")
    launch = _checked(site, id_token, state, _nonce(site, browser, state))
    with site.database.writing() as connection:  # Whoever used this browser before is gone.
        credentials.revoke(connection, request.session.get("key", ""))
    request.session.clear()
    if launch.claims.is_teacher:
        admit_teacher(request, site, launch)
        return RedirectResponse(link("/lti/course", id=launch.course), 303)
    if launch.platform.student_view and has_role(launch.claims.roles, "Learner"):
        own_view.begin_visit(request, site, launch)
        return RedirectResponse(own_view.router.prefix, 303)
    return page(request, "lti/closed.html", 403)


@router.get("/course")
def land(request: Request, site: TheSite, viewer: Tutor, id: str) -> Response:
    """A course that has only just been heard of takes a few seconds to be stored."""
    with site.database.reading() as connection:
        course = listed_id(connection, id, "course")
        if viewer.may_open(connection, course):
            return RedirectResponse(link("/course", id=course), 303)
    return page(request, "lti/waiting.html")


def _checked(site: Site, token: str, state: str, nonce: str) -> Launch:
    with site.database.reading() as connection:
        platform = platform_named(connection, state.partition(".")[0][:40])
        prefix = own_prefix(connection, platform)  # A connector may have been added since.
    keys = site.lately(platform.keys_url, KEYS_LAST_SECONDS, lambda: fetch_keys(platform))
    claims, now = verified(token, platform, keys, nonce, site.clock()), site.clock()
    with site.database.writing() as connection:
        if credentials.spent(connection, nonce, now):
            raise EarlybellError(f"This launch has been used. {_AGAIN}")
        credentials.spend(connection, nonce, credentials.Spent("", ""), now, DAY_SECONDS)
    _check_deployment(site, platform, claims.deployment)
    return Launch(platform, claims, prefix)


def _check_deployment(site: Site, platform: Platform, deployment: str) -> None:
    """In Canvas a teacher can make one of her own, with whatever parameters she likes."""
    if deployment not in platform.deployments:
        with site.database.writing() as connection:
            change_platform(connection, platform.name, refused_deployment=deployment[:255])
        raise HTTPException(
            403, f"An administrator has yet to allow deployment {deployment[:255]} under Set-up."
        )


def _nonce(site: Site, browser: str, state: str) -> str:
    return site.key_for(f"launch {browser!r} {state!r}")


def _cookie_name(site: Site) -> str:
    is_secure = (site.settings.site_url or "").startswith("https:")
    return "__Host-earlybell-launch" if is_secure else "earlybell-launch"


def _between_sites(step: str, **values: object) -> Response:
    """The request came without the session's cookie, so this must not set a new one over it."""
    return HTMLResponse(templates.get_template("lti/between.html").render(step=step, **values))
