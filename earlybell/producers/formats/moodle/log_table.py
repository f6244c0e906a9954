"""Rows of Moodle's logstore_standard_log, from CSV or JSON."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from operator import itemgetter
from typing import Any

from earlybell.errors import EarlybellError
from earlybell.events import LATEST, Activity
from earlybell.producers.chunks import Chunk, Skip
from earlybell.producers.formats.meanings import Meaning
from earlybell.producers.formats.moodle.names import (
    ABOUT_ANOTHER,
    FRONT_PAGE,
    STAFF_ROLES,
    event_kind,
)
from earlybell.producers.formats.translation import (
    NO_COURSE,
    NOBODY,
    NOT_THEIR_DOING,
    STAFF,
    Translation,
)
from earlybell.producers.identity.directory import OUTSET
from earlybell.producers.identity.moodle_places import Places, Sign
from earlybell.producers.parsing.ids import course_id, person_id, text_of, whole
from earlybell.producers.parsing.sheets import Sheet
from earlybell.producers.parsing.written_times import unix_seconds
from earlybell.producers.snapshots import Snapshots

FIELDS = (
    *("eventname", "timecreated", "id", "courseid", "userid", "relateduserid", "realuserid"),
    *("origin", "contextinstanceid", "contextlevel", "objectid", "edulevel", "anonymous"),
)
_NULLS = frozenset({"", "\\N", "NULL", "null", "0", "-1"})
_GUEST, _COURSE_LEVEL, _PARTICIPATING = "1", "50", "2"
_LEVELS = frozenset("012")  # Moodle's `edulevel`: other, teaching and participating.

Update = tuple[str, str, int]  # A course, a student, and when their enrolment was changed.


def is_log_table(names: Sequence[str]) -> bool:
    return "eventname" in names and ("timecreated" in names or "contextinstanceid" in names)


def read_log_table(sheet: Sheet, snapshots: Snapshots) -> Iterator[Chunk]:
    """Also remembers whose enrolment was changed, and whether they did anything afterwards."""
    out = Translation(snapshots.options)
    updates: list[Update] = []
    clicks: dict[tuple[str, str], datetime] = {}
    for chunk in _chunks(sheet, out, updates):
        for event in chunk.events:
            if type(event) is Activity:
                place = event.course, event.student
                if event.time > clicks.get(place, OUTSET):
                    clicks[place] = event.time
        yield chunk
    directory = snapshots.directory
    places = cache(lambda course: Places(directory, directory.course(course)))
    for course, student, time in updates:
        places(course).note(student, Sign.UPDATED, time)
    for (course, student), clicked in clicks.items():
        if places(course).time_of(student, Sign.UPDATED):
            places(course).note(student, Sign.ACTED, clicked.timestamp())


def _chunks(sheet: Sheet, out: Translation, updates: list[Update]) -> Iterator[Chunk]:
    if missing := {"timecreated", "userid", "courseid"} - set(sheet.names):
        raise EarlybellError(f"{sheet.name} lacks the column {', '.join(sorted(missing))}.")
    absent = len(sheet.names)
    pick = itemgetter(
        *(sheet.names.index(name) if name in sheet.names else absent for name in FIELDS)
    )
    for line, cells in sheet.rows():
        cells[absent:] = ("",)
        row = pick(cells)
        try:
            _read([*map(whole if "." in "".join(row) else str.strip, row)], out)
        except (Skip, ValueError) as problem:
            sheet.set_aside(problem, line, cells, out)
            if row[0].strip().endswith("user_enrolment_updated"):
                _, created, _, course, _, student = map(whole, row[:6])
                if (time := _seconds(created)) and course.isdecimal() and student.isdecimal():
                    updates.append((out.prefix + course, out.prefix + student, time))
        if not line % 4096 and out.is_full:
            yield out.take(sheet.progress())
    yield out.take()


def read_row(row: dict[str, Any], out: Translation) -> None:
    _read([text_of(row.get(name)) for name in FIELDS], out)


def _seconds(text: str) -> int | None:
    seconds = unix_seconds(float(text)) if text.isdecimal() else LATEST
    return int(seconds) if seconds < LATEST else None


def _read(row: Sequence[str], out: Translation) -> None:
    name, created, id_, course, user, related, real, origin, module, level, role, edu, anon = row
    kind = event_kind(name)
    if kind == "core role_assigned" and role in STAFF_ROLES and level == _COURSE_LEVEL:
        meaning, user = STAFF, related
    elif edu in _LEVELS and out.options.meanings.of("moodle", kind) is None:
        # A plugin that we do not know still says whether this is learning.
        if edu != _PARTICIPATING:
            raise Skip("administration")
        meaning = Meaning("other")
    else:
        meaning = out.meaning("moodle", kind)
    if course in _NULLS or course == FRONT_PAGE:
        raise Skip(NO_COURSE)
    user = student = related if user == "" and not origin else user  # A row may lack a column.
    if meaning.facts & ABOUT_ANOTHER and related not in _NULLS:
        student = related
    # Only a row with all of its columns is known to be from a site, where user 1 is the guest.
    if student in _NULLS or anon == "1" or (student == _GUEST and edu):
        raise Skip(NOBODY)
    if origin in ("cli", "cron", "restore") or real not in _NULLS or student != user:
        if "staff" in meaning.facts and kind != "core role_assigned":
            raise Skip(NOT_THEIR_DOING)
        meaning = meaning._replace(channel=None)
    if (seconds := _seconds(created)) is None:
        raise ValueError(f"timecreated is not a Unix time: {created[:40]}")

    content = f"{seconds}-{student}-{module[:20]}-{kind[-80:]}"
    out.emit(
        meaning,
        out.numbered(content) if id_ in _NULLS else f"{id_[:20]}-{content}",
        datetime.fromtimestamp(seconds, UTC),
        course_id(course, out.prefix),
        person_id(student, out.prefix),
        "log",
        None if module in _NULLS or level == _COURSE_LEVEL else module,
        marker=None if student == user or user in _NULLS else person_id(user, out.prefix),
        role="unknown",
    )
