"""Writes rows as CSV, in which users' text stays text."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return " | ".join(value)
    return "" if value is None else str(value)


def write_csv(file: TextIO, fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(fields)
    for row in rows:
        writer.writerow([_csv_cell(row[name]) for name in fields])


def _csv_cell(value: object) -> str:
    text = value if isinstance(value, str) else cell_text(value)
    if not (text and isinstance(value, (str, list))):
        return text
    text = text.replace("\r", "\n")  # The writer quotes only its own line ending.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
