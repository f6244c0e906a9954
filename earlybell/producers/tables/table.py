"""A table that is read whole: its cells as dates, numbers and ids, and its bad rows kept aside."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property, lru_cache

from earlybell.errors import EarlybellError
from earlybell.events import AnyEvent, why_untimely
from earlybell.producers.ids import course_id, person_id, whole
from earlybell.producers.moments import Moments
from earlybell.producers.numbers import Numbers
from earlybell.producers.reading import Skip
from earlybell.producers.sheets import Sheet, plain
from earlybell.producers.snapshots import Snapshots
from earlybell.producers.translation import Translation

FORGOTTEN = "of people who were forgotten"
EMPTY = frozenset({"", "-", "\u2013", "?", "NULL", "\\N", "NA", "N/A", "n/a", "#N/A"})
YES = frozenset({"true", "yes", "y", "1", "x", "t", "wahr", "ja", "oui", "vrai", "si", "sim"})
NO = frozenset({"false", "no", "n", "0", "f", "falsch", "nein", "non", "faux", "nao", ""})
_BETWEEN_SEVERAL = re.compile(r"[;,|\n]")
_TIMES = (
    *("enrolled", "withdrawn", "leave_start", "leave_end", "start", "end", "due", "submitted"),
    "time",
)


class Row:
    """A row's cells by field. One that is empty, or that the table lacks, is ""."""

    __slots__ = ("_fields", "cells", "line")

    def __init__(self, line: int, cells: list[str], fields: dict[str, int]) -> None:
        self.line, self.cells, self._fields = line, cells, fields

    def __getitem__(self, field: str | int) -> str:
        at = self._fields.get(field) if isinstance(field, str) else field
        return "" if at is None or (text := whole(self.cells[at])) in EMPTY else text


class Table:
    def __init__(self, sheet: Sheet, fields: dict[str, int], snapshots: Snapshots) -> None:
        self.sheet, self.fields, self.snapshots = sheet, fields, snapshots
        self.options, self.directory = snapshots.options, snapshots.directory
        self.out = Translation(self.options)
        self._spellings: dict[str, str] = {}
        self._noted: set[str] = set()
        self.rows = [Row(line, cells, fields) for line, cells in sheet.rows()]
        self.number_columns: Iterable[int] = [
            fields[name] for name in ("score", "weight", "out_of") if name in fields
        ]
        self.number = Numbers(
            sheet,
            lambda: (row[at] for row in self.rows for at in self.number_columns),
            self.options.decimal,
        ).read

    def each(self, read: Callable[[Row], None]) -> None:
        width = len(self.sheet.header)
        for row in self.rows:
            try:
                if "".join(row.cells[width:]).strip():
                    raise ValueError("the row has more cells than the header")
                read(row)
            except (Skip, ValueError) as problem:
                self.sheet.set_aside(problem, row.line, row.cells, self.out)

    def add(self, event: AnyEvent) -> None:
        if reason := why_untimely(event, self.options.now):
            raise ValueError(reason)
        self.out.chunk.events.append(event)

    def note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.out.chunk.notes.append(f"{self.sheet.name}: {text}")

    def course(self, row: Row) -> str:
        if "course" in self.fields:
            course = self.directory.course(course_id(row["course"]))
            if (other := self._spellings.setdefault(course.casefold(), course)) != course:
                self.note(f"{other} and {course} are two courses, as letter case counts in an id.")
            return course
        return self.only_course

    @cached_property
    def only_course(self) -> str:
        """The one that --course names, or else that the other files are all about."""
        met = self.snapshots.courses
        course = self.options.only_course or (min(met) if len(met) == 1 else None)
        if course is None:
            raise EarlybellError(f"{self.sheet.name} names no course. Give --course.")
        return self.directory.course(course)

    def student(self, row: Row) -> str:
        return self.known_as(person_id(row["student"] or row["email"]))

    def known_as(self, id_: str) -> str:
        student = self.directory.student(id_)
        if self.directory.memory.is_forgotten(student):
            raise Skip(FORGOTTEN)
        return student

    def moment(self, text: str, at_end: bool = False) -> datetime | None:
        return self._moment(text, at_end) if text not in ("", "0") else None

    def day(self, text: str) -> date | None:
        """A date is that date anywhere. An instant falls on a day of the institution's."""
        moment = self.moment(text)
        if moment and moment.tzinfo is not self.options.zone:
            moment = moment.astimezone(self.options.days.zone)
        return moment.date() if moment else None

    @cached_property
    def _moment(self) -> Callable[[str, bool], datetime]:
        moments = Moments(self.sheet.name, self.options)
        for field in self.fields.keys() & _TIMES:
            for text in {row[field] for row in self.rows} - {""}:
                with suppress(ValueError):  # Its row is rejected when it is read.
                    moments.stamp(text)
        return lru_cache(16_384)(moments.moment)


def flag(text: str) -> bool:
    if (word := plain(text)) not in YES and word not in NO:
        raise ValueError(f'"{text[:40]}" is neither yes nor no')
    return word in YES


def several(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _BETWEEN_SEVERAL.split(text))))
