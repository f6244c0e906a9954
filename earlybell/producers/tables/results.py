"""Marks and final outcomes, from plain tables and for the gradebooks."""

from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from earlybell.errors import EarlybellError
from earlybell.events import Band, Mark, Outcome, Submission, Total
from earlybell.producers.ids import digest
from earlybell.producers.memory import Topic
from earlybell.producers.reading import Chunk, Skip
from earlybell.producers.sheets import plain
from earlybell.producers.tables.schedule import assessment_of
from earlybell.producers.tables.table import NO, YES, Row, Table
from earlybell.producers.translation import share

_USUAL_MAXIMA = (10, 20, 100)
_PASSES = YES | {"pass", "passed", "p", "merit", "distinction", "completed", "bestanden"}
_FAILS = (NO - {""}) | {"fail", "failed", "withdrawn", "dropout", "nichtbestanden"}


def greatest_mark(table: Table, course: str, name: str, cells: list[str], label: str = "") -> float:
    """What an assessment is out of, when its marks do not say."""
    if known := table.directory.memory.value(Topic.OUT_OF, course, "", name):
        return float(known)
    if table.options.out_of:
        return table.options.out_of
    marks = []
    for cell in cells:
        with suppress(ValueError):
            if "%" not in cell and (mark := table.number(cell)) is not None:
                marks.append(mark)
    if not marks:
        return 100
    top = max(marks)
    are_shares = top <= 1 and any(0 < mark < 1 for mark in marks)
    most = 1 if are_shares else next((usual for usual in _USUAL_MAXIMA if top <= usual), top)
    table.note(
        f'"{label or name}" has no maximum, and is taken to be out of {most:g}. '
        "--out-of, or out_of in a table of assessments, says otherwise."
    )
    return most


def score_in(table: Table, cell: str, most: float | None) -> float | None:
    return share(table.number(cell), 100 if "%" in cell else most)


def state_mark(
    table: Table, course: str, student: str, name: str, score: float, as_of: datetime | None = None
) -> None:
    head = table.snapshots.state(Topic.MARK, course, student, name, f"{score:.6f}", as_of=as_of)
    if not (as_of or table.options.as_of):
        table.note("new marks are dated today, or with a finished log; --as-of changes it.")
    table.add(Mark(**head, student=student, assessment=name, score=round(score, 6)))


def state_outcome(
    table: Table,
    course: str,
    student: str,
    passed: bool,
    score: float | None,
    band: Band | None = None,
    at: datetime | None = None,
) -> None:
    snapshots = table.snapshots
    _, end = snapshots.dates(course)
    if end and not (at or table.options.as_of):
        ended = table.options.days.end(end.toordinal())
        at = datetime.fromtimestamp(int(ended), UTC) if ended < table.options.now else None
    head = snapshots.state(Topic.OUTCOME, course, student, "", f"{passed} {score} {band}", at)
    table.add(Outcome(**head, student=student, passed=passed, score=score, band=band))


def state_total(
    table: Table, course: str, student: str, cell: str, most: float, at: datetime | None = None
) -> None:
    """--pass-mark is in the total's own units or, below 1, a share of its maximum."""
    total, needed = table.number(cell), table.options.pass_mark
    if total is not None and needed is not None:
        score = score_in(table, cell, most)
        passed = (score or 0) >= needed if needed < 1 else total >= needed
        state_outcome(table, course, student, passed, score, at=at)


def read_marks(table: Table) -> Chunk:
    cells: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for row in table.rows:
        cells[row["course"], row["assessment"]].append(row["score"])
    maxima: dict[tuple[str, str], float] = {}

    def read(row: Row) -> None:
        course, student = table.course(row), table.student(row)
        name, key = assessment_of(table, row, course), (row["course"], row["assessment"])
        about: dict[str, Any] = {"course": course, "student": student, "assessment": name}
        most = table.number(row["out_of"])
        if most is None and row["score"]:
            most = maxima[key] = maxima.get(key) or greatest_mark(table, course, name, cells[key])
        score, marked = score_in(table, row["score"], most), table.moment(row["time"])
        if handed := table.moment(row["submitted"]):
            table.add(
                Submission(id=digest(student, name, handed.timestamp()), time=handed, **about)
            )
        elif score is None:
            raise Skip("with neither a submission nor a mark")
        if score is not None:
            state_mark(table, course, student, name, score, marked)

    table.each(read)
    return table.out.take()


def read_outcomes(table: Table) -> Chunk:
    if "passed" not in table.fields and table.options.pass_mark is None:
        raise EarlybellError(
            f"{table.sheet.name} has scores, but no assessment and no result. If they are final, "
            "give --pass-mark."
        )
    unscaled = [row["score"] for row in table.rows if not row["out_of"]]
    most = greatest_mark(table, "", "score", unscaled)

    def read(row: Row) -> None:
        course, student, result = table.course(row), table.student(row), plain(row["passed"])
        own_most, at = table.number(row["out_of"]) or most, table.moment(row["time"])
        if result in _PASSES or result in _FAILS:
            score = None
            with suppress(ValueError):  # A letter grade beside the result is no fault.
                score = score_in(table, row["score"], own_most)
            band: Band | None = "high" if result == "distinction" else None
            state_outcome(table, course, student, result in _PASSES, score, band, at)
        elif result:
            raise ValueError(f'the result "{row["passed"][:40]}" is neither pass nor fail')
        elif row["score"] and table.options.pass_mark is not None:
            state_total(table, course, student, row["score"], own_most, at)
        else:
            raise Skip("with no result yet")

    table.each(read)
    return table.out.take()


def read_totals(table: Table) -> Chunk:
    def read(row: Row) -> None:
        course, student = table.course(row), table.student(row)
        points = table.number(row["running_total"])
        score = score_in(table, row["running_total"], table.number(row["out_of"]))
        points = points if score is None else None
        head = table.snapshots.state(Topic.MARK, course, student, "", f"{score} {points}")
        table.add(Total(**head, student=student, score=score, points=points))

    table.each(read)
    return table.out.take()
