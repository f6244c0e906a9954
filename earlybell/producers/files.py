"""Finds the reader for each file that a user gives, and runs them in the order that they need."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import partial
from pathlib import Path

from earlybell.errors import EarlybellError
from earlybell.producers.directory import Directory
from earlybell.producers.inputs import Input, folders_in, is_box
from earlybell.producers.jsonl import is_json, read_json
from earlybell.producers.memory import Memory, Topic
from earlybell.producers.oulad import OuladReader, is_oulad
from earlybell.producers.oulad_tables import OuladTables
from earlybell.producers.platforms import gradebooks, moodle_report, moodle_table
from earlybell.producers.platforms.oneroster import OneRoster, part_of_oneroster
from earlybell.producers.reading import OTHER_COURSE, Chunk, ReadOptions
from earlybell.producers.sheets import Sheet, open_sheets, plain
from earlybell.producers.snapshots import Snapshots
from earlybell.producers.tables import results, schedule
from earlybell.producers.tables.activity import read_activity
from earlybell.producers.tables.columns import KNOWN, OTHER_COURSE_IDS, OTHER_IDS, find_fields
from earlybell.producers.tables.own_events import is_own_events, read_event_table
from earlybell.producers.tables.roster import Rosters
from earlybell.producers.tables.table import Table
from earlybell.producers.translation import Translation

_HEADINGS = KNOWN.union(
    moodle_table.FIELDS,
    " ".join(moodle_report.HEADINGS.values()).split(),
    ("sourcedid", "usersourcedid", "datelastmodified", "propertyname", "value", "section"),
)
_NOT_DATA = (".md", ".pdf", ".png", ".jpg", ".html", ".docx", ".sql", ".sh", ".toml", ".xml")
_NAMES_SHOWN = 10

Reader = Callable[[], Iterator[Chunk]]
Kinds = list[tuple["Stage", Callable[[Table], Chunk]]]


class Stage(IntEnum):
    """Each kind of file may need what those before it say."""

    BREAKS = 0
    COURSES = 1
    ROSTERS = 2
    ENROLMENTS = 3
    EVENTS = 4
    ASSESSMENTS = 5
    EXTENSIONS = 6
    RESULTS = 7


class _Unknown(EarlybellError):
    pass


def read_paths(
    paths: Sequence[Path], options: ReadOptions, memory: Memory | None = None
) -> Iterator[Chunk]:
    """Every path's events, with progress counted over all of them."""
    reading = _Reading(options, memory or Memory())
    reading.add(paths)
    return reading.chunks()


class _Reading:
    def __init__(self, options: ReadOptions, memory: Memory) -> None:
        self._options, self._directory = options, Directory(memory, options.now)
        self._snapshots = Snapshots(options, self._directory)
        self._rosters = Rosters(self._snapshots)
        self._readers: list[tuple[Stage, Reader]] = []
        self._headings = _HEADINGS | set(map(plain, options.columns.values()))
        self._notes: list[str] = []

    def add(self, paths: Sequence[Path]) -> None:
        loose: list[Input] = []
        for path in paths:
            folders = folders_in(path)
            if not is_box(path):
                loose += folders[0]
            else:
                before = len(self._readers)
                for files in folders:
                    self._add_files(files, are_named=False)
                if len(self._readers) == before:
                    told = " ".join(self._notes[:3])
                    raise EarlybellError(
                        f"{path} holds no file that earlybell reads. {told}".strip()
                    )
        self._add_files(loose, are_named=True)

    def chunks(self) -> Iterator[Chunk]:
        options, directory = self._options, self._directory
        readers = sorted(self._readers, key=lambda reader: reader[0])
        first = [reader for stage, reader in readers if stage < Stage.ENROLMENTS]
        rest = [reader for stage, reader in readers if stage > Stage.ENROLMENTS]
        # Nothing is given out until the rosters are known to remove no mass of students.
        opening = [chunk for reader in first for chunk in reader()]
        opening.append(self._rosters.finish())
        opening[0].notes[:0] = self._notes
        met: set[str] = set()
        for done, reader in enumerate([lambda: iter(opening), *rest]):
            for chunk in reader():
                chunk.events += self._snapshots.titles_for(chunk.events)
                directory.settle(chunk)
                if options.courses:
                    self._pick(chunk)
                    met |= {event.course for event in chunk.events}
                if readers[-1][0] > Stage.EVENTS:
                    self._snapshots.observe(chunk.events)
                chunk.progress = max(0, done - 1 + chunk.progress) / max(1, len(rest))
                yield chunk
        yield self._closing()
        if missing := [name for name in options.courses if directory.course(name) not in met]:
            raise EarlybellError(
                f"The files hold nothing of course {', '.join(sorted(missing))}. "
                "`earlybell convert` shows how their courses are named."
            )

    def _pick(self, chunk: Chunk) -> None:
        wanted = {"", *map(self._directory.course, self._options.courses)}
        kept = [event for event in chunk.events if event.course in wanted]
        if len(kept) < len(chunk.events):
            chunk.skipped[OTHER_COURSE] += len(chunk.events) - len(kept)
            chunk.events = kept

    def _closing(self) -> Chunk:
        chunk, directory = Chunk(progress=1.0), self._directory
        changes = directory.memory.changes
        if waiting := sum(key[0] == Topic.WAITING and bool(held) for key, held in changes.items()):
            chunk.skipped["submissions that wait for their assignment's course"] = waiting
        for course in sorted({key[1] for key in changes if key[0] == Topic.NAME}):
            if names := directory.ambiguous(course):
                more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
                chunk.notes.append(
                    f"In course {course}, these names are ambiguous and join no ids: "
                    f"{', '.join(names[:_NAMES_SHOWN])}{more}. A roster tells them apart."
                )
        return chunk

    def _add_files(self, files: list[Input], are_named: bool) -> None:
        """A file that we cannot place is an error if it was named, and a note in a folder."""
        if is_oulad(tables := OuladTables(files, self._options.encoding)):
            self._readers.append((Stage.EVENTS, OuladReader(tables, self._options).read))
            files = [file for file in files if are_named and file not in tables.files.values()]
        oneroster: dict[str, Sheet] = {}
        for file in files:
            if not are_named and file.name.lower().endswith(_NOT_DATA):
                self._notes.append(f"{file.name} is left out: it is not data.")
            elif not file.is_workbook and is_json(file):
                self._readers.append((Stage.EVENTS, partial(read_json, file, self._options)))
            else:
                before, unknown = (len(self._readers), len(oneroster)), []
                for sheet in open_sheets(file, self._options.encoding, self._fit):
                    if not sheet.sample and sheet.fit:
                        self._notes.append(f"{sheet.name} has no rows.")
                    try:
                        if (kind := part_of_oneroster(sheet)) is None:
                            self._add_sheet(sheet)
                        else:
                            oneroster[kind or sheet.name] = sheet
                    except _Unknown as error:
                        unknown.append(str(error))
                if are_named and before == (len(self._readers), len(oneroster)):
                    raise EarlybellError(unknown[0] if unknown else f"{file.name} is empty.")
                self._notes += unknown
        if oneroster:
            reader = OneRoster(oneroster, self._snapshots, self._rosters)
            self._readers.append((Stage.ROSTERS, reader.read))

    def _fit(self, cells: list[str]) -> int:
        return len(self._headings.intersection(map(plain, cells)))

    def _add_sheet(self, sheet: Sheet) -> None:
        options, add = self._options, self._readers.append
        if moodle_table.is_log_table(sheet.names):
            return add(
                (Stage.EVENTS, partial(moodle_table.read_table, sheet, Translation(options)))
            )
        if is_own_events(sheet):
            return add((Stage.EVENTS, partial(read_event_table, sheet, options)))
        if moodle_report.is_log_report(sheet):
            return add((Stage.EVENTS, moodle_report.LogReport(sheet, self._snapshots).read))
        fields = find_fields(sheet, options.columns)
        kinds: Kinds
        if gradebooks.is_canvas_gradebook(sheet):
            kinds = [(Stage.RESULTS, gradebooks.read_canvas_gradebook)]
        elif gradebooks.is_moodle_gradebook(sheet, fields):
            kinds = [(Stage.RESULTS, lambda table: gradebooks.MoodleGradebook(table).read())]
        elif self._is_activity(fields):
            return add((Stage.EVENTS, partial(read_activity, sheet, fields, options)))
        else:
            kinds = self._plain_kinds(sheet, fields)
        for stage, read in kinds:
            add((stage, partial(self._read_whole, read, sheet, fields)))

    def _read_whole(
        self, read: Callable[[Table], Chunk], sheet: Sheet, fields: dict[str, int]
    ) -> Iterator[Chunk]:
        yield read(Table(sheet, fields, self._snapshots))

    def _is_activity(self, fields: dict[str, int]) -> bool:
        has, given = fields.keys(), self._options.columns.keys()
        if not (has & {"student", "email"} and "time" in has):
            return False
        is_result = has & {"score", "passed", "due", "submitted"}
        return not is_result or ("time" in given and not is_result & given)

    def _plain_kinds(self, sheet: Sheet, fields: dict[str, int]) -> Kinds:
        has = fields.keys()
        kinds: Kinds = []
        column = sheet.names[fields["student"]] if "student" in has else None
        is_dated = "start" in has and not has & {"email", "role", "first_name"}
        if column in ("id", "idnumber") and (
            is_dated or ("due" in has and "assessment" not in has)
        ):
            fields.setdefault("course" if is_dated else "assessment", fields.pop("student"))
        if "due" in has and "assessment" not in has and has & {"name", "title"}:
            fields["assessment"] = fields.pop("name" if "name" in has else "title")
        has_people = bool(has & {"student", "email"})
        if "assessment" in has:
            if has_people and has & {"score", "submitted"}:
                kinds.append((Stage.RESULTS, results.read_marks))
            if has & {"due", "exempt"} or not has_people:
                stage = Stage.EXTENSIONS if has_people else Stage.ASSESSMENTS
                kinds.append((stage, schedule.read_assessments))
        elif has_people:
            if has & {"passed", "score"}:
                kinds.append((Stage.RESULTS, results.read_outcomes))
            if not kinds or has & {"role", "tutor", "personal_tutor", "enrolled", "withdrawn"}:
                kinds.append((Stage.ROSTERS, self._rosters.read))
        elif "start" in has and ("break" in has or "course" not in has):
            kinds.append((Stage.BREAKS, schedule.read_breaks))
        elif "course" in has and (
            has & {"start", "title", "name"}
            or any(OTHER_IDS.fullmatch(n) or OTHER_COURSE_IDS.fullmatch(n) for n in sheet.names)
        ):
            kinds.append((Stage.COURSES, schedule.read_courses))
        if not kinds:
            raise _Unknown(
                f"{sheet.name} is not a format that earlybell reads. If it is a table, name its "
                "columns, as in --columns student=NAME,time=NAME; docs/files.md lists the formats."
            )
        return kinds
