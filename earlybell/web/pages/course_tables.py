"""A course's two tables: its students, and the grid of students by assessments."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from earlybell.days import iso
from earlybell.store.cases.casework import Case
from earlybell.store.cases.enrolments import RECORD_FIELDS, ClassRisks, Enrolment, known_day
from earlybell.store.people.unit_filters import Names
from earlybell.web import student_lists as lists
from earlybell.web.classroom import Classroom
from earlybell.web.markbook import GridColumn, Named
from earlybell.web.table import Column, Filter, Table
from earlybell.words import called, shown_id

_TITLE_IN_KEY = 100  # Characters.


@dataclass
class CourseTables:
    course: str
    room: Classroom
    students: list[Enrolment]
    risks: ClassRisks
    choices: Names
    today: int
    is_report: bool
    # These are filled once it is known which students are shown.
    cases: dict[str, Case] = field(default_factory=dict)
    decisions: dict[tuple[str, str], Case] = field(default_factory=dict)
    units: dict[tuple[str, str], Names] = field(default_factory=dict)

    def band(self, own: Enrolment) -> str | None:
        return own.band if self.room.has_risks else None

    def rank(self, own: Enrolment) -> int | None:
        return self.risks.rank(own.risk) if self.room.has_risks else None

    def concerns(self, own: Enrolment) -> list[str]:
        if case := self.cases.get(own.student):
            return case.reasons
        stands_out = own.status in ("alert", "watch") or own.band in ("raised", "high")
        return self.room.concerns(own) if stands_out else []

    def next_deadline(self, own: Enrolment) -> str | None:
        if own.next_deadline is None or (own.next_due or 0) < self.today:
            return None
        if not own.next_deadline:
            return "handed in"
        return "at risk" if own.is_deadline_at_risk else "not in yet"

    def units_of(self, own: Enrolment) -> Names:
        return self.units[own.course, own.student]

    def of_students(self, csv_name: str) -> Table[Enrolment]:
        markbook, students = self.room.markbook, self.students
        has_last_days = self.room.activity or self.room.has_only_visits
        of_activity: dict[str, Callable[[Enrolment], Any]] = {"activity": attrgetter("activity")}
        if not has_last_days:
            of_activity["last_active"] = lambda own: (day := self._active(own)) and iso(day)
        columns = [
            self._name_column(
                {"course": attrgetter("course"), "email": attrgetter("email")}
                | lists.unit_fields(self.choices, self.units_of)
            ),
            Column("rank", "Rank", self.rank, "number", high_first=False),
            Column(
                *("band", "Risk", self.band),
                order=attrgetter("risk"),
                high_first=True,
                also={"risk": attrgetter("probability"), "model": attrgetter("model")}
                | {"as_of": lambda own: iso(own.as_of)}
                | ({} if self.room.activity else of_activity),
            ),
            Column(
                *("status", "Status", attrgetter("status")),
                order=lambda own: [*lists.STATUSES].index(own.status),
                wide=True,
                also={"reasons": self.concerns, "case": self._case_in_words},
            ),
        ]
        if has_last_days:
            columns.append(
                Column(
                    *("last_active", "Last active", self._active, "day"),
                    order=lambda own: own.last_active or 0,
                    high_first=False,
                )
            )
        if self.room.activity:
            columns.append(Column("activity", "Activity", attrgetter("activity"), "number"))
        if any(own.attendance is not None for own in students):
            rate = attrgetter("attendance")
            columns.append(Column("attendance", "Attendance", rate, "share", high_first=False))
        columns.append(self._missed_column())
        if any(map(self.next_deadline, students)):
            columns.append(
                Column(
                    *("next_deadline", "Next deadline", self.next_deadline),
                    order=lambda own: own.next_deadline if self.next_deadline(own) else None,
                    high_first=True,
                )
            )
        columns.append(self._marks_column())
        owing: dict[str, set[str]] = {}

        def owes(own: Enrolment, assessment: str) -> bool:
            if assessment not in owing:
                owing[assessment] = set(markbook.owing(assessment))
            return own.student in owing[assessment]

        filters: list[Filter[Enrolment]] = [
            Filter("band", "Risk", lists.BANDS, lambda own, band: self.band(own) == band),
            Filter("status", "Status", lists.STATUSES, lambda own, status: own.status == status),
            Filter("owing", "Owing", markbook.owed_titles(), owes),
            *self._unit_filters(),
        ]
        return Table(
            *("list", "The list of students", "/course", columns, filters),
            text=_searched,
            search_label="Name or id",
            ticks=None if self.is_report else lists.ticks(_called),
            csv_path="/course.csv",
            csv_name=csv_name,
            csv_first=RECORD_FIELDS,
        )

    def of_work(self, grid: Mapping[str, GridColumn], csv_name: str) -> Table[Enrolment]:
        def column(key: str, work: GridColumn) -> Column[Enrolment]:
            return Column(
                *(key, work.title, lambda own: work.cell(own.student).text),
                order=lambda own: work.cell(own.student).place,
                due=work.due,
            )

        def has_missed(own: Enrolment, _: str) -> bool:
            return bool(self.room.markbook.missed(own.student))

        filters = [Filter("only", "Show", {"owing": "Owing work"}, has_missed)]
        return Table(
            *("grid", "Students by assessments", "/course"),
            [self._name_column({}), *(column(*each) for each in grid.items())],
            filters + self._unit_filters() * self.is_report,
            text=_searched,
            search_label="Find in the grid",
            prefix="grid_",
            csv_name=f"{csv_name}-work",
            folds=False,
        )

    def _unit_filters(self) -> list[Filter[Enrolment]]:
        """On the site they narrow the whole page, figures and all."""
        return lists.unit_filters(self.choices, self.units_of if self.is_report else None)

    def _name_column(self, also: Mapping[str, Callable[[Enrolment], Any]]) -> Column[Enrolment]:
        fields: dict[str, Callable[[Enrolment], Any]] = {"student": attrgetter("student"), **also}
        return Column("name", "Student", attrgetter("name"), order=_called, also=fields)

    def _missed_column(self) -> Column[Enrolment]:
        markbook = self.room.markbook
        return Column(
            *("missed", "Missed work", lambda own: len(markbook.missed(own.student))),
            high_first=True,
            also={
                "missed_work": lambda own: [*map(_in_words, markbook.missed(own.student))],
                "nothing_yet_for": lambda own: [*map(_in_words, markbook.lagging(own.student))],
            },
        )

    def _marks_column(self) -> Column[Enrolment]:
        book = self.room.markbook
        label = "Marks" if book.has_raw_marks else "Average mark"

        def of_what(own: Enrolment) -> str | None:
            mark = book.overall(own.student)
            return mark and (_in_words(mark.work) if mark.work else mark.kind)

        return Column(
            "mark",
            "Course total" if book.has_totals else label,
            lambda own: (mark := book.overall(own.student)) and mark.text,
            order=lambda own: mark.place if (mark := book.overall(own.student)) else None,
            also={"mark_is": of_what},
        )

    def _active(self, own: Enrolment) -> int | None:
        return known_day(own.last_active, self.today)

    def _case_in_words(self, own: Enrolment) -> str | None:
        day_of = self.room.days.of
        if case := self.cases.get(own.student):
            return f"open since {iso(day_of(case.time))}"
        case = self.decisions.get((own.course, own.student))
        return f"{case.closed_because} on {iso(day_of(case.closed or 0))}" if case else None


def keyed(columns: list[GridColumn]) -> dict[str, GridColumn]:
    """By their names in the CSV, which differ, and which no spreadsheet takes for a formula."""
    seen, found = Counter[str](), {}
    for each in columns:
        title = " ".join(each.title.replace("\0", "")[:_TITLE_IN_KEY].split())
        seen[title] += 1
        found[f"work{f' {seen[title]}' * (seen[title] > 1)}: {title}"] = each
    return found


def _called(own: Enrolment) -> str:
    return called(own.student, own.name, own.email)


def _searched(own: Enrolment) -> str:
    """Everyone shares an address's domain, so that is left out."""
    return f"{own.name or ''} {shown_id(own.student)} {(own.email or '').partition('@')[0]}"


def _in_words(work: Named) -> str:
    return f"{work[0]} ({iso(work[1])})" if work[1] else work[0]
