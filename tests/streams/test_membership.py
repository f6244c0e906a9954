"""Who is a student of a course, and from when until when."""

from datetime import timedelta

import pytest

from earlybell.streams.core.course import Course
from earlybell.training.outcomes import UNKNOWN, outcomes_of
from tests.campus import COURSE, START, at


@pytest.fixture
def store_kind():
    return "sqlite"


def term(campus, *more, days=20):
    campus.open_course(size=20)
    clicks = [click for day in range(days) for click in campus.clicks(day)]
    campus.backfill([*more, *clicks], through=days - 1)


@pytest.mark.parametrize(
    ("staff", "enrolment", "is_student"),
    [
        ({}, {}, False),
        ({}, {"role": "unknown"}, False),
        ({}, {"role": "student", "undated": True}, False),
        ({}, {"role": "student", "day": -9}, False),
        ({}, {"role": "student"}, True),
        ({"unconfirmed": True}, {"role": "unknown"}, False),
        ({"unconfirmed": True}, {"day": -9}, True),
        ({"unconfirmed": True}, {"role": "student", "day": -9}, True),
    ],
)
def test_staff_stay_staff(campus, staff, enrolment, is_student):
    said = campus.event("staff", "x", -7, **staff)
    term(campus, said, campus.event("enrolment", "x", **{"day": -2} | enrolment), days=2)
    assert (campus.standing("x") is not None) == is_student


def test_the_case_of_someone_found_to_be_staff_is_closed(campus):
    term(campus, campus.event("enrolment", "x", -2, role="unknown"))
    assert campus.alerted() == ["x"]
    campus.send(campus.event("staff", "x", -30))
    assert [alert["status"] for alert in campus.alerts()] == ["closed"]


@pytest.mark.parametrize("listed", [{"undated": True}, {}])
def test_nobody_has_never_started_before_joining(campus, listed):
    at_outset = campus.event("enrolment", "x", 0, 0, role="student", **listed)
    term(campus, at_outset, campus.event("enrolment", "x", 15, role="unknown"), days=30)
    assert [(alert["student"], alert["day"]) for alert in campus.alerts()] == [("x", 26)]


def test_a_list_of_the_class_does_not_bring_back_one_who_left(campus):
    listed = campus.event("enrolment", "x", 0, 0, role="student", undated=True)
    term(campus, campus.event("withdrawal", "x", -1), listed)
    assert (campus.standing("x")["status"], campus.alerts()) == ("withdrawn", [])


def test_a_suspension_is_no_silence(campus):
    steps = ("enrolment", -2), ("activity", 0), ("withdrawal", 1), ("enrolment", 18)
    term(campus, *(campus.event(kind, "x", day) for kind, day in steps))
    assert (campus.standing("x")["status"], campus.alerts()) == ("ok", [])


def test_an_open_ended_leave_excuses_everything(campus):
    leave = campus.event("leave", "x", -1, end="9999-12-31")
    work = campus.event("assessment", day=-1, assessment="Essay", due=at(5).isoformat())
    term(campus, campus.event("enrolment", "x", -2), leave, work)
    assert (campus.standing("x")["status"], campus.alerts()) == ("ok", [])


def test_outcomes_to_learn_from(campus):
    campus.open_course(size=8, weeks=2)
    passes = [campus.event("outcome", each, 13, passed=True) for each in campus.students[1:]]
    campus.backfill(
        [
            *passes,
            campus.event("outcome", "s00", 5, passed=True),
            campus.event("withdrawal", "s00", 6),  # Finished early.
            campus.event("withdrawal", "s01", 6),  # Suspended, with a total that would pass.
            campus.event("staff", "s02", 13),
            *(campus.event("withdrawal", each, 12) for each in campus.students[3:]),
        ],
        through=14,
    )
    history = Course(COURSE, campus.days, campus.checkpoints).history
    outcomes = outcomes_of(history, history.runs()[0])
    assert outcomes.last == (START + timedelta(13)).toordinal()
    bands = [outcomes.bands[history.students[each]] for each in campus.students]
    assert bands == [1, 0, UNKNOWN, 1, 1, 1, 1, 1]
