"""Pages and reports say what is true of a student now, and no more than is known."""

import re

import pytest

from earlybell.intake.files import Receipt
from earlybell.store.cases.enrolments import find_enrolments
from earlybell.store.people.scope import OPERATOR
from earlybell.store.schema.core import standings
from earlybell.web.classroom import Classroom
from earlybell.web.report import Sources, course_report
from tests.campus import COURSE, Campus
from tests.cli.test_files_as_they_come import Shell
from tests.intake.samples import save
from tests.web.test_coursework import markbook, marks, pages, submissions


@pytest.fixture
def campus(tmp_path):
    campus = Campus(tmp_path).open_course(size=20)
    campus.study(days=10)
    return campus


@pytest.fixture
def report(tmp_path):
    def of(*lines):
        page = Shell(tmp_path / "data").report(f"{save(tmp_path, 'sheet.csv', *lines)} --course C")
        return words(page)

    return of


def words(page):
    return " ".join(re.sub(r"<[^>]*>", " ", page.partition("<main")[2]).split())


def concerns(campus, student):
    with campus.database.reading() as connection:
        (own,) = find_enrolments(connection, OPERATOR, standings.c.student == student)
    return Classroom(COURSE, campus.days, campus.checkpoints, campus.now).concerns(own)


def test_a_report_gives_a_silence_as_long_as_it_now_is(campus):
    campus.study(days=30, absent=["s03"])
    (alert,) = campus.alerts()
    (now,) = concerns(campus, "s03")
    assert now.startswith("stopped: no activity for 31 days")  # Their last day was a day off.
    assert [now] != alert["reasons"]
    sources = Sources([], Receipt(), [])
    page = course_report(campus.database, campus.days, COURSE, campus.now, 0, sources)
    assert now.capitalize() in words(page)


def test_one_who_came_back_today_is_not_said_to_have_stopped(campus):
    campus.study(days=20, absent=["s03"])
    assert concerns(campus, "s03")
    campus.wait(hours=13)
    campus.send(campus.event("activity", "s03"))
    assert concerns(campus, "s03") == []


def test_nobody_is_said_to_have_stopped_once_the_course_has_ended(tmp_path):
    campus = Campus(tmp_path).open_course(size=20, weeks=4)
    campus.study(days=5)
    campus.study(days=20, absent=["s03"])
    assert concerns(campus, "s03")
    campus.study(days=6, absent=["s03"])
    assert concerns(campus, "s03") == []


def test_the_watch_list_has_reasons(campus):
    weak = campus.students[:6]
    for name in "Essay", "Test":
        campus.send(*marks(campus, name, but=weak))
        campus.send(*marks(campus, name, but=campus.students[6:], score=0.1))
    campus.study(days=1)
    watched = next(each for each in weak if each not in campus.alerted())
    course, student = pages(campus, watched)
    assert "Watch list Scored 10% in Test" in course
    assert "What stands out now Scored 10% in Test" in student


def test_a_late_joiner_is_not_shown_as_lacking_earlier_work(campus):
    campus.set_work("Essay", due=5)
    campus.send(*submissions(campus, "Essay", day=4), campus.event("enrolment", "late", hour=0))
    campus.study(days=1)
    assert [work.state for work in markbook(campus).work("late")] == ["due before they joined"]


def test_work_that_is_not_due_is_not_called_missing(campus):
    campus.set_work("Essay", due=40)
    campus.study(days=1)
    course, _ = pages(campus, "s03")
    assert "20 yet to hand in" in course and "not handed in" not in course


def test_a_report_names_each_mark_and_shows_no_made_up_id_or_activity(report):
    page = report("Name,Quiz 1,Essay", "Ida Moss,7,31", "Tom Reed,8,28")
    assert "Quiz 1: 7" in page and "Essay: 31" in page
    assert "name-" not in page and "Last active" not in page


def test_a_roster_alone_calls_nobody_low_risk(report):
    page = report("student,name", "S1,Ida Moss")
    assert "nothing can be said of anyone" in page and "Low" not in page


def test_a_blank_shows_while_marking_may_not_be_over(report):
    rows = (f"S{n},7,{'' if n < 3 else 30},{'' if n < 3 else 5}" for n in range(10))
    page = report("student,Quiz 1,Essay,Bonus quiz", *rows)
    assert (
        re.findall(r"Nothing yet for (\D+) ", page) == ["Essay"] * 3 and "Has no mark" not in page
    )
