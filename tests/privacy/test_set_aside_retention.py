"""Retention and exports, while a course is set aside."""

from contextlib import closing

import pytest

from earlybell.privacy.export import export_person
from earlybell.privacy.retention import apply_retention
from earlybell.store.database import put
from earlybell.store.schema.core import fact_chunks
from earlybell.store.schema.people import people
from earlybell.streams.history import course as history
from tests.campus import at
from tests.streams.test_set_aside import Term, break_for_bad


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
