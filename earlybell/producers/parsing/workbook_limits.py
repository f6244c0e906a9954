"""Refuses a workbook that would fill the memory, before it is opened.

A sheet is held as a full grid, so one far-off cell can cost more than all the rest. Cells that
have a style and no value cost nothing.
"""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from typing import IO

from earlybell.errors import EarlybellError

MAX_WORKBOOK_BYTES = 2_000_000_000  # Unpacked.
MAX_WORKBOOK_CELLS = 50_000_000
MAX_REPEATED_BYTES = 200_000_000  # What ODS's "repeat this" stands for, written out.
_PIECE_BYTES = 1 << 22
_XLSX_FILLED_ROW = re.compile(
    rb'<row [^>]*?\br="(\d{1,10})"[^>]*(?<!/)>(?:\s*<c\b[^>]*(?:/>|></c>))*+\s*<c\b'
)
_XLSX_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,7})\d[^>]*(?<!/)>(?!</c>)')
_ODS_ROW = re.compile(rb"<table:table-row[\s>/]")
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell")
_ODS_ROWS = re.compile(rb"""[^>]*rows-repeated=["'](\d{1,20})""")
_ODS_COLUMNS = re.compile(rb"""[^>]*columns-repeated=["'](\d{1,20})""")
_ODS_VALUE = b"office:value"


def refuse_if_large(name: str, archive: zipfile.ZipFile) -> None:
    is_large = sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES
    for part in archive.namelist():
        if not is_large and (part == "content.xml" or part.startswith("xl/worksheets/")):
            with archive.open(part) as sheet:
                is_large = _is_large_ods(sheet) if part == "content.xml" else _is_large_xlsx(sheet)
    if is_large:
        raise EarlybellError(f"{name} is too large for a workbook. Save it as CSV.")


def _is_large_xlsx(sheet: IO[bytes]) -> bool:
    rows, columns = 1, 26
    for piece in _pieces(sheet, b"<row "):
        rows = max([rows, *map(int, _XLSX_FILLED_ROW.findall(piece))])
        for letters in set(_XLSX_FAR_CELL.findall(piece)):
            columns = max(columns, reduce(lambda n, c: 26 * n + c - 64, letters, 0))
    return rows * columns > MAX_WORKBOOK_CELLS


def _is_large_ods(content: IO[bytes]) -> bool:
    rows = columns = repeated = 0
    for piece in _pieces(content, b"<table:table-row"):
        for row in _ODS_ROW.split(piece)[1:]:
            times = _repeats(_ODS_ROWS, row)
            rows += times
            if _ODS_VALUE in row:
                width, size = _ods_extent(row)
                columns = max(columns, width)
                repeated += max(0, times * size - len(row))
                if rows * columns > MAX_WORKBOOK_CELLS or repeated > MAX_REPEATED_BYTES:
                    return True
            if b"</table:table>" in row:
                rows = columns = 0
    return False


def _ods_extent(row: bytes) -> tuple[int, int]:
    """How far a row's values reach, and their size when written out."""
    at = width = size = 0
    for cell in _ODS_CELL.split(row)[1:]:
        times = _repeats(_ODS_COLUMNS, cell) if b"-repeated" in cell else 1
        at += times
        if _ODS_VALUE in cell:
            width, size = at, size + times * len(cell)
    return width, size


def _repeats(attribute: re.Pattern[bytes], element: bytes) -> int:
    found = attribute.match(element)
    return int(found[1]) if found else 1


def _pieces(stream: IO[bytes], opening: bytes) -> Iterator[bytes]:
    """Cut between rows."""
    held: list[bytes] = []
    while piece := stream.read(_PIECE_BYTES):
        whole, found, rest = piece.rpartition(opening)
        if found:
            yield b"".join([*held, whole])
            held = []
        held.append(found + rest)
    yield b"".join(held)
