"""The true values of the real site in ../shared, by SQL, and by SQL with the plugin's feed.

"First release" is what that release's queries gave on the site, which must still be read.
"""

import shutil
from contextlib import closing
from datetime import date
from types import SimpleNamespace
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest

from earlybell.days import Days
from earlybell.intake.files import ingest_paths
from earlybell.intake.receiver import Receiver
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.formats.translation import Translation
from earlybell.store.intake.sources import Source
from earlybell.web.classroom import Classroom
from earlybell.web.gateway.bodies import read_statements
from tests.intake.samples import read
from tests.intake.school import School
from tests.intake.sight import sees
from tests.moodle_sql.site import Server, rows_of
from tests.real_moodle.rebuilt_site import NOW, rebuilt_site

ZONE = "Europe/London"
ACTIVE = {str(user) for user in range(5, 35)} - {"10", "11"}
LAB = "Lab report (marks not released)"


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "formats/moodle-4.3"


@pytest.fixture(scope="module")
def todays_export(folder, postgres, tmp_path_factory):
    server = Server("psql", url := postgres.new_database())
    server.load(rebuilt_site(folder))
    server.export(drop := tmp_path_factory.mktemp("drop"))
    postgres.drop_database(url)
    shutil.copy(folder / "sql/log.csv", drop)  # That query has not changed.
    return drop


def send(school, posts, options):
    source = Source("moodle", "", NOW, None)
    for post in posts:
        read_statements(post.read_bytes(), None, out := Translation(options, source.name))
        Receiver(school.workspace).receive([(source, out.chunk)])


@pytest.fixture(
    scope="module",
    params=["today", "today, with the feed", "first release", "first release, with the feed"],
)
def route(request, folder, tmp_path_factory):
    is_today, days = request.param.startswith("today"), Days(ZONE)
    drop = request.getfixturevalue("todays_export") if is_today else folder / "sql"
    options = ReadOptions(days, NOW, timezone=ZoneInfo(ZONE), full_roster=True)
    with patch("time.time", return_value=NOW):
        school = School(tmp_path_factory.mktemp("school"), timezone=ZONE)
        school.days = days
        school.restart()
        posts = sorted(folder.glob("xapi/*.json")) if "feed" in request.param else []
        send(school, posts[::2], options)  # The feed comes both before the export and after it.
        receipt = ingest_paths(school.workspace, [drop], options)
        send(school, posts[1::2], options)
        school.catch_up()
    with closing(school):
        assert not (receipt.rejected or receipt.failures)
        yield SimpleNamespace(
            is_today=is_today,
            drop=drop,
            school=school,
            books={each: Classroom(each, days, school.checkpoints, NOW).markbook for each in "23"},
        )


def standings(route, course="2"):
    return {row["student"]: row for row in route.school.standings() if row["course"] == course}


def work(route, student, title, course="2"):
    return next(each for each in route.books[course].work(student) if each.assessment == title)


def alerts(route, student):
    own = (each for each in route.school.alerts() if each["student"] == student)
    return [each for each in own if each["course"] == "2"]


def test_the_students_are_those_whom_moodle_has(route):
    assert {id_ for id_, row in standings(route).items() if row["enrolled"]} == ACTIVE
    assert len(standings(route, "3")) == 16
    assert not {"2", "3", "4"} & {*standings(route), *route.school.alerted()}


def test_each_students_clicks_are_counted_once(route, folder):
    for row in rows_of(folder / "truth-activity.csv"):
        own = standings(route, row["course"])[row["userid"]]
        assert (own["activity"], own["last_active"][:10]) == (
            *(int(row["own_actions"]), row["last"][:10]),
        ), row


def test_the_teacher_of_one_group_sees_only_that_group(route):
    (tom,) = (login for login, *_ in route.school.table("tutors") if "tom" in login)
    seen = {each for each in sees(route.school, tom) if each.startswith("2")}
    everyone = {f"2/{id_}" for id_ in standings(route)}
    group_a = {f"2/{id_}" for id_ in ACTIVE if int(id_) % 2}
    # The first release's roster has no groups.
    assert seen == {"2", *(group_a if route.is_today else everyone)}


def test_nobody_is_alerted_before_they_join_or_after_they_leave(route):
    assert all(alert["time"] >= "2026-11-16" for alert in alerts(route, "15"))
    for student in "10", "11":
        assert all(alert["time"] < "2026-11-26" for alert in alerts(route, student))


def test_those_in_trouble_are_alerted_and_an_unreleased_mark_raises_nothing(route):
    two_weeks_on = {"5": "2026-11-02", "6": "2026-12-03", "8": "2026-11-20", "9": "2026-11-27"}
    for student, day in two_weeks_on.items():
        assert alerts(route, student)[0]["time"][:10] <= day, student
    assert not alerts(route, "21")
    assert work(route, "21", LAB).mark is None


def test_missed_work_heeds_extensions_and_drafts(route):
    def missed(student):
        return {title for title, _ in route.books["2"].missed(student)}

    assert missed("8") == {"Essay 1", "Quiz 1", "Essay 2", LAB}
    assert missed("16") == missed("17") == {"Essay 2"}
    assert missed("7") == missed("18") == missed("15") == set()
    assert work(route, "7", "Essay 1").state == "handed in"
    assert work(route, "18", "Essay 2").due == date(2027, 1, 20).toordinal()
    assert work(route, "19", "Final project").due == date(2027, 2, 24).toordinal()
    if route.is_today:
        assert work(route, "17", "Final project").due == date(2027, 2, 12).toordinal()


def test_every_mark_and_total_is_moodles(route, folder):
    for row in rows_of(folder / "truth-grades.csv"):
        course, student, title = row["course"], row["userid"], row["item"]
        is_new = title in ("Course total", "In-class test")
        if student not in ACTIVE or title == "Safety sign-off" or (is_new and not route.is_today):
            continue
        grade = row["finalgrade"]
        true = f"{float(grade) / float(row['own_max']):.0%}" if grade else None
        if title == "Course total":
            assert route.books[course].total(student) == true, row
        else:
            assert work(route, student, title, course).mark == true, row


def test_the_finished_course_has_moodles_outcomes(route):
    outcomes = {each.student: each.passed for each in read(route.drop).of("outcome")}
    failed = {student for student, passed in outcomes.items() if not passed}
    assert failed == {"6", "33", "34"} | ({"5"} if route.is_today else set())
    assert len(outcomes) - len(failed) == 12
