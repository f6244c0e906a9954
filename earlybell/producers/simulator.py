"""A seeded campus that does not exist, for demos, tests and benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from enum import IntEnum
from typing import Any

import numpy as np

from earlybell.days import DAY_SECONDS, Days
from earlybell.events import (
    CHANNELS,
    Activity,
    AnyEvent,
    Assessment,
    Attendance,
    Break,
    CourseDates,
    Enrolment,
    Mark,
    Outcome,
    Presence,
    Submission,
    Withdrawal,
)

PREFIX = "SIM-"
_SUBJECTS = ("BIOL", "HIST", "MATH", "CHEM", "ECON", "PSYC", "COMP", "LING", "PHYS", "GEOG")
_WEEKDAYS = np.array([1.1, 1.15, 1.1, 1.0, 0.85, 0.45, 0.65])
_HOURS = np.array(
    [2, 1, 1, 1, 1, 1, 2, 4, 8, 14, 17, 17, 13, 15, 17, 16, 13, 10, 10, 13, 15, 13, 9, 5]
)
_CHANNEL_MIX = np.array([30, 12, 12, 12, 7, 22, 3, 2])
_DEADLINE_EVERY_DAYS = 21
_CLASS_WEEKDAYS = 1, 3
_LATE, _EXCUSED = 0.08, 0.3  # Shares of those who come, and of those who do not.
_MARKING_DAYS = 7
_RESULTS_AFTER_DAYS = 10


class Fate(IntEnum):
    THRIVES = 0
    FADES = 1
    STOPS = 2
    NEVER_STARTS = 3
    STRUGGLES = 4  # Keeps coming, with low marks.


@dataclass(frozen=True)
class Campus:
    """The same fields give the same events, however the days are asked for."""

    start: date
    days: Days
    seed: int = 0
    courses: int = 8
    enrolments: int = 1200
    weeks: int = 12
    failing: float = 0.2
    clicks_a_day: float = 6.0
    attendance: bool = False  # If so, every other course keeps a register, twice a week.

    def build(self) -> list["SimulatedCourse"]:
        """Courses of skewed sizes: many small, a few large."""
        random = np.random.default_rng(self.seed)
        weights = random.lognormal(0, 0.9, self.courses)
        sizes = 1 + random.multinomial(self.enrolments - self.courses, weights / weights.sum())
        return [SimulatedCourse(self, number, int(size)) for number, size in enumerate(sizes)]

    def events(self, first: int = 0, last: int | None = None) -> Iterator[list[AnyEvent]]:
        """Each day's events in time order, for days counted from the start, both ends included."""
        courses = self.build()
        for day in range(
            first, 1 + (self.weeks * 7 + _RESULTS_AFTER_DAYS if last is None else last)
        ):
            events = [event for course in courses for event in course.events(day)]
            yield sorted(events, key=lambda event: event.time)


class SimulatedCourse:
    def __init__(self, campus: Campus, number: int, size: int) -> None:
        self._campus, self._number, self._length = campus, number, campus.weeks * 7
        self.name = (
            f"{PREFIX}{_SUBJECTS[number % len(_SUBJECTS)]}{101 + number}-{campus.start:%Y%m}"
        )
        self.keeps_register = campus.attendance and number % 2 == 0
        random = np.random.default_rng([campus.seed, number])
        people = random.choice(max(size, campus.enrolments // 2), size, replace=False)
        self.students = [f"sim{campus.seed}-{person:05d}" for person in people]

        troubled = random.permutation(size) < round(campus.failing * size)
        self.fates = np.where(
            troubled, random.choice([1, 2, 3, 4], size, p=[0.35, 0.3, 0.1, 0.25]), 0
        )
        self._turn = random.integers(7, max(8, int(self._length * 0.6)), size)
        self._turn[self.fates == Fate.NEVER_STARTS] = 0
        self._habit = random.beta(6, 4, size) * 0.75 + 0.2
        self._appetite = random.lognormal(-0.1, 0.45, size)
        ability = np.where(troubled, 0.6, 0.72) - 0.27 * (self.fates == Fate.STRUGGLES)
        self._ability = ability + random.normal(0, 0.07, size)
        leaves = np.isin(self.fates, (Fate.STOPS, Fate.NEVER_STARTS)) & (random.random(size) < 0.5)
        self._withdraws = np.where(leaves, self._turn + random.integers(25, 50, size), -1)
        self._groups = random.choice(["a", "b"], size)

        middle = campus.weeks // 2 * 7
        self._holiday = range(middle, middle + 7) if campus.weeks >= 10 else range(0)
        dues = range(15 + number % 7, self._length, _DEADLINE_EVERY_DAYS)
        self._dues = [due + 7 if due in self._holiday else due for due in dues]
        self._work = [self._plan_work(random, due) for due in self._dues]

    def events(self, day: int) -> Iterator[AnyEvent]:
        if day == 0:
            yield from self._announce()
        if day < self._length:
            yield from self._clicks(day)
            yield from self._register(day)
            for student in np.flatnonzero(self._withdraws == day):
                yield Withdrawal(**self._about(f"withdraw-{student}", day, 10, student))
        for number, (due, (handed_in, scores)) in enumerate(
            zip(self._dues, self._work, strict=True)
        ):
            work = f"Assignment {number + 1}"
            for student in np.flatnonzero(np.floor(handed_in) == day):
                hour = handed_in[student] % 1 * 22
                yield Submission(
                    **self._about(f"submit-{number}-{student}", day, hour, student), assessment=work
                )
            if day == due + _MARKING_DAYS:
                for student in np.flatnonzero(handed_in < day):
                    head = self._about(f"mark-{number}-{student}", day, 14, student)
                    yield Mark(**head, assessment=work, score=round(float(scores[student]), 2))
        if day == self._length + _RESULTS_AFTER_DAYS:
            yield from self._outcomes(day)

    def _keenness(self, day: int) -> np.ndarray:
        since = np.maximum(0, day - self._turn)
        gone = np.isin(self.fates, (Fate.STOPS, Fate.NEVER_STARTS)) & (day >= self._turn)
        return np.where(gone, 0.0, np.where(self.fates == Fate.FADES, 0.5 ** (since / 6), 1.0))

    def _plan_work(self, random: np.random.Generator, due: int) -> tuple[np.ndarray, np.ndarray]:
        size, keenness = len(self.students), self._keenness(due)
        handed_in = due + 1 - random.exponential(1.5, size).clip(0.01, 6)
        late = random.random(size) < 0.3 * (1 - keenness) + 0.15 * (self.fates == Fate.STRUGGLES)
        handed_in += late * random.uniform(2, 4, size)
        handed_in[random.random(size) >= np.minimum(1, keenness * 2)] = np.inf
        scores = self._ability - 0.15 * (1 - keenness) + random.normal(0, 0.05, size)
        return handed_in, scores.clip(0.02, 1)

    def _announce(self) -> Iterator[AnyEvent]:
        start = self._campus.start
        holiday = [start + timedelta(day) for day in self._holiday]
        yield CourseDates(
            **self._head("dates", -7, 9),
            start=start,
            end=start + timedelta(self._length - 1),
            breaks=(Break(holiday[0], holiday[-1]),) if holiday else (),
        )
        for number, due in enumerate(self._dues):
            yield Assessment(
                **self._head(f"assessment-{number}", -7, 9),
                assessment=f"Assignment {number + 1}",
                due=self._head("", due, 22.5)["time"],
            )
        for student, group in enumerate(self._groups.tolist()):
            head = self._about(f"enrol-{student}", -7, 9, student)
            yield Enrolment(**head, attributes={"group": group})

    def _clicks(self, day: int) -> Iterator[Activity]:
        campus = self._campus
        random = np.random.default_rng([campus.seed, self._number, day + 1])
        rhythm = _WEEKDAYS[(campus.start + timedelta(day)).weekday()]
        rhythm *= 0.15 if day in self._holiday else 1
        rhythm *= 1.4 if any(0 <= due - day <= 2 for due in self._dues) else 1
        present = random.random(len(self.students)) < self._habit * rhythm * self._keenness(day)
        counts = present * (1 + random.poisson(self._appetite * campus.clicks_a_day * 1.5))
        sittings = random.choice(24, len(counts), p=_HOURS / _HOURS.sum())
        who = np.repeat(np.arange(len(counts)), counts)
        hours = (sittings[who] + random.random(len(who))) * 22.9 / 24
        channels = random.choice(len(CHANNELS), len(who), p=_CHANNEL_MIX / _CHANNEL_MIX.sum())
        clicks = zip(who.tolist(), hours.tolist(), channels.tolist(), strict=True)
        for number, (student, hour, channel) in enumerate(clicks):
            yield Activity(
                **self._about(f"{day}-{number}", day, hour, student), channel=CHANNELS[channel]
            )

    def _register(self, day: int) -> Iterator[Attendance]:
        campus = self._campus
        is_class_day = (campus.start + timedelta(day)).weekday() in _CLASS_WEEKDAYS
        if not self.keeps_register or not is_class_day or day in self._holiday:
            return
        random = np.random.default_rng([campus.seed, self._number, day + 1, 1])
        chances, details = random.random((2, len(self.students)))
        came = chances < (0.75 + self._habit / 4) * self._keenness(day)
        for student in np.flatnonzero((self._withdraws < 0) | (day < self._withdraws)):
            status: Presence = "late" if details[student] < _LATE else "present"
            if not came[student]:
                is_ill = self.fates[student] == Fate.THRIVES and details[student] < _EXCUSED
                status = "excused" if is_ill else "absent"
            head = self._about(f"class-{day}-{student}", day, 11, student)
            yield Attendance(**head, status=status)

    def _outcomes(self, day: int) -> Iterator[Outcome]:
        earned = [np.where(np.isfinite(handed_in), scores, 0) for handed_in, scores in self._work]
        finals = np.mean(earned, axis=0) if earned else self._ability.clip(0, 1)
        for student, (fate, final) in enumerate(zip(self.fates, finals.tolist(), strict=True)):
            passed = bool(fate == Fate.THRIVES)
            score = round(max(final, 0.4) if passed else min(final, 0.39), 2)
            yield Outcome(
                **self._about(f"outcome-{student}", day, 12, student), passed=passed, score=score
            )

    def _head(self, name: str, day: int, hour: float) -> dict[str, Any]:
        days = self._campus.days
        instant = days.start(self._campus.start.toordinal() + day) + int(hour * DAY_SECONDS / 24)
        return {"id": f"{self.name}-{name}", "course": self.name, "time": days.moment(instant)}

    def _about(self, name: str, day: int, hour: float, student: int | np.integer) -> dict[str, Any]:
        return self._head(name, day, hour) | {"student": self.students[student]}
