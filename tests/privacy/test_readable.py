"""The page for the student has words for all that an export can hold."""

import pytest

from earlybell.days import Days
from earlybell.privacy.person import BY_ALERT, BY_STUDENT
from earlybell.privacy.remembered import remembered_in_words
from earlybell.privacy.wording import ACTIONS, HEADINGS, PARTS
from earlybell.store.cases.casework import Action
from earlybell.store.schema.core import cases, outbox, standings, withheld
from earlybell.web.reports.student import student_file
from tests.evaluation.pages import words_of

DAYS = Days("Europe/London")


def test_every_table_column_and_step_has_its_words():
    tables = standings, cases, outbox, withheld, *BY_STUDENT, *BY_ALERT
    assert [
        (table.name, column.name)
        for table in tables
        for column in table.c
        if column.name not in HEADINGS | PARTS[table.name].headings
    ] == []
    for table in tables:  # Or one column would hide another.
        words = HEADINGS | PARTS[table.name].headings
        assert len({words[column.name] for column in table.c}) == len(table.c)
    assert set(ACTIONS) == set(Action)


@pytest.mark.parametrize(
    "topic, item, value, words",
    [
        ("outcome", "", "True 0.595 None", "passed, with 59.5%"),
        ("outcome", "", "False None None", "did not pass"),
        ("total", "", "None 41.0", "41 points"),
        ("mark", "Essay", "0.700000", "Essay, 70%"),
        ("mark", "Essay", "unconfirmed points 7.5", "Essay, 7.5 points, unconfirmed"),
        ("mark", "Essay", "withheld", "Essay, hidden or taken back"),
        ("due", "Lab", "1751364000.0 None False False True", "Lab, due 1 Jul 2025, 11:00, excused"),
        ("enrolment", "", "in 5f2a student", "enrolled, student"),
        ("attendance", "1751364000 Lab A", "late", "late, class of 1 Jul 2025, 11:00, Lab A"),
    ],
)
def test_what_the_readers_remember_is_put_in_words(topic, item, value, words):
    row = {"topic": topic, "course": "C", "student": "s", "item": item, "value": value, "time": 0}
    assert remembered_in_words(row, DAYS)["details"] == words


def test_a_part_with_no_words_is_still_shown_and_text_stays_text():
    course = {"course": "LAW", "not_included": "It is damaged."}
    held = {"ids": ["s1"], "new_table": [{"new_column": "<b>x</b>"}], "courses": [course]}
    page = student_file(held, DAYS, 0)
    assert "<b>x" not in page
    assert "New table New column <b>x</b>" in words_of(page) and "It is damaged." in page
