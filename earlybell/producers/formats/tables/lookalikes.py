"""Tables that have the headings of activity or of a roster, and are something else."""

import re
from collections.abc import Iterator, Mapping

from earlybell.producers.formats.tables.cells import MARK, is_letter
from earlybell.producers.formats.tables.columns import OF_A_ROSTER, SESSION, is_id_or_attribute
from earlybell.producers.parsing.sheets import Sheet, plain

_ABSENT = (
    *("absent", "absence", "noshow", "notattended", "didnotattend", "notpresent", "abwesend"),
    *("unexcusedabsence", "excusedabsence", "authorisedabsence", "unauthorisedabsence"),
    *("absentexcused", "absentunexcused", "absente", "ausente", "assente", "afwezig", "fehlt"),
)
_INITIALS = frozenset(" " + "".join(word[0] + word[0].upper() for word in _ABSENT))
_PRESENT = ("present", "attended", "anwesend", "presente", "aanwezig")
_SHORT_FOR_ABSENT = frozenset({"a", "ab", "abs"})
_SURE = frozenset({*_ABSENT, *_PRESENT})
_ALSO_IN_A_REGISTER = frozenset({"late", "tardy", "excused", "sick", "p", "l", "e", "t"}).union(
    _SHORT_FOR_ABSENT
)
_REGISTER_HEADINGS = _SURE | {"attendance", "attendancestatus", "attendancecode", "presence"}
_MARK_HEADING = re.compile(
    r"(?<![a-z])(?:quiz|exam|test|essay|lab|hw|homework|assignment|coursework|midterm|final"
    r"|project|mark|score|grade(?! ?level)|point|pts|total|result|out of|klausur|punkte|note|nota)"
    r"(?:s|zes)?(?![a-z])|%",
    re.IGNORECASE,
)
_NAMES_A_GROUP = re.compile("group|section|room|seat|id$|number$|no$|date$")
_TICKS = frozenset({"0", "1", "x", "y", "n", "\u2713"})
_WHO_AND_WHAT = ("student", "name", "first_name", "last_name", "course", "resource")


def is_absence(cell: str) -> bool:
    return cell[:1] in _INITIALS and plain(cell) in _ABSENT


def remark_columns(sheet: Sheet, fields: Mapping[str, int]) -> list[int]:
    """Those that could say that a student was absent."""
    taken = {fields.get(field) for field in (*_WHO_AND_WHAT, "email", "time")}
    return [at for at in range(len(sheet.names)) if at not in taken]


def attendance_column(sheet: Sheet, fields: Mapping[str, int]) -> str | None:
    for at in remark_columns(sheet, fields):
        words = list(map(plain, _sample(sheet, at)))
        fitting = [word for word in words if word in _SURE or word in _ALSO_IN_A_REGISTER]
        has_codes = "p" in words and not _SHORT_FOR_ABSENT.isdisjoint(words)
        is_sure = has_codes or not _SURE.isdisjoint(words)
        if is_sure and 2 * len(fitting) > len(words):
            return sheet.header[at]
        if "time" in fields and sheet.names[at] in _REGISTER_HEADINGS:
            return sheet.header[at]
    return None if "time" in fields or OF_A_ROSTER & fields.keys() else _ticked_session(sheet)


def _ticked_session(sheet: Sheet) -> str | None:
    """The first of several columns such as "Week 1" that hold nothing but ticks."""
    ticked = [
        heading
        for at, heading in enumerate(sheet.header)
        if SESSION.search(heading)
        and (cells := {cell.lower() for cell in _sample(sheet, at)})
        and cells <= _TICKS
    ]
    return ticked[0] if len(ticked) > 1 else None


def mark_columns(sheet: Sheet, fields: Mapping[str, int]) -> Iterator[str]:
    for at, (heading, name) in enumerate(zip(sheet.header, sheet.names, strict=True)):
        is_known = at in fields.values() or is_id_or_attribute(name)
        if not (is_known or _NAMES_A_GROUP.search(name)) and _MARK_HEADING.search(heading):
            cells = _sample(sheet, at)
            marks = [cell for cell in cells if MARK.fullmatch(cell) or is_letter(cell)]
            if 2 * len(marks) > len(cells):
                yield heading


def _sample(sheet: Sheet, at: int) -> list[str]:
    cells = (cell.strip() for row in sheet.sample for cell in row[at : at + 1])
    return [cell for cell in cells if cell not in ("", "-")]
