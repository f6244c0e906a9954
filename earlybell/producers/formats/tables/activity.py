"""Any table with a row for each thing that a student did."""

from collections.abc import Iterator
from functools import cache

from earlybell.errors import EarlybellError
from earlybell.events import CHANNELS, MAX_COUNT
from earlybell.producers.chunks import Chunk, ReadOptions, Skip
from earlybell.producers.formats.clicks import Clicks, Deed
from earlybell.producers.formats.meanings import Meaning
from earlybell.producers.formats.tables.lookalikes import remark_columns
from earlybell.producers.formats.tables.members import STUDENT, role_of
from earlybell.producers.formats.tables.presences import is_absence
from earlybell.producers.formats.tables.table import Row, text_in
from earlybell.producers.formats.translation import STAFF, Translation, number
from earlybell.producers.identity.former_ids import join_former_course, join_former_student
from earlybell.producers.parsing.ids import (
    LONGEST_ID,
    course_id,
    digest,
    person_id,
    unpadded,
    without_thousands_marks,
)
from earlybell.producers.parsing.sheets import Sheet
from earlybell.producers.snapshots import Snapshots

_OF_A_DEED = frozenset({"course", "channel", "count", "resource", "role"})
FIELDS = _OF_A_DEED | {"student", "email", "time"}


def read_activity(sheet: Sheet, fields: dict[str, int], snapshots: Snapshots) -> Iterator[Chunk]:
    options, directory = snapshots.options, snapshots.directory
    if "course" not in fields and not options.only_course:
        raise EarlybellError(f"{sheet.name} names no course. Give --course.")
    out = Translation(options)
    clicks = Clicks(sheet.name, out, None)
    places: dict[tuple[str, ...], int] = {}
    deeds: list[Deed] = []
    students: dict[str, int] = {}
    of_deed = [fields[name] for name in sorted(fields.keys() & _OF_A_DEED)]
    prefix, remarks = options.prefix, remark_columns(sheet, fields)
    student_at = fields.get("student", fields.get("email", 0))

    @cache
    def student_in(cell: str) -> int | None:
        if not (text := text_in(cell)):
            return None
        # A click's id is made from its student's, so a stored click is known again only by that.
        student = join_former_student(directory, cell, prefix) or person_id(text, prefix)
        return students.setdefault(student, len(students))

    for line, cells in sheet.rows():
        for at in remarks:
            if is_absence(cells[at]):
                raise EarlybellError(why_not_attendance(sheet, sheet.header[at]))
        try:
            key = tuple([cells[at] for at in of_deed])
            if key not in places:
                if "course" in fields:
                    join_former_course(directory, cells[fields["course"]], prefix)
                deeds.append(_deed(Row(line, cells, fields), fields, options))
                places[key] = len(deeds) - 1
            if (student := student_in(cells[student_at])) is None:
                student = student_in(cells[fields.get("email", student_at)])
            if student is None:
                raise ValueError("it names no student")
            clicks.add(line, text_in(cells[fields["time"]]), places[key], student)
        except (Skip, ValueError) as problem:
            sheet.set_aside(problem, line, cells, out)
        if not line % 65_536:
            yield out.take(sheet.progress() / 2)
    yield from clicks.events(deeds, list(students), set())


def why_not_attendance(sheet: Sheet, heading: str) -> str:
    return (
        f'{sheet.name} records attendance (in "{heading}"), but is not laid out as a register. '
        "Each class needs its date, in a column or as a heading, and each cell a status such as "
        "present or absent. --columns attendance=NAME,time=NAME names the columns; "
        "docs/reference/attendance.md has examples."
    )


def _deed(row: Row, fields: dict[str, int], options: ReadOptions) -> Deed:
    kind, written = row["channel"].lower(), row["count"] or "1"
    count = number(without_thousands_marks(written))  # A count is whole, so 1.200 is no fraction.
    if count is None or not (count.is_integer() and 0 <= count <= MAX_COUNT):
        raise ValueError(f'the count "{written[:40]}" is not a whole number up to {MAX_COUNT:,}')
    if not count:
        raise Skip("with a count of 0")
    meaning = Meaning(kind) if kind in CHANNELS else options.meanings.of("activity", kind)
    if meaning and meaning.skip:
        raise Skip(meaning.skip)
    if role_of(row["role"]) != STUDENT:
        meaning = STAFF
    course = course_id(row["course"], options.prefix) if "course" in fields else options.courses[0]
    # From the cells as they are written, as the first release made the ids of stored clicks.
    channel, resource = (
        unpadded(row.cells[fields[name]]) if row[name] else "" for name in ("channel", "resource")
    )
    key = digest(channel.lower(), resource, int(count))
    return Deed(
        key, meaning or Meaning("other"), course, row["resource"][:LONGEST_ID] or None, int(count)
    )
