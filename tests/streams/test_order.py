"""A closed day depends on its partition's log, and not on how far the others have got."""

import asyncio
import random

import pytest
from sqlalchemy import select

from earlybell.log.messages import Batch
from earlybell.store.schema.core import cases
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.identities import (
    alias_names,
    announce_forgotten,
    is_forgotten_everywhere,
    read_forgotten,
    read_in_flight,
    restore_in_flight,
)
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.runtime.worker import Worker
from tests.campus import Campus, at, on, starter
from tests.privacy.traces import traces

PARTITIONS, DAYS = 3, 18
STUDENTS = [f"student-{number:02d}" for number in range(12)]


def courses_in(campus, partition, count):
    names = (f"C{number}" for number in range(100))
    return [name for name in names if campus.log.partition_of(name) == partition][:count]


def close(campus, courses, day):
    campus.now = at(day + 1, 2).timestamp()
    campus.publish([campus.event("close", course=c, through=on(day)) for c in courses], "clock")


def forget(campus, student):
    with campus.database.reading() as connection:
        return campus.event("forget", hashes=[read_forgotten(connection).hash(student)])


def write_term(campus, seed):
    """Fills the log. Each partition has a course, and a second id that may be joined to it."""
    rng, clicks, amendments = random.Random(seed), [], []
    pairs = [courses_in(campus, number, 2) for number in range(PARTITIONS)]
    courses = [name for pair in pairs for name in pair]
    for course in courses:
        campus.publish([campus.event("course", day=-5, course=course, start=on(0), end=on(90))])
        campus.publish([campus.event("enrolment", each, -5, course=course) for each in STUDENTS])

    def amend(day):
        student, (listed, other) = rng.choice(STUDENTS), rng.choice(pairs)
        login, hour = f"login-{rng.choice(STUDENTS[:3])}", rng.randrange(24)
        targets = [click["id"] for click in clicks if click["student"] == student][-30:]
        targets.append(f"{rng.choice(courses)} {student} {day + 1}")  # Yet to come.
        source = rng.choice([{}, {"source": "lms"}, {"source": "another"}])
        choices = [
            (4, [campus.event("void", target=each, **source) for each in targets]),
            (4, [campus.event("alias", None, day, hour, name=login[6:], ids=[login])]),
            (1, [campus.event("alias", None, day, hour, name=student, ids=[login])]),
            (2, [campus.event("alias", None, day, hour, name=login, ids=[])]),
            (0.5, [campus.event("alias", None, day, hour, of="course", name=listed, ids=[other])]),
            (1, [campus.event("alias", None, day, hour, of="course", name=other, ids=[])]),
            (0.4, [forget(campus, student)]),
            (2, rng.choice(amendments or [[]])),  # Sent again.
        ]
        amendments.extend(rng.choices([c for _, c in choices], [weight for weight, _ in choices]))
        campus.publish(amendments[-1])

    for day in range(DAYS):
        today = [
            campus.event("activity", f"login-{each}" if number < 3 else each, day, course=course)
            | {"id": f"{course} {each} {day}", "count": rng.randint(1, 9)}
            for course in courses
            for number, each in enumerate(STUDENTS)
            if rng.random() < 0.7
        ]
        clicks += today
        campus.publish(today)
        for _ in range(rng.randrange(4)):
            amend(day)
        close(campus, courses, day)


def advance(campus, worker, number, messages):
    own, offset = campus.log.messages[number], worker.partitions[number].partition.offset
    asyncio.run(worker.consume(Batch(number, offset, own[offset : offset + messages], len(own))))


def run_in_step(campus):
    """The reference: no partition is ever more than one message ahead."""
    for _ in range(max(map(len, campus.log.messages))):
        for number in campus.worker.partitions:
            advance(campus, campus.worker, number, 1)
    campus.process()


def run_shuffled(campus, seed):
    """Two workers, which trade partitions, save at odd moments and are killed."""
    rng = random.Random(seed)

    def start():
        rules = Rules(campus.days, starter(), Policy())
        checkpoints = Checkpoints(campus.database)
        return Worker(campus.log, checkpoints, rules, ["tutors"], lambda: campus.now)

    workers, speeds = [start(), start()], rng.sample([1, 3, 12], PARTITIONS)
    owners = [0] * PARTITIONS
    for step in range(45):
        (number,) = rng.choices(range(PARTITIONS), speeds)
        if not step or rng.random() < 0.25:
            owners[rng.randrange(PARTITIONS)] = rng.randrange(2)
            for worker in workers:
                worker.writes.collect(leave=0)
            if rng.random() < 0.4:
                workers[rng.randrange(2)] = start()
            for index, worker in enumerate(workers):
                worker.assign([each for each, owner in enumerate(owners) if owner == index])
        advance(campus, worker := workers[owners[number]], number, rng.choice([1, 2, 5, 15]))
        if rng.random() < 0.3:
            worker.save_all()
    for worker in workers:
        worker.writes.collect(leave=0)
    campus.restart()
    campus.process()


def decisions(campus):
    with campus.database.reading() as connection:
        columns = cases.c.id, cases.c.course, cases.c.student, cases.c.day, cases.c.closed_because
        raised = connection.execute(select(*columns).order_by(cases.c.id)).all()
        return raised, alias_names(connection), alias_names(connection, "course")


def assert_same(campus, reference):
    scores, wanted = campus.scores(), reference.scores()
    assert not scores.keys() ^ wanted.keys()
    assert max(abs(scores[each] - risk) for each, risk in wanted.items()) < 1e-6
    assert decisions(campus) == decisions(reference)


@pytest.mark.parametrize("seed", range(4))
def test_closed_days_are_the_same_in_any_order_of_partitions_and_workers(tmp_path, seed):
    reference, shuffled = (Campus(tmp_path / name, PARTITIONS) for name in ("one", "other"))
    for campus in reference, shuffled:
        write_term(campus, seed)
    run_in_step(reference)
    run_shuffled(shuffled, seed)
    assert len(reference.scores()) > 400 and reference.alerts()
    assert_same(shuffled, reference)


@pytest.mark.parametrize(
    "steps", ["join part", "join close part join", "forget join", "join close forget part join"]
)
def test_joins_that_are_fetched_together_end_as_if_fetched_one_by_one(tmp_path, steps):
    reference, together = (Campus(tmp_path / name) for name in ("one", "other"))
    for campus in reference, together:
        campus.students, events = [f"student-{number:02d}" for number in range(40)], []
        for course, absent in ("A", []), ("B", ["student-01"]):
            events.append(campus.event("course", day=-5, course=course, start=on(0), end=on(90)))
            events += [campus.event("enrolment", s, -5, course=course) for s in campus.students]
            for day in range(15):
                events += campus.clicks(day, absent, course=course)
        campus.now = at(15).timestamp()
        campus.publish(events)
        close(campus, "AB", 14)
        campus.process()
        assert "student-01" in campus.alerted()
        records = {
            "join": campus.event("alias", of="course", name="A", ids=["B"]),
            "part": campus.event("alias", of="course", name="B", ids=[]),
            "close": campus.event("close", course="A", through=on(14)),
            "forget": forget(campus, "student-01"),
        }
        for step in steps.split():
            campus.publish([records[step]])
    run_in_step(reference)
    together.process()
    assert ("student-01" in together.alerted()) == ("forget" not in steps)
    assert_same(together, reference)


@pytest.fixture
def campus(place):
    campus = Campus(place, partitions=2)
    campus.wait(hours=13)
    return campus


def activity(campus):
    campus.worker.settle()
    return {row["student"]: row["activity"] for row in campus.standings()}


@pytest.mark.parametrize("is_restarted", [False, True], ids=["in memory", "read back"])
def test_a_partition_that_lags_knows_nothing_that_it_has_not_come_to(campus, is_restarted):
    (course,) = courses_in(campus, 1, 1)
    campus.send(campus.event("alias", hour=1, name="anna", ids=["login", "ghost-login"]))
    campus.send(campus.event("alias", hour=2, name="ghost", ids=["ghost-login"]))
    clicks = [
        campus.event("activity", each, course=course) for each in ("ben", "login", "ghost-login")
    ]
    campus.publish(clicks)
    campus.publish([campus.event("void", target=clicks[0]["id"]), forget(campus, "ghost")])
    campus.publish([campus.event("alias", name="carl", ids=["login"])])
    advance(campus, campus.worker, 0, 10)
    campus.worker.save_all()
    with campus.database.reading() as connection:
        assert alias_names(connection) == {"login": "carl"}  # Readers have the latest.
    if is_restarted:
        campus.restart()

    advance(campus, campus.worker, 1, 1)
    assert activity(campus) == {"ben": 1, "anna": 1, "ghost": 1}
    campus.process()
    assert {each: count for each, count in activity(campus).items() if count} == {"carl": 1}
    assert campus.database.scrub()
    assert not traces(campus.database.place, ["ghost"])


def test_what_every_partition_has_read_is_held_once(campus):
    campus.publish([campus.event("void", target="x"), campus.event("alias", name="a", ids=["b"])])
    advance(campus, campus.worker, 0, 1)
    campus.worker.save_all()
    with campus.database.reading() as connection:
        assert len(read_in_flight(connection)) == 3
    campus.process()
    one, other = (
        each.partition.loaded.archive.identities for each in campus.worker.partitions.values()
    )
    assert one.facts is other.facts
    assert not any(kind.in_flight for kind in one.facts.kinds.values())
    with campus.database.reading() as connection:
        assert read_in_flight(connection) == []


def test_an_erasure_is_not_done_until_the_last_partition_has_read_it(campus):
    (course,) = courses_in(campus, 1, 1)
    campus.publish([campus.event("activity", "ghost", course=course)])
    campus.publish([record := forget(campus, "ghost")])
    with campus.database.writing() as connection:
        announce_forgotten(connection, record["hashes"])
    campus.restart()
    for number, seen, is_done in (0, {}, False), (1, {"ghost": 1}, False), (1, {}, True):
        advance(campus, campus.worker, number, 1)
        assert activity(campus) == seen
        with campus.database.reading() as connection:
            assert is_forgotten_everywhere(connection, record["hashes"]) == is_done


def test_another_log_starts_from_the_latest_and_a_restore_from_all_but_the_forgotten(campus):
    campus.send(campus.event("alias", name="ghost", ids=["ghost-login"]))
    campus.publish([forget(campus, "ghost"), campus.event("alias", name="a", ids=["b"])])
    advance(campus, campus.worker, 0, 1)
    campus.worker.save_all()
    with campus.database.reading() as connection:
        rows = read_in_flight(connection)

    def lagging():
        known = Checkpoints(campus.database).identities_of([1], {}, 2)[1]
        return known.name_of("student", "b"), known.name_of("student", "ghost-login")

    assert lagging() == ("b", "ghost")
    campus.checkpoints.bind("another", adopt=True)
    assert lagging() == ("a", "ghost-login")
    with campus.database.writing() as connection:
        restore_in_flight(connection, rows)
    assert lagging() == ("b", "ghost-login")
