"""A class's work and marks, as its pages show them. What is owed is the alerts' own rule."""

import math
from collections import Counter
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Literal, NamedTuple, Self

import numpy as np

from earlybell.days import iso
from earlybell.streams.core.alerts.wording import (
    class_marks,
    due_date,
    is_date_only,
    mark_text,
    titles_of,
)
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.coursework import Coursework
from earlybell.streams.core.features.expectation import LATE_JOINER_DAYS
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.facts import Kind

Named = tuple[str, int | None]  # A title, with its due day if another assessment has the same.


class Deadline(NamedTuple):
    id: str
    assessment: str
    day: int
    due: float | None  # None if it was given as a date.
    handed_in: int
    owing: list[str]
    is_coming: bool
    is_known: bool  # False if it has passed, but the record cannot yet say who missed it.
    by_marks: bool  # It has passed, and only marks tell who did it.


class Spread(NamedTuple):
    """Of a class's marks in one assessment."""

    quartiles: list[str]
    places: list[float]  # The quartiles along the chart, from 0 to 1,
    own: float | None  # and the student's mark.


class Work(NamedTuple):
    assessment: str
    due: int | None  # A day.
    submitted: float | None
    state: str
    is_missed: bool
    mark: str | None
    class_in: float  # The share of the class that has done it.
    has_submissions: bool
    spread: Spread | None


class Overall(NamedTuple):
    """The one mark that a list gives for a student."""

    text: str
    kind: Literal["course total", "average", "latest"]
    place: tuple[bool, float]  # To sort by. Raw marks stand apart from percentages.
    work: Named | None = None  # Of the latest.


class GridCell(NamedTuple):
    text: str | None = None
    place: tuple[int, float] | None = None  # To sort by: missed, then unmarked, then by mark.
    is_missed: bool = False


class GridColumn(NamedTuple):
    title: str
    due: int | None  # A day.
    cell: Callable[[str], GridCell]  # By student.


class Markbook:
    def __init__(self, cohort: Cohort, present: float) -> None:
        history, work = cohort.history, cohort.work
        self._cohort, self._history, self._work, self._present = cohort, history, work, present
        self._titles = titles_of(cohort)
        self.assessments = len(self._titles)
        self._title_counts = Counter(self._titles)
        self._columns = {history.labels.names[item]: at for at, item in enumerate(work.items)}
        given = history.facts.of(Kind.TOTAL, cohort.among.stack.first[cohort.owner], cohort.until)
        about = zip(given.values.tolist(), given.items.tolist(), strict=True)
        latest = dict(zip(given.rows.tolist(), about, strict=True))
        self._totals = {
            row: (total, bool(is_raw))
            for row, (total, is_raw) in latest.items()
            if not math.isnan(total)
        }
        self.has_totals, self.has_raw_marks = bool(self._totals), bool(work.is_raw.any())
        enrolled = self._counted = cohort.roster.enrolled
        done = work.cells.by_assessment.totals(work.done & enrolled[work.cells.rows])
        self._done_by = done / max(1, enrolled.sum())
        # Optional and offline work have a due date too: never.
        is_undated = ~np.isin(work.items, history.facts.all_of(Kind.DUE).items)
        self._may_lag = is_undated & (self._done_by > 0.5)
        self.has_marks = not np.isnan(work.marks).all()

    def among(self, rows: np.ndarray) -> Self:
        """Its deadlines count only these rows. What is owed is still judged by the whole class."""
        part = copy(self)
        part._counted = self._counted & rows
        return part

    def total(self, student: str) -> str | None:
        """The platform's own course total."""
        given = self._totals.get(self._history.students.get(student, -1))
        return mark_text(*given) if given else None

    def overall(self, student: str) -> Overall | None:
        if (row := self._row(student)) is None:
            return None
        if self.has_totals:
            total = self._totals.get(row)
            return Overall(mark_text(*total), "course total", total[::-1]) if total else None
        work, own, summary = self._work, self._cells(row), self._cohort.summary[row]
        if summary[Column.MARKS] and not work.is_raw[own].any():  # Raw marks have no average.
            average = float(summary[Column.MARK])
            return Overall(mark_text(average, is_raw=False), "average", (False, average))
        if not len(marked := np.isfinite(work.marks[own]).nonzero()[0]):
            return None
        at = own.start + marked[-1]
        mark = float(work.marks[at]), bool(work.is_raw[at])
        return Overall(mark_text(*mark), "latest", mark[::-1], self._named(work.cells.columns[at]))

    def grid(self, assessments: slice) -> list[GridColumn]:
        """Some of the assessments, by due date."""
        return [*map(self._grid_column, range(self.assessments)[assessments])]

    def owed_titles(self) -> dict[str, str]:
        """By id, the assessments that someone has missed, and the next that is due."""
        missed = np.unique(self._work.cells.columns[self._work.missed]).tolist()
        coming = self.deadlines()[1]
        return {
            id_: title + f" (due {iso(day)})" if day else title
            for id_, at in self._columns.items()
            if at in missed or (coming and id_ == coming.id)
            for title, day in [self._named(at)]
        }

    def marks(self, student: str) -> list[tuple[Named, str]]:
        """The latest last."""
        if (row := self._row(student)) is None:
            return []
        work, own = self._work, self._cells(row)
        marks = zip(work.cells.columns[own], work.marks[own], work.is_raw[own], strict=True)
        return [
            (self._named(at), mark_text(mark, is_raw))
            for at, mark, is_raw in marks
            if not math.isnan(mark)
        ]

    def missed(self, student: str) -> list[Named]:
        if (row := self._row(student)) is None or not self._cohort.roster.enrolled[row]:
            return []
        own = self._cells(row)
        return [self._named(at) for at in self._work.cells.columns[own][self._work.missed[own]]]

    def lagging(self, student: str) -> list[Named]:
        """Undated work that most of the class has done and they have not, short of missed."""
        roster = self._cohort.roster
        if (row := self._row(student)) is None or not (
            roster.enrolled[row] and self._may_lag.any()
        ):
            return []
        own = self._work.of_student(row)
        # It may be from before they joined, or their row of the gradebook may be unmatched.
        is_late_joiner = roster.joined[row] > self._cohort.calendar.start + LATE_JOINER_DAYS
        if is_late_joiner or (np.isnan(own.marks).all() and not own.missed.any()):
            return []
        is_blank = (own.due == math.inf) & ~(own.done | own.missed | own.excused)
        return [self._named(at) for at in (is_blank & self._may_lag).nonzero()[0]]

    def deadlines(self) -> tuple[Deadline | None, Deadline | None]:
        """The latest that has passed, and the next."""
        dated = [each for each in self._columns if self._due(each) < math.inf]
        passed = [each for each in dated if self._due(each) <= self._present]
        coming = dated[len(passed) :]
        return (
            self._deadline(passed[-1]) if passed else None,
            self._deadline(coming[0]) if coming else None,
        )

    def __contains__(self, assessment: str) -> bool:
        return assessment in self._columns

    def title(self, assessment: str) -> str:
        at = self._columns.get(assessment)
        return assessment if at is None else self._titles[at]

    def owing(self, assessment: str) -> list[str]:
        """Those who missed it or, before its deadline, who have yet to do it."""
        if (at := self._columns.get(assessment)) is None:
            return []
        work, due = self._work.in_assessment(at), self._due(assessment)
        # Those with an extension or an exemption owe nothing by the class's date.
        is_coming = self._present < due < math.inf
        owes = (work.due <= due) & ~work.done if is_coming else work.missed
        names = self._history.students.names
        return [names[row] for row in (self._counted & owes).nonzero()[0]]

    def work(self, student: str) -> list[Work]:
        if (row := self._row(student)) is None:
            return []
        every = self._work
        work, totals = every.of_student(row), every.cells.by_assessment.totals
        # Once it is owed, the share is the one that a reason gives.
        class_in = np.where(totals(every.owed) > 0, every.met_by, self._done_by)
        are_raw = np.where(np.isnan(work.marks), totals(every.is_raw) > 0, work.is_raw).tolist()
        return [
            Work(
                assessment=title,
                due=self._day(work.due[at]),
                submitted=handed if handed < math.inf else None,
                state=self._state(work, at, at, self._cohort.roster.joined[row]),
                is_missed=bool(work.missed[at]),
                mark=None if math.isnan(mark) else mark_text(mark, work.is_raw[at]),
                class_in=float(class_in[at]),
                has_submissions=bool(work.has_submissions[at]),
                spread=self._spread(at, mark, are_raw[at]),
            )
            for at, title in enumerate(self._titles)
            for handed, mark in [(work.submitted[at], work.marks[at])]
        ]

    def _row(self, student: str) -> int | None:
        """A new student's standing is stored a few seconds before their state."""
        return self._history.students.get(student)

    def _cells(self, row: int) -> slice:
        return self._work.cells.of_rows(row, row + 1)

    def _named(self, at: int) -> Named:
        title = self._titles[at]
        return title, self._day(self._work.class_due[at]) if self._title_counts[title] > 1 else None

    def _due(self, assessment: str) -> float:
        return float(self._work.class_due[self._columns[assessment]])

    def _day(self, due: float) -> int | None:
        return due_date(self._history, due).toordinal() if due < math.inf else None

    def _deadline(self, assessment: str) -> Deadline:
        at, due = self._columns[assessment], self._due(assessment)
        work = self._work.in_assessment(at)
        enrolled, is_coming = self._cohort.roster.enrolled, due > self._present
        return Deadline(
            *(assessment, self._titles[at], due_date(self._history, due).toordinal()),
            None if is_date_only(self._history, due) else due,
            *(int(work.done[self._counted].sum()), self.owing(assessment)),
            is_coming=is_coming,
            is_known=bool(is_coming or work.owed.any() or work.done[enrolled].all()),
            by_marks=not (is_coming or work.has_submissions[at]),
        )

    def _grid_column(self, column: int) -> GridColumn:
        work = self._work.in_assessment(column)

        @cache
        def cell(student: str) -> GridCell:
            if (row := self._row(student)) is None:
                return GridCell()
            state = self._state(work, row, column, self._cohort.roster.joined[row])
            if work.missed[row]:
                return GridCell(state, (0, 0), is_missed=True)
            if not math.isnan(mark := float(work.marks[row])):
                text = mark_text(mark, work.is_raw[row]) + " (late)" * (state == "late")
                return GridCell(text, (2, mark))
            if work.done[row]:
                return GridCell(state, (1, 0))
            return GridCell(None if state in ("not due yet", "nothing on record") else state)

        return GridColumn(self._titles[column], self._day(self._work.class_due[column]), cell)

    def _state(self, work: Coursework, at: int, column: int, joined: int) -> str:
        """Of the cell `at` of a whole row or column."""
        due, handed = work.due[at], work.submitted[at]
        if handed < math.inf:
            return "late" if due < handed else "handed in"
        if work.done[at]:
            return "no mark to show" if math.isnan(work.marks[at]) else "marked"
        if work.missed[at]:
            return "not handed in" if work.has_submissions[column] else "no mark"
        if work.excused[at]:  # A log shows an extension without its date, as an excusal.
            return "excused or given more time"
        if (day := self._day(due)) and day < joined:
            return "due before they joined"
        return "not due yet" if self._present < due < math.inf else "nothing on record"

    def _spread(self, at: int, mark: float, is_raw: bool) -> Spread | None:
        if not len(marks := class_marks(self._cohort, at, is_raw)):
            return None
        points = np.append(np.quantile(marks, [0.25, 0.5, 0.75]), mark)
        # With no maximum, the chart ends at the class's best.
        *places, own = (points / max(marks.max(), 1e-9) if is_raw else points).clip(0, 1).tolist()
        quartiles = [mark_text(each, is_raw) for each in points[:3]]
        return Spread(quartiles, places, None if math.isnan(own) else own)
