"""Registers a platform: dynamically, once an administrator approves, or from what they copy."""

from dataclasses import replace
from typing import Any

import httpx2
import msgspec

from earlybell.errors import FieldError
from earlybell.settings import Settings
from earlybell.store.engine.database import Database
from earlybell.store.people.lti_platforms import (
    CANVAS,
    KINDS,
    MOODLE,
    Platform,
    add_platform,
    check_address,
    check_new,
)
from earlybell.web.lti.calls import TIMEOUT_SECONDS, asking, decoded, host_of
from earlybell.web.lti.keys import signing_key
from earlybell.web.lti.members import SCOPE

CANVAS_ISSUER, HOSTED_CANVAS = "https://canvas.instructure.com", "https://sso.canvaslms.com"
_TOOL = "https://purl.imsglobal.org/spec/lti-tool-configuration"
_PLATFORM = "https://purl.imsglobal.org/spec/lti-platform-configuration"
_DESCRIPTION = "Shows teachers which students may be worth a conversation."
_PATHS = {  # Of the login, the token and the keys.
    MOODLE: ("/mod/lti/auth.php", "/mod/lti/token.php", "/mod/lti/certs.php"),
    CANVAS: ("/api/lti/authorize_redirect", "/login/oauth2/token", "/api/lti/security/jwks"),
}
CUSTOM = {
    MOODLE: {"group_ids": "$Moodle.Person.userGroupIds"},
    CANVAS: {
        "course_id": "$Canvas.course.id",
        "user_id": "$Canvas.user.id",
        "only_own_sections": "$Canvas.course.sectionRestricted",
        "sections": "$com.instructure.User.sectionNames",
    },
}


class _Product(msgspec.Struct):
    product_family_code: str


class _Configuration(msgspec.Struct, rename={"product": _PLATFORM}):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    registration_endpoint: str
    product: _Product


class _Tool(msgspec.Struct):
    deployment_id: str | None = None


class _Registered(msgspec.Struct, rename={"tool": _TOOL}):
    client_id: str
    tool: _Tool = msgspec.field(default_factory=_Tool)
    deployment_id: str | None = None  # Where Canvas puts it.


def addresses(home: str) -> dict[str, str]:
    """What a platform's administrator is asked for."""
    return {
        "Dynamic registration": f"{home}/lti/register",
        "Canvas's JSON configuration": f"{home}/lti/canvas.json",
        "Tool, and redirection": f"{home}/lti/launch",
        "Initiate login": f"{home}/lti/login",
        "Public keyset": f"{home}/lti/jwks",
    }


def described(
    name: str, kind: str, address: str, client_id: str, issuer: str = "", **more: Any
) -> Platform:
    """For registering by hand. Each kind keeps its endpoints at fixed paths."""
    if kind not in KINDS:
        raise FieldError("kind", "The platform is moodle or canvas.")
    address = address.strip().rstrip("/") or (HOSTED_CANVAS if kind == CANVAS else "")
    check_address(address)
    issuer = issuer.strip() or (CANVAS_ISSUER if kind == CANVAS else address)
    login, token, keys = (address + path for path in _PATHS[kind])
    return Platform(name.strip(), kind, issuer, client_id.strip(), login, token, keys, **more)


def register(database: Database, settings: Settings, platform: Platform) -> None:
    signing_key(database, settings)  # The platform may fetch it at any time from now on.
    with database.writing() as connection:
        add_platform(connection, platform)


def register_dynamically(
    database: Database,
    settings: Settings,
    home: str,
    offer: str,
    token: str,
    name: str,
    prefix: str,
) -> Platform:
    """`offer` is the address of the platform's OpenID configuration. Its token works once."""
    check_address(offer)
    bearer = {"Authorization": f"Bearer {token}"} if token else {}
    with asking(offer, "its configuration"):
        said = decoded(httpx2.get(offer, headers=bearer, timeout=TIMEOUT_SECONDS), _Configuration)
    if (kind := said.product.product_family_code.lower()) not in KINDS:
        raise FieldError("", f"earlybell opens from Moodle and Canvas, not from {kind[:40]}.")
    check_address(endpoint := said.registration_endpoint)
    own = (endpoint,) if kind == CANVAS else (endpoint, said.issuer)
    if any(host_of(each) != host_of(offer) for each in own):
        raise FieldError("", f"The configuration at {host_of(offer)} is another host's.")
    endpoints = said.authorization_endpoint, said.token_endpoint, said.jwks_uri
    platform = Platform(name.strip(), kind, said.issuer, "", *endpoints, prefix=prefix)
    with database.reading() as connection:
        check_new(connection, platform)
    signing_key(database, settings)
    with asking(offer, "a registration, whose link works once and for an hour"):
        tool = _tool(home, kind)
        reply = httpx2.post(endpoint, json=tool, headers=bearer, timeout=TIMEOUT_SECONDS)
        given = decoded(reply, _Registered)
    deployments = [each for each in (given.tool.deployment_id, given.deployment_id) if each]
    platform = replace(platform, client_id=given.client_id, deployments=deployments)
    register(database, settings, platform)
    return platform


def _tool(home: str, kind: str) -> dict[str, Any]:
    menu = {"type": "LtiResourceLinkRequest", "label": "earlybell"}
    menu_of_canvas = menu | {"placements": ["https://canvas.instructure.com/lti/course_navigation"]}
    return {
        "application_type": "web",
        "response_types": ["id_token"],
        "grant_types": ["implicit", "client_credentials"],
        "initiate_login_uri": f"{home}/lti/login",
        "redirect_uris": [f"{home}/lti/launch"],
        "client_name": "earlybell",
        "jwks_uri": f"{home}/lti/jwks",
        "token_endpoint_auth_method": "private_key_jwt",
        "scope": SCOPE,
        _TOOL: {
            "domain": host_of(home),
            "description": _DESCRIPTION,
            "target_link_uri": f"{home}/lti/launch",
            "claims": ["iss", "sub", "name", "given_name", "family_name", "email"],
            "custom_parameters": CUSTOM[kind],
            "messages": [menu_of_canvas if kind == CANVAS else menu],
            "https://canvas.instructure.com/lti/privacy_level": "public",
        },
    }


def canvas_configuration(home: str) -> dict[str, Any]:
    """For a developer key that is made by hand."""
    menu = {"placement": "course_navigation", "message_type": "LtiResourceLinkRequest"}
    return {
        "title": "earlybell",
        "description": _DESCRIPTION,
        "oidc_initiation_url": f"{home}/lti/login",
        "target_link_uri": f"{home}/lti/launch",
        "public_jwk_url": f"{home}/lti/jwks",
        "scopes": [SCOPE],
        "custom_fields": CUSTOM[CANVAS],
        "extensions": [
            {
                "platform": "canvas.instructure.com",
                "privacy_level": "public",
                "settings": {"text": "earlybell", "placements": [menu]},
            }
        ],
    }
