"""Reads a gradebook of any format into enrolments, marks, totals and outcomes."""

from datetime import UTC, datetime
from itertools import chain, count

from earlybell.producers.chunks import Chunk
from earlybell.producers.formats.gradebooks.class_list import ClassList
from earlybell.producers.formats.gradebooks.layout import TOTAL, Format, Grid, Item, Part, items_in
from earlybell.producers.formats.gradebooks.margins import Margins
from earlybell.producers.formats.gradebooks.moodle import downloaded_at
from earlybell.producers.formats.gradebooks.people import People
from earlybell.producers.formats.gradebooks.sections import place_in_sections
from earlybell.producers.formats.gradebooks.totals import Finals, Standing, maximum_behind
from earlybell.producers.formats.gradebooks.work import Work, cells_of, stated_maximum
from earlybell.producers.formats.tables.cells import Amount, Cell
from earlybell.producers.formats.tables.marking import given_maximum, score_of, state_total
from earlybell.producers.formats.tables.outcomes import band_of, has_passed, state_outcome
from earlybell.producers.formats.tables.placing import UNIT_FIELDS
from earlybell.producers.formats.tables.table import Row, Table
from earlybell.producers.parsing.ids import canvas_id

_TITLES_SHOWN = 20
_OF_A_TOTAL = Part.POINTS, Part.PERCENT, Part.MAXIMUM, Part.FINAL, Part.OVERRIDE, Part.UNPOSTED


def read_gradebook(format_: Format, table: Table) -> Chunk:
    grid = Grid(table.sheet, table.fields, [row.cells for row in table.rows], table.options)
    items = items_in(format_.columns(grid))
    places = {at: part for item in items for part, at in item.at.items()}
    table.number_columns = [at for at, part in places.items() if part is not Part.SUBMITTED]
    table.time_columns = [at for at, part in places.items() if part is Part.SUBMITTED]
    people = People(table, grid, format_, set(places))
    margins = Margins(table.rows, people.places)
    course_of = table.course if format_.is_plain else lambda row: table.only_course
    classes = margins.by_course(table, course_of)
    as_of = _as_of(table, grid, format_)
    for course, rows in classes.items():
        dated = as_of or datetime.fromtimestamp(table.snapshots.present(course), UTC)
        students = people.identify(course, rows, dated)
        table.rows = [row for row in rows if row.line in students]
        if format_.feed_id:
            place_in_sections(table, course, students)
        listed = ClassList(table, course, set(students.values()), dated)
        _Class(table, format_, margins, course, items).read(people, students, listed, as_of)
    if format_.is_plain:
        read = (at for field, at in table.fields.items() if field not in UNIT_FIELDS)
        _note_columns(table, items, {*places, *people.places, *read})
    return table.out.take()


def _note_columns(table: Table, items: list[Item], used: set[int]) -> None:
    titles = [item.title for item in items if item.title != TOTAL][:_TITLES_SHOWN]
    unused = [each for at, each in enumerate(table.sheet.header) if each and at not in used]
    marks = f"marks for {', '.join(titles)}" if titles else "only course totals"
    without = f"; without the columns {', '.join(unused[:_TITLES_SHOWN])}" if unused else ""
    table.note(f"read as a gradebook, with {marks}{without}.")


class _Class:
    """The rows of one course, which are the table's rows while it is read."""

    def __init__(
        self,
        table: Table,
        format_: Format,
        margins: Margins,
        course: str,
        items: list[Item],
    ) -> None:
        self._table, self._format, self._course = table, format_, course
        assessments = [item for item in items if item.title != TOTAL]
        self._work = [
            Work(table, format_, margins, course, item, name)
            for item, name in zip(assessments, self._names(assessments), strict=True)
        ]
        self._total = _course_total(table, items)
        self._stated_most = stated_maximum(table, margins, self._total)

    def read(
        self, people: People, students: dict[int, str], listed: ClassList, as_of: datetime | None
    ) -> None:
        table, course = self._table, self._course
        totals = {part: cells_of(table, self._total, part) for part in _OF_A_TOTAL}
        most = self._stated_most
        if self._format.is_plain and most is None:
            cells = list(totals[Part.POINTS].values())
            most = given_maximum(table, cells, may_be_shares=True)
        standings = {row.line: self._standing(row.line, totals) for row in table.rows}
        finals = None
        if table.options.pass_mark is not None:
            cells = [each.points for each in standings.values() if not each.most]
            whole = most or given_maximum(table, cells, may_be_shares=False)
            maxima = [work.marking.most for work in self._work]
            finals = Finals(table, [*standings.values()], whole, maxima, not self._format.is_plain)
        is_shown = any(isinstance(each.shown, Amount) for each in standings.values())

        def read_row(row: Row) -> None:
            student, standing = students[row.line], standings[row.line]
            listed.enrol(student, people.has_left(row), as_of)
            unposted = totals[Part.UNPOSTED][row.line]
            is_posted = unposted == standing.percent if Part.UNPOSTED in self._total.at else None
            for work in self._work:
                work.state(row, student, as_of, is_posted)
            if is_shown:
                # A platform's stated maximum includes work that its running total leaves out.
                shown_most = most if self._format.is_plain else None
                state_total(table, course, student, standing.shown, shown_most, as_of)
            result = row["passed"] if self._format.is_plain else ""
            if (passed := has_passed(result)) is not None:
                score = (
                    score_of(standing.shown, most) if isinstance(standing.shown, Amount) else None
                )
                state_outcome(table, course, student, passed, score, band_of(result), as_of)
            elif finals:
                passed, score = (False, None) if people.has_left(row) else finals.outcome(standing)
                state_outcome(table, course, student, passed, score, at=as_of)

        table.each(read_row)

    def _names(self, items: list[Item]) -> list[str]:
        """Each assessment's id. Two columns are never one, whatever they are called."""
        table, course, names = self._table, self._course, list[str]()
        for item in items:
            id_ = canvas_id(item.id) if item.id and self._format.feed_id else item.id
            name = table.snapshots.titles.of_platform(
                course, id_, item.title, self._format.has_kinds
            )
            if name in names:
                is_repeat = item.title in (each.title for each in items[: len(names)])
                spare = (f"{item.title} ({number})" for number in count(2))
                spare_names = chain([] if is_repeat else [item.title], spare)
                name = next(each for each in spare_names if each not in names)
            names.append(name)
            if id_ and self._format.feed_id:
                table.out.chunk.assignments[id_] = course
        return names

    def _standing(self, line: int, totals: dict[Part, dict[int, Cell]]) -> Standing:
        points, percent, most, final, override = (
            totals[part][line]
            for part in (Part.POINTS, Part.PERCENT, Part.MAXIMUM, Part.FINAL, Part.OVERRIDE)
        )
        judged = [] if self._table.options.pass_mark is None else self._work
        return Standing(
            points,
            percent,
            override if isinstance(override, Amount) else final,
            most.points if isinstance(most, Amount) else maximum_behind(points, percent),
            [work.score(line) for work in judged],
            [work.is_owed(line) for work in judged],
        )


def _as_of(table: Table, grid: Grid, format_: Format) -> datetime | None:
    """When Moodle says that the file was downloaded, unless --as-of is given."""
    at = downloaded_at(grid) if format_.has_kinds else None
    if at is None or table.options.as_of:
        return None
    return datetime.fromtimestamp(int(max(grid.cells(at))), UTC)


def _course_total(table: Table, items: list[Item]) -> Item:
    """Of several totals, the first that has any number."""
    totals = [item for item in items if item.title == TOTAL]
    filled = (
        item for item in totals if any(row[at] for at in item.at.values() for row in table.rows)
    )
    return next(filled, Item(TOTAL))
