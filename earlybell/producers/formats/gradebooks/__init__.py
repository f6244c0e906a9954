"""Gradebooks: a row for each student and a column for each assessment, in any platform's format."""

from dataclasses import dataclass

from earlybell.producers.chunks import Chunk, ReadOptions
from earlybell.producers.formats.gradebooks.engine import read_gradebook
from earlybell.producers.formats.gradebooks.formats import FORMATS, is_telltale
from earlybell.producers.formats.gradebooks.layout import Format, Grid
from earlybell.producers.formats.tables.table import Table
from earlybell.producers.parsing.sheets import Sheet

_OF_OTHER_TABLES = frozenset({"assessment", "time", "due", "submitted", "channel", "count"})


@dataclass(frozen=True)
class GradebookReader:
    format: Format

    def __call__(self, table: Table) -> Chunk:
        return read_gradebook(self.format, table)


def gradebook_reader(
    sheet: Sheet, fields: dict[str, int], options: ReadOptions
) -> GradebookReader | None:
    """The reader of a sheet that has a column to an assessment, or None for any other sheet."""
    if _OF_OTHER_TABLES & options.columns.keys() & fields.keys():
        return None
    grid = Grid(sheet, fields, sheet.sample, options)
    return next((GradebookReader(each) for each in FORMATS if each.fits(grid)), None)


def gradebook_headings(cells: list[str]) -> int:
    """How many of a row's cells are headings that only a gradebook has."""
    return sum(map(is_telltale, cells))
