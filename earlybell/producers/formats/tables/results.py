"""Plain tables of marks, course totals and final outcomes."""

from collections import Counter, defaultdict
from operator import itemgetter

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import Chunk, Skip
from earlybell.producers.formats.tables.cells import (
    PERCENT,
    Amount,
    Cell,
    Word,
    bare_numbers,
    is_letter,
    read_cell,
)
from earlybell.producers.formats.tables.marking import Marking, given_maximum, score_of, state_total
from earlybell.producers.formats.tables.members import LEFT
from earlybell.producers.formats.tables.outcomes import (
    band_of,
    has_passed,
    reaches,
    share_needs_maximum,
    state_outcome,
)
from earlybell.producers.formats.tables.schedule import assessment_of
from earlybell.producers.formats.tables.table import Row, Table, flag
from earlybell.producers.parsing.sheets import plain


def _cell(table: Table, row: Row, field: str) -> Cell:
    """With the maximum that its row or its heading gives."""
    cell = read_cell(row[field], table.number)
    if isinstance(cell, Amount) and cell.most is None:
        if row["out_of"]:
            return Amount(cell.points, table.number(row["out_of"]))
        if PERCENT.search(table.sheet.header[table.fields[field]]):
            return Amount(cell.points, 100)
    return cell


def _cell_or_word(table: Table, row: Row, field: str) -> Cell:
    try:
        return _cell(table, row, field)
    except ValueError:
        return Word.OTHER


def read_marks(table: Table) -> Chunk:
    work_of = table.once_per(["course", "assessment"], itemgetter("course", "assessment"))
    surveyed = table.once_per(["score", "out_of"], lambda row: _cell_or_word(table, row, "score"))
    rows_of: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in table.rows:
        rows_of[work_of(row)].append(row)
    markings: dict[tuple[str, str], Marking] = {}

    def begin_marking(row: Row, course: str) -> Marking:
        marking = Marking(table, course, assessment_of(table, row, course))
        cells = list(map(surveyed, rows_of[key := work_of(row)]))
        marking.survey(cells, row["title"] or row["assessment"], may_be_shares=True)
        # A mark that is released today may have been given before it was withheld.
        marking.is_latest = "withheld" in table.fields
        markings[key] = marking
        return marking

    def mark_in(row: Row) -> Cell:
        return Word.AWAITED if flag(row["withheld"]) else _cell(table, row, "score")

    course_of = table.once_per(["course"], table.course)
    student_of = table.once_per(["student", "email"], table.student)
    mark_of = table.once_per(["withheld", "score", "out_of"], mark_in)
    marked_at = table.once_per(["time"], lambda row: table.moment(row["time"]))
    handed_at = table.once_per(["submitted"], lambda row: table.moment(row["submitted"]))

    def read(row: Row) -> None:
        course, student = course_of(row), student_of(row)
        marking = markings.get(work_of(row)) or begin_marking(row, course)
        marked, cell = marked_at(row), mark_of(row)
        if cell is Word.OTHER and marking.has_numbers and not is_letter(row["score"]):
            raise ValueError(f'"{row["score"][:40]}" is not a number')
        if handed := handed_at(row):
            table.add_submission(course, student, marking.name, handed)
        elif cell is Word.BLANK:
            raise Skip("with neither a submission nor a mark")
        marking.state(student, cell, marked)
        if isinstance(cell, Amount):
            marking.end_excusal(student)

    table.each(read)
    return table.out.take()


def read_totals(table: Table) -> Chunk:
    table.number_columns = [*table.number_columns, table.fields["running_total"]]
    cells = [_cell_or_word(table, row, "running_total") for row in table.rows]
    most = given_maximum(table, cells, may_be_shares=False)

    def read(row: Row) -> None:
        total, as_of = _cell(table, row, "running_total"), table.moment(row["time"])
        state_total(table, table.course(row), table.student(row), total, most, as_of)

    table.each(read)
    return table.out.take()


def read_outcomes(table: Table) -> Chunk:
    """A result is a word, or a number to hold against --pass-mark."""
    results = [_cell_or_word(table, row, "passed") for row in table.rows]
    # A column of only 0 and 1 says no and yes.
    is_numeric = any(cell not in (Amount(0), Amount(1)) for cell in results if type(cell) is Amount)
    if ("passed" not in table.fields or is_numeric) and table.options.pass_mark is None:
        raise EarlybellError(
            f"{table.sheet.name} has scores, but no assessment and no pass or fail. If they are "
            "final, give --pass-mark."
        )
    field = "passed" if is_numeric else "score"
    cells = {row.line: _cell_or_word(table, row, field) for row in table.rows}
    most = given_maximum(table, list(cells.values()), may_be_shares=True)
    lacks_maximum = most is None and bool(bare_numbers(cells.values()))
    if lacks_maximum:
        table.note("its scores have no maximum, so only pass or fail is kept. --out-of gives one.")

    sizes = Counter(row["course"] for row in table.rows)
    scored = Counter(row["course"] for row in table.rows if isinstance(cells[row.line], Amount))

    def is_over(course: str) -> bool:
        """Once most of a class has a final score, whoever has none has not passed."""
        return 2 * scored[course] > sizes[course]

    def read(row: Row) -> None:
        course, student, cell = table.course(row), table.student(row), cells[row.line]
        is_number = isinstance(cell, Amount)
        score = score_of(cell, most) if isinstance(cell, Amount) else None
        passed = None if is_numeric and is_number else has_passed(row["passed"])
        if passed is None and plain(row["status"]) in LEFT:
            passed, score = False, None
        if passed is None and (needed := table.options.pass_mark) is not None:
            if isinstance(cell, Amount):
                if 0 < needed < 1 and lacks_maximum:
                    raise EarlybellError(share_needs_maximum(table))
                passed = reaches(needed, cell.points, score)
            elif cell is not Word.BLANK:
                passed = has_passed(row[field])
            elif not row["passed"] and is_over(row["course"]):
                passed, score = False, 0.0
        if passed is None:
            raise Skip("with no result yet")
        at = table.moment(row["time"])
        state_outcome(table, course, student, passed, score, band_of(row["passed"]), at)

    table.each(read)
    return table.out.take()
