"""Tables that have the headings of activity or of a roster, and are something else."""

import re
from collections.abc import Iterator, Mapping

from earlybell.producers.formats.tables.cells import MARK, is_letter
from earlybell.producers.formats.tables.columns import (
    OF_A_ROSTER,
    SESSION,
    filled_cells,
    is_id_or_attribute,
)
from earlybell.producers.formats.tables.presences import OF_PRESENCE, are_statuses, is_word
from earlybell.producers.parsing.sheets import Sheet, plain

MARK_HEADING = re.compile(
    r"(?<![a-z])(?:quiz|exam|test|essay|lab|hw|homework|assignment|coursework|midterm|final"
    r"|project|mark|score|grade(?! ?level)|point|pts|total|result|out of|klausur|punkte|note|nota)"
    r"(?:s|zes)?(?![a-z])|%",
    re.IGNORECASE,
)
_NAMES_A_GROUP = re.compile("group|section|room|seat|id$|number$|no$|date$")
_TICKS = frozenset({"0", "1", "x", "y", "n", "\u2713"})
_WHO_AND_WHAT = ("student", "name", "first_name", "last_name", "course", "resource")


def remark_columns(sheet: Sheet, fields: Mapping[str, int]) -> list[int]:
    """Those that could say that a student was absent."""
    taken = {fields.get(field) for field in (*_WHO_AND_WHAT, "email", "time")}
    return [at for at in range(len(sheet.names)) if at not in taken]


def attendance_column(sheet: Sheet, fields: Mapping[str, int]) -> str | None:
    """The heading of a column of attendance, in a table that no reader of registers has taken."""
    for at in remark_columns(sheet, fields):
        cells = filled_cells(sheet, at)
        words = [plain(cell) for cell in cells if is_word(cell)]
        if are_statuses(words, cells) or ("time" in fields and sheet.names[at] in OF_PRESENCE):
            return sheet.header[at]
    return None if "time" in fields or OF_A_ROSTER & fields.keys() else _ticked_session(sheet)


def _ticked_session(sheet: Sheet) -> str | None:
    """The first of several columns such as "Week 1" that hold nothing but ticks."""
    ticked = [
        heading
        for at, heading in enumerate(sheet.header)
        if SESSION.search(heading)
        and (cells := {cell.lower() for cell in filled_cells(sheet, at)})
        and cells <= _TICKS
    ]
    return ticked[0] if len(ticked) > 1 else None


def mark_columns(sheet: Sheet, fields: Mapping[str, int]) -> Iterator[str]:
    for at, (heading, name) in enumerate(zip(sheet.header, sheet.names, strict=True)):
        is_known = at in fields.values() or is_id_or_attribute(name)
        if not (is_known or _NAMES_A_GROUP.search(name)) and MARK_HEADING.search(heading):
            cells = filled_cells(sheet, at)
            marks = [cell for cell in cells if MARK.fullmatch(cell) or is_letter(cell)]
            if 2 * len(marks) > len(cells):
                yield heading
