"""Reads OULAD's CSV files into typed rows, far quicker than a table of unknown shape."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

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
R = TypeVar("R", bound=Row)


@dataclass
class Rows(Generic[R]):
    """A piece of one file."""

    good: list[R]
    rejections: list[Rejection]
    progress: float


class OuladTables:
    def __init__(self, files: list[Input], encoding: str) -> None:
        self._encoding = encoding
        named = {file.name.lower().removesuffix(".gz"): file for file in files}
        self.files = {
            kind: named[name.lower()] for kind, name in FILES.items() if name.lower() in named
        }

    def has(self, kind: type[Row]) -> bool:
        return kind in self.files

    def read(self, kind: type[R]) -> Iterator[Rows[R]]:
        if not self.has(kind):
            raise EarlybellError(f"Some of OULAD's files were given, but not {FILES[kind]}.")
        file = self.files[kind]
        try:
            yield from _parse(kind, lines_of(file, self._encoding), file.progress)
        except csv.Error as error:
            raise EarlybellError(f"{file.name} is damaged: {error}") from None


def _parse(kind: type[R], text: Iterator[str], progress: Callable[[], float]) -> Iterator[Rows[R]]:
    number, delimiter, columns = _find_header(kind, text)
    in_order = columns == list(range(len(columns)))
    # One row to a line, so that a stray quote spoils that row alone.
    while lines := list(islice(text, CHUNK_EVENTS)):
        rows = Rows[R]([], [], progress())
        try:
            table = list(csv.reader(lines, delimiter=delimiter))
            if in_order and len(table) == len(lines) and kind is ClickRow:
                rows.good = msgspec.convert(table, list[kind], strict=False)  # type: ignore[valid-type]
        except (csv.Error, msgspec.ValidationError):
            pass  # Find the bad lines below.
        for offset, line in enumerate(() if rows.good else lines, start=number + 1):
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                if any(cell.strip() for cell in cells):
                    rows.good.append(_convert(kind, cells, columns))
            except (ValueError, csv.Error) as error:
                place = f"{FILES[kind]}:{offset}"
                rows.rejections.append(
                    Rejection(FILE_SOURCE, place, str(error), line.rstrip().encode())
                )
        number += len(lines)
        yield rows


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


def _convert(kind: type[R], cells: list[str], columns: list[int]) -> R:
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
