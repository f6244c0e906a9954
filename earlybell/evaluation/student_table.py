"""Reads the one table of students that `compare` takes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.numbers import Numbers
from earlybell.producers.parsing.sheets import plain, sheet_with

MAX_ROWS, MAX_COLUMNS = 200_000, 1_000
_BLANKS = {"", "?", "-", "na", "n/a", "#n/a", "nan", "null"}
_FOOTERS = {"total", "totals", "sum", "average", "mean", "grandtotal", "overallaverage"}
_NUMERIC_SHARE = 0.9
_ID_ENDINGS = ("studentid", "userid", "idstudent", "studentnumber", "studentno", "rollno")


@dataclass(frozen=True)
class StudentTable:
    features: pd.DataFrame
    target: "pd.Series[float] | pd.Series[str]"
    sequence: list[str]
    warnings: list[str]


def read_student_table(
    path: Path,
    target: str,
    sequence: Sequence[str],
    ignore: Sequence[str],
    encoding: str,
    decimal: str | None,
) -> StudentTable:
    sheet = sheet_with(path, target, encoding)
    rows = list(islice(sheet.rows(), MAX_ROWS + 1))
    while rows and plain(next(filter(str.strip, rows[-1][1]))) in _FOOTERS:
        rows.pop()
    if len(rows) > MAX_ROWS or len(sheet.header) > MAX_COLUMNS:
        raise EarlybellError(f"{path} has more than {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns.")
    if long := next(
        (line for line, cells in rows if "".join(cells[len(sheet.header) :]).strip()), None
    ):
        raise EarlybellError(f"{sheet.name}:{long} has more cells than the header.")
    headings = [heading for heading in sheet.header if heading]
    if len(set(headings)) < len(headings):
        raise EarlybellError(f'{path} has two columns named "{max(headings, key=headings.count)}".')

    def named(name: str) -> str:
        alike = [heading for heading in headings if plain(heading) == plain(name)]
        if name not in headings and len(alike) != 1:
            raise EarlybellError(
                f'{path} has no column "{name}". Its columns: {", ".join(headings)}.'
            )
        return name if name in headings else alike[0]

    target, sequence, ignored = (
        named(target),
        [named(name) for name in sequence],
        set(map(named, ignore)),
    )
    numbers = Numbers(sheet, lambda: (cell for _, cells in rows for cell in cells), decimal)
    table = pd.DataFrame(
        {
            heading: _column(heading, {line: cells[at] for line, cells in rows}, numbers)
            for at, heading in enumerate(sheet.header)
            if heading and (heading not in ignored or heading == target)
        }
    )
    return _without_what_cannot_serve(table, target, sequence)


def _column(
    heading: str, cells: dict[int, str], numbers: Numbers
) -> "pd.Series[float] | pd.Series[str]":
    """Numbers, or else text in lower case. The index is the line."""
    texts = pd.Series(
        {line: " ".join(cell.casefold().split()) for line, cell in cells.items()}, dtype=object
    )
    texts = texts.where(~texts.isin(_BLANKS))
    values = {}
    for text in texts.dropna().unique():
        with suppress(ValueError):
            values[text] = numbers.read(text)
    read = texts.map(values).astype(float)
    if read.count() < _NUMERIC_SHARE * texts.count():
        return texts
    if odd := texts[read.isna()].dropna().to_dict():
        line, text = next(iter(odd.items()))
        raise EarlybellError(
            f'Line {line} has "{text}" in {heading}, a column of numbers. Correct it or empty it.'
        )
    return read


def _without_what_cannot_serve(
    table: pd.DataFrame, target: str, sequence: list[str]
) -> StudentTable:
    warnings, numeric = [], set(table.select_dtypes("number"))
    if wrong := [name for name in sequence if name not in numeric or name == target]:
        raise EarlybellError(
            f"--sequence takes columns of numbers other than the target, not {wrong[0]}."
        )
    if blank := table[target].isna().sum():
        warnings.append(f"{blank} rows have no {target}, and are left out.")
    table = table.dropna(subset=target)
    features = table.drop(columns=target)
    ids = [
        name
        for name in features
        if (plain(str(name)) == "id" or plain(str(name)).endswith(_ID_ENDINGS))
        or (name not in numeric and features[name].nunique() > len(features) / 2)
    ]
    if ids:
        warnings.append(
            f"These look like names or ids, and are left out: {', '.join(map(str, ids))}."
        )
    features = features.drop(columns=ids)
    if not (features.nunique() > 1).any():
        raise EarlybellError(f"The table has no column but {target} whose values differ.")
    return StudentTable(features, table[target], sequence, warnings)
