"""The Moodle and Canvas sites from which earlybell may be opened."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection, delete, select

from earlybell.errors import EarlybellError, FieldError
from earlybell.settings.site import PRIVATE_ADDRESS
from earlybell.store.engine.database import put
from earlybell.store.intake.connectors import Connector, all_connectors
from earlybell.store.people.launched import end_launches
from earlybell.store.schema.lti import lti_platforms

MOODLE, CANVAS = KINDS = "moodle", "canvas"
LONGEST_PREFIX = 40


@dataclass(frozen=True)
class Platform:
    name: str
    kind: str
    issuer: str
    client_id: str
    login_url: str
    token_url: str
    keys_url: str
    deployments: Sequence[str] = ()
    prefix: str = ""  # Before its ids of people and courses, as with a source or a connector.
    student_view: bool = False
    refused_deployment: str | None = None


def all_platforms(connection: Connection) -> list[Platform]:
    rows = connection.execute(select(lti_platforms).order_by(lti_platforms.c.name)).mappings()
    return [Platform(**{**row, "deployments": json.loads(row["deployments"])}) for row in rows]


def platform_named(connection: Connection, name: str) -> Platform:
    for platform in all_platforms(connection):
        if platform.name == name:
            return platform
    raise EarlybellError(f"There is no LTI platform {name}.")


def check_new(connection: Connection, platform: Platform) -> None:
    if not re.fullmatch(r"[a-z0-9-]{1,40}", platform.name):
        raise FieldError("name", "A name has up to 40 small letters, digits and hyphens.")
    for other in all_platforms(connection):
        if other.name == platform.name:
            raise FieldError("name", f"There is a platform {other.name} already.")
        if (other.issuer, other.client_id) == (platform.issuer, platform.client_id):
            raise FieldError("client_id", f"That client is registered already, as {other.name}.")
    for address in platform.issuer, platform.login_url, platform.token_url, platform.keys_url:
        check_address(address)
    own_prefix(connection, platform)


def check_address(address: str) -> None:
    if not re.fullmatch(PRIVATE_ADDRESS, address):
        raise FieldError("address", f"{address[:200]!r} is not an address that begins https://.")


def add_platform(connection: Connection, platform: Platform) -> None:
    check_new(connection, platform)
    if not platform.client_id:
        raise FieldError("client_id", "Give the client id that the platform shows.")
    _save(connection, platform)


def change_platform(connection: Connection, name: str, **values: Any) -> None:
    before = platform_named(connection, name)
    after = replace(before, **values)
    if after.prefix != before.prefix:
        own_prefix(connection, after)
    if after.prefix != before.prefix or set(before.deployments) - set(after.deployments):
        end_launches(connection, name)
    if after.refused_deployment in after.deployments:
        after = replace(after, refused_deployment=None)
    _save(connection, after)


def remove_platform(connection: Connection, name: str) -> None:
    platform_named(connection, name)
    connection.execute(delete(lti_platforms).where(lti_platforms.c.name == name))
    end_launches(connection, name)


def connector_of(connection: Connection, platform: Platform) -> Connector | None:
    """The one that reads the same site. Canvas sites share an issuer, so they go by prefix."""
    found = (each for each in all_connectors(connection) if _is_same_site(platform, each))
    return next(found, None)


def _is_same_site(platform: Platform, connector: Connector) -> bool:
    if platform.kind == CANVAS:
        return (connector.platform, connector.prefix) == (CANVAS, platform.prefix)
    ours, theirs = (urlsplit(each.lower()) for each in (platform.issuer, connector.address))
    return (ours.netloc, ours.path.rstrip("/")) == (theirs.netloc, theirs.path.rstrip("/"))


def _is_surely_same(platform: Platform, other: Platform) -> bool:
    """Every Canvas site has the same issuer, so only a Moodle can be registered twice."""
    is_same_moodle = platform.kind == other.kind == MOODLE and platform.issuer == other.issuer
    return is_same_moodle or platform.name == other.name


def _prefix_of(connection: Connection, platform: Platform) -> str:
    connector = connector_of(connection, platform)
    return connector.prefix if connector else platform.prefix


def own_prefix(connection: Connection, platform: Platform) -> str:
    """Two sites both have a course 2, and its teacher on one must not open the other's."""
    if len(platform.prefix) > LONGEST_PREFIX or not platform.prefix.isprintable():
        raise FieldError("prefix", f"A prefix has up to {LONGEST_PREFIX} characters.")
    prefix = _prefix_of(connection, platform)
    others = [
        f"the platform {each.name}"
        for each in all_platforms(connection)
        if not _is_surely_same(platform, each) and _prefix_of(connection, each) == prefix
    ] + [
        each.address
        for each in all_connectors(connection)
        if each.prefix == prefix and not _is_same_site(platform, each)
    ]
    if others:
        raise FieldError(
            "prefix",
            f"The courses of {others[0]} have the same prefix. Give this site's own, such as "
            f"{platform.kind}-, as its source or connector has it.",
        )
    return prefix


def _save(connection: Connection, platform: Platform) -> None:
    row = asdict(platform) | {"deployments": json.dumps(sorted(set(platform.deployments)))}
    put(connection, lti_platforms, [tuple(row.values())])
