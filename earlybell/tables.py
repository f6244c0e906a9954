"""Writes rows as CSV, in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PLAIN = {int, float, type(None)}  # The writer takes these as they are.
_ROWS_A_WRITE = 500  # In a container, standard output often has no buffer.


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return " | ".join(value)
    return "" if value is None else str(value)


def write_csv(file: TextIO, fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe, rest = lru_cache(4096)(_text_cell), iter(rows)  # Most texts come again and again.

    def write(lines: Iterable[Iterable[object]]) -> None:
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(lines)
        file.write(text.getvalue())

    def column(values: Iterable[Any]) -> list[object]:
        return [
            each if type(each) in _PLAIN else safe(each) if type(each) is str else _cell(each)
            for each in values
        ]

    write([fields])
    while some := list(islice(rest, _ROWS_A_WRITE)):
        write(zip(*(column(map(itemgetter(name), some)) for name in fields), strict=True))


def _cell(value: object) -> str:
    text = cell_text(value)
    return _text_cell(text) if isinstance(value, str | list) else text


def _text_cell(text: str) -> str:
    text = text.replace("\r", "\n")  # The writer quotes only its own line ending.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
