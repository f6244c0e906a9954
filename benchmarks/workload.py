"""Busy days at a large university, on top of weeks that are already in state."""

import time
from collections.abc import Iterator
from datetime import date
from itertools import chain, islice

import numpy as np

from earlybell.days import DAY_SECONDS, Days
from earlybell.events import (
    CHANNELS,
    Activity,
    AnyEvent,
    Assessment,
    CourseDates,
    Enrolment,
    Mark,
    Submission,
    close,
)

SOURCE = "benchmark"
CHUNK = 100_000
SUBMISSION_EVERY = 200
AT_ONCE = 1_000  # Enrolments whose whole history comes together, so a course is saved just once.

# Benchmarks run in a time zone where midnight was under six hours ago, with a grace of twelve.
# So yesterday is over, and a worker leaves it open until the benchmark sends its close.
GRACE_MINUTES = 720
ZONE = ("UTC", "Etc/GMT+6", "Etc/GMT-12", "Etc/GMT-6")[time.gmtime().tm_hour // 6]
DAYS = Days(ZONE)
YESTERDAY = DAYS.of(time.time()) - 1


class Workload:
    """`events` are spread over `days`, which end yesterday and follow `history_days`."""

    def __init__(
        self, courses: int, enrolments: int, events: int, history_days: int = 28, days: int = 1
    ) -> None:
        self.enrolments, self.history_days = enrolments, history_days
        random = np.random.default_rng(0)
        weights = random.lognormal(0, 1, courses)
        sizes = 1 + random.multinomial(enrolments - courses, weights / weights.sum())
        self.days = range(YESTERDAY + 1 - days, YESTERDAY + 1)
        self.events = events // days * days
        self.courses = [f"course-{number:05d}" for number in range(courses)]
        self.course_of = [self.courses[at] for at in np.repeat(np.arange(courses), sizes).tolist()]
        self.students = [f"student-{number:07d}" for number in range(enrolments)]
        self.keenness = random.beta(2, 2, enrolments) * (random.random(enrolments) > 0.08)

    def busy_day(self, day: int = YESTERDAY) -> Iterator[list[AnyEvent]]:
        """In time order, the courses mixed."""
        random, events = np.random.default_rng(day - self.days[0]), self.events // len(self.days)
        instants = DAYS.start(day) + np.sort(random.random(events)) * (DAY_SECONDS - 1)
        for start in range(0, events, CHUNK):
            yield self.events_at(instants[start : start + CHUNK].round(3), f"{day}-{start}", random)

    def closes(self, day: int = YESTERDAY) -> list[AnyEvent]:
        return [close(name, day, time.time()) for name in self.courses]

    def events_at(
        self, instants: np.ndarray, name: str, random: np.random.Generator
    ) -> list[AnyEvent]:
        who = random.choice(self.enrolments, len(instants), p=self.keenness / self.keenness.sum())
        channels = random.integers(len(CHANNELS), size=len(who))
        drawn = zip(who.tolist(), instants.tolist(), channels.tolist(), strict=True)
        return [
            Activity(
                id=f"{name}-{number:06d}-{each}",
                time=DAYS.moment(instant),
                course=self.course_of[each],
                student=self.students[each],
                channel=CHANNELS[channel],
                resource=f"/mod/page/{number % 9973}",
            )
            if number % SUBMISSION_EVERY
            else Submission(**self.about(each, f"{name}-{number:06d}", instant), assessment="Quiz")
            for number, (each, instant, channel) in enumerate(drawn)
        ]

    def about(self, enrolment: int, name: str, instant: float) -> dict:
        return {
            "id": f"{name}-{enrolment}",
            "time": DAYS.moment(instant),
            "course": self.course_of[enrolment],
            "student": self.students[enrolment],
        }

    def history(self) -> Iterator[list[AnyEvent]]:
        start = self.days[0] - self.history_days
        opened, due, marked = (DAYS.start(start + day) for day in (-7, 13, 20))
        announcements: list[AnyEvent] = []
        for number, course in enumerate(self.courses):
            head = {"course": course, "time": DAYS.moment(opened)}
            first = date.fromordinal(start - number % 7)  # Not all begin on one weekday.
            announcements += [
                CourseDates(id="dates", **head, start=first, end=date.fromordinal(YESTERDAY + 60)),
                Assessment(id="essay", **head, assessment="Essay", due=DAYS.moment(due + 3600)),
            ]
        yield announcements
        yield [Enrolment(**self.about(each, "enrol", opened)) for each in range(self.enrolments)]
        scores = {
            each: 0.4 + keen / 2 for each, keen in enumerate(self.keenness.tolist()) if keen > 0.1
        }
        yield [Submission(**self.about(each, "submit", due), assessment="Essay") for each in scores]
        yield [
            Mark(**self.about(each, "mark", marked), assessment="Essay", score=scores[each])
            for each in scores
        ]
        for first in range(0, self.enrolments, AT_ONCE):
            days = (self.usual_day(day, first, AT_ONCE) for day in range(start, self.days[0]))
            yield list(chain.from_iterable(days))

    def usual_day(self, day: int, first: int = 0, count: int | None = None) -> list[AnyEvent]:
        """One event for each student who came. The mean is OULAD's six clicks an enrolment."""
        keenness = self.keenness[first:][:count]
        random = np.random.default_rng([YESTERDAY - day, first, 2])
        present = first + (random.random(len(keenness)) < keenness).nonzero()[0]
        noon = DAYS.moment(DAYS.start(day) + DAY_SECONDS / 2)
        return [
            Activity(
                id=f"{day}-{each}",
                time=noon,
                course=self.course_of[each],
                student=self.students[each],
                channel=CHANNELS[(each + day) % 8],
                count=13,
            )
            for each in present.tolist()
        ]

    def absentees(self) -> dict[str, int]:
        """In a tenth of the courses, an enrolment that never comes and has had no alert yet."""
        absent = {self.course_of[each]: each for each in (self.keenness == 0).nonzero()[0].tolist()}
        return dict(islice(absent.items(), len(self.courses) // 10))
