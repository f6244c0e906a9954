"""Moodle's and Canvas's gradebook exports: a row for each student, a column for each mark."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime

from earlybell.errors import EarlybellError
from earlybell.events import Assessment, Enrolment, Staff
from earlybell.producers.directory import GRADEBOOK, OUTSET, name_key
from earlybell.producers.ids import LONGEST_ID, canvas_id, digest, email_in, person_id
from earlybell.producers.memory import Topic
from earlybell.producers.reading import Chunk, ReadOptions, Sighting, Skip
from earlybell.producers.sheets import Sheet, plain
from earlybell.producers.tables.results import greatest_mark, score_in, state_mark, state_total
from earlybell.producers.tables.table import FORGOTTEN, Row, Table

_ID_NUMBER = (
    *("idnumber", "idnummer", "matrikelnummer", "numerodidentification", "numerodeid"),
    *("codiceidentificativo", "numerodeidentificacao", "numeroid"),
)
_REAL = ("real", "punkte", "brut", "reale")
_PERCENTAGE = (
    *("percentage", "prozent", "prozentwert", "pourcentage", "porcentaje", "percentuale"),
    *("porcentagem", "percentagem", "percentatge"),
)
_LETTER = ("letter", "note", "notenstufe", "lettre", "letra", "lettera", "lletra")
_TOTAL = re.compile(
    "coursetotal|kursgesamt|summefurdenkurs|totalducours|totaldelcurso?|totalecorso|totaldocurso"
    "|totaldadisciplina|cursustotaal"
)
_SUBTOTAL = re.compile(r"\b(?:total|totale|gesamt|summe|totaal)\b", re.IGNORECASE)
_FEEDBACK = re.compile(r"^feedback:|\((?:feedback|retroalimentaci.n|commento)\)$", re.IGNORECASE)
_DOWNLOADED = re.compile(
    "downloaded|geladen|telecharge|descarga|download|scaricat|descarreg|baixad"
)
_DISPLAY = re.compile(r"(.*?)\s*\(([^()]*)\)")
_CANVAS_IDS = ("sisuserid", "sisloginid", "integrationid")
_SAFE_DIGITS = 7  # A shorter ID number could be another person's Moodle user id.


def gradebook_reader(
    sheet: Sheet, fields: dict[str, int], options: ReadOptions
) -> Callable[[Table], Chunk] | None:
    """The reader of a sheet that has a column to an assessment, or None for any other sheet."""
    if is_canvas_gradebook(sheet):
        return read_canvas_gradebook
    if is_moodle_gradebook(sheet, fields):
        return lambda table: MoodleGradebook(table).read()
    return None


def gradebook_headings(cells: list[str]) -> int:
    """How many of a row's cells are headings that only a gradebook has."""
    return sum(_display(cell)[1] in _REAL + _PERCENTAGE for cell in cells)


def is_moodle_gradebook(sheet: Sheet, fields: dict[str, int]) -> bool:
    shown = (_display(heading)[1] for heading in sheet.header)
    has_marks = any(kind in _REAL + _PERCENTAGE for kind in shown)
    has_total = any(_TOTAL.match(name) for name in sheet.names) and any(
        ":" in heading for heading in sheet.header
    )
    return bool({"first_name", "email"} & fields.keys()) and (has_marks or has_total)


def is_canvas_gradebook(sheet: Sheet) -> bool:
    has_points = any(plain(cell) == "pointspossible" for row in sheet.sample for cell in row)
    has_marks = any(_display(heading)[1].isdecimal() for heading in sheet.header)
    return "id" in sheet.names and (has_points or ("section" in sheet.names and has_marks))


def _display(heading: str) -> tuple[str, str]:
    """A heading, and what its last brackets hold."""
    found = _DISPLAY.fullmatch(unicodedata.normalize("NFKC", heading[:LONGEST_ID]))
    return (found[1], plain(found[2])) if found else (heading[:LONGEST_ID], "")


def _enrol(table: Table, course: str, student: str) -> None:
    """A gradebook lists the whole class, with those who never came. A roster knows better."""
    if not table.directory.is_rostered(student):
        time = table.snapshots.outset(course)
        table.add(Enrolment(id=f"listed-{student}", time=time, course=course, student=student))


def _state_cell(
    table: Table, student: str, name: str, cell: str, most: float | None, at: datetime | None = None
) -> None:
    try:
        score = score_in(table, cell, most)
    except ValueError:
        table.out.chunk.skipped["marks that are words or letters"] += 1
        return
    if score is not None:
        state_mark(table, table.only_course, student, name, score, at)
    elif cell:
        table.out.chunk.skipped["marks out of nothing"] += 1


class MoodleGradebook:
    """It has no user ids, so its rows join by e-mail address, ID number or a unique name."""

    def __init__(self, table: Table) -> None:
        self._table, self._directory, self._course = table, table.directory, table.only_course
        names = table.sheet.names
        self._number = next((at for at, name in enumerate(names) if name in _ID_NUMBER), None)
        self._login = names.index("username") if "username" in names else None
        self._downloaded = len(names) - 1 if _DOWNLOADED.search(names[-1]) else None
        self._items: dict[str, tuple[int, bool]] = {}  # The column, and whether it is in percent.
        for at, heading in enumerate(table.sheet.header):
            title, kind = _display(heading)
            if kind in _PERCENTAGE:
                self._items[title] = at, True
            elif kind in _REAL:
                self._items.setdefault(title, (at, False))
            elif kind in _LETTER or _FEEDBACK.search(heading):
                continue
            elif ":" in heading or _TOTAL.match(names[at]):
                self._items.setdefault(heading[:LONGEST_ID], (at, False))
        table.number_columns = [at for at, _ in self._items.values()]
        self._own: dict[int, tuple[str, str]] = {}  # By line: the row's id and its name's key.

    def read(self) -> Chunk:
        table, course = self._table, self._course
        columns, total = [], None
        for title, (at, in_percent) in self._items.items():
            if _TOTAL.match(plain(title)):
                if table.options.pass_mark is not None:
                    total = at, self._most("total", title, at, in_percent)
            elif ":" in title or not _SUBTOTAL.search(title):
                name = table.snapshots.assessment(course, None, title, has_kind=True)
                columns.append((name, at, self._most(name, title, at, in_percent)))
        if total is None and table.options.pass_mark is not None:
            raise EarlybellError(f"{table.sheet.name} has no course total for --pass-mark.")
        table.each(self._identify)
        table.rows = [row for row in table.rows if row.line in self._own]
        self._directory.join_namesakes(course, {key for _, key in self._own.values()})
        rows = Counter(self._directory.student(id_) for id_, _ in self._own.values())

        def read_row(row: Row) -> None:
            id_, key = self._own[row.line]
            student = table.known_as(id_)
            if rows[student] > 1 or student in self._directory.unjoined(course, key):
                raise ValueError(
                    f"more than one person is named {self._name(row)}: a roster with their e-mail "
                    "addresses and Moodle ids tells them apart"
                )
            self._directory.memory.contacts.sighted[student] = (
                self._name(row) or None,
                email_in(row["email"]),
            )
            _enrol(table, course, student)
            as_of = self._as_of(row)
            for name, at, most in columns:
                _state_cell(table, student, name, row[at], most, as_of)
            if total:
                state_total(table, course, student, row[total[0]], total[1], as_of)

        table.each(read_row)
        return table.out.take()

    def _most(self, name: str, title: str, at: int, in_percent: bool) -> float:
        cells = [row[at] for row in self._table.rows]
        if not in_percent:
            return greatest_mark(self._table, self._course, name, cells, title)
        # A spreadsheet holds 56% as 0.56.
        are_shares = all(re.fullmatch(r"0([.,]\d+)?|1|", cell) for cell in cells)
        return 1 if are_shares and not self._table.sheet.separator else 100

    def _name(self, row: Row) -> str:
        return (f"{row['first_name']} {row['last_name']}".strip() or row["name"])[:LONGEST_ID]

    def _identify(self, row: Row) -> None:
        directory, name = self._directory, self._name(row)
        number, login = (row[at] if at is not None else "" for at in (self._number, self._login))
        ids = [person_id(text) for text in (row["email"], number, login) if text]
        if not (ids or name_key(name)):
            raise ValueError("it names no student")
        safe = [id_ for id_ in ids if not id_.isdecimal() or len(id_) >= _SAFE_DIGITS]
        safe.sort(key=lambda id_: id_ != number)  # People know an ID number when they see it.
        safe = safe or [f"name-{digest(self._course, name_key(name), *ids)}"]
        if any(map(directory.memory.is_forgotten, safe)):
            raise Skip(FORGOTTEN)
        own = next(filter(directory.is_rostered, ids), safe[0])
        if not directory.is_rostered(own):
            directory.link(own, safe, used=True)
            directory.link(own, ids)
        self._own[row.line] = own, directory.note_name(self._course, own, GRADEBOOK, name)

    def _as_of(self, row: Row) -> datetime | None:
        written = "" if self._downloaded is None else row[self._downloaded]
        if self._table.options.as_of or not re.fullmatch(r"\d{9,10}", written):
            return None
        return datetime.fromtimestamp(int(written), UTC)


def read_canvas_gradebook(table: Table) -> Chunk:
    names, course, prefix = table.sheet.names, table.only_course, table.options.prefix
    id_at = names.index("id")
    if "student" in names:
        table.fields["name"] = names.index("student")
    others = [at for at, name in enumerate(names) if name in _CANVAS_IDS]
    shown = {at: _display(heading)[1] for at, heading in enumerate(table.sheet.header)}
    columns = {at: canvas_id(id_) for at, id_ in shown.items() if id_.isdecimal()}
    totals = [names.index(name) for name in ("finalscore", "currentscore") if name in names]
    table.number_columns = [*columns, *totals]
    points = next((row for row in table.rows if "pointspossible" in map(plain, row.cells)), None)
    if columns and points is None:
        raise EarlybellError(f"{table.sheet.name} lacks its row of Points Possible.")
    if table.options.pass_mark is not None and not totals:
        raise EarlybellError(f"{table.sheet.name} has no Final Score for --pass-mark.")
    table.rows = [
        row for row in table.rows if row[id_at] or row["name"] or row["last_name"] or row is points
    ]

    def read_row(row: Row) -> None:
        if row is points:
            return
        name = row["name"] or f"{row['last_name']}, {row['first_name']}"
        id_ = person_id(canvas_id(row[id_at]), prefix)
        if name_key(name) == "student test" and not (
            "sisuserid" in names and row[names.index("sisuserid")]
        ):
            table.add(Staff(id=f"staff-{id_}", time=OUTSET, course=course, student=id_))
            raise Skip("of the Test Student")
        student = table.known_as(id_)
        last, _, first = name[:LONGEST_ID].partition(",")
        ids = tuple(person_id(row[at]) for at in others if row[at])
        email = next(filter(None, (email_in(row[at]) for at in others)), None)
        table.out.chunk.sightings.add(
            Sighting(course, id_, f"{first.strip()} {last}".strip() or None, email, ids)
        )
        _enrol(table, course, student)
        for at, assignment in columns.items():
            if row.cells[at].strip().upper() in ("EX", "N/A"):
                head = table.snapshots.state(
                    Topic.DUE, course, student, assignment, "exempt", table.snapshots.outset(course)
                )
                table.add(Assessment(**head, assessment=assignment, student=student, exempt=True))
            elif points:
                _state_cell(table, student, assignment, row[at], table.number(points[at]))
        if totals and table.options.pass_mark is not None:
            state_total(table, course, student, row[totals[0]], 100)

    table.each(read_row)
    table.out.chunk.assignments |= dict.fromkeys(columns.values(), course)
    return table.out.take()
