"""Opens JSON that is really a table, as Moodle's downloads are: flat records, all alike."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.inputs import Input
from earlybell.producers.parsing.sheets import MAX_LINE_CHARACTERS, Fit, Rows, Sheet, text_of_file

_BETWEEN_RECORDS = re.compile(r"(?:[\s,\]]|\[(?=\s*[\[\]{]))*")
_decode = json.JSONDecoder().raw_decode


def json_sheet(file: Input, fit: Fit, headings: list[str]) -> Sheet | None:
    """None unless the file starts with flat records. Those that are arrays take `headings`."""
    try:
        first = next(_records(file), None)
        cells = first.values() if isinstance(first, dict) else first
        if not cells or any(isinstance(cell, dict | list) for cell in cells):
            return None
        return Sheet(file, file.name, partial(_rows, file, headings), fit)
    except EarlybellError:  # The reader of JSON events says what is wrong with it.
        return None


def _rows(file: Input, headings: list[str]) -> Rows:
    """Numbered by record."""
    records = _records(file)
    first = next(records)
    keys = list(first) if isinstance(first, dict) else headings
    yield 0, keys
    for number, record in enumerate(chain([first], records), start=1):
        cells = map(record.get, keys) if isinstance(record, dict) else record
        yield number, ["" if cell is None else str(cell) for cell in cells]


def _records(file: Input) -> Iterator[dict[str, Any] | list[Any]]:
    with text_of_file(file, "utf-8-sig") as stream:
        text, at, count = "", 0, 0
        while True:
            if len(text) - at < MAX_LINE_CHARACTERS and (more := stream.read(MAX_LINE_CHARACTERS)):
                text, at = text[at:] + more, 0
            between = _BETWEEN_RECORDS.match(text, at)
            if (at := between.end() if between else at) == len(text):
                return
            count += 1
            try:
                record, at = _decode(text, at)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict | list):
                raise EarlybellError(f"{file.name} is cut short or damaged at record {count:,}.")
            yield record
