"""Names and Roles: asks the platform who is on the course."""

import json
from typing import Any

import httpx2
import msgspec
from authlib.integrations.httpx_client import OAuth2Client
from authlib.oauth2.rfc7523 import PrivateKeyJWT
from joserfc.jwk import RSAKey

from earlybell.errors import EarlybellError
from earlybell.producers.formats.tables.placing import as_one_name
from earlybell.store.people.lti_platforms import CANVAS, check_address
from earlybell.web.lti.calls import TIMEOUT_SECONDS, asking, decoded, host_of
from earlybell.web.lti.claims import LTI, Launch, has_role

SCOPE = "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly"
MOST_PAGES = 1000
MOST_TEACHERS_SHARE = 0.2  # Of a class. More who differ in one way are a kind of student.
_ACCEPT = {"Accept": "application/vnd.ims.lti-nrps.v2.membershipcontainer+json"}
_TEST_STUDENT = "http://purl.imsglobal.org/vocab/lti/system/person#TestUser"


class _Message(msgspec.Struct, rename={"custom": f"{LTI}custom"}):
    custom: dict[str, Any] = {}


class Member(msgspec.Struct):
    user_id: str
    roles: list[str]
    status: str = "Active"
    name: str | None = None
    email: str | None = None
    lis_person_sourcedid: str | None = None
    message: list[_Message] = []

    @property
    def custom(self) -> dict[str, Any]:
        return self.message[0].custom if self.message else {}

    @property
    def domain(self) -> str:
        return (self.email or "").partition("@")[2].lower()

    @property
    def is_instructor(self) -> bool:
        return has_role(self.roles, "Instructor")

    @property
    def is_learner(self) -> bool:
        """Moodle lists a non-editing teacher as a Learner too: see `may_be_teachers`."""
        is_other = self.is_instructor or _TEST_STUDENT in self.roles
        return has_role(self.roles, "Learner") and not is_other


class _Page(msgspec.Struct):
    members: list[Member]


def may_be_teachers(members: list[Member]) -> set[str]:
    """The `user_id` of each of Moodle's Learners who differs from the class as a teacher would.

    Most of the class has an ID number and they have none, or their address is at an Instructor's
    domain and most of the class's are at another.
    """
    learners = [each for each in members if each.is_learner]
    of_staff = {each.domain for each in members if each.is_instructor} - {""}
    unnumbered = {each.user_id for each in learners if not each.lis_person_sourcedid}
    like_staff = {each.user_id for each in learners if each.domain in of_staff}
    most = MOST_TEACHERS_SHARE * len(learners)
    return {id_ for few in (unnumbered, like_staff) if len(few) <= most for id_ in few}


def sections_in(custom: dict[str, Any]) -> list[str]:
    """The names of someone's Canvas sections."""
    try:
        given = custom.get("sections")
        names = msgspec.convert(json.loads(given) if isinstance(given, str) else given, list[str])
    except (ValueError, msgspec.ValidationError):
        return []
    return list(filter(None, map(as_one_name, names)))


def fetch_members(launch: Launch, key: RSAKey) -> list[Member]:
    """All who are active, or an error: never a part of them."""
    platform, claims = launch.platform, launch.claims
    if not claims.memberships:
        raise EarlybellError("The platform's Names and Roles service is off for earlybell.")
    check_address(first := claims.memberships.context_memberships_url)
    proof = PrivateKeyJWT(platform.token_url, headers={"kid": key.kid}, expires_in=300)
    with (
        asking(first, "the course's members"),
        OAuth2Client(
            platform.client_id, key, token_endpoint_auth_method=proof, timeout=TIMEOUT_SECONDS
        ) as client,
    ):
        client.fetch_token(platform.token_url, grant_type="client_credentials", scope=SCOPE)
        address, members = httpx2.URL(first), []
        if platform.kind == CANVAS:  # Only then does it give each member's custom parameters.
            address = address.copy_merge_params({"rlid": claims.resource_link.id, "limit": 100})
        for _ in range(MOST_PAGES):
            reply = client.get(address, headers=_ACCEPT)
            members += decoded(reply, _Page).members
            if "next" not in reply.links:
                return [each for each in members if each.status == "Active"]
            address = address.join(reply.links["next"]["url"])
            if host_of(str(address)) != host_of(first) or not first.startswith(
                f"{address.scheme}:"
            ):
                break
    raise EarlybellError("The platform's list of members leads to another host, or has no end.")
