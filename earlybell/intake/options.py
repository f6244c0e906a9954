"""Checks what a user gives to make up for what a file lacks, on the command line or in a form."""

import codecs
import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from earlybell.days import DAY_SECONDS, Days
from earlybell.errors import FieldError
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.formats.meanings import Meanings
from earlybell.producers.formats.tables.columns import HEADINGS
from earlybell.producers.parsing.date_words import LANGUAGES
from earlybell.producers.parsing.ids import course_id
from earlybell.settings import Settings


def read_options(
    settings: Settings,
    courses: Iterable[str] = (),
    timezone: str | None = None,
    date_language: str | None = None,
    as_of: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    columns: dict[str, str] | None = None,
    prefix: str = "",
    **others: Any,
) -> ReadOptions:
    """`others` are fields of `ReadOptions` that need no check."""
    if decimal not in (None, ".", ","):
        raise FieldError("decimal", "--decimal takes . or ,")
    if date_language not in (None, *LANGUAGES):
        known = ", ".join(sorted(LANGUAGES))
        raise FieldError("date_language", f"--date-language takes one of {known}.")
    columns = columns or {}
    if wrong := [field for field, name in columns.items() if field not in HEADINGS or not name]:
        raise FieldError(
            "columns",
            f"--columns takes FIELD=NAME, not {wrong[0]}. The fields: {', '.join(HEADINGS)}.",
        )
    days, zone = Days(settings.timezone), _zone(timezone)
    return ReadOptions(
        days,
        time.time(),
        checked_courses(courses),
        timezone=zone,
        is_zone_set=settings.is_zone_set,
        date_language=date_language,
        as_of=None if as_of is None else _as_of(as_of, zone or days.zone),
        decimal=decimal,
        encoding=_codec(encoding),
        columns=columns,
        prefix=checked_prefix(prefix),
        meanings=Meanings(settings.meanings),
        **others,
    )


def checked_courses(courses: Iterable[str]) -> tuple[str, ...]:
    try:
        return tuple(map(course_id, courses))
    except ValueError as error:
        raise FieldError("course", f"--course: {error}.") from None


def checked_prefix(prefix: str) -> str:
    if len(prefix) > 40 or not prefix.isprintable():
        raise FieldError("prefix", "--prefix takes up to 40 characters, such as canvas-.")
    return prefix


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise FieldError("timezone", "--timezone takes a name such as Europe/London.") from None


def _as_of(text: str, zone: ZoneInfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise FieldError("as_of", "--as-of takes 2025-03-31 or 2025-03-31T18:00.") from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
    if moment.year <= 2000 or moment.timestamp() > time.time() + DAY_SECONDS:
        raise FieldError("as_of", "--as-of must be after 2000, and not in the future.")
    return moment


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise FieldError("encoding", f"--encoding {encoding} is not known. Try cp1252.") from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name
