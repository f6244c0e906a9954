"""A course's stored state, read back and arranged for its page and its students' pages."""

import math
import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np

from earlybell.days import Days
from earlybell.events import CHANNELS
from earlybell.models.blend import Blend
from earlybell.models.inputs import SEQUENCE_CHANNELS, WINDOW, risk_patterns
from earlybell.store.blobs import unpack_scores
from earlybell.store.checkpoints import Checkpoints
from earlybell.streams.course import Course
from earlybell.streams.features.activity import recent_clicks
from earlybell.streams.features.cohort import cohort_on
from earlybell.streams.features.summary import Column

DAYS_SHOWN = 28
USUAL_OF_WEEKS = 4
EVIDENCE_FROM = 0.5
_LEVELS = 1, 3, 6, 12  # The least clicks of each shade.
_WORK_ROWS = "submitted", "missed"


class ClassDay(NamedTuple):
    day: int
    active: int  # Students.
    usual: int | None  # The median of the same weekday, in the counted weeks before.
    on_break: bool


class Deadline(NamedTuple):
    assessment: str
    due: float
    handed_in: int
    owing: list[str]


class Cell(NamedTuple):
    times: int
    level: int
    evidence: bool


class Heatmap(NamedTuple):
    days: list[int]
    rows: dict[str, list[Cell]]
    since: int  # Clicks after the last of the days.


class Work(NamedTuple):
    assessment: str
    due: float | None
    submitted: float | None
    state: str
    mark: float | None
    class_in: float
    quartiles: list[float] | None  # Of the class's marks.


class RiskDay(NamedTuple):
    day: int
    risk: float
    typical: float  # The class's median.


class Classroom:
    def __init__(self, name: str, days: Days, checkpoints: Checkpoints, now: float) -> None:
        course = Course(name, days, checkpoints)
        self._history, self._checkpoints = course.history, checkpoints
        self._lock = threading.Lock()  # A history tidies itself when it is read.
        heard = min(course.history.latest or now, now)
        self.live = course.is_watched()
        self.present = now if self.live else heard
        self.as_of = course.head.scored or days.of(heard) - 1
        due_by = max(days.end(self.as_of), heard)
        cohort = cohort_on(course.history, self.as_of).caught_up(max(now, due_by), due_by)
        self._cohort = cohort
        self.run, self.has_feed = cohort.calendar.run, cohort.calendar.has_feed
        self.has_ended = course.has_ended()
        self._labels = [course.history.title(item) for item in cohort.work.items]
        self.activity, self.clicks_today = self._class_days()

    def knows(self, student: str) -> bool:
        """A new student's standing is stored a few seconds before their state."""
        return student in self._history.students

    def average_mark(self, student: str) -> float | None:
        if not self.knows(student):
            return None
        own = self._cohort.summary[self._history.students[student]]
        return float(own[Column.MARK]) if own[Column.MARKS] else None

    def deadlines(self) -> tuple[Deadline | None, Deadline | None]:
        """The latest that has passed, and the next."""
        due = self._cohort.work.class_due
        coming = int(due.searchsorted(self.present, "right"))
        return (
            self._deadline(coming - 1) if coming else None,
            self._deadline(coming) if coming < len(due) and due[coming] < math.inf else None,
        )

    def owing(self, assessment: str) -> list[str]:
        known = assessment in self._labels
        return self._deadline(self._labels.index(assessment)).owing if known else []

    def heatmap(self, student: str, blend: Blend) -> Heatmap | None:
        """The days that the models saw at the last close."""
        cohort, rows = self._cohort, np.array([self._history.students[student]])
        if not (days := cohort.calendar.counted[-WINDOW:].tolist()):
            return None
        with self._lock:
            inputs, clicks = cohort.inputs(rows), self._history.clicks
        counts = inputs.sequences[0, -len(days) :].copy()
        if self.has_feed:
            counts[:, : len(CHANNELS)] = recent_clicks(clicks, cohort.calendar, rows)[0]
        # As with reasons, a tutor is shown only what is both true and leaned on by the model.
        leaned_on = blend.evidence(inputs) >= EVIDENCE_FROM
        marked = (leaned_on & risk_patterns(inputs.sequences))[0, -len(days) :]
        shades = np.searchsorted(_LEVELS, counts, "right")
        shades[:, len(CHANNELS) :] *= len(_LEVELS)
        cells = {
            name: list(map(Cell, counts[:, at].astype(int), shades[:, at], marked[:, at]))
            for at, name in enumerate(SEQUENCE_CHANNELS)
            if name in _WORK_ROWS or (self.has_feed and name in CHANNELS)
        }
        later = clicks.between(self.as_of + 1, self.run.last)[1]
        return Heatmap(days, cells, int(clicks.daily[rows[0], later].sum()))

    def work(self, student: str) -> list[Work]:
        work, row = self._cohort.work, self._history.students[student]
        enrolled, found = self._cohort.roster.enrolled, []
        for at, label in enumerate(self._labels):
            due, handed, mark = work.due[row, at], work.submitted[row, at], work.marks[row, at]
            if handed < math.inf or mark > 0:
                state = "late" if due < handed < math.inf else "handed in"
            elif due == math.inf:
                state = "excused" if work.class_due[at] < math.inf else "no deadline"
            else:
                state = "not due yet" if due > self.present else "not handed in"
            marks = work.marks[enrolled, at]
            marks = marks[~np.isnan(marks)]
            found.append(
                Work(
                    *(label, _finite(due), _finite(handed), state, _finite(mark)),
                    float(self._is_in(at)[enrolled].sum() / max(1, enrolled.sum())),
                    np.quantile(marks, [0.25, 0.5, 0.75]).tolist() if len(marks) else None,
                )
            )
        return found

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

    def _is_in(self, at: int) -> np.ndarray:
        work = self._cohort.work
        return np.asarray((work.submitted[:, at] < math.inf) | (work.marks[:, at] > 0))

    def _deadline(self, at: int) -> Deadline:
        work, enrolled, is_in = self._cohort.work, self._cohort.roster.enrolled, self._is_in(at)
        # Those with an extension or an exemption owe nothing by the class's date.
        expected = work.due[:, at] <= max(work.class_due[at], self.present)
        names = self._history.students.names
        owing = [names[row] for row in (enrolled & expected & ~is_in).nonzero()[0]]
        handed_in = int((enrolled & is_in).sum())
        return Deadline(self._labels[at], float(work.class_due[at]), handed_in, owing)

    def _class_days(self) -> tuple[list[ClassDay], int]:
        calendar, clicks = self._cohort.calendar, self._history.clicks
        last = min(self._history.days.of(self.present), self.run.end or self.run.last)
        if not self.live:  # A gradebook may be newer than the log, which is no fall in activity.
            last = min(last, clicks.newest or last)
        daily = clicks.daily[: len(self._cohort.roster.member)][self._cohort.roster.member]
        by_slot = np.count_nonzero(daily, axis=0)
        active = {day: int(by_slot[slot]) for day, slot in clicks.slots.items()}
        counted = {day for day in calendar.counted.tolist() if day >= calendar.start}
        shown = []
        for day in range(max(last - DAYS_SHOWN + 1, min(calendar.start, last)), last + 1):
            weeks = range(day - 7, day - 7 * USUAL_OF_WEEKS - 1, -7)
            before = [active.get(earlier, 0) for earlier in weeks if earlier in counted]
            usual = round(float(np.median(before))) if before else None
            pause = calendar.on_break(day)
            shown.append(ClassDay(day, active.get(day, 0), None if pause else usual, pause))
        today = int(daily[:, clicks.slots[last]].sum()) if last in clicks.slots else 0
        return shown if active else [], today


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
