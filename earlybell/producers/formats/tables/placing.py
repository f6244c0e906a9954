"""The departments, programmes, years and groups that a table's rows name."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from earlybell.producers.formats.tables.table import Row, Table, flag
from earlybell.producers.memory import Memory, Topic
from earlybell.producers.parsing.ids import LONGEST_ID
from earlybell.producers.parsing.sheets import plain
from earlybell.units import Kind

Units = Mapping[Kind, tuple[str, ...]]
_FIELDS: dict[Kind, tuple[str, ...]] = {
    "department": ("department", "faculty"),
    "programme": ("programme",),
    "year": ("year",),
    "group": ("group",),
}
UNIT_FIELDS = tuple(field for fields in _FIELDS.values() for field in fields)
DEPARTMENT_FIELDS = (*_FIELDS["department"], "course_department")
OF_A_PERSON = "programme", "year"
_LISTS = "groups", "groupnames"  # Under these headings, commas part names too.
_BETWEEN_NAMES = re.compile(r"[;|]")
_NUMBERED_YEAR = re.compile(r"(?:year|yr|y|grade)? ?0*(\d{1,2})(?:[.,]0+)?", re.IGNORECASE)


@lru_cache(4096)
def names_in(kind: Kind, cell: str) -> tuple[str, ...]:
    """A comma is part of a name, as in "Law, Politics and Society"."""
    names = [" ".join(each.split()) for each in _BETWEEN_NAMES.split(cell) if each.strip()]
    if any(len(name) > LONGEST_ID for name in names):
        raise ValueError(f"the name of a {kind} has over {LONGEST_ID} characters")
    return tuple(map(year_in, names) if kind == "year" else names)


def year_in(name: str) -> str:
    """Both "Year 2" and "02" give "2"."""
    return found[1] if (found := _NUMBERED_YEAR.fullmatch(name)) else name


def as_one_name(text: str) -> str:
    """A platform's own name for a unit, which is never a list."""
    return " ".join(text.split())[:LONGEST_ID]


def units_in(table: Table, row: Row) -> Units:
    """Of the kinds for which the table has a column."""
    cells = {
        kind: ";".join(row[field] for field in fields)
        for kind, fields in _FIELDS.items()
        if not table.fields.keys().isdisjoint(fields)
    }
    if _group_heading(table) in _LISTS:
        cells["group"] = cells["group"].replace(",", ";")
    return {kind: names_in(kind, cell) for kind, cell in cells.items()}


def has_only_groups(table: Table, row: Row) -> bool:
    """Of a tutor's row. Canvas puts every teacher in a section, and Moodle's editors see all."""
    if row["only_groups"]:
        return flag(row["only_groups"])
    is_held = "section" not in _group_heading(table) and plain(row["role"]) != "editingteacher"
    return bool(row["group"]) and is_held


def place_course(table: Table, row: Row, course: str, fields: Iterable[str]) -> None:
    if columns := table.fields.keys() & fields:
        names = names_in("department", ";".join(row[field] for field in columns))
        table.directory.memory.place("department", course, "", names)


def place_student(memory: Memory, course: str, student: str, units: Units) -> None:
    """With no course, in all their courses. One course's empty cell says nothing of the person."""
    for kind, names in units.items():
        if kind not in OF_A_PERSON:
            memory.place(kind, course, student, names)
        elif names or not course:
            memory.place(kind, "", student, names)


def place_from_download(memory: Memory, course: str, person: str, groups: Iterable[str]) -> None:
    """Where a roster gives the course's groups, it decides."""
    if memory.value(Topic.GROUPED, course) is None:
        memory.place("group", course, person, filter(None, map(as_one_name, groups)))


def _group_heading(table: Table) -> str:
    return table.sheet.names[table.fields["group"]] if "group" in table.fields else ""
