"""Retention, erasure and exports, while a course is set aside."""

from contextlib import closing

import pytest

from earlybell.privacy.erasure import forget_person
from earlybell.privacy.export import export_person
from earlybell.privacy.person import find_person
from earlybell.privacy.retention import apply_retention
from earlybell.store.engine.database import put
from earlybell.store.schema.core import fact_chunks
from earlybell.store.schema.people import people
from earlybell.streams.core import course
from earlybell.streams.core.history import history
from tests.campus import at
from tests.streams.test_set_aside import SILENT, Term, break_for_bad


@pytest.fixture
def term(tmp_path):
    with closing(Term(tmp_path)) as own:
        yield own.begin()


def test_retention_keeps_the_students_of_a_course_that_is_set_aside(term):
    term.send(term.event("enrolment", "late", course="BAD"))
    term.damage(fact_chunks.c.facts)
    term.publish(
        [
            term.event("enrolment", "late", course="GOOD"),
            *(term.event("enrolment", "held", course=name) for name in ("GOOD", "BAD")),
        ]
    )
    term.outlast_failures()
    with term.database.writing() as connection:
        put(connection, people, [(id_, id_, None) for id_ in ("held", "late")])
    assert apply_retention(term.workspace, 30, at(400).timestamp()) == ["GOOD"]
    assert term.status().set_aside[0].held_events == 1
    assert [row[0] for row in term.table("people")] == ["held", "late"]


def test_a_course_that_cannot_be_read_stops_neither_retention_nor_an_export(term, monkeypatch):
    break_for_bad(monkeypatch, history.History, "runs", lambda own: own)
    break_for_bad(monkeypatch, history.History, "_sizes", lambda own: own)
    held = {each["course"]: each for each in export_person(term.database, "student-01")["courses"]}
    assert "OverflowError" in held["BAD"]["not_included"] and held["GOOD"]["activity"]
    assert apply_retention(term.workspace, 30, at(400).timestamp()) == ["GOOD"]


def test_forgetting_reaches_the_cases_that_a_join_hands_to_it(term, monkeypatch):
    def mentions():
        return sum(SILENT in each.event for each in term.checkpoints.held_events("BAD"))

    term.teach(range(5, 13))
    with monkeypatch.context() as patch:
        break_for_bad(patch, course.Course, "save", lambda own, *_: own)
        term.teach(range(13, 14))
    term.publish([term.event("alias", day=14, of="course", name="BAD", ids=["GOOD"])])
    term.outlast_failures()
    assert mentions() == 2, "an enrolment and a case"
    with term.database.reading() as connection:
        person = find_person(connection, SILENT)
    forget_person(term.workspace, person)
    assert mentions() == 0
