"""Turns the Open University Learning Analytics Dataset into events.

Kuzilek, Hlosta and Zdrahal, Sci. Data 4:170171 (2017). docs/reference/oulad.md gives the mapping.
"""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from earlybell.errors import EarlybellError
from earlybell.events import (
    Activity,
    AnyEvent,
    Assessment,
    CourseDates,
    Enrolment,
    Mark,
    Outcome,
    Rejection,
    Submission,
    Withdrawal,
    encoder,
)
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.chunks import CHUNK_EVENTS, OTHER_COURSE, Chunk, ReadOptions
from earlybell.producers.formats.oulad.tables import (
    FILES,
    RESULT_BANDS,
    AssessmentRow,
    ClickRow,
    CourseRow,
    OuladTables,
    R,
    RegistrationRow,
    Row,
    RunRow,
    SiteRow,
    StudentRow,
    SubmissionRow,
    clicks_in,
)

MARKING_DAYS = 14  # OULAD does not date its marks; any sooner would be a leak.
ANNOUNCED_DAY = -60
MORNING, NOON, EVENING, LAST_SECOND = time(9), time(12), time(18), time(23, 59, 59)

_DAY_FIRST = [2, 0, 1, 3]  # Of a click's student, site, day and count.
_SITES_BY_CHANNEL = {
    "content": "oucontent resource page url folder dataplus glossary dualpane htmlactivity",
    "quiz": "quiz externalquiz questionnaire repeatactivity",
    "forum": "forumng ouwiki",
    "navigation": "homepage subpage sharedsubpage",
    "session": "oucollaborate ouelluminate",
}
_CHANNELS = {kind: name for name, kinds in _SITES_BY_CHANNEL.items() for kind in kinds.split()}
_EDUCATION = {
    "no formal quals": 0,
    "lower than a level": 1,
    "a level or equivalent": 2,
    "he qualification": 3,
    "post graduate qualification": 4,
}


def is_oulad(tables: OuladTables) -> bool:
    return any(tables.has(kind) for kind in FILES if kind not in (CourseRow, AssessmentRow))


class OuladReader:
    def __init__(self, tables: OuladTables, options: ReadOptions) -> None:
        self._tables, self._options = tables, options
        self._chunk = Chunk()
        self._starts: dict[str, date] = {}
        self._lengths: dict[str, int] = {}
        self._chosen: set[str] = set()

    def read(self) -> Iterator[Chunk]:
        self._chunk.events += self._courses()
        self._chunk.events += self._roster()
        for event in self._coursework():
            self._chunk.events.append(event)
            if len(self._chunk.events) >= CHUNK_EVENTS:
                yield self._take(0.02)
        if self._tables.has(ClickRow):
            yield from self._clicks()
        yield self._take(1.0)

    def _courses(self) -> Iterator[AnyEvent]:
        wanted = self._options.courses
        for row in self._rows(CourseRow):
            presentation = re.fullmatch(r"((?:199|20\d)\d)([A-L])", row.code_presentation.upper())
            if not presentation:
                self._reject(row, "code_presentation is not a year and a month's letter")
                continue
            course, length = row.course, row.module_presentation_length
            start = date(int(presentation[1]), ord(presentation[2]) - ord("A") + 1, 1)
            self._starts[course], self._lengths[course] = start, length
            if not wanted or course in wanted:
                self._chosen.add(course)
            if self._keeps(course, row):
                announced = self._head("dates", course, ANNOUNCED_DAY)
                yield CourseDates(**announced, start=start, end=start + timedelta(length - 1))
        if not self._starts:
            raise EarlybellError(f"{FILES[CourseRow]} lists no course.")

    def _roster(self) -> Iterator[AnyEvent]:
        dates = {(row.course, row.id_student): row for row in self._rows(RegistrationRow)}
        for row in self._rows(StudentRow):
            course, student = row.course, str(row.id_student)
            registration = dates.pop((course, row.id_student), None)
            if not self._keeps(course, row):
                continue
            left = registration.date_unregistration if registration else None
            joined = registration.date_registration if registration else None
            joined = min(
                ANNOUNCED_DAY if joined is None else joined, 9999 if left is None else left
            )
            head = self._head(f"enrol-{student}", course, joined, MORNING)
            yield Enrolment(**head, student=student, attributes=_attributes(row))
            if left is not None:
                head = self._head(f"withdraw-{student}", course, left, EVENING)
                yield Withdrawal(**head, student=student)
            if row.final_result:
                band: Any = RESULT_BANDS[row.final_result.lower()]
                head = self._head(f"outcome-{student}", course, self._lengths[course])
                yield Outcome(**head, student=student, passed=band != "low", band=band)
        for unmatched in dates.values():
            if self._keeps(unmatched.course, unmatched):
                self._reject(unmatched, f"the student is not in {FILES[StudentRow]}")

    def _coursework(self) -> Iterator[AnyEvent]:
        courses = {}
        for row in self._rows(AssessmentRow):
            courses[row.id_assessment] = row.course
            if self._keeps(row.course, row):
                yield Assessment(
                    **self._head(f"assessment-{row.id_assessment}", row.course, ANNOUNCED_DAY),
                    assessment=str(row.id_assessment),
                    due=None if row.date is None else self._at(row.course, row.date, LAST_SECOND),
                    weight=row.weight,
                    offline=row.assessment_type.lower() == "exam",
                )
        for work in self._rows(SubmissionRow):
            if work.id_assessment not in courses:
                self._reject(work, f"the assessment is not in {FILES[AssessmentRow]}")
            elif self._keeps(courses[work.id_assessment], work):
                yield from self._work(courses[work.id_assessment], work)

    def _work(self, course: str, row: SubmissionRow) -> Iterator[AnyEvent]:
        about: dict[str, Any] = {
            "student": str(row.id_student),
            "assessment": str(row.id_assessment),
        }
        key, day = f"{row.id_assessment}-{row.id_student}", row.date_submitted
        if row.is_banked:  # Carried over from an earlier attempt: not owed, and no sign of life.
            yield Assessment(**self._head(f"banked-{key}", course, day), **about, exempt=True)
        else:
            yield Submission(**self._head(f"submit-{key}", course, day), **about)
        if row.score is not None:
            head = self._head(f"mark-{key}-{row.score:g}", course, day + MARKING_DAYS)
            yield Mark(**head, **about, score=row.score / 100)

    def _clicks(self) -> Iterator[Chunk]:
        """Spills each course's clicks to disk, so that memory holds one course at a time."""
        sites = self._rows(SiteRow) if self._tables.has(SiteRow) else ()
        channels = {row.id_site: _CHANNELS.get(row.activity_type.lower(), "other") for row in sites}
        with TemporaryDirectory(prefix="earlybell-") as folder:
            spills = {course: Path(folder, str(n)) for n, course in enumerate(sorted(self._chosen))}
            totals: Counter[str] = Counter()
            for piece in self._tables.read(ClickRow):
                for run, table in clicks_in(piece, self._chunk.rejections).items():
                    if (course := RunRow(*run).course) in self._chosen:
                        totals[course] += len(table)
                        with spills[course].open("ab") as spill:
                            table.tofile(spill)
                    elif course in self._starts:
                        self._chunk.skipped[OTHER_COURSE] += len(table)
                    else:
                        for values in table.tolist():
                            self._keeps(course, ClickRow(*run, *values))
                yield self._take(0.02 + 0.48 * piece.progress)
            done = 0
            for course in totals:
                table = np.fromfile(spills[course], np.int32).reshape(-1, 4)[:, _DAY_FIRST]
                for events in self._activity(course, table, channels):
                    self._chunk.events += events
                    done += len(events)
                    yield self._take(0.5 + 0.5 * done / totals.total())

    def _activity(
        self, course: str, table: np.ndarray, channels: dict[int, str]
    ) -> Iterator[list[Activity]]:
        table = table[np.lexsort(table.T[::-1])]
        position = np.arange(len(table))
        first = np.r_[True, (table[1:] != table[:-1]).any(axis=1)]
        repeats = position - np.maximum.accumulate(position * first)  # Equal rows all count.
        times = {day: self._at(course, day, NOON) for day in np.unique(table[:, 0]).tolist()}
        text = {number: str(number) for number in np.unique(table).tolist()}
        for at in range(0, len(table), CHUNK_EVENTS):
            columns = *table[at : at + CHUNK_EVENTS].T, repeats[at : at + CHUNK_EVENTS]
            yield [
                Activity(
                    id=f"{course}-{text[day]}-{text[student]}-{text[site]}-{text[count]}-{repeat}",
                    time=times[day],
                    course=course,
                    student=text[student],
                    channel=channels.get(site, "other"),
                    count=count,
                    resource=text[site],
                )
                for day, student, site, count, repeat in zip(
                    *(column.tolist() for column in columns), strict=True
                )
            ]

    def _rows(self, kind: type[R]) -> Iterator[R]:
        for piece in self._tables.read(kind):
            yield from piece.rows(self._chunk.rejections)

    def _keeps(self, course: str, row: Row) -> bool:
        if course in self._chosen:
            return True
        if course in self._starts:
            self._chunk.skipped[OTHER_COURSE] += 1
        else:
            self._reject(row, f"the course is not in {FILES[CourseRow]}")
        return False

    def _reject(self, row: Row, reason: str) -> None:
        rejection = Rejection(FILE_SOURCE, FILES[type(row)], reason, encoder.encode(row))
        self._chunk.rejections.append(rejection)

    def _take(self, progress: float) -> Chunk:
        chunk, self._chunk = self._chunk, Chunk()
        chunk.progress = progress
        return chunk

    def _head(self, name: str, course: str, day: int, hour: time = NOON) -> dict[str, Any]:
        return {"id": f"{course}-{name}", "course": course, "time": self._at(course, day, hour)}

    def _at(self, course: str, day: int, hour: time) -> datetime:
        return datetime.combine(
            self._starts[course] + timedelta(day), hour, self._options.days.zone
        )


def _attributes(row: StudentRow) -> dict[str, str | float | bool | None]:
    attributes = {
        "previous_attempts": row.num_of_prev_attempts,
        "credits": row.studied_credits,
        "prior_education": _EDUCATION.get((row.highest_education or "").lower()),
        "gender": row.gender,
        "age": row.age_band,
        "disability": row.disability,
        "deprivation": row.imd_band,
        "region": row.region,
    }
    return {name: value for name, value in attributes.items() if value is not None}
