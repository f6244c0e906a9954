"""Clear cases are raised in time, and nobody else is, whatever the course's size and rhythm."""

import random

import pytest

from tests.campus import on

SHAPES = [(1, 1), (2, 2)]  # A seed, and how many times the timeline's class size.


class Term:
    def __init__(self, campus, seed, scale):
        self.campus, self.random, self.scale, self.events = campus, random.Random(seed), scale, []

    def add(self, kind, student=None, day=-5, **fields):
        self.events.append(self.campus.event(kind, student, day, **fields))

    def enrol(self, size, prefix="s", day=-5):
        students = [f"{prefix}{number:03d}" for number in range(size * self.scale)]
        for student in students:
            self.add("enrolment", student, day)
        return students

    def begin(self, size, weeks=14):
        self.add("course", start=on(0), end=on(7 * weeks - 1))
        return self.enrol(size)

    def visit(self, students, days, rate):
        for day in days:
            for student in students:
                if self.random.random() < rate:
                    self.add("activity", student, day, count=self.random.randint(2, 9))

    def raised(self, through):
        """The day of each student's first alert."""
        self.campus.backfill(self.events, through)
        return {alert["student"]: alert["day"] for alert in reversed(self.campus.alerts())}

    def are_few(self, others, students):
        return len(others) <= 0.05 * len(students)


@pytest.fixture(params=SHAPES, ids=str)
def term(campus, request):
    return Term(campus, *request.param)


@pytest.mark.parametrize(
    "size, leavers, day, weeks, rate, within",
    [(20, 5, 10, 14, 0.55, 14), (100, 40, 14, 14, 0.55, 14), (30, 5, 12, 6, 0.7, 10)],
)
def test_all_who_stop_are_raised_in_time(term, size, leavers, day, weeks, rate, within):
    students = term.begin(size, weeks)
    gone = students[: leavers * term.scale]
    term.visit(students, range(day), rate)
    term.visit(students[len(gone) :], range(day, 41), rate)
    raised = term.raised(40)
    assert all(raised.get(student, 99) <= day + within for student in gone)
    assert term.are_few(raised.keys() - gone, students)
    cases = [each["status"] for each in term.campus.alerts() if each["student"] in gone]
    assert cases == ["open"] * len(gone)


def test_in_a_course_used_on_tuesdays_three_missed_weeks_are_clear(term):
    students = term.begin(30)
    gone = students[: 3 * term.scale]
    term.visit(students, range(1, 23, 7), 1)
    term.visit(students[len(gone) :], range(29, 60, 7), 0.93)
    assert term.raised(60) == dict.fromkeys(gone, 43)
    for alert in term.campus.alerts():
        assert alert["status"] == "open"
        assert alert["reasons"][0].startswith("stopped: no activity for 21 days")


def test_an_undeclared_break_is_noticed(term):
    students = term.begin(40)
    term.visit(students, [*range(28), *range(45, 56)], 0.7)
    term.visit(students[: 6 * term.scale], range(28, 45), 0.7)
    assert term.raised(55) == {}
    scores = term.campus.scores()
    assert max(risk for (_, day, _), risk in scores.items() if day == 44) < 0.7


@pytest.mark.parametrize("is_break", [True, False])
def test_the_first_days_of_an_undeclared_break_lengthen_no_silence(term, is_break):
    rare, *others = term.begin(40)
    term.visit(others, range(40), 0.5)
    term.visit([rare], range(1, 30, 3), 1)
    term.visit(others[: 6 * term.scale] if is_break else others, range(40, 46), 0.5)
    assert term.raised(45).get(rare) == (None if is_break else 42)


def test_fortnightly_visitors_are_not_raised_on_noise(term):
    students = term.begin(50)
    term.visit(students, range(84), 1 / 14)
    assert term.are_few(term.raised(83), students)


def test_in_a_self_paced_course_only_those_who_stop_part_way_are_raised(term):
    students = term.begin(30, weeks=26)
    gone = students[: 4 * term.scale]
    for unit in range(5):
        term.add("assessment", assessment=f"Unit {unit}")
    for student in students:
        pace, units = term.random.randint(3, 7), 2 if student in gone else 5
        term.visit([student], range(pace * units), 0.7)
        for unit in range(units):
            about = {"day": pace * (unit + 1), "assessment": f"Unit {unit}"}
            term.add("activity", student, about["day"])
            term.add("submission", student, **about)
            term.add("mark", student, **about, score=term.random.uniform(0.85, 0.95))
    assert sorted(term.raised(70)) == gone


def test_a_silent_students_case_closes_once_they_turn_out_to_have_finished(campus):
    term = Term(campus, seed=1, scale=1)
    students = term.begin(20, weeks=26)
    term.add("assessment", assessment="Unit")
    term.add("assessment", assessment="Extra")
    term.add("assessment", day=33, assessment="Extra", optional=True)
    term.visit(students[:1], range(11), 1)
    term.visit(students[1:], range(37), 0.8)
    term.add("submission", students[0], 10, assessment="Unit")
    assert term.raised(36).keys() == {students[0]}
    (case,) = campus.alerts()
    assert (case["kind"], case["closed"][:10]) == ("stopped", on(33))
    assert case["closed_because"] == "the student has finished the course's work"


@pytest.mark.parametrize("has_starts", [False, True])
def test_a_reused_course_raises_only_this_years_students(term, has_starts):
    for prefix, start in ("old", -364), ("new", 0):
        if has_starts:
            term.add("course", day=start - 5, start=on(start))
        students = term.enrol(20, prefix, start - 5)
        term.visit(students, range(start, start + 10), 0.7)
        term.visit(students[2 * (prefix == "new") :], range(start + 10, start + 28), 0.7)
    assert sorted(each for each, day in term.raised(27).items() if day >= -7) == students[:2]
    assert {row["student"] for row in term.campus.standings()} == set(students)


def test_a_healthy_class_known_by_its_gradebook_is_low(term):
    for student in (students := term.enrol(30, day=40)):
        for piece in range(4):
            score = term.random.uniform(0.6, 0.95)
            term.add("mark", student, 40, assessment=f"Essay {piece}", score=score)
    assert term.raised(40) == {}
    bands = [row["band"] for row in term.campus.standings()]
    assert bands.count("low") >= 0.9 * len(students)


def test_all_who_clearly_miss_work_are_raised_at_once(term):
    students = term.begin(30)
    gone = students[: 6 * term.scale]
    term.visit(students, range(25), 0.7)
    for due in 10, 20:
        term.add("assessment", assessment=f"Essay {due}", due=f"{on(due)}T17:00:00Z")
        for student in students[len(gone) :]:
            term.add("submission", student, due - 1, assessment=f"Essay {due}")
    raised = term.raised(24)
    assert sorted(raised) == gone and max(raised.values()) <= 20


@pytest.mark.parametrize("blanks, raised_on", [(3, 17), (9, None)])
def test_undated_work_is_missed_a_week_after_nearly_all_hand_it_in(term, blanks, raised_on):
    students = term.begin(30)
    behind = students[: blanks * term.scale]
    term.visit(students, range(25), 1)
    for student in students[len(behind) :]:
        term.add("submission", student, 10, assessment="Essay")
    assert term.raised(24) == (dict.fromkeys(behind, raised_on) if raised_on else {})
    for alert in term.campus.alerts():
        assert alert["reasons"] == ["has not handed in Essay; 90% of the class has"]


@pytest.mark.parametrize("log_through, is_missed", [(12, False), (17, True)])
def test_a_log_that_is_older_than_the_gradebook_misses_no_undated_work(
    term, log_through, is_missed
):
    """The rest may have handed the essay in since the log was downloaded."""
    students = term.begin(30)
    behind = students[: 3 * term.scale]
    term.visit(students, range(log_through + 1), 1)
    for student in students:
        term.add("mark", student, 24, assessment="Test", score=0.7)
        if student not in behind:
            term.add("submission", student, 10, assessment="Essay")
    assert sorted(term.raised(24)) == behind * is_missed


def test_submissions_that_go_on_after_the_clicks_end_show_undated_work_missed(term):
    students = term.begin(30)
    behind = students[: 3 * term.scale]
    term.visit(students, range(15), 1)
    for student in students[len(behind) :]:
        term.add("submission", student, 10, assessment="Essay")
    term.add("submission", students[-1], 20, assessment="Report")
    assert term.raised(24) == dict.fromkeys(behind, 20)


def test_undated_work_is_not_missed_by_one_whom_the_log_may_know_by_another_id(term):
    behind, unlinked, *others = students = term.begin(30)
    term.visit(students, range(25), 1)
    for student in students:
        term.add("mark", student, 8, assessment="Essay", score=0.7)
        if student != unlinked:
            term.add("submission", student, 5, assessment="Essay")
    for student in others:
        term.add("submission", student, 10, assessment="Report")
    assert list(term.raised(24)) == [behind]


@pytest.mark.parametrize("is_break", [False, True])
def test_the_first_days_of_an_undeclared_break_bring_no_never_started_nearer(term, is_break):
    others = term.begin(40)
    late, *_ = term.enrol(1, "late", 31)
    term.visit(others, range(40), 0.9)
    term.visit(others[: 6 * term.scale] if is_break else others, range(40, 46), 0.9)
    assert (late in term.raised(45)) != is_break
