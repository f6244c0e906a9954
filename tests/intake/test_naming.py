"""Enrolling an id on a course does not show its tutors what another course's roster gave."""

import pytest

from earlybell.events import Enrolment
from earlybell.intake.receiver import Receiver
from earlybell.producers.chunks import Chunk, Sighting
from earlybell.store.cases.casework import find_cases
from earlybell.store.cases.deliveries import Queue
from earlybell.store.cases.enrolments import find_enrolments
from earlybell.store.engine.database import put
from earlybell.store.intake.sources import Source
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import cases, outbox, standings
from earlybell.web.search import Directory
from tests.campus import at

HEADER = "course,student,name,email,role,personal_tutor,moodle_id"
KNOWN, UNKNOWN = ("Lou Law", "lou@example.edu"), (None, None)


@pytest.fixture
def school(school):
    rows = "BIO,b1,Bea Bell,,,,", "BIO,bio,,,tutor,,", "LAW,l1,Lou Law,lou@example.edu,,adviser,58"
    school.ingest(school.save("roster.csv", HEADER, *rows))
    post(school, events=[Enrolment(id="1", time=at(0), course="BIO", student="58")])
    with school.database.writing() as connection:
        put(connection, cases, [("case", "BIO", "l1", 1, 1, 0.5, "", "[]", "", *[None] * 5)])
    return school


def post(school, **chunk):
    Receiver(school.workspace).receive([(Source("lab", "", 0, None), Chunk(**chunk))])
    school.catch_up()


def shown(school, tutor):
    viewer, in_bio = Viewer(tutor, tutor, tutor == "admin"), standings.c.course == "BIO"
    with school.database.reading() as connection:
        (found,) = find_enrolments(connection, viewer, in_bio, standings.c.student == "l1")
        assert [case.name for case in find_cases(connection, viewer)] == [found.name]
        named = Directory(connection).matching(connection, viewer, ["l1"], "lou")
        assert bool(named) == bool(found.name)
    return found.name, found.email


def test_a_sources_enrolment_shows_the_id_alone_until_a_roster_agrees(school):
    assert [shown(school, who) for who in ("bio", "adviser", "admin")] == [UNKNOWN, KNOWN, KNOWN]
    with school.database.writing() as connection:
        put(connection, outbox, [("mail", "case", 0)])
        (queue := Queue("mail", "")).schedule_new(connection, 0)
        assert [case.name for case in queue.due(connection, 1)] == [None]
    school.ingest(school.save("roster.csv", "course,student", "BIO,l1"))
    assert shown(school, "bio") == KNOWN


@pytest.mark.parametrize(("name", "right"), [("A Guess", UNKNOWN), ("Law, Lou", KNOWN)])
def test_a_platform_that_knows_the_name_already_shows_it(school, name, right):
    post(school, sightings={Sighting("BIO", "58", name)})
    assert shown(school, "bio") == right
