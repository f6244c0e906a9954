"""A register with a row for each student and a column for each class."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from earlybell.errors import EarlybellError
from earlybell.events import Presence
from earlybell.producers.chunks import Chunk, Skip
from earlybell.producers.formats.attendance.conventions import Conventions
from earlybell.producers.formats.attendance.marking import Marking, numbered
from earlybell.producers.formats.gradebooks.formats import OWN_SHEET
from earlybell.producers.formats.gradebooks.layout import Format, Grid
from earlybell.producers.formats.gradebooks.margins import Margins
from earlybell.producers.formats.gradebooks.people import People
from earlybell.producers.formats.tables.columns import filled_cells
from earlybell.producers.formats.tables.lookalikes import MARK_HEADING
from earlybell.producers.formats.tables.presences import is_mark, is_word, tidy
from earlybell.producers.formats.tables.table import Row, Table
from earlybell.producers.parsing import date_words
from earlybell.producers.parsing.sheets import TOTALS_ROWS, Sheet

Columns = dict[int, str]  # By place: the date in a class's heading, with any time of day.

_CLOCK = r"(?:[T,]? ?\d\d?[:.h]\d\d(?::\d\d)?(?: ?[ap]\.? ?m\b\.?)?(?:Z|[+-]\d\d:\d\d)?)?"
_MONTH, _DAY, _YEAR = r"([^\W\d_]{3,})\.?", r"\d\d?(?:st|nd|rd|th|er|\.)?", r"\d{4}|\d\d(?![\d:.h])"
_DATES = [
    re.compile(rf"(?<![\w./-])(?:{date})(?!\d){_CLOCK}", re.IGNORECASE)
    for date in (
        r"\d{1,4}[./-]\d\d?[./-]\d{1,4}",
        rf"{_DAY}[ /-](?:de )?{_MONTH}[ ,/-]+(?:de )?(?:{_YEAR})",
        rf"{_MONTH} {_DAY},? \d{{4}}",
        rf"{_DAY}[ /-](?:de )?{_MONTH}",
        rf"{_MONTH}[ -]{_DAY}",
        r"\d\d?/\d\d?|\d\d?\.\d\d?\.",
        r"^(?:4\d{4}|20\d\d[01]\d[0-3]\d)$",  # A spreadsheet's count of days, or 20250915.
    )
]
_FITTING = 0.8  # Of a register's cells, at least this share are marks of attendance.


def class_columns(sheet: Sheet, fields: dict[str, int]) -> Columns:
    dated = {at: _date_in(heading[:200]) for at, heading in enumerate(sheet.header)}
    return {at: date for at, date in dated.items() if date and at not in fields.values()}


def _date_in(heading: str) -> str | None:
    for found in (each for pattern in _DATES for each in pattern.finditer(heading)):
        if not found.groups() or date_words.languages_naming_a_month(
            date_words.tokens_of(found[1])
        ):
            return found[0]
    return None


def of_classes(sheet: Sheet, columns: Columns) -> Columns:
    """Without those such as "Quiz 12/10", unless their cells say who came."""
    return {
        at: date
        for at, date in columns.items()
        if not MARK_HEADING.search(sheet.header[at])
        or not {"p", "present"}.isdisjoint(map(tidy, filled_cells(sheet, at)))
    }


def is_register(sheet: Sheet, columns: Columns) -> bool:
    columns = of_classes(sheet, columns)
    cells = [cell for at in columns for cell in filled_cells(sheet, at)]
    is_plain = len(columns) > 1 or any(map(is_word, cells))
    has_grades = not {"b", "c"}.isdisjoint(map(tidy, cells)) and "p" not in map(tidy, cells)
    return is_plain and not has_grades and sum(map(is_mark, cells)) > _FITTING * len(cells)


def read_register(columns: Columns, table: Table) -> Chunk:
    columns, marking = of_classes(table.sheet, columns), Marking(table)
    times = times_of(table, marking, columns)
    numbers, sessions = Counter[datetime](), {}
    for at, held in times.items():
        numbers[held] += 1
        sessions[at] = numbered("", numbers[held])
    for course, students in students_by_course(table, OWN_SHEET, columns):
        read_cell = Conventions(table, times).read
        for row in table.rows:
            for at, held in times.items():
                if status := readable(table, row, at, read_cell):
                    marking.state(course, students[row.line], held, sessions[at], status)
    return marking.finish()


def times_of(table: Table, marking: Marking, columns: Columns) -> dict[int, datetime]:
    table.times_in_headings = list(columns.values())
    try:
        return {at: marking.time_of(text) for at, text in columns.items()}
    except ValueError as error:
        raise EarlybellError(
            f"{table.sheet.name} is a register, but in a heading {error}."
        ) from None


def readable(
    table: Table, row: Row, at: int, read: Callable[[str, int], Presence | None]
) -> Presence | None:
    """A cell that cannot be read is kept aside, and the rest of its row goes on."""
    try:
        return read(row.cells[at], at)
    except ValueError as error:
        problem = ValueError(f'under "{table.sheet.header[at][:40]}", {error}')
        table.sheet.set_aside(problem, row.line, row.cells, table.out)
        return None


def students_by_course(
    table: Table, format_: Format, columns: Columns
) -> Iterator[tuple[str, dict[int, str]]]:
    """Each course and its students by line. The table has only their rows meanwhile."""
    grid = Grid(table.sheet, table.fields, [row.cells for row in table.rows], table.options)
    people = People(table, grid, format_, set(columns))

    def course_of(row: Row) -> str:
        if _is_of_counts(row, columns):
            raise Skip(TOTALS_ROWS)
        return table.course(row)

    classes = Margins(table.rows, people.places).by_course(table, course_of)
    for course, rows in classes.items():
        dated = datetime.fromtimestamp(table.snapshots.present(course), UTC)
        students = people.identify(course, rows, dated)
        table.rows = [row for row in rows if row.line in students]
        yield course, students


def _is_of_counts(row: Row, columns: Columns) -> bool:
    """Such as "Number present", under the students."""
    cells = [row[at] for at in columns if row[at]]
    return all(cell[0].isdecimal() for cell in cells) and 2 * sum(map(is_mark, cells)) < len(cells)
