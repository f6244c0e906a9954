"""Registers: a row for each student and class, a column for each class, or Moodle's export."""

import re
from collections.abc import Callable
from functools import partial

from earlybell.producers.chunks import Chunk
from earlybell.producers.formats.attendance import by_column, by_row, moodle
from earlybell.producers.formats.tables.lookalikes import mark_columns
from earlybell.producers.formats.tables.table import Table
from earlybell.producers.parsing.sheets import Sheet

Read = Callable[[Table], Chunk]
_OF_TOTALS = re.compile(r"total|attend|presen|absen|^\W*(?:%|points|score)\W*$", re.IGNORECASE)


def attendance_reader(sheet: Sheet, fields: dict[str, int], named: dict[str, int]) -> Read | None:
    """The reader of a register, or None for any other sheet. `named` is what the user named."""
    if layout := by_row.layout_of(sheet, fields, named):
        return partial(by_row.read_rows, layout)
    if not (columns := by_column.class_columns(sheet, fields)):
        return None
    if moodle.is_export(sheet, columns):
        return partial(moodle.read_export, columns)
    return (
        partial(by_column.read_register, columns) if by_column.is_register(sheet, columns) else None
    )


def has_other_marks(sheet: Sheet, fields: dict[str, int]) -> bool:
    """Whether a teacher's register also has columns of marks for work, besides its own totals."""
    columns = by_column.class_columns(sheet, fields)
    if not columns or moodle.is_export(sheet, columns):
        return False
    classes = {sheet.header[at] for at in by_column.of_classes(sheet, columns)}
    return any(not _OF_TOTALS.search(each) for each in set(mark_columns(sheet, fields)) - classes)
