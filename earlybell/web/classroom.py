"""A course's stored state, read back and arranged for its page and its students' pages."""

import threading
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from sqlalchemy import Connection, select

from earlybell.days import Days
from earlybell.events import CHANNELS
from earlybell.models.inputs import risk_patterns
from earlybell.store.cases.enrolments import Enrolment
from earlybell.store.engine.portable import gathered
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import standings
from earlybell.store.state.blobs import unpack_scores
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.core.alerts.exodus import exodus_of
from earlybell.streams.core.alerts.present import concerns_in_words
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import cohort_on
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.scoring.closing import USUAL_GRACE_SECONDS
from earlybell.web.attendance import StudentAttendance, attendance_of
from earlybell.web.markbook import Markbook

DAYS_SHOWN = 28
USUAL_OF_WEEKS = 4
_LULL_DAYS = 7  # A weekly class has six quiet days in every week.
_LEVELS = 1, 3, 6, 12  # The least clicks of each shade.
_WORK_ROWS = "submitted", "missed"


class ClassDay(NamedTuple):
    day: int
    active: int  # Students.
    usual: int | None  # The median of the same weekday, in the counted weeks before.
    on_break: bool


class Cell(NamedTuple):
    times: int
    level: int
    evidence: bool


class Heatmap(NamedTuple):
    days: list[int]
    rows: dict[str, list[Cell]]
    since: int  # Clicks after the last of the days.
    paused: dict[int, str]  # Why each day that does not count does not.


class RiskDay(NamedTuple):
    day: int
    risk: float
    typical: float  # The class's median.


class Classroom:
    def __init__(
        self,
        name: str,
        days: Days,
        checkpoints: Checkpoints,
        now: float,
        grace: float = USUAL_GRACE_SECONDS,
        least_attendance: float = 0,
    ) -> None:
        course = Course(name, days, checkpoints)
        self.days = days
        self._history, self._checkpoints = course.history, checkpoints
        self._lock = threading.Lock()  # A history tidies itself when it is read.
        heard = min(course.history.latest or now, now)
        self.live = course.is_watched()
        self.present = now if self.live else heard
        self.last_heard = days.of(heard)
        self.as_of = course.standing_day() or days.of(heard) - 1
        cohort = cohort_on(course.history, self.as_of).caught_up(now, grace, least_attendance)
        self._cohort = cohort
        self.run, self.has_feed = cohort.calendar.run, cohort.calendar.has_feed
        self.has_only_visits = cohort.calendar.has_only_visits
        self.has_ended = course.has_ended()
        self.markbook = Markbook(cohort, self.present)
        self.activity, self.clicks_today = self._class_days(cohort.roster.member)
        has = {"coursework": cohort.work.done.any(), "attendance": cohort.register().counts.any()}
        self.offline_evidence = " and ".join(name for name in has if has[name])
        is_offline = bool(self.offline_evidence)
        self.has_risks = bool(self.has_feed or self.activity or is_offline)  # What models see.
        self.has_evidence = self.has_risks or self.has_only_visits
        self.exodus = None if self.has_ended else exodus_of(cohort)
        self.quiet_since = self._quiet_since()
        self.students: set[str] | None = None  # Those who count, unless the whole class does.

    def seen_by(self, connection: Connection, viewer: Viewer, *conditions: Condition) -> Self:
        """With the figures of only those whom the viewer sees, and whose standings meet these."""
        own, course = standings.c, self._history.name
        if not conditions and viewer.has_whole(connection, course):
            return self
        seen = select(own.student).where(own.course == course, viewer.sees(own.course, own.student))
        part, cohort = copy(self), self._cohort
        part.students = {student for (student,) in gathered(connection, seen.where(*conditions))}
        rows = np.array([each in part.students for each in self._history.students.names], bool)
        part.markbook = self.markbook.among(rows)
        with self._lock:
            part.activity, part.clicks_today = self._class_days(cohort.roster.member & rows)
            part.exodus = None if self.has_ended else exodus_of(cohort, rows)
        return part

    def knows(self, student: str) -> bool:
        """A new student's standing is stored a few seconds before their state."""
        return student in self._history.students

    def concerns(self, own: Enrolment) -> list[str]:
        """What is true of any student now. The store has this only for cases and the watch list.

        A standing is seconds ahead of the course's stored state, so it has the last word.
        """
        if own.status in ("alert", "watch") and own.stored_reasons is not None:
            return own.reasons
        if not self.knows(own.student):
            return []
        row = self._history.students[own.student]
        with self._lock:
            has_clicked = (own.last_active or 0) > self.as_of or self._clicks_since_close(row) > 0
            with_activity = not (self.has_ended or has_clicked)
            worded = concerns_in_words(self._cohort, row, with_activity=with_activity)
        if own.missed is not None and own.missed < self._cohort.summary[row, Column.MISSED]:
            worded.pop("missed_work", None)  # It may name what has just been handed in.
        return list(worded.values())

    def attendance(self, student: str) -> StudentAttendance | None:
        row = self._history.students.get(student)
        return None if row is None else attendance_of(self._cohort, row)

    def clicks_by_day(self, student: str) -> list[tuple[int, int]]:
        """Each of the last days for which the class has a record, with the student's own count."""
        if not (self.activity and self.knows(student)):
            return []
        row, clicks = self._history.students[student], self._history.clicks
        with self._lock:
            return [
                (day, int(clicks.daily[row, clicks.slots[day]]) if day in clicks.slots else 0)
                for day, *_ in self.activity
            ]

    def heatmap(self, student: str) -> Heatmap | None:
        """Each of the last days up to the close, under its own date."""
        cohort, row = self._cohort, self._history.students[student]
        calendar, counted = cohort.calendar, cohort.calendar.counted.tolist()
        if not counted:
            return None
        last = self.as_of if calendar.on_break(self.as_of) else counted[-1]
        if len(clicked := calendar.click_days):
            last = max(last, int(clicked[-1]))
        days = list(range(max(last - DAYS_SHOWN + 1, counted[0]), last + 1))
        counts = np.zeros((len(days), len(CHANNELS) + len(_WORK_ROWS)), int)
        with self._lock:
            inputs, clicks = cohort.inputs(np.array([row])), self._history.clicks
            since = self._clicks_since_close(row)
            dates, slots = clicks.between(days[0], last)
            counts[dates - days[0], : len(CHANNELS)] = clicks.by_channel[row, slots]
        work = cohort.work.of_student(row)
        for at, times in enumerate((work.submitted, work.due[work.missed]), len(CHANNELS)):
            counts[:, at] = np.isin(days, self._history.days.of_each(times[np.isfinite(times)]))
        picked = risk_patterns(inputs.sequences)
        by_day = dict(zip(counted[::-1], picked[0, ::-1, : counts.shape[1]], strict=False))
        marked = np.array([by_day.get(day, np.zeros(counts.shape[1], bool)) for day in days])
        marked[:, -1] &= counts[:, -1] > 0  # The model moves a miss in a break to the day before.
        shades = np.searchsorted(_LEVELS, counts, "right")
        shades[:, len(CHANNELS) :] *= len(_LEVELS)
        cells = {
            name: list(map(Cell, counts[:, at], shades[:, at], marked[:, at]))
            for at, name in enumerate((*CHANNELS, *_WORK_ROWS))
            if name in _WORK_ROWS or self.has_feed
        }
        paused = {
            day: "a break" if calendar.on_break(day) else "little or nothing from the whole class"
            for day in days
            if day not in counted
        }
        return Heatmap(days, cells, since, paused)

    def risk_over_time(self, student: str) -> list[RiskDay]:
        row = self._history.students[student]
        return [
            RiskDay(day, float(own[0]), typical)
            for day, scores, typical in self._closed_days
            if len(own := scores["risk"][scores["row"] == row])
        ]

    @cached_property
    def _closed_days(self) -> list[tuple[int, np.ndarray, float]]:
        stored = self._checkpoints.scores(self._history.name)
        days = [(each.day, unpack_scores(each.scores)) for each in stored]
        return [
            (day, scores, float(np.median(scores["risk"])))
            for day, scores in days
            if len(scores) and day >= self.run.first
        ]

    def _quiet_since(self) -> int | None:
        """The first day of a lull that is still going on, and is not a declared break."""
        calendar = self._cohort.calendar
        if self.has_ended or self.has_only_visits or not (self.has_feed and calendar.in_term):
            return None
        # Up to the last click only: a gradebook that is newer than the log is no lull.
        first, last = int(calendar.counted[-1]) + 1, int(calendar.click_days[-1])
        breaks = filter(calendar.on_break, range(first, self.as_of + 1))
        first = max(first, calendar.start, max(breaks, default=0) + 1)
        return first if last - first + 1 >= _LULL_DAYS else None

    def _clicks_since_close(self, row: int) -> int:
        clicks = self._history.clicks
        return int(clicks.daily[row, clicks.between(self.as_of + 1, self.run.last)[1]].sum())

    def _class_days(self, counted_rows: np.ndarray) -> tuple[list[ClassDay], int]:
        calendar, clicks = self._cohort.calendar, self._history.clicks
        last = min(self._history.days.of(self.present), self.run.end or self.run.last)
        logged = {day: slot for day, slot in clicks.slots.items() if day not in clicks.visit_days}
        if not self.live:  # A gradebook may be newer than the log, which is no fall in activity.
            last = min(last, max(logged, default=last))
        daily = clicks.daily[: len(counted_rows)][counted_rows]
        by_slot = np.count_nonzero(daily, axis=0)
        active = {day: int(by_slot[slot]) for day, slot in logged.items()}
        counted = {day for day in calendar.counted.tolist() if day >= calendar.start}
        shown = []
        for day in range(max(last - DAYS_SHOWN + 1, min(calendar.start, last)), last + 1):
            weeks = range(day - 7, day - 7 * USUAL_OF_WEEKS - 1, -7)
            before = [active.get(earlier, 0) for earlier in weeks if earlier in counted]
            usual = round(float(np.median(before))) if before else None
            pause = calendar.on_break(day)
            shown.append(ClassDay(day, active.get(day, 0), None if pause else usual, pause))
        today = int(daily[:, logged[last]].sum()) if last in logged else 0
        return shown if active else [], today
