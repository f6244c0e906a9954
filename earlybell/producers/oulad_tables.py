"""Opens OULAD's CSV files, in a folder or a zip, and checks their rows."""

import csv
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

from earlybell.errors import EarlybellError
from earlybell.events import MAX_COUNT, MAX_COURSE_DAYS, Name, Rejection
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.reading import CHUNK_EVENTS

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
_HEADER_WITHIN_LINES = 20
R = TypeVar("R", bound=Row)


@dataclass
class Rows(Generic[R]):
    """A piece of one file."""

    good: list[R]
    rejections: list[Rejection]
    progress: float


class OuladTables:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._files: dict[str, Path | zipfile.Path] = {}
        self._sizes: dict[str, int] = {}
        if path.is_dir():
            for file in path.iterdir():
                self._files[file.name.lower()] = file
                self._sizes[file.name.lower()] = file.stat().st_size
        elif path.is_file() and zipfile.is_zipfile(path):
            archive = zipfile.ZipFile(path)
            for entry in archive.infolist():
                member = zipfile.Path(archive, entry.filename)
                self._files[member.name.lower()] = member
                self._sizes[member.name.lower()] = entry.file_size

    def has(self, kind: type[Row]) -> bool:
        return FILES[kind].lower() in self._files

    def read(self, kind: type[R]) -> Iterator[Rows[R]]:
        name = FILES[kind]
        if not self.has(kind):
            raise EarlybellError(f"{self.path} has some of OULAD's files but not {name}.")
        try:
            with self._files[name.lower()].open(encoding="utf-8-sig", newline="") as text:
                yield from _parse(kind, text, self._sizes[name.lower()])
        except UnicodeDecodeError:
            raise EarlybellError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
        except (csv.Error, zipfile.BadZipFile) as error:
            raise EarlybellError(f"{name} in {self.path} is damaged: {error}") from None


def _parse(kind: type[R], text: IO[str], size: int) -> Iterator[Rows[R]]:
    number, delimiter, columns = _find_header(kind, text)
    in_order = columns == list(range(len(columns)))
    read = 0
    # One row to a line, so that a stray quote spoils that row alone.
    while lines := list(islice(text, CHUNK_EVENTS)):
        read += sum(map(len, lines))
        rows = Rows[R]([], [], min(1.0, read / size))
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


def _find_header(kind: type[Row], text: IO[str]) -> tuple[int, str, list[int]]:
    """The header's line number, the separator, and where each of the row's fields stands."""
    wanted = kind.__struct_fields__
    missing = list(wanted)
    for number, line in enumerate(islice(text, _HEADER_WITHIN_LINES), start=1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().lower().replace(" ", "_") for cell in cells]
            missing = min(missing, [name for name in wanted if name not in names], key=len)
            if not missing:
                return number, delimiter, [names.index(name) for name in wanted]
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
