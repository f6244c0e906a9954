"""export-student, forget and retention: on SQLite with a real journal, and on PostgreSQL."""

import json
import re
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from earlybell.events import Activity, Rejection
from earlybell.privacy.erasure import forget_person, scrub
from earlybell.privacy.export import export_person
from earlybell.privacy.person import BY_ALERT, BY_STUDENT, find_person, mention_of
from earlybell.privacy.retention import apply_retention, expired_courses
from earlybell.privacy.wording import PARTS
from earlybell.producers.publisher import publish
from earlybell.settings import Settings
from earlybell.store.engine.database import Database, put
from earlybell.store.intake.rejections import keep_aside
from earlybell.store.people.units import UnitGrant, add_unit_grants, place, read_unit_grants
from earlybell.store.schema.core import metadata
from earlybell.store.schema.people import course_titles, people
from earlybell.store.schema.structure import placements
from earlybell.units import Place, Unit
from earlybell.workspace import Workspace
from tests.evaluation.pages import words_of
from tests.intake.school import School
from tests.outreach.receivers import Mailbox
from tests.privacy.quiet import EMAIL, MARKS, NAME, OTHER_ID, ROSTER, fill, history, ingest
from tests.privacy.traces import traces
from tests.programs import eventually, setting_for
from tests.web.term import COURSE, QUIET, term


@pytest.fixture
def workspace(store_kind, place, earlybell):
    earlybell.settings |= setting_for(place)
    if store_kind == "sqlite":
        with Workspace(Settings(data=place, **Mailbox().settings)) as workspace:
            yield fill(workspace)
        return
    with closing(School(earlybell.folder, place)) as school:
        school.workspace.process_journal = school.catch_up
        yield fill(school.workspace, "tutors")


def test_no_table_with_a_student_or_an_alert_is_overlooked():
    holding = {
        name for name, table in metadata.tables.items() if {"student", "alert"} & {*table.c.keys()}
    }
    others = {"standings", "cases", "outbox", "remembered", "withheld"}
    assert holding == {table.name for table in (*BY_STUDENT, *BY_ALERT)} | others


def test_export_then_forget_then_nothing_brings_them_back(workspace, earlybell):
    held = json.loads(earlybell("export-student", OTHER_ID, "--page", "own.html").stdout)
    page = words_of((earlybell.folder / "own.html").read_text())
    assert [name for name in held.keys() - {"courses"} if PARTS[name].title not in page] == []
    for text in NAME, EMAIL, OTHER_ID, "LLB", "Wellbeing", "Region: Far Isles", f"{NAME},abc":
        assert text in page
    assert "Contacted you" in page and "We spoke about their health." in page
    worded = page.partition(PARTS["rejected_input"].title)[0]
    assert not re.search(r"\b(True|False|None|nan)\b|\d{4}-\d\d-\d\dT|[a-z]_[a-z]", worded)
    assert {QUIET, OTHER_ID} <= set(held["ids"])
    assert {*held} >= {"standings", "cases", "outbox", *(t.name for t in (*BY_STUDENT, *BY_ALERT))}
    assert held["people"] == [{"student": QUIET, "name": NAME, "email": EMAIL}]
    assert len(held["rejected_input"]) == 2 and "s01" not in json.dumps(held)
    own, other = held["courses"]
    clicks = [each for each in term() if each.get("student") == QUIET and "count" in each]
    assert sum(day["count"] for day in own["activity"]) == sum(each["count"] for each in clicks)
    assert other["activity"][0]["count"] == 1 and len(own["scores"]) >= 14
    assert {"fact": "attribute", "name": "region", "value": "Far Isles"}.items() <= next(
        each for each in own["facts"] if each["fact"] == "attribute"
    ).items()

    store, classmate = workspace.settings.store, export_person(workspace.database, "s02")
    earlybell("export-student", EMAIL)
    if not workspace.settings.database:  # There, the command needs a broker.
        assert "Nothing is held" in earlybell("forget", "mistyped", "--yes", status=1).stderr
        assert "Add --yes" in earlybell("forget", QUIET, status=1).stderr
    assert traces(store, MARKS) == set(MARKS)
    with workspace.database.reading() as connection:
        person = find_person(connection, OTHER_ID)
    forget_person(workspace, person)
    assert traces(store, [*MARKS, held["cases"][0]["id"], "Far Isles"]) == set()
    assert export_person(workspace.database, "s02")["courses"] == classmate["courses"]
    neighbour = export_person(workspace.database, "s01")
    assert neighbour["steps"][0]["note"] == "Lives with [erased]." and neighbour["rejected_input"]

    ingest(workspace, "events.jsonl", history())
    ingest(workspace, "roster.csv", ROSTER)
    click = Activity(id="z", time=datetime.now(UTC), course="NEW", student=OTHER_ID)
    publish(workspace.log, "lms", [click])
    workspace.process_journal()
    scrub(workspace)
    assert traces(store, MARKS) == set()
    assert "Nothing is held" in earlybell("export-student", QUIET, status=1).stderr


def test_retention_clears_only_what_is_past_its_period(workspace):
    now, year = time.time(), 365 * 86_400
    future = datetime.fromtimestamp(now + year, UTC).date().isoformat()
    still_running = [
        {"type": "course", "start": str(datetime.now(UTC).date()), "end": future},
        {"type": "enrolment", "student": "s01"},
    ]
    head = {"time": datetime.now(UTC).isoformat(), "course": "LONG"}
    lines = [json.dumps(head | {"id": each["type"]} | each) for each in still_running]
    ingest(workspace, "long.jsonl", "\n".join(lines))
    with workspace.database.writing() as connection:
        put(connection, course_titles, [(COURSE, "An old title")])
        put(connection, people, [("s01", "Stays Enrolled", None)])
        staying = {Place("year", "", "s01"), Place("group", "LONG", "s01")}
        going = (
            Place("year", "", QUIET),
            Place("group", COURSE, "s01"),
            Place("department", COURSE, ""),
        )
        place(connection, {at: ["1"] for at in (*staying, *going)})
        units = Unit("year", "1"), Unit("group", "1", "LONG"), Unit("group", "1", COURSE)
        add_unit_grants(connection, [UnitGrant("tutor", unit) for unit in units])
    assert expired_courses(workspace, 30, now) == []
    assert expired_courses(workspace, 30, now + 40 * 86_400) == ["OTHER"]
    assert apply_retention(workspace, 30, now + year) == [COURSE, "OTHER"]
    assert workspace.checkpoints.course_names() == ["LONG"]
    words = [*MARKS, "An old title", "Stays Enrolled"]
    assert traces(workspace.settings.store, words) == {"Stays Enrolled"}
    with workspace.database.reading() as connection:
        assert not any(connection.execute(select(table)).all() for table in BY_ALERT)
        own = placements.c
        assert set(connection.execute(select(own.kind, own.course, own.student))) == staying
        assert {each.unit for each in read_unit_grants(connection)} == set(units[:2])


def test_nothing_is_cleared_until_a_period_is_set(earlybell):
    assert "everything is kept" in earlybell("retention", "--yes", status=1).stderr


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=12))
def test_an_id_is_found_however_json_writes_it(student):
    for only_ascii in True, False:
        line = json.dumps({"student": student}, ensure_ascii=only_ascii)
        assert mention_of(frozenset([student])).search(line)


def test_an_id_is_not_found_inside_a_longer_one():
    named = mention_of(frozenset(["s1"]))
    assert [bool(named.search(text)) for text in ("s10", "as1", "user_s1,")] == [False, False, True]


def test_a_short_id_is_not_a_line_number(tmp_path):
    with Database(tmp_path).writing() as connection:
        keep_aside(connection, [Rejection("file", "marks.csv, line 3", "no mark", b"s9,abc")], 0)
        assert find_person(connection, "3").rejected_input(connection) == []
        assert len(find_person(connection, "s9").rejected_input(connection)) == 1


def test_a_small_number_is_a_students_id_only_where_a_field_says_so(tmp_path):
    own = b'{"student": 12}', b'{"userid":"12"}', b"The user with id '12' viewed", b'{"ID": "12"}'
    others = b'{"id":"12","student":"20","time":"2026-12-03T10:12:00Z","score":12}', b'{"user":123}'
    with Database(tmp_path).writing() as connection:
        keep_aside(
            connection, [Rejection("file", "marks", "bad", text) for text in own + others], 0
        )
        assert {kept.text for kept in find_person(connection, "12").rejected_input(connection)} == {
            *own
        }


def test_on_kafka_a_worker_does_the_erasing(on_kafka, place):
    on_kafka.settings |= setting_for(place)
    on_kafka.serve("worker")
    on_kafka("ingest", on_kafka.write("term.jsonl", term()))
    eventually(lambda: traces(place, [QUIET]) and on_kafka.rows("alerts"))
    assert "stay in Kafka" in on_kafka("forget", QUIET, "--yes").stderr
    assert traces(place, [QUIET, "s02"]) == {"s02"}
    assert on_kafka.data.exists() == (place == on_kafka.data)
