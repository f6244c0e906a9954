"""A table with a row for each student and class."""

import re
from collections import Counter, defaultdict
from datetime import datetime
from statistics import median_low
from typing import NamedTuple

from earlybell.events import Presence
from earlybell.producers.chunks import Chunk, Skip
from earlybell.producers.formats.attendance.marking import UNMARKED, Marking, numbered
from earlybell.producers.formats.tables.columns import filled_cells
from earlybell.producers.formats.tables.members import STUDENT, role_of
from earlybell.producers.formats.tables.presences import (
    CROSS,
    OF_PRESENCE,
    are_statuses,
    is_mark,
    is_word,
    presence_in,
    tidy,
)
from earlybell.producers.formats.tables.table import Row, Table, flag
from earlybell.producers.parsing.sheets import Sheet, plain

_DATES = (
    *("sessiondate", "classdate", "lessondate", "attendancedate", "meetingdate", "eventdate"),
    *("date", "datum", "fecha", "data"),
)
_CLOCKS = ("starttime", "sessiontime", "classtime", "time", "start", "uhrzeit", "heure", "hora")
_CLOCK = re.compile(r"\d\d?[:.h]\d\d(?::\d\d)?(?: ?[ap]\.?m\.?)?(?= ?[-\u2013]|$)", re.IGNORECASE)
_SESSIONS = (
    *("session", "sessionid", "sessionname", "sessiontype", "period", "lesson", "slot", "lecture"),
    *("type", "classtype", "activity", "activitytype", "event", "eventtype"),
)
_OF_ABSENCE = ("absent", "absence", "isabsent")
_EXCUSES = ("excused", "authorised", "authorized", "isexcused")
_NO_STATUS = ("student", "name", "first_name", "last_name", "course", "resource", "email", "time")
_OF_A_BARE_REGISTER = {*_NO_STATUS, "status", "title", "group", "start", "end", "exempt"} - {
    "resource"
}


class Layout(NamedTuple):
    status: int
    date: int
    clock: int | None  # If the time of day has a column of its own.
    sessions: list[int]  # Together, they name the class.
    excuse: int | None


class _Mark(NamedTuple):
    course: str
    held: datetime
    session: str
    student: str
    status: Presence | None


def layout_of(sheet: Sheet, fields: dict[str, int], named: dict[str, int]) -> Layout | None:
    def place(headings: tuple[str, ...]) -> int | None:
        return next((sheet.names.index(each) for each in headings if each in sheet.names), None)

    date = named.get("time", place(_DATES))
    date = fields.get("time") if date is None else date
    if date is None or not fields.keys() & {"student", "email"}:
        return None
    if (status := named.get("attendance", _status_column(sheet, fields, named))) is None:
        return None
    clock, excuse = place(_CLOCKS), place(_EXCUSES)
    if clock is not None and not any(map(_CLOCK.match, filled_cells(sheet, clock))):
        clock = None
    sessions = [at for at, name in enumerate(sheet.names) if name in _SESSIONS and at != status]
    sessions = [named["session"]] if "session" in named else sessions
    return Layout(status, date, clock, sessions, None if excuse == status else excuse)


def _status_column(sheet: Sheet, fields: dict[str, int], named: dict[str, int]) -> int | None:
    if "assessment" in fields:
        return None
    taken = {*named.values(), *(fields.get(field) for field in _NO_STATUS)}
    for at, name in enumerate(sheet.names):
        if at in taken:
            continue
        cells = [cell for cell in filled_cells(sheet, at) if cell != "?"]
        words = [plain(cell) for cell in cells if is_word(cell)]
        if name in (*OF_PRESENCE, *_OF_ABSENCE):
            is_status = 2 * sum(map(is_mark, cells)) > len(cells) or (
                not cells and fields.keys() <= _OF_A_BARE_REGISTER
            )
        else:
            # Its first rows may all be excused, cancelled or not yet marked.
            is_bare = name == "status" and fields.keys() <= _OF_A_BARE_REGISTER
            is_status = are_statuses(words, cells) or (is_bare and len(words) == len(cells))
        if is_status:
            return at
    return None


def read_rows(layout: Layout, table: Table) -> Chunk:
    table.fields["time"], marking = layout.date, Marking(table)
    heading = table.sheet.names[layout.status]
    yes: Presence = "absent" if heading in _OF_ABSENCE else "present"
    is_a_question = heading in (*_OF_ABSENCE, "attended", "present")
    course_of = table.once_per(["course"], table.course)
    student_of = table.once_per(["student", "email"], table.student)
    marks: list[tuple[Row, _Mark]] = []

    def read(row: Row) -> None:
        if role_of(row["role"]) != STUDENT:
            raise Skip("of staff")
        cell, when = row[layout.status], row[layout.date]
        status = yes if is_a_question and tidy(cell) == CROSS else presence_in(cell, yes)
        if status == "absent" and layout.excuse is not None and flag(row[layout.excuse]):
            status = "excused"
        if layout.clock is not None and when and (clock := _CLOCK.match(row[layout.clock])):
            when += "" if ":" in when else f" {clock[0]}"
        session = " ".join(filter(None, (row[at] for at in layout.sessions)))
        held = marking.time_of(when)
        marks.append((row, _Mark(course_of(row), held, session, student_of(row), status)))

    table.each(read)
    latest = _last_words(marks)

    def state(row: Row) -> None:
        if not (mark := latest.get(row.line)):
            raise Skip("that a later row corrects")
        if not mark.status:
            raise Skip(UNMARKED)
        marking.state(mark.course, mark.student, mark.held, mark.session, mark.status)

    table.rows = [row for row, _ in marks]
    table.each(state)
    return marking.finish()


def _last_words(marks: list[tuple[Row, _Mark]]) -> dict[int, _Mark]:
    """By line. A student's second row for a date is a second class if most have one too."""
    rows_each: defaultdict[tuple[object, ...], Counter[str]] = defaultdict(Counter)
    for _, mark in marks:
        rows_each[mark[:3]][mark.student] += 1
    classes = {key: median_low(counts.values()) for key, counts in rows_each.items()}
    seen, last = Counter[tuple[object, ...]](), {}
    for row, mark in marks:
        seen[mark[:4]] += 1
        if (number := min(seen[mark[:4]], classes[mark[:3]])) > 1:
            mark = mark._replace(session=numbered(mark.session, number))
        last[mark[:4]] = row.line, mark
    return dict(last.values())
