"""Any table with a row for each thing that a student did."""

import re
from collections.abc import Iterator

from earlybell.errors import EarlybellError
from earlybell.events import CHANNELS, MAX_COUNT
from earlybell.producers.clicks import Clicks, Deed
from earlybell.producers.ids import LONGEST_ID, course_id, digest, person_id
from earlybell.producers.meanings import Meaning
from earlybell.producers.reading import Chunk, ReadOptions, Skip
from earlybell.producers.sheets import Sheet
from earlybell.producers.tables.lookalikes import is_absence, remark_columns
from earlybell.producers.tables.roster import STUDENT, role_of
from earlybell.producers.tables.table import Row
from earlybell.producers.translation import STAFF, Translation, number

_OF_A_DEED = frozenset({"course", "channel", "count", "resource", "role"})
FIELDS = _OF_A_DEED | {"student", "email", "time"}
_THOUSANDS = re.compile(r"[.,\s'](?=\d{3}(?:$|[.,\s']))")


def read_activity(sheet: Sheet, fields: dict[str, int], options: ReadOptions) -> Iterator[Chunk]:
    if "course" not in fields and not options.only_course:
        raise EarlybellError(f"{sheet.name} names no course. Give --course.")
    out = Translation(options)
    clicks = Clicks(sheet.name, out, None)
    places: dict[tuple[str, ...], int] = {}
    deeds: list[Deed] = []
    students: dict[str, int] = {}
    of_deed = [fields[name] for name in sorted(fields.keys() & _OF_A_DEED)]
    prefix, remarks = options.prefix, remark_columns(sheet, fields)
    for line, cells in sheet.rows():
        for at in remarks:
            if is_absence(cells[at]):
                raise EarlybellError(why_not_attendance(sheet, sheet.header[at]))
        row = Row(line, cells, fields)
        try:
            key = tuple([cells[at] for at in of_deed])
            if key not in places:
                deeds.append(_deed(row, "course" in fields, options))
                places[key] = len(deeds) - 1
            student = person_id(row["student"] or row["email"], prefix)
            clicks.add(line, row["time"], places[key], students.setdefault(student, len(students)))
        except (Skip, ValueError) as problem:
            sheet.set_aside(problem, line, cells, out)
        if not line % 65_536:
            yield out.take(sheet.progress() / 2)
    yield from clicks.events(deeds, list(students), set())


def why_not_attendance(sheet: Sheet, heading: str) -> str:
    return (
        f'{sheet.name} records attendance (in "{heading}"), which earlybell does not read: '
        "an absence must not count as activity."
    )


def _deed(row: Row, has_course: bool, options: ReadOptions) -> Deed:
    kind, written = row["channel"].lower(), row["count"] or "1"
    count = number(_THOUSANDS.sub("", written))  # A count is whole, so 1.200 is no fraction.
    if count is None or not (count.is_integer() and 0 <= count <= MAX_COUNT):
        raise ValueError(f'the count "{written[:40]}" is not a whole number up to {MAX_COUNT:,}')
    if not count:
        raise Skip("with a count of 0")
    meaning = Meaning(kind) if kind in CHANNELS else options.meanings.of("activity", kind)
    if meaning and meaning.skip:
        raise Skip(meaning.skip)
    if role_of(row["role"]) != STUDENT:
        meaning = STAFF
    course = course_id(row["course"], options.prefix) if has_course else options.courses[0]
    key = digest(kind, row["resource"], int(count))
    return Deed(
        key, meaning or Meaning("other"), course, row["resource"][:LONGEST_ID] or None, int(count)
    )
