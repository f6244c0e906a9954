"""Whatever has come, and whenever a worker scored or saved, the standings show the history."""

import asyncio
import random

import pytest

from earlybell.log.messages import Batch
from earlybell.store.state.identities import read_forgotten
from tests.campus import Campus, at, on

COURSES = ["A", "B", "C", "D", "E"]
STUDENTS = [f"s{number}" for number in range(6)]
LOGINS = ["login-0", "login-1"]
STEPS = 120


class Traffic:
    """Publishes a little of everything. Classes grow, so their blocks of the risk table move."""

    def __init__(self, campus, seed):
        self.campus, self.draw, self.sent = campus, random.Random(seed), []
        campus.now = at(3).timestamp()
        for course in COURSES:
            dates = campus.event("course", day=-5, course=course, start=on(0), end=on(90))
            roster = [campus.event("enrolment", each, -5, course=course) for each in STUDENTS[:3]]
            campus.publish([dates] * (course != "E") + roster)

    def publish_some(self):
        campus, draw = self.campus, self.draw
        campus.now += draw.choice([60, 60, 4 * 3600])
        campus.day = int((campus.now - at(0, 0).timestamp()) // 86400)
        kinds = {self.clicks: 12, self.closes: 2, self.alias: 2, self.other: 3}
        (kind,) = draw.choices([*kinds], [*kinds.values()])
        campus.publish(kind(), draw.choice(["lms", "lms", "sis"]))

    def event(self, kind, student=None, days_ago=0, **fields):
        campus = self.campus
        return campus.event(kind, student, campus.day - days_ago, campus.hour, **fields)

    def clicks(self):
        draw = self.draw
        clicks = [
            self.event(
                "activity",
                draw.choice(STUDENTS + LOGINS),
                days_ago=draw.choice([0] * 12 + [1, 3]),
                course=draw.choice(COURSES),
                count=draw.randint(1, 9),
                feed=draw.choice([None] * 8 + ["log"] * 8 + ["xapi"]),
            )
            for _ in range(draw.randint(1, 6))
        ]
        self.sent += clicks
        return clicks

    def closes(self):
        through, courses = on(self.campus.day - 1), self.draw.sample(COURSES, 4)
        return [self.event("close", course=course, through=through) for course in courses]

    def alias(self):
        login, student = self.draw.choice(LOGINS), self.draw.choice(STUDENTS)
        joined, parted = {"name": student, "ids": [login]}, {"name": login, "ids": []}
        return [self.event("alias", **self.draw.choice([joined, parted]))]

    def other(self):
        draw, student = self.draw, self.draw.choice(STUDENTS)
        own, earlier = {"course": draw.choice(COURSES)}, draw.choice(self.sent or self.clicks())
        with self.campus.database.reading() as connection:
            hashes = [read_forgotten(connection).hash(STUDENTS[-1])]
        choices = [
            earlier,
            self.event("void", target=earlier["id"]),
            self.event("void", target=earlier["id"], source="lms"),
            self.event("mark", student, assessment="Essay", score=draw.random(), **own),
            self.event("withdrawal", student, **own),
            self.event("enrolment", student, **own),
            self.event("alias", of="course", name="A", ids=["B"]),
            self.event("alias", of="course", name="B", ids=[]),
            self.event("forget", hashes=hashes),
        ]
        return [draw.choice(choices)]


def work_a_little(campus, draw):
    """Some of one partition's messages, and perhaps a tick or a checkpoint."""
    number = draw.randrange(campus.log.partitions)
    own, offset = campus.log.messages[number], campus.worker.partitions[number].partition.offset
    messages = own[offset : offset + draw.choice([1, 5, 50])]
    asyncio.run(campus.worker.consume(Batch(number, offset, messages, len(own))))
    draw.choice([campus.tick, campus.tick, campus.worker.save_all, lambda: None])()


def listed(campus):
    return {
        (row["course"], row["student"]): (row["activity"], row["last_active"])
        for row in campus.standings()
    }


def listed_afresh(campus):
    """By a new worker, which is made to score every course from what is stored."""
    campus.restart()
    for name in campus.checkpoints.course_names():
        loaded = campus.worker.partitions[campus.log.partition_of(name)].partition.loaded
        loaded.changed(loaded.open(name))
    campus.process()
    return listed(campus)


@pytest.mark.parametrize("seed", range(12, 16))
def test_standings_equal_those_of_a_worker_that_starts_afresh(tmp_path, seed):
    campus, draw = Campus(tmp_path, partitions=2), random.Random(seed)
    traffic = Traffic(campus, seed)
    for step in range(1, STEPS + 1):
        traffic.publish_some()
        work_a_little(campus, draw)
        if step % 30 == 0:
            campus.process()
            kept = listed(campus)
            assert kept == listed_afresh(campus)
    assert sum(activity for activity, _ in kept.values()) > 500
