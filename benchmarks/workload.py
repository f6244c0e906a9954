"""A busy day at a large university, on top of four weeks that are already in state."""

import time
from collections.abc import Iterator
from datetime import date

import numpy as np

from earlybell.days import DAY_SECONDS, Days
from earlybell.evaluation.replay import close_days, take_events
from earlybell.events import (
    CHANNELS,
    Activity,
    AnyEvent,
    Assessment,
    CourseDates,
    Enrolment,
    Mark,
    Submission,
)
from earlybell.models.blend import load_starter
from earlybell.producers.publisher import publish
from earlybell.store.records import Checkpoint
from earlybell.streams.course import Course
from earlybell.workspace import Workspace

SOURCE = "benchmark"
CHUNK = 100_000
SUBMISSION_EVERY = 200
DAYS = Days("UTC")


class Workload:
    def __init__(
        self, courses: int, enrolments: int, events: int, history_days: int = 28, seed: int = 0
    ) -> None:
        self.events, self._history_days, self._seed = events, history_days, seed
        random = np.random.default_rng(seed)
        weights = random.lognormal(0, 1, courses)
        sizes = 1 + random.multinomial(enrolments - courses, weights / weights.sum())
        self.day = DAYS.of(time.time()) - 2  # The busy day.
        self.courses = [f"course-{number:05d}" for number in range(courses)]
        self._course_of = np.repeat(np.arange(courses), sizes).tolist()
        self._keenness = random.beta(2, 2, enrolments) * (random.random(enrolments) > 0.08)
        self.clicks = events - len(range(0, events, SUBMISSION_EVERY))

    def busy_day(self) -> Iterator[list[AnyEvent]]:
        """In time order, the courses mixed."""
        random = np.random.default_rng([self._seed, 1])
        instants = DAYS.start(self.day) + np.sort(random.random(self.events)) * (DAY_SECONDS - 1)
        for start in range(0, self.events, CHUNK):
            yield self.events_at(instants[start : start + CHUNK].round(3), f"busy-{start}", random)

    def events_at(
        self, instants: np.ndarray, name: str, random: np.random.Generator
    ) -> list[AnyEvent]:
        who = random.choice(
            len(self._keenness), len(instants), p=self._keenness / self._keenness.sum()
        )
        channels = random.integers(len(CHANNELS), size=len(who))
        drawn = zip(who.tolist(), instants.tolist(), channels.tolist(), strict=True)
        return [
            Activity(**about, channel=CHANNELS[channel], resource=f"/mod/page/{number % 9973}")
            if number % SUBMISSION_EVERY
            else Submission(**about, assessment="Quiz")
            for number, (enrolment, instant, channel) in enumerate(drawn)
            for about in [self._about(enrolment, f"{name}-{number:06d}", instant)]
        ]

    def prepare(self, workspace: Workspace) -> None:
        """Store the history, closed through the eve of the busy day. Only that eve is scored."""
        for events in self._history():
            publish(workspace.log, SOURCE, events)
        take_events(workspace)
        lease, offset = workspace.checkpoints.take(0)
        checkpoint = Checkpoint(offset)
        for name in self.courses:
            course = Course(name, DAYS, workspace.checkpoints)
            course.head.closed = course.head.scored = self.day - 2
            course.save(checkpoint, stale=False)
        workspace.checkpoints.save(lease, checkpoint, (), time.time())
        close_days(workspace, load_starter(), dict.fromkeys(self.courses, self.day - 1))
        workspace.rescore()

    def _about(self, enrolment: int, name: str, instant: float) -> dict:
        return {
            "id": f"{name}-{enrolment}",
            "time": DAYS.moment(instant),
            "course": self.courses[self._course_of[enrolment]],
            "student": f"student-{enrolment:07d}",
        }

    def _history(self) -> Iterator[list[AnyEvent]]:
        random, start = np.random.default_rng([self._seed, 2]), self.day - self._history_days
        opened, due, marked = (DAYS.start(start + day) for day in (-7, 13, 20))
        announcements: list[AnyEvent] = []
        for number, course in enumerate(self.courses):
            head = {"course": course, "time": DAYS.moment(opened)}
            first = date.fromordinal(start - number % 7)  # Not all begin on one weekday.
            announcements += [
                CourseDates(id="dates", **head, start=first, end=date.fromordinal(self.day + 60)),
                Assessment(id="essay", **head, assessment="Essay", due=DAYS.moment(due + 3600)),
            ]
        yield announcements
        yield [
            Enrolment(**self._about(each, "enrol", opened)) for each in range(len(self._keenness))
        ]
        scores = {
            each: 0.4 + keen / 2 for each, keen in enumerate(self._keenness.tolist()) if keen > 0.1
        }
        yield [
            Submission(**self._about(each, "submit", due), assessment="Essay") for each in scores
        ]
        yield [
            Mark(**self._about(each, "mark", marked), assessment="Essay", score=scores[each])
            for each in scores
        ]
        for day in range(start, self.day):
            (present,) = (random.random(len(self._keenness)) < self._keenness).nonzero()
            noon = DAYS.start(day) + DAY_SECONDS / 2
            yield [
                Activity(
                    **self._about(each, str(day), noon),
                    channel=CHANNELS[(each + day) % 8],
                    count=12,
                )
                for each in present.tolist()
            ]
