"""Checks a launch's token, and reads who is opening which course."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import httpx2
import msgspec
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.ids import canvas_id
from earlybell.store.people.lti_platforms import CANVAS, Platform
from earlybell.web.lti.calls import TIMEOUT_SECONDS, asking, decoded

LTI = "https://purl.imsglobal.org/spec/lti/claim/"
ROLE = "http://purl.imsglobal.org/vocab/lis/v2/membership#"
LEEWAY_SECONDS, OLDEST_SECONDS = 60, 600
_SITE_ADMINISTRATOR = "http://purl.imsglobal.org/vocab/lis/v2/system/person#Administrator"
_NAMES = {
    "deployment": f"{LTI}deployment_id",
    "memberships": "https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice",
    "placement": "https://www.instructure.com/placement",
    **{each: LTI + each for each in ("roles", "context", "custom", "resource_link")},
}


class _Named(msgspec.Struct):
    id: str
    title: str | None = None


class _Memberships(msgspec.Struct):
    context_memberships_url: str


class Claims(msgspec.Struct, rename=_NAMES):
    sub: str
    deployment: str
    context: _Named
    resource_link: _Named
    roles: list[str]
    custom: dict[str, Any] = {}
    memberships: _Memberships | None = None
    placement: str | None = None
    name: str | None = None
    email: str | None = None

    @property
    def is_teacher(self) -> bool:
        """In this course. A role at the institution says nothing of that."""
        return has_role(self.roles, "Instructor")

    @property
    def is_site_administrator(self) -> bool:
        return _SITE_ADMINISTRATOR in self.roles


@dataclass(frozen=True)
class Launch:
    platform: Platform
    claims: Claims
    prefix: str

    @property
    def course(self) -> str:
        """As the platform's feeds and connector name it."""
        if self.platform.kind == CANVAS:
            return self.prefix + canvas_number(self.claims.custom, "course_id")
        return self.prefix + self.claims.context.id

    @property
    def person(self) -> str:
        return self.person_of(self.claims.sub, self.claims.custom)

    def person_of(self, subject: str, custom: dict[str, Any]) -> str:
        """A teacher can rewrite Moodle's custom parameters, so no id is read from them."""
        is_canvas = self.platform.kind == CANVAS
        return self.prefix + (canvas_number(custom, "user_id") if is_canvas else subject)


def has_role(roles: Sequence[str], role: str) -> bool:
    return role in roles or ROLE + role in roles


def canvas_number(custom: dict[str, Any], name: str) -> str:
    if not re.fullmatch(r"[0-9]+", number := canvas_id(custom.get(name))):
        raise EarlybellError(f"Canvas sent no {name}. Check the developer key's custom fields.")
    return number


def fetch_keys(platform: Platform) -> KeySet:
    with asking(platform.keys_url, "its keys"):
        reply = httpx2.get(platform.keys_url, timeout=TIMEOUT_SECONDS)
        return KeySet.import_key_set(decoded(reply, dict[str, Any]))  # type: ignore[arg-type]


def verified(token: str, platform: Platform, keys: KeySet, nonce: str, now: float) -> Claims:
    expected = {
        "iss": platform.issuer,
        "aud": platform.client_id,
        "nonce": nonce,
        f"{LTI}version": "1.3.0",
        f"{LTI}message_type": "LtiResourceLinkRequest",
    }
    rules: dict[str, Any] = {
        **{name: {"essential": True, "value": value} for name, value in expected.items()},
        **{name: {"essential": True} for name in ("sub", "exp", "iat")},
        "azp": {"value": platform.client_id},
    }
    try:
        registry = JWSRegistry(algorithms=["RS256"], strict_check_header=False)
        given = jwt.decode(token, keys, registry=registry).claims
        jwt.JWTClaimsRegistry(int(now), LEEWAY_SECONDS, **rules).validate(given)
        if given["iat"] < now - OLDEST_SECONDS:
            raise ValueError("it is too old")
        claims = msgspec.convert(given, Claims)
    except (JoseError, ValueError, TypeError, msgspec.ValidationError, RecursionError) as error:
        raise EarlybellError(
            f"This launch is not valid ({str(error)[:200]}). Open earlybell from the course again."
        ) from None
    # Canvas's ids come as custom parameters, which a teacher can rewrite on a link of her own.
    if platform.kind == CANVAS and claims.placement != "course_navigation":
        raise EarlybellError("Open earlybell from the course's menu.")
    return claims
