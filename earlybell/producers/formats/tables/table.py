"""A table that is read whole: its cells as dates, numbers and ids, and its bad rows kept aside."""

import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import TypeVar

from earlybell.events import NO_END, OPEN_ENDED_YEAR, AnyEvent, Submission, why_untimely
from earlybell.producers.chunks import Skip, a_few
from earlybell.producers.formats.translation import Translation
from earlybell.producers.identity.directory import Directory
from earlybell.producers.identity.former_ids import join_former_course, join_former_student
from earlybell.producers.identity.homes import Homes
from earlybell.producers.parsing.ids import (
    course_id,
    digest,
    person_id,
    whole,
    without_thousands_marks,
)
from earlybell.producers.parsing.moments import Moments
from earlybell.producers.parsing.numbers import Numbers
from earlybell.producers.parsing.sheets import (
    TOTALS_ROWS,
    Sheet,
    is_totals_label,
    plain,
    starts_as_totals,
)
from earlybell.producers.snapshots import Snapshots

FORGOTTEN = "of people who were forgotten"
EMPTY = frozenset({"", "-", "\u2013", "?", "NULL", "\\N", "NA", "N/A", "n/a", "#N/A"})
YES = frozenset({"true", "yes", "y", "1", "x", "t", "wahr", "ja", "oui", "vrai", "si", "sim"})
NO = frozenset({"false", "no", "n", "0", "f", "falsch", "nein", "non", "faux", "nao", ""})
_BETWEEN_SEVERAL = re.compile(r"[;,|\n]")
_ONE_ID_OR_SEVERAL = re.compile(r"[1-9]\d\d(?:,[1-9]\d\d)+")
_NO_DATE = ("", "0", "0000-00-00", "0000-00-00 00:00:00")  # The last two are MySQL's.
_NOT_IN_TOTALS = (
    *("student", "name", "first_name", "last_name", "email"),
    *("title", "assessment", "start", "due"),
)
_FORMER_IDS: list[tuple[str, Callable[[Directory, str], object]]] = [
    ("student", join_former_student),
    ("email", join_former_student),
    ("course", join_former_course),
]
_TIMES = (
    *("enrolled", "withdrawn", "leave_start", "leave_end", "start", "end", "due", "submitted"),
    "time",
)

T = TypeVar("T")


class Row:
    """A row's cells by field. One that is empty, or that the table lacks, is ""."""

    __slots__ = ("_fields", "cells", "line")

    def __init__(self, line: int, cells: list[str], fields: dict[str, int]) -> None:
        self.line, self.cells, self._fields = line, cells, fields

    def __getitem__(self, field: str | int) -> str:
        at = self._fields.get(field) if isinstance(field, str) else field
        return "" if at is None else text_in(self.cells[at])


@lru_cache(16_384)  # Most cells repeat.
def text_in(cell: str) -> str:
    return "" if (text := whole(cell)) in EMPTY else text


class Table:
    def __init__(
        self, sheet: Sheet, fields: dict[str, int], snapshots: Snapshots, homes: Homes | None = None
    ) -> None:
        self.sheet, self.fields, self.snapshots = sheet, fields, snapshots
        self.options, self.directory = snapshots.options, snapshots.directory
        self.out = Translation(self.options)
        self._spellings: dict[str, str] = {}
        self._noted: set[str] = set()
        self._listed: dict[str, tuple[int, dict[str, None]]] = {}  # A note's place and titles.
        self._homes = homes or Homes(self.options, self.directory)
        self._row: Row | None = None  # The one that `each` is at.
        self._given_course = ""  # For a table that names none, before any join.
        self._course_as_written = self.once_per(["course"], _written_course)
        self.rows = [Row(line, [*map(sys.intern, cells)], fields) for line, cells in sheet.rows()]
        self._drop_totals()
        for field, join in _FORMER_IDS:
            for cell in self._cells_of(field):
                join(self.directory, cell)
        self.expect_courses("course")
        self.time_columns: Iterable[int] = ()  # Those that hold dates, and are no field.
        self.times_in_headings: Iterable[str] = ()
        self.own_course: str | None = None  # Named outside its rows, as in its title.
        self.number_columns: Iterable[int] = [
            fields[name] for name in ("score", "weight", "out_of") if name in fields
        ]

    def _drop_totals(self) -> None:
        firsts = {row.cells[0] for row in self.rows}
        if doubtful := {cell for cell in firsts if is_totals_label(cell) or not cell.strip()}:
            rows = self.rows
            self.rows = [r for r in rows if not (r.cells[0] in doubtful and _is_of_totals(r))]
            if len(self.rows) < len(rows):
                self.out.chunk.skipped[TOTALS_ROWS] = len(rows) - len(self.rows)

    def _cells_of(self, field: str) -> set[str]:
        at = self.fields.get(field)
        return set() if at is None else {row.cells[at] for row in self.rows}

    def expect_courses(self, field: str) -> None:
        courses = []
        for cell in self._cells_of(field):
            with suppress(ValueError):  # Its row is rejected when it is read.
                courses.append(self.directory.course(course_id(text_in(cell))))
        self.directory.memory.expect(courses)

    @cached_property
    def number(self) -> Callable[[str], float | None]:
        rows, columns = self.rows, self.number_columns  # Holding `self` would make a cycle.
        return Numbers(
            self.sheet, lambda: (row[at] for row in rows for at in columns), self.options.decimal
        ).read

    def each(self, read: Callable[[Row], None]) -> list[Row]:
        """Returns the rows that were rejected."""
        if "withdrawn" in self.fields:
            self._clear_open_ends(self.fields["withdrawn"])
        width, done, rejected = len(self.sheet.header), 0, []
        for row in self.rows:
            try:
                if len(row.cells) > width and "".join(row.cells[width:]).strip():
                    raise ValueError("the row has more cells than the header")
                self._row = row
                read(row)
                done += 1
            except (Skip, ValueError) as problem:
                self.sheet.set_aside(problem, row.line, row.cells, self.out)
                if not isinstance(problem, Skip):
                    rejected.append(row)
        self._row, self.out.chunk.rows_read = None, done
        return rejected

    def once_per(
        self, columns: Iterable[str | int], read: Callable[[Row], T]
    ) -> Callable[[Row], T]:
        """`read`, done once for all rows that agree in these columns. It may look at no others."""
        places = (self.fields.get(each) if isinstance(each, str) else each for each in columns)
        present = [at for at in places if at is not None]
        cells_of, known = itemgetter(*present) if present else lambda _: (), dict[object, T]()

        def read_once(row: Row) -> T:
            if (cells := cells_of(row.cells)) not in known:
                known[cells] = read(row)
            return known[cells]

        return read_once

    def _clear_open_ends(self, at: int) -> None:
        """Record systems write 9999-12-31 or 0000-00-00 for someone who has not withdrawn."""
        for row in self.rows:
            if any(map(str.isdecimal, text := row[at])) and len(text) > 1:
                with suppress(ValueError):
                    if self.day(text) in (None, NO_END):
                        row.cells[at] = ""

    def add(self, event: AnyEvent) -> None:
        if reason := why_untimely(event, self.options.now):
            raise ValueError(reason)
        if self.directory.joined_courses:
            event.came_as = event.came_as or self._came_as(event.course)
        self.out.chunk.events.append(event)

    def _came_as(self, course: str) -> str | None:
        """The id under which the row at hand gave its course, if that id is joined to another."""
        written = (self._row and self._course_as_written(self._row)) or self._given_course
        return written if written != course == self.directory.course(written) else None

    def note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.out.chunk.notes.append(f"{self.sheet.name}: {text}")

    def note_about(self, title: str, text: str) -> None:
        """One note for all the columns or assessments that `text` is true of."""
        notes = self.out.chunk.notes
        at, titles = self._listed.setdefault(text, (len(notes), {}))
        titles[f'"{title[:80]}"'] = None
        notes[at : at + 1] = [f"{self.sheet.name}, {a_few([*titles])}: {text}"]

    def add_submission(self, course: str, student: str, assessment: str, time: datetime) -> None:
        id_ = digest(student, assessment, time.timestamp())
        self.add(
            Submission(id=id_, time=time, course=course, student=student, assessment=assessment)
        )

    def course(self, row: Row) -> str:
        if "course" in self.fields:
            course = self.directory.course(course_id(row["course"]))
            if (other := self._spellings.setdefault(course.casefold(), course)) != course:
                self.note(f"{other} and {course} are two courses, as letter case counts in an id.")
            return course
        return self.only_course

    @cached_property
    def only_course(self) -> str:
        """The course of a table that names none."""
        people = (
            (row["student"], row["email"], row["name"] or f"{row['first_name']} {row['last_name']}")
            for row in self.rows
        )
        work = {row["assessment"] for row in self.rows} if "assessment" in self.fields else None
        self._given_course = self._homes.of(self.sheet, people, work, self.own_course)
        return self.directory.course(self._given_course)

    def student(self, row: Row) -> str:
        return self.known_as(person_id(row["student"] or row["email"]))

    def known_as(self, id_: str) -> str:
        student = self.directory.student(id_)
        if self.directory.memory.is_forgotten(student):
            raise Skip(FORGOTTEN)
        return student

    def moment(self, text: str, at_end: bool = False) -> datetime | None:
        """Only an end may be open, as 9999-12-31 is. It comes back as `NO_END`."""
        if text in _NO_DATE:
            return None
        moment = self._moment(text, at_end)
        if moment.year < 1990 or (moment.year >= OPEN_ENDED_YEAR and not at_end):
            raise ValueError(f'"{text[:40]}" is not between 1990 and {OPEN_ENDED_YEAR - 1}')
        return moment

    def deadline(self, text: str) -> datetime | None:
        due = self.moment(text, at_end=True)
        if due and not self._moments.has_clock(text):
            return self.options.deadline_on(due.date())
        return due

    def first_day(self, text: str) -> date | None:
        """As `day`, for a start, which cannot be open."""
        return self.day(text) if self.moment(text) else None

    def day(self, text: str) -> date | None:
        """A date is that date anywhere. An instant falls on a day of the institution's."""
        moment = self.moment(text, at_end=True)
        if moment and moment.tzinfo is not self.options.zone:
            moment = moment.astimezone(self.options.days.zone)
        if moment and moment.year >= OPEN_ENDED_YEAR:
            return NO_END
        return moment.date() if moment else None

    @cached_property
    def _moment(self) -> Callable[[str, bool], datetime]:
        return lru_cache(16_384)(self._moments.moment)

    @cached_property
    def _moments(self) -> Moments:
        moments = Moments(self.sheet.name, self.options)
        columns = {self.fields[field] for field in self.fields.keys() & _TIMES}
        texts = (row[at] for at in sorted(columns.union(self.time_columns)) for row in self.rows)
        for text in dict.fromkeys([*self.times_in_headings, *texts]):
            with suppress(ValueError):  # Its row is rejected when it is read.
                if any(map(str.isdecimal, text)):  # Some of these columns may hold yes or no.
                    moments.stamp(text)
        return moments


def _written_course(row: Row) -> str:
    return course_id(row["course"]) if row["course"] else ""


def _is_of_totals(row: Row) -> bool:
    """A student may be called Mean or Sum, and a course Media, but then the row says more."""
    return starts_as_totals(row.cells) and all(
        is_totals_label(row[field]) for field in _NOT_IN_TOTALS if row[field]
    )


def flag(text: str) -> bool:
    if (word := plain(text)) not in YES and word not in NO:
        raise ValueError(f'"{text[:40]}" is neither yes nor no')
    return word in YES


def several(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _BETWEEN_SEVERAL.split(text))))


def several_people(text: str) -> list[str]:
    """As `several`, but the comma that a spreadsheet puts in 1,001 does not make two ids."""
    if _ONE_ID_OR_SEVERAL.fullmatch(text):
        raise ValueError(f'"{text[:40]}" could be one id or several: put ; between ids')
    return several(without_thousands_marks(text))
