"""The sections of a Canvas gradebook, which are its course's groups."""

import re
from collections.abc import Mapping

from earlybell.producers.formats.tables.placing import place_from_download
from earlybell.producers.formats.tables.table import Table

_BETWEEN = re.compile(r"(, and |, | and )")


def place_in_sections(table: Table, course: str, students: Mapping[int, str]) -> None:
    if "group" in table.fields:
        cells = {row["group"] for row in table.rows}
        sections = {cell: _sections(cell, cells) for cell in cells}
        for row in table.rows:
            own = sections[row["group"]]
            place_from_download(table.directory.memory, course, students[row.line], own)


def _sections(cell: str, cells: set[str]) -> list[str]:
    """Canvas writes "A and B" for two, but one may be "Law and Society".

    So a cell is parted only into names that other rows have alone.
    """
    found, name = [], ""
    for at, piece in enumerate(_BETWEEN.split(cell)):
        if at % 2 and name in cells:
            found.append(name)
            name = ""
        else:
            name += piece
    return [*found, name] if name in cells else [cell]
