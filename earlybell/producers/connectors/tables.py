"""Writes what a platform said as plain tables, for the same readers that files have."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from earlybell.days import DAY_SECONDS, Days
from earlybell.events import MAX_COURSE_DAYS, Activity, encoder
from earlybell.producers.connectors.recall import Recall
from earlybell.producers.connectors.records import EXCUSED, Contents, Course, Result
from earlybell.producers.formats.tables.members import STUDENT
from earlybell.producers.parsing.ids import LONGEST_ID, digest
from earlybell.units import WITHIN

RESULTS_AFTER_DAYS = 28  # From a course's end, for its marking to finish.
_OF_PEOPLE = "student other_ids name email role status enrolled withdrawn only_groups"
# Each begins with the course. A column that is there and empty says "none", so those that a
# platform may know nothing of are in tables of their own.
HEADINGS = {
    "courses": "title start end",
    "departments": "title course_department",
    "roster": _OF_PEOPLE,
    "roster-with-groups": f"{_OF_PEOPLE} group",
    "assessments": "assessment title due weight out_of optional offline",
    "extensions": "assessment student due exempt",
    "marks": "assessment student submitted score out_of marked withheld",
    "totals": "student running_total out_of",
    "outcomes": "student passed score out_of",
}
_NO_MARK = "missing"  # Takes back a mark that has been deleted.
_SEPARATORS = str.maketrans(";|\n", ",/ ")

Row = tuple[object, ...]
Tables = dict[str, list[Row]]


def has_results(course: Course, now: float) -> bool:
    return course.has_ended(now - RESULTS_AFTER_DAYS * DAY_SECONDS)


def tables_of(
    course: Course, contents: Contents, recall: Recall, pass_percent: float | None, now: float
) -> Tables:
    ids = recall.listed_ids(course, contents.people)
    students = [each.id for each in contents.people if each.role == STUDENT and not each.has_left]
    has_groups, title = any(each.groups for each in contents.people), course.title[:LONGEST_ID]
    department = WITHIN.join(map(_one_name, course.category))[:LONGEST_ID]
    dates = [(cell, None) for cell in recall.lapsed_dates(course, contents)]
    tables: Tables = {
        "courses": [(title or course.id, _time(course.start), _time(_end_of(course)))],
        "departments": [(title, department)] if department else [],
        "roster-with-groups" if has_groups else "roster": list(
            _roster(contents, ids, recall.prefix, has_groups)
        ),
        "assessments": [
            *(
                (id_, title, _time(due), out_of or 1, out_of, int(optional), int(offline))
                for id_, title, due, out_of, optional, offline in contents.work
            ),
            *((id_, "", None, 0, None, 1, 0) for id_ in recall.deleted_work(course, contents)),
        ],
        "extensions": [
            (work, ids[student], None if due == EXCUSED else _time(due), int(due == EXCUSED))
            for (student, work), due in [*dates, *contents.own_dates.items()]
            if student in ids
        ],
        "marks": [
            (work.id, ids[student], *_mark(contents.results.get((student, work.id))))
            for work in contents.work
            for student in students
        ],
        "totals": [
            (ids[student], _number(total.shown), _number(total.out_of))
            for student in students
            if (total := contents.totals.get(student))
        ],
        "outcomes": list(_outcomes(contents, students, ids, pass_percent))
        if has_results(course, now)
        else [],
    }
    return {name: rows for name, rows in tables.items() if rows}


def visit_events(
    course: Course, visits: Mapping[str, float], recall: Recall, days: Days, now: float
) -> list[Activity]:
    """One for each student's day, however often it is seen."""
    seen = sorted((recall.prefix + student, min(time, now)) for student, time in visits.items())
    return [
        Activity(
            id=digest("visit", student, days.of(time)),
            time=datetime.fromtimestamp(time, UTC),
            course=recall.prefix + course.id,
            student=student,
            channel="navigation",
            feed="visit",
        )
        for student, time in seen
        if not recall.memory.is_forgotten(student)
    ]


def write_files(folder: Path, tables: Tables, visits: Sequence[Activity]) -> list[Path]:
    """Each row begins with its course."""
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open(
            "w", encoding="utf-8", errors="replace", newline=""
        ) as out:
            csv.writer(out).writerows([["course", *HEADINGS[name].split()], *rows])
    if visits:
        (folder / "visits.jsonl").write_bytes(encoder.encode_lines(visits))
    return sorted(folder.iterdir())


def _roster(
    contents: Contents, ids: Mapping[str, str], prefix: str, with_groups: bool
) -> Iterator[Row]:
    for person in contents.people:
        row = (
            ids[person.id],
            prefix + person.id,
            person.name,
            person.email,
            person.role,
            "withdrawn" if person.has_left else "active",
            # The platform no longer tells of a leaver's work, so they must not be held to it.
            _time(person.left or person.joined),
            _time(person.left),
            int(person.only_groups),
        )
        yield (*row, ";".join(map(_one_name, person.groups))) if with_groups else row


def _mark(result: Result | None) -> Row:
    if result is None:
        return None, _NO_MARK, None, None, 0
    score = _NO_MARK if result.score is None else _number(result.score)
    marked, out_of = _time(result.marked), _number(result.out_of)
    return _time(result.submitted), score, out_of, marked, int(result.withheld)


def _outcomes(
    contents: Contents, students: list[str], ids: Mapping[str, str], pass_percent: float | None
) -> Iterator[Row]:
    """The platform's pass mark comes first. Once most have a result, to have none is to fail."""
    totals = {id_: contents.totals[id_] for id_ in students if id_ in contents.totals}
    verdicts = {
        id_: 100 * total.final >= pass_percent * total.out_of - 1e-9
        for id_, total in totals.items()
        if pass_percent is not None and total.final is not None and total.out_of
    }
    verdicts |= {id_: own.passed for id_, own in totals.items() if own.passed is not None}
    for id_, total in totals.items():
        if id_ in verdicts or (total.final is None and 2 * len(verdicts) > len(totals)):
            result = "pass" if verdicts.get(id_) else "fail"
            yield ids[id_], result, _number(total.final), _number(total.out_of)


def _end_of(course: Course) -> float | None:
    """A course that is open for many years is taken to have no end."""
    length = (course.end or 0) - (course.start or 0)
    return course.end if 0 <= length < (MAX_COURSE_DAYS - 1) * DAY_SECONDS else None


def _one_name(text: str) -> str:
    return text.translate(_SEPARATORS)[:LONGEST_ID]


def _time(instant: float | None) -> int | None:
    return int(instant) if instant else None


def _number(value: float | None) -> str | None:
    return None if value is None else f"{value:.5f}"
