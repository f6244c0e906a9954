"""Recognises each file's format, and plans its readers. `files` runs them."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import Chunk
from earlybell.producers.formats.attendance import attendance_reader, has_other_marks
from earlybell.producers.formats.gradebooks import gradebook_headings, gradebook_reader
from earlybell.producers.formats.jsonl import is_json, read_json
from earlybell.producers.formats.moodle import log_report, log_table
from earlybell.producers.formats.moodle.participants import is_participants, read_participants
from earlybell.producers.formats.oneroster import OneRoster, part_of_oneroster
from earlybell.producers.formats.oulad.reader import OuladReader, is_oulad
from earlybell.producers.formats.oulad.tables import OuladTables
from earlybell.producers.formats.tables import activity, results, schedule
from earlybell.producers.formats.tables.columns import (
    ATTRIBUTES,
    KNOWN,
    OF_A_ROSTER,
    OTHER_COURSE_IDS,
    OTHER_IDS,
    find_fields,
    named_fields,
    refuse_twins,
)
from earlybell.producers.formats.tables.lookalikes import attendance_column, mark_columns
from earlybell.producers.formats.tables.own_events import is_own_events, read_event_table
from earlybell.producers.formats.tables.placing import DEPARTMENT_FIELDS
from earlybell.producers.formats.tables.roster import Rosters
from earlybell.producers.formats.tables.table import Table
from earlybell.producers.identity.homes import Homes
from earlybell.producers.parsing.inputs import Input, folders_in, is_box
from earlybell.producers.parsing.json_tables import json_sheet
from earlybell.producers.parsing.sheets import Sheet, open_sheets, plain
from earlybell.producers.snapshots import Snapshots

_HEADINGS = KNOWN.union(
    log_table.FIELDS,
    " ".join(log_report.HEADINGS.values()).split(),
    ("sourcedid", "usersourcedid", "datelastmodified", "propertyname", "value", "section"),
)
NOT_DATA = (".md", ".pdf", ".png", ".jpg", ".html", ".docx", ".sql", ".sh", ".toml", ".xml")
_PEOPLE = frozenset({"student", "email"})
_OF_ACTIVITY_ALONE = frozenset({"channel", "count", "resource"})
_ROSTER_OPTIONS = ("full_roster", "allow_mass_removal")
_HEADINGS_SHOWN = 20


class Stage(IntEnum):
    """Each kind of file may need what those before it say."""

    BREAKS = 0
    COURSES = 1
    ROSTERS = 2
    ENROLMENTS = 3
    EVENTS = 4
    PARTICIPANTS = 5
    ASSESSMENTS = 6
    EXTENSIONS = 7
    RESULTS = 8
    RECONCILING = 9


class Reader(NamedTuple):
    stage: Stage
    file: str
    read: Callable[[], Iterator[Chunk]]


Fields = dict[str, int]
Kinds = list[tuple[Stage, Callable[[Table], Chunk]]]


class _Unknown(EarlybellError):
    pass


class Plan:
    def __init__(self, paths: Sequence[Path], snapshots: Snapshots, rosters: Rosters) -> None:
        self._snapshots, self._rosters, self._options = snapshots, rosters, snapshots.options
        self.readers: list[Reader] = []
        self.notes: list[str] = []
        self.homes = Homes(self._options, snapshots.directory)
        self.needs_homes = False  # Whether any table names no course.
        self._headings = _HEADINGS | set(map(plain, self._options.columns.values())) - {""}
        self._unnamed = dict(self._options.columns)  # What --columns gave, and no table has used.
        self._sheets: list[Sheet] = []
        self._add_paths(paths)
        self._refuse_unused_columns()
        self.readers.sort(key=lambda reader: reader.stage)
        if any(reader.stage in (Stage.ROSTERS, Stage.PARTICIPANTS) for reader in self.readers):
            self._options.unused.difference_update(_ROSTER_OPTIONS)

    def _add_paths(self, paths: Sequence[Path]) -> None:
        loose: list[Input] = []
        for path in paths:
            folders = folders_in(path)
            if not is_box(path):
                loose += folders[0]
            else:
                before = len(self.readers)
                for files in folders:
                    self._add_files(files, are_named=False)
                if len(self.readers) == before:
                    told = " ".join(self.notes[:3])
                    raise EarlybellError(
                        f"{path} holds no file that earlybell reads. {told}".strip()
                    )
        self._add_files(loose, are_named=True)

    def _add_files(self, files: list[Input], are_named: bool) -> None:
        """A file that we cannot place is an error if it was named, and a note in a folder."""
        if is_oulad(tables := OuladTables(files, self._options.encoding)):
            self._add(Stage.EVENTS, "OULAD", OuladReader(tables, self._options).read)
            self._options.unused.discard("encoding")
            files = [file for file in files if are_named and file not in tables.files.values()]
        oneroster: dict[str, Sheet] = {}
        unread: list[str] = []
        for file in files:
            if not are_named and file.name.lower().endswith(NOT_DATA):
                self.notes.append(f"{file.name} is left out: it is not data.")
            elif not file.is_workbook and is_json(file):
                self._add_json(file)
                if file.name.lower().endswith(".csv") and not file.head(1 << 16).strip():
                    unread.append(file.name)
            else:
                before = len(self.readers), len(oneroster)
                unknown = self._add_tables(file, oneroster)
                if before == (len(self.readers), len(oneroster)):
                    if are_named:
                        self._refuse_absent_columns()
                        raise EarlybellError(unknown[0] if unknown else f"{file.name} is empty.")
                    unread.append(file.name)
                self.notes += unknown
        if oneroster:
            reader = OneRoster(oneroster, self._snapshots, self._rosters)
            self._add(Stage.ROSTERS, "OneRoster", reader.read)
        else:  # OneRoster may leave its optional files empty.
            for name in unread:
                if not name.lower().endswith(".txt"):  # Such as a README.
                    self._rosters.doubt(f"{name} cannot be read, and may be a roster")

    def _add(self, stage: Stage, file: str, read: Callable[[], Iterator[Chunk]]) -> None:
        self.readers.append(Reader(stage, file, read))

    def _add_json(self, file: Input) -> None:
        sheet = json_sheet(file, self._fit, list(log_report.HEADINGS))
        if sheet and not is_own_events(sheet):
            is_feed = log_table.is_log_table(sheet.names) or "type" in sheet.names
            is_download = not is_feed and (
                log_report.is_log_report(sheet) or is_participants(sheet, find_fields(sheet, {}))
            )
            if is_download or self._is_named(sheet):
                return self._add_sheet(sheet)
        self._add(Stage.EVENTS, file.name, partial(read_json, file, self._options))

    def _add_tables(self, file: Input, oneroster: dict[str, Sheet]) -> list[str]:
        """Returns why each sheet that it left out is not read."""
        unknown = []
        if not file.is_workbook:
            self._options.unused.discard("encoding")
        for sheet in open_sheets(file, self._options.encoding, self._fit):
            if not sheet.sample and sheet.fit:
                self.notes.append(f"{sheet.name} has no rows.")
            try:
                if self._is_named(sheet) or (kind := part_of_oneroster(sheet)) is None:
                    self._add_sheet(sheet)
                else:
                    oneroster[kind or sheet.name] = sheet
            except _Unknown as error:
                unknown.append(str(error))
        return unknown

    def _fit(self, cells: list[str]) -> int:
        return len(self._headings.intersection(map(plain, cells))) + gradebook_headings(cells)

    def _is_named(self, sheet: Sheet) -> bool:
        """Whether --columns is about this table, and not about another in the same command."""
        given = self._options.columns
        named = named_fields(sheet, given)
        return len(named) == len(given) and not _PEOPLE.isdisjoint(named)

    def _add_sheet(self, sheet: Sheet) -> None:
        options = self._options
        self._sheets.append(sheet)
        fields, named = find_fields(sheet, options.columns), named_fields(sheet, options.columns)
        is_activity = _is_activity(fields, named)
        if is_own_events(sheet):
            return self._add(Stage.EVENTS, sheet.name, partial(read_event_table, sheet, options))
        if not (is_activity and named.keys() & {*_PEOPLE, "time"}):
            if log_table.is_log_table(sheet.names):
                read_log = partial(log_table.read_log_table, sheet, self._snapshots)
                return self._add(Stage.EVENTS, sheet.name, read_log)
            if log_report.is_log_report(sheet):
                report = log_report.LogReport(sheet, self._snapshots)
                return self._add(Stage.EVENTS, sheet.name, report.read)
        kinds: Kinds
        if read_register := attendance_reader(sheet, fields, named):
            refuse_twins(sheet, fields)
            kinds = [(Stage.RESULTS, read_register)]
            if has_other_marks(sheet, fields) and (
                marks := gradebook_reader(sheet, fields, options)
            ):
                kinds.append((Stage.RESULTS, marks))
        elif not named and is_participants(sheet, fields):
            kinds = [(Stage.PARTICIPANTS, read_participants)]
        elif read_gradebook := gradebook_reader(sheet, fields, options):
            kinds = [(Stage.RESULTS, read_gradebook)]
            if read_gradebook.format.is_plain and self._is_also_a_roster(sheet, fields):
                kinds.append((Stage.ROSTERS, self._rosters.read))
        elif is_activity:
            refuse_twins(sheet, fields)
            _refuse_attendance(sheet, fields)
            self._use(named.keys() & activity.FIELDS)
            read_clicks = partial(activity.read_activity, sheet, fields, self._snapshots)
            return self._add(Stage.EVENTS, sheet.name, read_clicks)
        else:
            refuse_twins(sheet, fields)
            kinds = self._plain_kinds(sheet, fields, named)
        self._use(named.keys() - _OF_ACTIVITY_ALONE)
        self.needs_homes |= "course" not in fields
        for stage, read in kinds:
            self._add(stage, sheet.name, partial(self._read_whole, read, sheet, fields))

    def _is_also_a_roster(self, sheet: Sheet, fields: Fields) -> bool:
        """Of a teacher's own sheet of marks."""
        has = fields.keys()
        if not (has & _PEOPLE and ("course" in has or self._options.only_course)):
            return False
        has_attributes = not ATTRIBUTES.keys().isdisjoint(sheet.names)
        return bool(has & {*OF_A_ROSTER, "status"}) or has_attributes or self._options.full_roster

    def _read_whole(
        self, read: Callable[[Table], Chunk], sheet: Sheet, fields: Fields
    ) -> Iterator[Chunk]:
        yield read(Table(sheet, dict(fields), self._snapshots, self.homes))

    def _plain_kinds(self, sheet: Sheet, fields: Fields, named: Fields) -> Kinds:
        has = fields.keys()
        kinds: Kinds = []
        _settle_ids(sheet, fields, named)
        has_people = bool(has & _PEOPLE)
        if "assessment" in has:
            if has_people and has & {"score", "submitted", "withheld"}:
                kinds.append((Stage.RESULTS, results.read_marks))
            if has & {"due", "exempt"} or not has_people:
                stage = Stage.EXTENSIONS if has_people else Stage.ASSESSMENTS
                kinds.append((stage, schedule.read_assessments))
        elif has_people:
            if has & {"passed", "score"}:
                kinds.append((Stage.RESULTS, results.read_outcomes))
            if "running_total" in has:
                kinds.append((Stage.RESULTS, results.read_totals))
            if not kinds:
                _refuse_attendance(sheet, fields)
                self._check_for_marks(sheet, fields, named)
            if not kinds or has & OF_A_ROSTER:
                kinds.append((Stage.ROSTERS, self._rosters.read))
        elif "start" in has and ("break" in has or "course" not in has):
            kinds.append((Stage.BREAKS, schedule.read_breaks))
        elif "course" in has and (
            has & {"start", "title", "name", *DEPARTMENT_FIELDS}
            or any(OTHER_IDS.fullmatch(n) or OTHER_COURSE_IDS.fullmatch(n) for n in sheet.names)
        ):
            kinds.append((Stage.COURSES, schedule.read_courses))
        if not kinds:
            raise _Unknown(
                f"{sheet.name} is not a format that earlybell reads. If it is a table, name its "
                "columns, as in --columns student=NAME,time=NAME; "
                "docs/reference/files.md lists the formats."
            )
        return kinds

    def _check_for_marks(self, sheet: Sheet, fields: Fields, named: Fields) -> None:
        if marks := ", ".join(list(mark_columns(sheet, fields))[:_HEADINGS_SHOWN]):
            problem = f"{sheet.name} seems to hold marks ({marks}) that earlybell cannot read"
            if not (fields.keys() & {*OF_A_ROSTER, "status"} or named.keys() - _PEOPLE):
                raise _Unknown(
                    f"{problem}. docs/reference/tables.md shows a table of marks. "
                    "If it is a roster, leave those columns out."
                )
            self.notes.append(f"{problem}. It is read as a roster only.")

    def _use(self, fields: set[str]) -> None:
        for field in fields:
            self._unnamed.pop(field, None)

    def _refuse_absent_columns(self) -> None:
        """A misspelt --columns is the likeliest reason why its table was not recognised."""
        if self._sheets and named_fields(self._sheets[-1], self._options.columns):
            sheet = self._sheets[-1]
            for field in self._unnamed.keys() - named_fields(sheet, self._unnamed).keys():
                raise _absent(field, self._unnamed[field], sheet)

    def _refuse_unused_columns(self) -> None:
        for field, heading in self._unnamed.items():
            if having := [each for each in self._sheets if named_fields(each, {field: heading})]:
                raise EarlybellError(
                    f"--columns {field}={heading} was not used: {having[0].name} is read as a "
                    f"kind of table that has no `{field}`. "
                    "docs/reference/tables.md says what each needs."
                )
            likeliest = max(
                self._sheets,
                key=lambda sheet: len(named_fields(sheet, self._options.columns)),
                default=None,
            )
            raise _absent(field, heading, likeliest)


def _absent(field: str, heading: str, sheet: Sheet | None) -> EarlybellError:
    found = f" {sheet.name} has {', '.join(sheet.header[:_HEADINGS_SHOWN])}." if sheet else ""
    return EarlybellError(
        f'--columns {field}={heading} was not used: no table has a column "{heading}".{found}'
    )


def _is_activity(fields: Fields, named: Fields) -> bool:
    has = fields.keys()
    if not (has & _PEOPLE and "time" in has):
        return False
    of_results = has & {"score", "passed", "due", "submitted", "withheld", "running_total"}
    if of_results & named.keys() or named.keys() & {"assessment", *OF_A_ROSTER - {"role"}}:
        return False
    return not of_results or bool(named.keys() & {"time", *_OF_ACTIVITY_ALONE})


def _settle_ids(sheet: Sheet, fields: Fields, named: Fields) -> None:
    """In a table of courses or assessments, "id" and "name" are not a person's."""
    has = fields.keys()
    column = sheet.names[fields["student"]] if "student" in has - named.keys() else None
    is_dated = "start" in has and not has & {"email", "role", "first_name"}
    if column in ("id", "idnumber") and (is_dated or ("due" in has and "assessment" not in has)):
        fields.setdefault("course" if is_dated else "assessment", fields.pop("student"))
    if "due" in has and "assessment" not in has and has & {"name", "title"}:
        fields["assessment"] = fields.pop("name" if "name" in has else "title")


def _refuse_attendance(sheet: Sheet, fields: Fields) -> None:
    if (heading := attendance_column(sheet, fields)) is not None:
        raise _Unknown(activity.why_not_attendance(sheet, heading))
