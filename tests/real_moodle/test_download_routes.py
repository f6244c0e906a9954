"""The true values of the real site in ../shared, from what a teacher can download."""

import csv
import itertools
from contextlib import closing
from datetime import date
from types import SimpleNamespace

import pytest

from tests.intake.samples import read
from tests.real_moodle.downloaded import Downloaded

ACTIVE = {str(user) for user in range(5, 35)} - {"10", "11"}
NAMESAKES = {"12", "13"}
LAB = "Lab report (marks not released)"
PARTICIPANTS = "participants-BIO101.csv"
LOGS = "log-BIO101.csv", "log-SKL100.csv"
POINTS, PERCENT = (
    (f"grades-BIO101-{kind}.csv", f"grades-SKL100-{kind}.csv") for kind in ("default", "real-pct")
)
ROUTES = {
    "points": (*LOGS, *POINTS),
    "percentages": (*LOGS, *PERCENT),
    "points, with participants": (PARTICIPANTS, *POINTS, *LOGS),
    "percentages, with participants": (*LOGS, PARTICIPANTS, *PERCENT),
    "percentages, with participants, from the site's log": ("log-site.csv", PARTICIPANTS, *PERCENT),
}


@pytest.fixture(scope="module", params=ROUTES)
def route(request, shared, tmp_path_factory):
    with closing(Downloaded(tmp_path_factory.mktemp("school"), shared)) as school:
        school.take(*ROUTES[request.param])
        yield SimpleNamespace(
            school=school,
            books={course: school.markbook(course) for course in "23"},
            has_maxima="percentages" in request.param,
            # Only their groups tell the two Sam Lees' rows of the gradebook apart.
            unmarked=set() if "participants" in request.param else NAMESAKES,
        )


def truth(shared, name):
    with (shared / f"formats/moodle-4.3/truth-{name}.csv").open() as file:
        return list(csv.DictReader(file))


def work(route, student, course="2"):
    return {each.assessment: each for each in route.books[course].work(student)}


def missed(route, student, course="2"):
    return {title for title, _ in route.books[course].missed(student)}


def test_the_students_are_moodles_under_its_own_ids(route):
    students = route.school.standings_in()
    assert set(students) == ACTIVE | {"10", "11"}
    assert {id_ for id_, row in students.items() if row["enrolled"]} == ACTIVE
    assert set(route.school.standings_in("3")) == {"5", "6", *map(str, range(21, 35))}
    assert set(route.school.alerted()) <= ACTIVE


def test_each_students_clicks_are_counted_once(route, shared):
    students = {course: route.school.standings_in(course) for course in "23"}
    for row in truth(shared, "activity"):
        own = students[row["course"]][row["userid"]]
        assert (own["activity"], own["last_active"][:10]) == (
            *(int(row["own_actions"]), row["last"][:10]),
        ), row


def test_every_mark_and_total_is_moodles(route, shared):
    rows = [
        row
        for row in truth(shared, "grades")
        if row["userid"] in ACTIVE - route.unmarked and row["item"] != "Safety sign-off"
    ]
    assert len(rows) > 200
    for row in rows:
        course, student, item = row["course"], row["userid"], row["item"]
        own = work(route, student, course).get(item)
        shown = route.books[course].total(student) if item == "Course total" else own and own.mark
        if not row["finalgrade"]:
            assert shown is None, row
        elif route.has_maxima:
            percent = 100 * float(row["finalgrade"]) / float(row["own_max"])
            assert float(shown.removesuffix("%")) == pytest.approx(percent, abs=0.51), row
        else:
            assert float(shown) == float(row["finalgrade"]), row


def test_those_who_never_came_stopped_or_missed_work_have_cases(route):
    school = route.school
    assert "never started" in school.alerts_of("5")[0]["reasons"][0]
    assert "never started" in school.alerts_of("5", "3")[0]["reasons"][0]
    assert "stopped" in school.alerts_of("6")[0]["reasons"][0]
    assert "has not handed in" in " ".join(school.alerts_of("8")[0]["reasons"])
    assert school.alerts_of("9")
    assert {school.standings_in()[id_]["band"] for id_ in "568"} == {"high"}
    assert route.books["2"].total("5") is None


def test_they_are_raised_within_two_weeks_of_the_evidence(route):
    """No download has a deadline. A gradebook's marks are known from the day that it was saved."""
    evidence = {"5": "2026-10-19", "6": "2026-11-19", "8": "2026-11-06", "9": "2027-01-04"}
    for student, since in evidence.items():
        # Student 9 is also raised for coming rarely, before their marks are known.
        alerts = [each for each in route.school.alerts_of(student) if each["kind"] != "fading"]
        first = min(alert["time"][:10] for alert in alerts)
        assert 0 <= (date.fromisoformat(first) - date.fromisoformat(since)).days <= 14, student


def test_missed_work_is_what_was_missed(route):
    found = {id_: own for id_ in ACTIVE if (own := missed(route, id_))}
    assert found == {
        "5": {"Safety sign-off", "Essay 1", "Quiz 1", "In-class test", "Essay 2", LAB},
        "6": {"Quiz 1", "In-class test", "Essay 2", LAB},
        "8": {"Essay 1", "Quiz 1", "Essay 2", LAB},
        "16": {"Essay 2"},
        "17": {"Essay 2"},
    }, "15 joined after Essay 1, and 18 has an extension"
    assert missed(route, "6", "3") == missed(route, "34", "3") == {"Portfolio"}


def test_nobody_is_alerted_before_joining_after_leaving_or_for_an_unreleased_mark(route):
    for student in "10", "11", "12", "13", "15", "18", "21":
        assert route.school.alerts_of(student) == [], student
    assert (work(route, "21")[LAB].state, work(route, "21")[LAB].mark) == ("handed in", None)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_one_download_at_a_time_gives_the_same_students(order, shared, tmp_path):
    with closing(Downloaded(tmp_path, shared)) as school:
        for at in order:
            school.take((LOGS[0], PERCENT[0], PARTICIPANTS)[at], courses=("2",))
        students = school.standings_in()
        assert set(students) == ACTIVE | {"10", "11"}
        assert {id_ for id_, row in students.items() if row["enrolled"]} == ACTIVE


def test_namesakes_are_not_doubled_by_a_log_that_comes_after_the_gradebook(shared, tmp_path):
    with closing(Downloaded(tmp_path, shared)) as school:
        for name in PERCENT[0], LOGS[0]:
            school.take(name, courses=("2",))
        assert set(school.standings_in()) == ACTIVE | {"10", "11"}


@pytest.mark.parametrize("gradebook, pass_mark", [(POINTS[1], 80), (PERCENT[1], 40)])
def test_the_finished_courses_outcomes(gradebook, pass_mark, shared):
    folder = shared / "formats/moodle-4.3/downloads"
    outcomes = read(folder / LOGS[1], folder / gradebook, pass_mark=pass_mark).of("outcome")
    assert len(outcomes) == 16
    assert {each.student for each in outcomes if not each.passed} == {"5", "6", "33", "34"}


@pytest.mark.parametrize("name", ["log-BIO101.json", "log-BIO101.xlsx", "log-BIO101.ods"])
def test_each_format_of_the_log_gives_the_same_events(name, shared):
    folder = shared / "formats/moodle-4.3/downloads"
    clean, other = ({each.id for each in read(folder / own).events} for own in (LOGS[0], name))
    assert other == clean and len(clean) > 3000
