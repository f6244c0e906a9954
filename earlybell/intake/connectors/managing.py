"""Adds, changes and tests connectors, for the commands and the set-up page alike."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError, FieldError
from earlybell.producers.chunks import a_few
from earlybell.producers.connectors.http import Client, checked_address
from earlybell.producers.connectors.platforms import PLATFORMS
from earlybell.producers.connectors.records import Course, Findings, Platform
from earlybell.settings import Settings
from earlybell.store.intake import connectors as store
from earlybell.store.intake.connectors import Connector
from earlybell.store.sealing import seal, unseal

EARLY_DAYS = 28  # A course is read from so long before it starts.
MOST_PAST_DAYS = 3660
LEAST_MINUTES, MOST_MINUTES = 5, 1440
_COURSES_TESTED = 3
_SCOPE = {"courses", "past_days", "pass_percent"}


def add_connector(connection: Connection, settings: Settings, given: Connector, token: str) -> None:
    store.insert_connector(connection, checked_connector(connection, settings, given, token))


def tried_before_adding(settings: Settings, new: Connector, now: float) -> Findings:
    """Refuses one that does not reach its site: once stored, an address cannot be changed."""
    found = check_connection(settings, new, now)
    if found.faults and not found.site:
        raise EarlybellError(" ".join([found.verdict, *found.faults, "Nothing was added."]))
    return found


def checked_connector(
    connection: Connection, settings: Settings, given: Connector, token: str
) -> Connector:
    """As it would be stored, so that it can be tested first."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", given.name):
        raise FieldError("name", "A name is up to 64 small letters, digits, dots and dashes.")
    if given.platform not in PLATFORMS:
        raise FieldError("platform", f"The platform is {' or '.join(PLATFORMS)}.")
    if not re.fullmatch(r"([A-Za-z][A-Za-z0-9._:-]{0,39})?", given.prefix):
        raise FieldError("prefix", "A prefix is a letter and up to 39 more signs, as in canvas-.")
    new = replace(given, address=checked_address(given.address))
    _check_choices(new)
    for other in store.all_connectors(connection):
        if other.name == new.name:
            raise FieldError("name", f"There is a connector {new.name} already.")
        if other.address == new.address:
            raise FieldError("address", f"The connector {other.name} has this address already.")
        if other.prefix == new.prefix:
            raise FieldError(
                "prefix",
                f"Each site numbers its people from 1, so they would be mixed with those of "
                f"{other.name}. Give this one a prefix of its own, such as {new.platform}2-.",
            )
    return replace(new, sealed_token=_sealed(settings, token))


def alter_connector(
    connection: Connection, settings: Settings, name: str, token: str = "", **choices: Any
) -> None:
    """The address never changes, so a stored token cannot be pointed at another site."""
    before = store.connector_named(connection, name)
    _check_choices(replace(before, **choices))
    if any(getattr(before, each) != choices[each] for each in _SCOPE & choices.keys()):
        choices["requested"] = "everything"
    if token:
        choices |= {"sealed_token": _sealed(settings, token), "problem": None}
    if choices:
        store.change_connector(connection, name, **choices)


def request_sync(connection: Connection, name: str, depth: store.Depth) -> None:
    """The schedule takes it up within seconds."""
    if store.connector_named(connection, name).requested != "everything":
        store.change_connector(connection, name, requested=depth)


@contextmanager
def opened(
    settings: Settings, connector: Connector, patient: bool, stop: threading.Event | None = None
) -> Iterator[tuple[Platform, Client]]:
    token = unseal(settings, connector.sealed_token)
    with closing(Client(connector.address, token, patient, stop)) as client:
        yield PLATFORMS[connector.platform](client), client


def cutoff_of(settings: Settings, connector: Connector, now: float) -> float:
    """Courses that were over before this are not read. Retention would only delete them again."""
    return now - min(connector.past_days, settings.retention_days or MOST_PAST_DAYS) * DAY_SECONDS


def is_wanted(connector: Connector, course: Course, now: float) -> bool:
    """A course that students cannot enter is unfinished, unless it is over."""
    is_chosen = not connector.courses or course.id in connector.courses
    has_begun = (course.start or 0) < now + EARLY_DAYS * DAY_SECONDS
    return is_chosen and has_begun and (course.is_open or course.has_ended(now))


def check_connection(settings: Settings, connector: Connector, now: float) -> Findings:
    """Names each missing function, and each right that is missing in the first few courses."""
    found = Findings()
    try:
        with opened(settings, connector, patient=False) as (platform, _):
            found = platform.connect()
            if not found.faults:
                _check_courses(found, platform, connector, cutoff_of(settings, connector, now), now)
    except EarlybellError as error:
        found.faults.append(str(error))
    return found


def _check_courses(
    found: Findings, platform: Platform, connector: Connector, cutoff: float, now: float
) -> None:
    listed = platform.courses()
    if unseen := sorted(set(connector.courses) - {course.id for course in listed}):
        found.gaps.append(f"The token's user sees no course {a_few(unseen)}.")
    wanted = [own for own in listed if is_wanted(connector, own, now) and not own.has_ended(cutoff)]
    found.courses = len(wanted)
    if not wanted:
        found.gaps.append(
            f"The token's user sees {len(listed):,} courses, and none is open to students or ended "
            f"in the last {connector.past_days} days, so there is nothing to read yet."
        )
    tested = sorted(wanted, key=lambda course: course.has_ended(now))[:_COURSES_TESTED]
    lacking: dict[str, list[str]] = {}
    for course in tested:
        for right in platform.missing_rights(course):
            lacking.setdefault(right, []).append(course.id)
    is_hopeless = len(set[str]().union(*lacking.values())) == len(wanted[:_COURSES_TESTED])
    (found.faults if is_hopeless else found.gaps).extend(
        f"The token's user lacks {right}, in course {a_few(courses)}."
        for right, courses in lacking.items()
    )


def _sealed(settings: Settings, token: str) -> str:
    if not re.fullmatch(r"[!-~]{8,4000}", token.strip()):
        raise FieldError("token", "That is not a token. Paste it whole, with no space inside it.")
    return seal(settings, token.strip())


def _check_choices(connector: Connector) -> None:
    if not all(re.fullmatch(r"[1-9][0-9]{0,18}", each) for each in connector.courses):
        raise FieldError("courses", "Give each course as the number in its address, as in 12, 57.")
    if not 0 <= connector.past_days <= MOST_PAST_DAYS:
        raise FieldError("past_days", f"Give from 0 to {MOST_PAST_DAYS:,} days of past courses.")
    if connector.pass_percent is not None and not 1 <= connector.pass_percent <= 100:
        raise FieldError("pass_percent", "The pass mark is a percentage, from 1 to 100.")
    if connector.every_minutes and not LEAST_MINUTES <= connector.every_minutes <= MOST_MINUTES:
        raise FieldError(
            "every_minutes",
            f"Sync every {LEAST_MINUTES} to {MOST_MINUTES:,} minutes, or give 0 for on request.",
        )
