"""The export of Moodle's Attendance activity (mod_attendance).

Under the course's and the group's name, it has a column for each session, headed as
"6 Oct 2025 09.00AM All students", and then totals. A cell is a status's letter and its points,
as "P (2/2)". "Student ID" is Moodle's own user id.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import PurePath

from earlybell.events import Presence
from earlybell.producers.chunks import Chunk, Sighting
from earlybell.producers.formats.attendance.by_column import (
    Columns,
    readable,
    students_by_course,
    times_of,
)
from earlybell.producers.formats.attendance.marking import Marking, numbered
from earlybell.producers.formats.gradebooks.formats import MOODLE
from earlybell.producers.formats.tables.columns import filled_cells
from earlybell.producers.formats.tables.presences import is_word, presence_in
from earlybell.producers.formats.tables.table import Row, Table
from earlybell.producers.identity.moodle_people import ID_NUMBER_HEADINGS
from earlybell.producers.parsing.ids import LONGEST_ID, course_id, email_in, person_id
from earlybell.producers.parsing.sheets import Sheet

_STATUS = re.compile(r"(.{1,10}?) ?\((-?[\d.,]+) ?/ ?([\d.,]+)\)")
# Outside their enrolment, a cell says so in words, and the next ones point back at it.
_NOT_ENROLLED = re.compile(r"\u2190|\S+ \S+.*")
_FILE = re.compile(r"(.+)_[^_]+_\d{8}-\d{4}")  # BIO101_Attendances_20251103-0930
_OTHER_LETTERS: dict[str, Presence] = {
    **dict.fromkeys(("r", "v"), "late"),
    **dict.fromkeys(("j", "fj"), "excused"),
    **dict.fromkeys(("f", "fi"), "absent"),
}
_FORMAT = replace(MOODLE, is_plain=True)  # An export may be of one group, or a few students.


def is_export(sheet: Sheet, columns: Columns) -> bool:
    cells = (cell for at in columns for cell in filled_cells(sheet, at))
    has_points = map(_STATUS.fullmatch, cells)
    return "takensessions" in sheet.names or any(each and each[1].isalpha() for each in has_points)


def read_export(columns: Columns, table: Table) -> Chunk:
    marking = Marking(table)
    times = times_of(table, marking, columns)
    table.own_course = _own_course(table)
    has_user_ids = "studentid" in table.sheet.names and "student" not in table.options.columns
    classes = _by_user_id(table) if has_user_ids else students_by_course(table, _FORMAT, columns)
    for course, students in classes:
        for row in table.rows:
            numbers = Counter[datetime]()  # Another group's session at the same time is blank.
            for at, held in times.items():
                numbers[held] += bool(row.cells[at].strip())
                if status := readable(table, row, at, _presence):
                    marking.state(
                        course, students[row.line], held, numbered("", numbers[held]), status
                    )
    return marking.finish()


def _presence(cell: str, at: int) -> Presence | None:
    if not (found := _STATUS.fullmatch(cell.strip())):
        is_outside = _NOT_ENROLLED.fullmatch(cell.strip()) and not is_word(cell)
        return None if is_outside else presence_in(cell)
    letters, points, most = (
        found[1],
        *(float(each.replace(",", ".")) for each in found.groups()[1:]),
    )
    status = presence_in(letters) if is_word(letters) else _OTHER_LETTERS.get(letters.lower())
    if 0 < most <= points and status not in ("late", "excused"):
        return "present"  # Whatever its letter: in German, A is for "anwesend".
    if status is None or (status == "absent" and points > 0):
        raise ValueError(f'"{cell[:40]}" is a status of unknown meaning. Rename it P, L, A or E')
    return status


def _own_course(table: Table) -> str | None:
    """Its short name or else its full one, unless its students are known from another course."""
    sheet, directory = table.sheet, table.directory
    names = [found[1]] if (found := _FILE.match(PurePath(sheet.name).name)) else []
    names += [row[1] for row in sheet.above[:1] if len(row) > 1 and row[1].strip()]
    memory, ids = directory.memory, [course_id(name) for name in names]
    if known := [id_ for id_ in ids if directory.course(id_) in memory.courses]:
        return known[0]
    people = {
        directory.student(cell.strip())
        for row in table.rows
        for cell in (row["student"], row["email"].lower())
    }
    return ids[0] if ids and people.isdisjoint(memory.courses_by_student) else None


def _by_user_id(table: Table) -> Iterator[tuple[str, dict[int, str]]]:
    names, course, students = table.sheet.names, table.only_course, {}
    others = [at for at, name in enumerate(names) if name in (*ID_NUMBER_HEADINGS, "username")]

    def meet(row: Row) -> None:
        id_ = person_id(row[names.index("studentid")], table.options.prefix)
        students[row.line] = table.known_as(id_)
        name, email = f"{row['first_name']} {row['last_name']}".strip(), email_in(row["email"])
        ids = tuple(map(person_id, filter(None, [email, *(row[at] for at in others)])))
        table.out.chunk.sightings.add(Sighting(course, id_, name[:LONGEST_ID] or None, email, ids))

    table.each(meet)
    table.rows = [row for row in table.rows if row.line in students]
    yield course, students
