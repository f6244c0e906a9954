"""The list of people, and the search for them."""

import csv
import io
import re

import pytest
from sqlalchemy import insert, select, update

from earlybell.folding import folded
from earlybell.store.engine.database import put
from earlybell.store.people.accounts import grant
from earlybell.store.schema.core import aliases, standings
from earlybell.store.schema.intake import remembered
from earlybell.store.schema.people import people
from earlybell.store.schema.site import steps, viewings
from tests.campus import on
from tests.web.school import (
    ADMIN,
    ART,
    ART_ONLY,
    ART_TUTOR,
    BIO,
    BIO_ONLY,
    BIO_TUTOR,
    BOTH,
    MENTOR,
    Served,
)


def exported(visitor, **query):
    text = visitor.text("/students.csv", **query).removeprefix("\ufeff")
    return {row["student"]: row for row in csv.DictReader(io.StringIO(text))}


def listed(visitor, **query):
    return re.findall(r'href="/student\?id=([^"]+)"', visitor.text("/students", **query))


def change(served, student, course, /, **values):
    with served.database.writing() as connection:
        own = update(standings).filter_by(student=student, course=course)
        connection.execute(own.values(**values))


def copy_enrolment(served, student, course, /, **values):
    with served.database.writing() as connection:
        row = connection.execute(select(standings).filter_by(student=student, course=course)).one()
        connection.execute(insert(standings).values(row._asdict() | values))


def test_silence_everywhere_is_told_from_a_dropped_course(served):
    copy_enrolment(served, "a07", ART, student=BIO_ONLY)
    with served.database.writing() as connection:
        grant(connection, MENTOR, [], [BIO_ONLY, "b07"])
    adviser = served.signed_in(MENTOR)
    rows = exported(adviser)
    assert {id_: (row["silent_in"], row["current_courses"]) for id_, row in rows.items()} == {
        BOTH: ("2", "2"),
        BIO_ONLY: ("1", "2"),
        "b07": ("0", "1"),
    }
    assert rows[BOTH]["last_active"] < rows[BIO_ONLY]["last_active"]
    said = "Biology (open case, silent, missed work, deadline at risk) | Drawing"
    assert rows[BIO_ONLY]["courses"] == said
    assert rows[BIO_ONLY]["band"] in ("raised", "high") and rows["b07"]["band"] == "low"
    assert listed(adviser, only="all-silent") == [BOTH]
    assert listed(adviser, only="part-silent") == [BIO_ONLY]
    assert set(listed(adviser, only="alert")) == {BOTH, BIO_ONLY}
    assert listed(adviser, band="low") == ["b07"]
    words = adviser.words("/students")
    assert "Silent in every current course listed" in words
    assert "Silent in 1 of 2 courses, but active elsewhere" in words
    change(served, BIO_ONLY, ART, last_active=None)  # As in a course with no feed.
    assert set(listed(adviser, only="all-silent")) == {BOTH, BIO_ONLY}
    assert "Silent in 1 of 2 courses, and not active lately" in adviser.words("/students")
    assert "Everyone whom you tutor or advise is under My students" in adviser.words("/campus")


def test_past_withdrawn_and_roster_only_courses_give_no_band(served):
    copy_enrolment(served, BOTH, BIO, student="b07", course="OLD", as_of=700_000, risk=0.99)
    copy_enrolment(served, "b07", BIO, course="NEW", activity=0, last_active=None, risk=0.99)
    change(served, "b08", BIO, enrolled=False, risk=None)
    rows = exported(served.signed_in(ADMIN), q="b0")
    assert (rows["b07"]["band"], rows["b07"]["silent_in"]) == ("low", "0")
    assert "OLD (watch list, past)" in rows["b07"]["courses"]
    assert (rows["b08"]["band"], rows["b08"]["courses"]) == ("", "Biology (withdrawn)")


def test_someone_known_only_from_a_roster_has_no_band(school):
    new = {"course": "NEW"}
    school.send(
        school.event("course", day=0, start=on(0), end=on(97), **new),
        *(school.event("enrolment", f"new-{day}", day=day, **new) for day in (0, 1, 9, 15)),
    )
    school.wait(hours=0.01)
    with Served(school.database).running() as served:
        rows = exported(served.signed_in(ADMIN), q="new")
    assert [(row["band"], row["silent_in"]) for row in rows.values()] == [("", "0")] * 4


def test_a_row_holds_only_what_the_viewer_sees(served):
    change(served, BOTH, ART, risk=0.01, reasons=None, last_active=None, missed=0, next_deadline=0)
    step = {"student": BOTH, "case": served.case(BIO, BOTH).id, "action": "contacted"}
    served.signed_in(BIO_TUTOR).submit("/student/steps", **step)
    artist, adviser = served.signed_in(ART_TUTOR), served.signed_in(MENTOR)
    narrow, whole = exported(artist)[BOTH], exported(adviser)[BOTH]
    fields = "band", "silent_in", "last_active", "last_contact", "courses"
    assert [narrow[each] for each in fields] == [
        "low",
        "0",
        "",
        "",
        "Drawing (open case)",
    ]
    assert all(narrow[each] != whole[each] for each in fields)
    assert listed(artist, q="Bea") == listed(adviser, only="uncontacted") == []
    assert listed(artist, q="emile", only="uncontacted") == [BOTH]


def test_a_person_is_found_however_they_are_typed_and_after_their_case_closes(served):
    with served.database.writing() as connection:
        put(connection, people, [("old-1", "Søren O\u2019Néill-Strauß", "son@uni.example")])
        put(connection, aliases, [("student", id_, "b07", 0) for id_ in ("old-1", "lms:X99")])
        contact = {"course": BIO, "time": served.now, "tutor": BIO_TUTOR, "note": ""}
        connection.execute(insert(steps).values(student="old-1", action="contacted", **contact))
    tutor = served.signed_in(BIO_TUTOR)
    for text in (
        *("strauss, SOREN", "o'neill strauß", " Ne\u0301ill ", "SON@uni.example"),
        *("B07", "OLD-1", "lms:X99", "x99"),
    ):
        assert listed(tutor, q=text) == ["b07"], text
    assert exported(tutor, q="b07")["b07"]["last_contact"]
    for text in "%", "_", ",", "example", "soren smith":
        assert listed(tutor, q=text) == [], text
    tutor.submit("/student/steps", student=BOTH, case=served.case(BIO, BOTH).id, action="resolved")
    assert listed(tutor, q="twocourse emile") == [BOTH]
    assert tutor.get("/students", params={"q": "a\0"}).status_code == 422


def test_a_hidden_name_is_not_shown_searched_or_sorted_by(served):
    copy_enrolment(served, "b07", BIO, student="zz-1")
    with served.database.writing() as connection:
        put(connection, people, [("zz-1", "Aaron Secret", "secret@example.org")])
        put(connection, aliases, [("student", "secret@example.org", "zz-1", 0)])
        put(connection, remembered, [("enrolment", ART, "zz-1", "", "", 0)])
    tutor, head = served.signed_in(BIO_TUTOR), served.signed_in(ADMIN)
    for text in "aaron", "secret@example.org":
        assert listed(tutor, q=text) == [] and listed(head, q=text) == ["zz-1"]
    assert listed(tutor, q="zz-1") == ["zz-1"]
    assert "ecret" not in tutor.text("/students", q="zz") + tutor.text("/students.csv")
    assert [*exported(tutor, order="name")][-1] == "zz-1"


def test_the_pages_and_the_csv_agree_in_every_order_and_are_logged(served):
    head = served.signed_in(ADMIN)
    first = listed(head)
    with served.database.reading() as connection:
        assert sorted(connection.scalars(select(viewings.c.student))) == sorted(first)
    assert set(first[:3]) == {BOTH, BIO_ONLY, ART_ONLY}
    for order in "", "name", "active", "contact":
        paged = [id_ for at in (1, 2, 3) for id_ in listed(head, order=order, at=at)]
        assert paged == [*exported(head, order=order)] and len(paged) == 99
    assert [*exported(head, order="name")][-2:] == [BIO_ONLY, BOTH]
    assert head.get("/students?at=9").headers["location"] == "/students?at=3"
    with served.database.reading() as connection:
        assert len(connection.execute(select(viewings).filter_by(what="CSV export")).all()) == 99


@pytest.mark.parametrize(
    ("written", "typed"),
    [("Łukasz", "lukasz"), ("IŞIK Iş\u0131k", "isik isik"), ("Đặng", "dang"), ("Σοφός", "ΣΟΦΟΣ")],
)
def test_accents_and_case_are_ignored(written, typed):
    assert folded(written) == folded(typed)


def test_campus_puts_a_small_course_in_trouble_before_a_large_one(served):
    for course, size, high in ("SMALL", 6, 4), ("PAIR", 2, 1):
        for number in range(size):
            risk = 0.9 if number < high else 0.1
            copy_enrolment(served, "b07", BIO, course=course, student=f"n{number}", risk=risk)
    for number in range(4):
        change(served, f"b0{number}", BIO, risk=0.9)
    order = re.findall(r'href="/course\?id=(\w+)"', served.signed_in(ADMIN).text("/campus"))
    assert order == ["SMALL", BIO, "PAIR"]
