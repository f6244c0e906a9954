"""Opens a table as people save it: any separator, a title above the header, or a workbook."""

import csv
import io
import mimetypes
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from earlybell.errors import EarlybellError
from earlybell.events import encoder
from earlybell.producers.chunks import Skip
from earlybell.producers.formats.translation import Translation
from earlybell.producers.parsing.inputs import Input, folders_in
from earlybell.producers.parsing.workbook_limits import MAX_WORKBOOK_BYTES, refuse_if_large

HEADER_WITHIN_ROWS = 30
_NOT_DATA = "application/pdf", "application/msword", "image/"
MAX_LINE_CHARACTERS = 1_000_000
SEPARATORS = ",;\t|"
_SECRET = re.compile("passw|kennwort|contrasena|motdepasse")
_TOTALS = re.compile(
    r"(?:(?:grand|sub|class|overall|group|column)[ -]?)?(?:totals?|averages?|avg|mean|median|sum"
    r"|std\.? ?dev|standard deviation|summe|gesamt(?:ergebnis|summe)?|durchschnitt|mittelwert"
    r"|totale|totaal|totales|totaux|moyenne|promedio|m[eé]dia|gemiddelde|yhteensä|razem"
    r"|итого|合计|合計|总计|平均)"
    r"(?: (?:marks?|scores?|grades?|students|general|général))?"
    r"[ .:]*(?:(?:\(|(?<=: ))\d[\w .,]*\)?)?",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[\d\s,%]*(?:\.[\d\s,%]*)?|-")
TOTALS_ROWS = "of totals or averages"

Rows = Iterator[tuple[int, list[str]]]  # With their line numbers.
Fit = Callable[[list[str]], int]  # How much a row looks like a header.


def plain(heading: str) -> str:
    """`studentid` for "Student ID", "student_id" and the like."""
    return _plain(heading[:200])


@lru_cache(4096)
def _plain(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def is_totals_label(cell: str) -> bool:
    return bool(_TOTALS.fullmatch(cell.strip()))


def starts_as_totals(cells: list[str]) -> bool:
    """Whether a row's first words are "Total", "Class average" or the like."""
    return is_totals_label(next(filter(str.strip, cells), ""))


class Sheet:
    def __init__(
        self, file: Input, name: str, every_row: Callable[[], Rows], fit: Fit, separator: str = ""
    ) -> None:
        self.name, self.separator, self.progress = name, separator, file.progress
        self._every_row = every_row
        top = list(islice(every_row(), HEADER_WITHIN_ROWS))
        self._line, header = max(top, key=lambda row: fit(row[1]), default=(0, []))
        self.fit, self.header = fit(header), [cell.strip() for cell in header]
        self.names = [plain(cell) for cell in header]
        self.above = [cells for line, cells in top if line < self._line]
        self.sample = [cells for line, cells in top if line > self._line]

    def rows(self) -> Rows:
        """Those below the header that are not empty, each at least as wide as it."""
        width, first, header = len(self.header), self._line, self.header
        for line, cells in self._every_row():
            if line > first and cells != header:  # Joined files repeat their header.
                if len(cells) < width:
                    cells += [""] * (width - len(cells))
                yield line, cells

    def set_aside(self, problem: Exception, line: int, cells: list[str], out: Translation) -> None:
        text = b""
        if starts_as_totals(cells) and sum(not _FIGURE.fullmatch(cell) for cell in cells) == 1:
            problem = Skip(TOTALS_ROWS)
        if not isinstance(problem, Skip):
            row = zip(self.header, self.names, cells, strict=False)
            text = encoder.encode(
                {head: cell for head, name, cell in row if not _SECRET.search(name)}
            )
        out.set_aside(problem, f"{self.name}:{line}", text)


def open_sheets(file: Input, encoding: str, fit: Fit) -> list[Sheet]:
    if file.is_workbook:
        return _workbook(file, fit)
    sheets = [
        Sheet(file, file.name, partial(_first_rows, file, encoding, separator), fit, separator)
        for separator in SEPARATORS
    ]
    separator = max(sheets, key=lambda sheet: (sheet.fit, len(sheet.header))).separator
    return [Sheet(file, file.name, partial(_rows, file, encoding, separator), fit, separator)]


def sheet_with(path: Path, heading: str, encoding: str = "utf-8-sig") -> Sheet:
    """The table in a file that has a column with this heading."""
    sheets = [
        sheet
        for files in folders_in(path)
        for file in files
        for sheet in open_sheets(file, encoding, lambda cells: _width_with(heading, cells))
    ]
    if not (fitting := [sheet for sheet in sheets if sheet.fit]):
        found = ", ".join(sheets[0].header[:50]) if sheets else "none"
        raise EarlybellError(f'{path} has no column "{heading}". Its columns: {found}.')
    return fitting[0]


def _width_with(heading: str, cells: list[str]) -> int:
    return sum(map(bool, cells)) if plain(heading) in map(plain, cells) else 0


def lines_of(file: Input, encoding: str) -> Iterator[str]:
    with text_of_file(file, encoding) as text:
        for line in iter(partial(text.readline, MAX_LINE_CHARACTERS), ""):
            if len(line) == MAX_LINE_CHARACTERS:
                raise EarlybellError(
                    f"{file.name} has a line longer than {MAX_LINE_CHARACTERS:,} characters."
                )
            yield line


@contextmanager
def text_of_file(file: Input, encoding: str) -> Iterator[io.TextIOWrapper]:
    try:
        with file.open() as stream:
            yield io.TextIOWrapper(stream, encoding, newline="")
    except UnicodeError:
        if (mimetypes.guess_type(file.name)[0] or "").startswith(_NOT_DATA):
            raise EarlybellError(
                f"{file.name} is a document or a picture. earlybell reads tables and logs, saved "
                "as CSV, Excel, OpenDocument or JSON."
            ) from None
        raise EarlybellError(
            f"{file.name} is not {encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, "
            "or, if it is a table, name its encoding: "
            "--encoding cp1252 or --encoding utf-16."
        ) from None


def _first_rows(file: Input, encoding: str, separator: str) -> Rows:
    """Line by line, since the separator may be the wrong one."""
    for number, line in enumerate(lines_of(file, encoding), start=1):
        if line.strip():
            yield number, _split(line[: csv.field_size_limit()], separator)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _rows(file: Input, encoding: str, separator: str) -> Rows:
    last = ""

    def lines() -> Iterator[str]:
        nonlocal last
        for last in lines_of(file, encoding):  # noqa: UP028 - keeps the line at hand
            yield last

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    while True:
        try:
            for cells in reader:
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield done + 1, cells
                done = reader.line_num
            return
        except csv.Error as error:
            # Spaces after a closing quote do no harm. An open quote swallows the rows below.
            if reader.line_num > done + 1 or "expected after" not in str(error):
                raise EarlybellError(
                    f"{file.name}:{done + 1} has a quote that is not closed, or a cell longer "
                    f"than {csv.field_size_limit():,} characters."
                ) from None
            done += 1
            yield done, _split(last, separator)


def _workbook(file: Input, fit: Fit) -> list[Sheet]:
    content = io.BytesIO(file.whole(MAX_WORKBOOK_BYTES))
    try:
        if zipfile.is_zipfile(content):
            refuse_if_large(file.name, zipfile.ZipFile(content))
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        pages = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise EarlybellError(f"{file.name} is a damaged workbook or zip: {error}") from None
    return [
        Sheet(
            file,
            file.name if len(pages) == 1 else f"{file.name}[{page.name}]",
            partial(_page_rows, page.iter_rows),
            fit,
        )
        for page in pages
        if page.height
    ]


def _page_rows(rows: Callable[[], Iterable[Iterable[object]]]) -> Rows:
    for number, row in enumerate(rows(), start=1):
        cells = [cell if type(cell) is str else _cell_text(cell) for cell in row]
        if "".join(cells).strip():
            yield number, cells


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(cell)
