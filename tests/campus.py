"""A worker on a real store, with a log in memory and a clock that the test owns."""

import asyncio
import itertools
import json
import random
import zlib
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache

from earlybell.days import Days
from earlybell.log.messages import EVERYWHERE_HEADER, Batch, Message, source_headers
from earlybell.models.blend import load_starter
from earlybell.store.cases import listings
from earlybell.store.engine.database import Database
from earlybell.store.state.blobs import unpack_scores
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.streams.core.blame import CoursesFailed
from earlybell.streams.core.history.history import stored_students
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.runtime.worker import Worker

START = date(2025, 9, 1)  # A Monday.
COURSE = "BIO101"
starter = cache(load_starter)


def on(day):
    return (START + timedelta(day)).isoformat()


def at(day, hour=12):
    return datetime.fromisoformat(on(day)).replace(tzinfo=UTC) + timedelta(hours=hour)


class MemoryLog:
    identity = "memory"

    def __init__(self, partitions, clock):
        self.partitions, self._clock = partitions, clock
        self.messages = [[] for _ in range(partitions)]

    def partition_of(self, course):
        return zlib.crc32(course.encode()) % self.partitions

    def append(self, source, packs):
        for course, lines in packs:
            for number in [self.partition_of(course)] if course else range(self.partitions):
                self.put(number, lines, source_headers(source) + [EVERYWHERE_HEADER] * (not course))

    def put(self, number, value, headers=()):
        own = self.messages[number]
        own.append(Message(len(own), int(self._clock() * 1000), headers, value))


class Campus:
    """Time passes only through `study`, `lose_feed` and `wait`. Days count from START."""

    def __init__(self, folder, partitions=1, batch=1000, timezone="UTC", policy=None):
        self.now, self.day = at(0, 0).timestamp(), 0
        self.database, self.days = Database(folder), Days(timezone)
        self.log = MemoryLog(partitions, lambda: self.now)
        self.students, self._batch, self._policy = [], batch, policy or Policy()
        self._ids, self._random = itertools.count(), random.Random(0)
        self.restart()

    def restart(self):
        """As after SIGKILL: all that was not stored is gone."""
        self.checkpoints = Checkpoints(self.database)
        rules = Rules(self.days, starter(), self._policy)
        self.worker = Worker(self.log, self.checkpoints, rules, ["tutors"], lambda: self.now)
        self.worker.assign(range(self.log.partitions))

    def event(self, kind, student=None, day=None, hour=12, **fields):
        time = at(self.day if day is None else day, hour).isoformat()
        about = {"course": COURSE} if kind not in ("void", "alias", "forget") else {}
        about |= {"student": student} if student else {}
        return {"id": f"e{next(self._ids)}", "type": kind, "time": time, **about, **fields}

    def publish(self, events, source="lms"):
        for course, own in itertools.groupby(events, lambda event: event.get("course", "")):
            lines = "".join(json.dumps(event) + "\n" for event in own).encode()
            self.log.append(source, [(course, lines)])

    def send(self, *events, source="lms"):
        self.publish(events, source)
        self.process()

    def consume(self):
        async def consume():
            while behind := [
                (number, owned.partition.offset)
                for number, owned in self.worker.partitions.items()
                if owned.partition.offset < len(self.log.messages[number])
            ]:
                for number, offset in behind:
                    own = self.log.messages[number]
                    await self.worker.consume(
                        Batch(number, offset, own[offset : offset + self._batch], len(own))
                    )

        asyncio.run(consume())
        self.worker.writes.collect(leave=0)

    def tick(self):
        self.worker.tick()
        self.worker.writes.collect(leave=0)

    def process(self):
        self.consume()
        self.worker.settle()

    def outlast_failures(self):
        """Process, starting the agents again after a course fails, as the service does."""
        for _ in range(10):
            with suppress(CoursesFailed):
                return self.process()
            self.worker.assign([])
            self.worker.assign(range(self.log.partitions))
        raise AssertionError("the worker never got past the failure")

    def open_course(self, size=40, weeks=14, dated=True, rostered=True, **dates):
        self.students = [f"s{number:02d}" for number in range(size)]
        events = [self.event("course", day=-5, start=on(0), end=on(weeks * 7 - 1), **dates)] * dated
        self.send(
            *events, *(self.event("enrolment", each, day=-5) for each in self.students if rostered)
        )
        return self

    def clicks(self, day, absent=(), **fields):
        """A day's clicks. Each student comes five days a week."""
        return [
            self.event(
                "activity",
                each,
                day,
                10,
                channel="content",
                count=self._random.randint(3, 9),
                **fields,
            )
            for number, each in enumerate(self.students)
            if each not in absent and (day + number) % 7 not in (2, 5)
        ]

    def study(self, days, absent=()):
        for _ in range(days):
            self.wait(hours=23 - self.hour)
            self.publish(self.clicks(self.day, absent))
            self.consume()
            self.wait(hours=3)

    def lose_feed(self, days):
        for _ in range(days):
            self.wait(hours=26 - self.hour)

    def wait(self, hours):
        self.now += hours * 3600
        self.day = int((self.now - at(0, 0).timestamp()) // 86400)
        while asyncio.run(self.worker.advance_clock()):
            self.consume()
        self.process()

    @property
    def hour(self):
        return (self.now - at(self.day, 0).timestamp()) / 3600

    def set_work(self, name, due, hour=23, **fields):
        self.send(
            self.event(
                "assessment", day=-5, assessment=name, due=at(due, hour).isoformat(), **fields
            )
        )

    def hand_in(self, name, but=(), hour=1):
        own = [each for each in self.students if each not in but]
        self.send(*(self.event("submission", each, hour=hour, assessment=name) for each in own))

    def standings(self):
        with self.database.reading() as connection:
            return listings.students(connection)

    def standing(self, student):
        return next((row for row in self.standings() if row["student"] == student), None)

    def alerts(self):
        with self.database.reading() as connection:
            alerts = listings.alerts(connection, self.days)
        return [
            alert | {"day": (date.fromisoformat(alert["time"][:10]) - START).days}
            for alert in alerts
        ]

    def alerted(self):
        return [alert["student"] for alert in self.alerts()]

    def outbox(self):
        with self.database.reading() as connection:
            unsent = listings.unsent(connection, self.days, "tutors", range(self.log.partitions))
        return [alert["student"] for alert in unsent]

    def scores(self):
        """Risk at each close, by (course, day, student)."""
        scores = {}
        for course in self.checkpoints.course_names():
            names = stored_students(self.checkpoints.course(course).facts)
            for closed in self.checkpoints.scores(course):
                for row, risk, *_ in unpack_scores(closed.scores).tolist():
                    scores[course, closed.day - START.toordinal(), names[row]] = risk
        return scores

    def backfill(self, events, through, now=None):
        """As `ingest` does: the events, then a close for each course."""
        self.now = at(through + 1 if now is None else now, 12).timestamp()
        courses = sorted({event["course"] for event in events if "course" in event})
        self.publish(events, "file")
        self.send(
            *(self.event("close", course=each, through=on(through)) for each in courses),
            source="clock",
        )
