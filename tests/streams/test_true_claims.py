"""Reasons give true spans of time, and nobody leaves a course's list on a thin guess."""

import pytest

from earlybell.privacy.export import export_person
from earlybell.store.cases.casework import find_cases
from earlybell.store.people.scope import OPERATOR
from earlybell.streams.core.alerts.caseload import Policy
from tests.campus import Campus, on
from tests.streams.test_timelines import Term


@pytest.fixture
def term(place):
    return Term(Campus(place, policy=Policy(floor=0.001, budget=0.5)), seed=1, scale=1)


def present_reasons(term, student):
    with term.campus.database.reading() as connection:
        found = find_cases(connection, OPERATOR)
    (case,) = [case for case in found if case.student == student and not case.closed]
    return case.reasons


def test_missed_tuesdays_are_not_more_days_than_have_passed(term):
    gone, *others = term.begin(30)
    term.visit([gone], [1, 8, 15, 22, 27], 1)  # The last is a Sunday.
    term.visit(others, range(1, 44, 7), 1)
    term.raised(43)
    assert present_reasons(term, gone)[0].startswith("stopped: no activity for 16 days")


def test_in_a_break_the_class_was_not_active_this_week(term):
    term.add("course", start=on(0), end=on(97), breaks=[{"start": on(28), "end": on(44)}])
    gone, *others = term.enrol(20)
    term.visit([gone], range(10), 1)
    term.visit(others, range(28), 0.8)
    term.raised(40)
    assert present_reasons(term, gone) == [
        "stopped: no activity for 18 days; most of the class was active lately"
    ]


def test_weekdays_are_not_given_as_the_last_28_days(term):
    rare, *others = term.begin(20)
    term.visit([rare], [2, 9, 21, 37], 1)
    term.visit(others, [day for day in range(40) if day % 7 < 5], 1)
    term.raised(39)
    assert present_reasons(term, rare) == [
        "active on 4 of the class's last 28 days of study; 28 is usual in this class"
    ]


@pytest.mark.parametrize(
    ("day", "besides"), [(33, ", apart from handing in work"), (37, ""), (5, "")]
)
def test_work_that_came_with_no_click_is_not_passed_over(term, day, besides):
    rare, *others = term.begin(20)
    term.visit([rare], [2, 9, 21, 37], 1)
    term.visit(others, range(40), 1)
    for student in others:
        term.add("submission", student, 5, assessment="Essay")
    term.add("submission", rare, day, assessment="Essay")
    term.raised(39)
    assert present_reasons(term, rare) == [
        f"active on 2 of the last 28 days{besides}; 28 is usual in this class"
    ]


def test_a_course_that_takes_students_all_year_has_no_earlier_term(term):
    students = []
    for joined in range(0, 160, 10):
        own = term.enrol(3, f"d{joined}-", joined)
        term.visit(own, range(joined, min(joined + 30, 161), 2), 1)
        students += own
    term.raised(160)
    assert {row["student"] for row in term.campus.standings()} == set(students)


def test_one_newcomer_in_the_holidays_is_not_a_new_term(term):
    students = term.enrol(20, day=0)
    term.visit(students, range(0, 80, 4), 1)
    term.visit(newcomer := term.enrol(1, "new", 108), [108, 110], 1)
    term.raised(110)
    assert {row["student"] for row in term.campus.standings()} == {*students, *newcomer}


def test_an_export_gives_the_time_at_which_a_case_was_first_shown(term):
    gone, *others = term.begin(20)
    term.visit(others, range(20), 0.8)
    term.raised(19)
    (handling,) = export_person(term.campus.database, gone)["handling"]
    assert handling["shown"].startswith(on(20))
