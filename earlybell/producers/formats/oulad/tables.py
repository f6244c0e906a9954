"""Reads OULAD's CSV files into typed rows, far quicker than a table of unknown shape."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Annotated, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import astuple

from earlybell.errors import EarlybellError
from earlybell.events import MAX_COUNT, MAX_COURSE_DAYS, Name, Rejection
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.chunks import CHUNK_EVENTS
from earlybell.producers.parsing.inputs import Input
from earlybell.producers.parsing.sheets import HEADER_WITHIN_ROWS, SEPARATORS, lines_of, plain

Day = Annotated[int, Meta(ge=-MAX_COURSE_DAYS, le=MAX_COURSE_DAYS)]
Id = Annotated[int, Meta(ge=0, lt=2**31)]


class Row(Struct, array_like=True, gc=False):
    pass


class RunRow(Row):
    code_module: Annotated[str, Meta(min_length=1, max_length=100)]
    code_presentation: Annotated[str, Meta(min_length=1, max_length=100)]

    @property
    def course(self) -> str:
        return f"{self.code_module.strip()}-{self.code_presentation.strip()}".upper()


class CourseRow(RunRow):
    module_presentation_length: Annotated[int, Meta(ge=1, le=MAX_COURSE_DAYS)]


class AssessmentRow(RunRow):
    id_assessment: Id
    assessment_type: str
    date: Day | None
    weight: Annotated[float, Meta(ge=0, le=100)]


class StudentRow(RunRow):
    id_student: Id
    gender: Name | None
    region: Name | None
    highest_education: Name | None
    imd_band: Name | None
    age_band: Name | None
    num_of_prev_attempts: int | None
    studied_credits: int | None
    disability: Name | None
    final_result: str | None

    def __post_init__(self) -> None:
        if (self.final_result or "pass").lower() not in RESULT_BANDS:
            raise ValueError(f"final_result is not one of {', '.join(RESULT_BANDS)}")


class RegistrationRow(RunRow):
    id_student: Id
    date_registration: Day | None
    date_unregistration: Day | None


class SubmissionRow(Row):
    id_assessment: Id
    id_student: Id
    date_submitted: Day
    is_banked: bool
    score: Annotated[float, Meta(ge=0, le=100)] | None


class SiteRow(Row):
    id_site: Id
    activity_type: str


class ClickRow(RunRow):
    id_student: Id
    id_site: Id
    date: Day
    sum_click: Annotated[int, Meta(ge=1, le=MAX_COUNT)]


RESULT_BANDS = {"distinction": "high", "pass": "medium", "fail": "low", "withdrawn": "low"}
FILES: dict[type[Row], str] = {
    CourseRow: "courses.csv",
    AssessmentRow: "assessments.csv",
    StudentRow: "studentInfo.csv",
    RegistrationRow: "studentRegistration.csv",
    SubmissionRow: "studentAssessment.csv",
    SiteRow: "vle.csv",
    ClickRow: "studentVle.csv",
}
_EMPTY = {"", "?", "NA"}
_CLICKS = np.dtype(
    [
        (name, object if name in RunRow.__struct_fields__ else np.int32)
        for name in ClickRow.__struct_fields__
    ]
)
R = TypeVar("R", bound=Row)
Run = tuple[str, str]  # A module and a presentation, as they were written.


@dataclass
class Piece(Generic[R]):
    """Some lines of one file. Each is one row, so that a stray quote spoils that row alone."""

    kind: type[R]
    lines: list[str]
    first: int  # The number of its first line.
    delimiter: str
    columns: list[int]
    progress: float

    def rows(self, rejections: list[Rejection]) -> list[R]:
        """The good ones. The others are added to `rejections`."""
        good = []
        for number, line in enumerate(self.lines, start=self.first):
            try:
                cells = next(
                    csv.reader([line], delimiter=self.delimiter, skipinitialspace=True), []
                )
                if any(map(str.strip, cells)):
                    good.append(_convert(self.kind, cells, self.columns))
            except (ValueError, csv.Error) as error:
                place = f"{FILES[self.kind]}:{number}"
                rejections.append(Rejection(FILE_SOURCE, place, str(error), line.rstrip().encode()))
        return good


class OuladTables:
    def __init__(self, files: list[Input], encoding: str) -> None:
        self._encoding = encoding
        named = {file.name.lower().removesuffix(".gz"): file for file in files}
        self.files = {
            kind: named[name.lower()] for kind, name in FILES.items() if name.lower() in named
        }

    def has(self, kind: type[Row]) -> bool:
        return kind in self.files

    def read(self, kind: type[R]) -> Iterator[Piece[R]]:
        if not self.has(kind):
            raise EarlybellError(f"Some of OULAD's files were given, but not {FILES[kind]}.")
        file = self.files[kind]
        text = lines_of(file, self._encoding)
        try:
            number, delimiter, columns = _find_header(kind, text)
        except csv.Error as error:
            raise EarlybellError(f"{file.name} is damaged: {error}") from None
        while lines := list(islice(text, CHUNK_EVENTS)):
            yield Piece(kind, lines, number + 1, delimiter, columns, file.progress())
            number += len(lines)


def clicks_in(piece: Piece[ClickRow], rejections: list[Rejection]) -> dict[Run, np.ndarray]:
    """The good rows of each run, with the fields of `ClickRow` from `id_student` on."""
    try:
        return _all_clicks(piece)
    except ValueError:  # Find the bad lines.
        return _by_run(np.array([*map(astuple, piece.rows(rejections))], _CLICKS))


def _all_clicks(piece: Piece[ClickRow]) -> dict[Run, np.ndarray]:
    """Raises unless each line is a good row."""
    if not all(map(str.strip, piece.lines)):
        raise ValueError("a line is blank")
    table = np.loadtxt(
        piece.lines,
        _CLICKS,
        comments=None,
        delimiter=piece.delimiter,
        usecols=piece.columns,
        ndmin=1,
        quotechar='"',
    )
    runs = _by_run(table)
    if len(table) < len(piece.lines) or any('"' in "".join(run) for run in runs):
        raise ValueError("a quote is out of place")
    for run, own in runs.items():
        for extremes in own.min(axis=0), own.max(axis=0):
            _convert(ClickRow, [*run, *map(str, extremes)], range(len(piece.columns)))
    return runs


def _by_run(table: np.ndarray) -> dict[Run, np.ndarray]:
    modules, presentations, *numbers = (table[name] for name in ClickRow.__struct_fields__)
    codes = defaultdict[Run, int](count().__next__)
    runs = zip(modules.tolist(), presentations.tolist(), strict=True)
    owners = np.fromiter(map(codes.__getitem__, runs), int)
    rows = np.column_stack(numbers)[owners.argsort(kind="stable")]
    return dict(zip(codes, np.split(rows, np.bincount(owners).cumsum()), strict=False))


def _find_header(kind: type[Row], text: Iterator[str]) -> tuple[int, str, list[int]]:
    """The header's line number, the separator, and where each of the row's fields stands."""
    wanted = kind.__struct_fields__
    missing = list(wanted)
    for number, line in enumerate(islice(text, HEADER_WITHIN_ROWS), start=1):
        for delimiter in SEPARATORS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [plain(cell) for cell in cells]
            missing = min(missing, [name for name in wanted if plain(name) not in names], key=len)
            if not missing:
                return number, delimiter, [names.index(plain(name)) for name in wanted]
    raise EarlybellError(f"{FILES[kind]} lacks the column {', '.join(missing)}.")


def _convert(kind: type[R], cells: list[str], columns: Sequence[int]) -> R:
    if len(cells) <= max(columns):
        raise ValueError(f"the row has {len(cells)} cells, fewer than the header")
    values = [None if (cell := cells[at].strip()) in _EMPTY else cell for at in columns]
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, position = str(error).partition(" - at `$[")
        if not position:
            raise ValueError(problem) from None
        at = int(position.rstrip("]`"))
        raise ValueError(f"{kind.__struct_fields__[at]} is {values[at]!r}: {problem}") from None
