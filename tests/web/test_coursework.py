"""What was done and what the mark is, as alerts, pages and the export tell it."""

import random
import re

import pytest

from earlybell.privacy.export import export_person
from earlybell.store.people.accounts import add_account
from earlybell.web.classroom import Classroom
from tests.campus import COURSE, Campus, at, on
from tests.web.school import ADMIN, Served


@pytest.fixture
def campus(tmp_path):
    """Twenty students, ten days into term."""
    campus = Campus(tmp_path).open_course(size=20)
    campus.wait(hours=10 * 24 + 12)
    campus.send(*(click for day in range(11) for click in campus.clicks(day)))
    return campus


def marks(campus, name, but=(), hour=1, kind="mark", **fields):
    fields = fields or ({"score": 0.7} if kind == "mark" else {})
    own = [each for each in campus.students if each not in but]
    return [campus.event(kind, each, hour=hour, assessment=name, **fields) for each in own]


def submissions(campus, name, but=(), **fields):
    return marks(campus, name, but, kind="submission", **fields)


def markbook(campus):
    return Classroom(COURSE, campus.days, campus.checkpoints, campus.now).markbook


def reasons(campus):
    return {alert["student"]: alert["reasons"] for alert in campus.alerts()}


def pages(campus, student, **query):
    """The words of the course's page and of a student's."""
    with campus.database.writing() as connection:
        add_account(connection, ADMIN, "Head", True)
    with Served(campus.database, now=campus.now).running() as served:
        admin = served.signed_in(ADMIN)
        return admin.words("/course", id=COURSE, **query), admin.words("/student", id=student)


def test_a_blank_among_marks_is_missed_work(campus):
    campus.send(*marks(campus, "Essay", but=["s03"]), *marks(campus, "Test", but=["s03"]))
    campus.study(days=1)
    assert reasons(campus) == {
        "s03": ["has no mark for Test; 95% of the class has one. Also with no mark: Essay"]
    }
    course, student = pages(campus, "s03")
    assert "2 Essay, Test" in course and "Test No mark 95%" in student


def test_marked_work_is_owed_though_no_submission_is_on_record(campus):
    campus.set_work("Essay", due=5)
    campus.send(*marks(campus, "Essay", but=["s03"]))
    campus.study(days=1)
    assert reasons(campus) == {
        "s03": ["has no mark for Essay (due 6 Sep); 95% of the class has one"]
    }
    assert markbook(campus).owing("Essay") == ["s03"]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("submission", {"student": "s03", "assessment": "Essay"}),
        ("assessment", {"student": "s03", "assessment": "Essay", "exempt": True}),
        ("assessment", {"student": "s03", "assessment": "Essay", "due": at(20).isoformat()}),
        ("assessment", {"assessment": "Essay", "due": at(20).isoformat()}),
        ("assessment", {"assessment": "Essay", "due": at(20).isoformat(), "offline": True}),
        ("assessment", {"assessment": "Essay", "optional": True}),
        ("mark", {"student": "s03", "assessment": "Essay", "withheld": True}),
        ("mark", {"student": "s03", "assessment": "Essay", "score": 0, "unconfirmed": True}),
        ("leave", {"student": "s03", "end": on(12)}),
    ],
)
def test_a_blank_with_an_explanation_is_not_missed(campus, kind, fields):
    campus.send(campus.event(kind, hour=0, **fields), *marks(campus, "Essay", but=["s03", "s04"]))
    campus.study(days=1)
    assert markbook(campus).missed("s03") == [] and "s03" not in campus.alerted()
    assert bool(markbook(campus).missed("s04")) == ("student" in fields)


def test_a_late_joiner_and_an_id_that_no_gradebook_lists_have_missed_nothing(campus):
    newcomers = campus.event("enrolment", "late", 9), campus.event("activity", "stray", 0)
    campus.send(*newcomers, *marks(campus, "Essay", but=["s03"]))
    assert markbook(campus).owing("Essay") == ["s03"]


def test_a_blank_waits_while_marks_are_coming_in(campus):
    for hour, each in enumerate(campus.students[1:]):
        campus.send(campus.event("mark", each, hour=hour / 2, assessment="Essay", score=0.7))
    campus.study(days=2)
    assert (markbook(campus).owing("Essay"), campus.alerts()) == ([], [])
    campus.study(days=1)
    assert markbook(campus).owing("Essay") == campus.alerted() == ["s00"]


def test_marks_that_are_posted_one_by_one_with_one_time_accuse_nobody(campus):
    for mark in marks(campus, "Essay"):
        campus.send(mark)
    campus.study(days=1)
    assert campus.alerts() == []


def test_a_blank_from_before_the_deadline_says_nothing_after_it(campus):
    campus.set_work("Quiz", due=11)
    campus.send(*marks(campus, "Quiz", but=["s03"]))
    campus.study(days=4)
    assert (markbook(campus).owing("Quiz"), campus.alerts()) == ([], [])


@pytest.mark.parametrize(("has_submissions", "state"), [(True, "not handed in"), (False, "marked")])
def test_a_zero_is_work_not_handed_in_only_where_submissions_are_known(
    campus, has_submissions, state
):
    campus.set_work("Essay", due=5)
    campus.send(
        *submissions(campus, "Essay", but=["s03"], day=4) * has_submissions,
        *marks(campus, "Essay", but=["s03"]),
        campus.event("mark", "s03", hour=1, assessment="Essay", score=0),
    )
    assert markbook(campus).work("s03")[0].state == state
    assert ("not handed in" in " ".join(reasons(campus)["s03"])) == has_submissions


def test_a_raw_mark_is_never_called_a_percentage(campus):
    campus.send(
        *marks(campus, "Essay", but=["s03", "s04"], points=24),
        campus.event("mark", "s03", hour=1, assessment="Essay", points=2.5),
        campus.event("mark", "s04", hour=1, assessment="Essay", points=16),
    )
    assert reasons(campus) == {"s03": ["scored 2.5 in Essay; the class's median in it was 24"]}
    course, student = pages(campus, "s04")
    assert "done it 16 24 Half the class had 24 to 24" in student
    assert not re.search(r"\d%", course) and "its maximum is not known" in course


def test_an_unconfirmed_mark_raises_nothing_and_overrules_nothing(campus):
    low = {"score": 0.07, "unconfirmed": True}
    campus.send(*marks(campus, "Essay"), *marks(campus, "Essay", hour=2, **low))
    campus.send(*submissions(campus, "Lab"), *marks(campus, "Lab", but=campus.students[1:], **low))
    assert campus.alerts() == []
    assert [work.mark for work in markbook(campus).work("s00")] == ["70%", None]
    assert not any(re.search(r"\b7%", page) for page in pages(campus, "s00"))
    held = export_person(campus.database, "s00")["courses"][0]["facts"]
    assert [fact["score"] for fact in held if fact["fact"] == "unconfirmed_score"] == [0.07] * 2


def test_a_mark_that_is_withheld_closes_its_case_and_is_shown_nowhere(campus):
    own = {"student": "s03", "assessment": "Lab"}
    campus.send(*marks(campus, "Lab", but=["s03"]), campus.event("mark", hour=1, score=0.07, **own))
    assert "scored 7%" in reasons(campus)["s03"][0]
    campus.restart()
    campus.send(campus.event("mark", hour=2, withheld=True, **own))
    (alert,) = campus.alerts()
    assert alert["closed_because"] == "a mark that it was raised on has been withheld or taken back"
    assert not re.search(r"\b7%", str([alert, pages(campus, "s03")]))
    assert campus.standing("s03")["band"] == "low"
    last = export_person(campus.database, "s03")["courses"][0]["facts"][-1]
    assert (last["fact"], last["withheld"]) == ("marked", True)


def test_two_assessments_with_one_title_stay_two(campus):
    for name, due, but in ("q1", 3, ["s00"]), ("q2", 7, ["s01"]):
        campus.set_work(name, due)
        title = campus.event("title", day=-5, assessment=name, title="Weekly quiz")
        campus.send(title, *submissions(campus, name, but, day=due))
    course, _ = pages(campus, "s01", owing="q2")
    listed = course.split("without Weekly quiz")[1].split("Export CSV")[0]
    assert re.findall(r"s\d\d", listed) == ["s01"] and "Weekly quiz (8 Sep)" in listed


def test_pages_give_the_platforms_total_and_say_what_an_average_is(campus):
    campus.send(*marks(campus, "Essay", score=0.9))
    assert (markbook(campus).overall("s00").text, markbook(campus).has_totals) == ("90%", False)
    campus.send(campus.event("total", "s00", score=0.29), campus.event("total", "s01", points=58))
    course, student = pages(campus, "s00")
    assert (
        "Course total" in course
        and "29%" in course
        and "90%" not in course.split("Export CSV of")[0]
    )
    assert "course total on the platform: 29%" in student
    assert markbook(campus).total("s01") == "58"


def test_a_deadline_given_as_a_date_shows_that_date(campus):
    due = f"{on(7)}T23:59:59-12:00"
    campus.send(
        campus.event("assessment", day=-5, assessment="Essay", due=due),
        campus.event("leave", "s04", 6, end=on(7)),
        *submissions(campus, "Essay", but=["s03", "s04"], day=8, hour=4),
    )
    campus.study(days=1)
    assert reasons(campus) == {"s03": ["has not handed in Essay (due 8 Sep); 95% of the class has"]}
    course, student = pages(campus, "s00")
    assert "Essay 8 Sep 18 handed in" in course and "Due 8 Sep Handed in, 9 Sep" in student


def test_pages_wait_out_the_grace_as_alerts_do(campus):
    campus.set_work("Essay", due=10, hour=11.5)
    campus.send(*submissions(campus, "Essay", but=["s03"]), campus.event("activity", "s00"))
    assert markbook(campus).owing("Essay") == campus.alerted() == []
    campus.wait(hours=1)
    campus.send(campus.event("activity", "s00", hour=13))
    assert markbook(campus).owing("Essay") == campus.alerted() == ["s03"]


def gradebook_alone(folder, size, columns, seed, unit="score", weak=()):
    campus, chance = Campus(folder), random.Random(seed)
    campus.students = [f"s{number}" for number in range(size)]
    events = [campus.event("enrolment", each, -9000) for each in campus.students]
    for each in campus.students:
        for column in range(columns):
            mark = chance.uniform(0.15, 0.3) if each in weak else chance.uniform(0.55, 0.85)
            given = {unit: mark * (30 if unit == "points" else 1), "assessment": f"a{column}"}
            events.append(campus.event("mark", each, 30, 0, **given))
    campus.backfill(events, through=29)
    return campus


@pytest.mark.parametrize("unit", ["score", "points"])
@pytest.mark.parametrize(("size", "columns"), [(3, 1), (12, 2), (30, 1), (30, 8), (200, 3)])
def test_a_healthy_class_known_by_its_gradebook_alone_is_low(tmp_path, size, columns, unit):
    campus = gradebook_alone(tmp_path, size, columns, seed=size + columns, unit=unit)
    bands = [each["band"] for each in campus.standings()]
    assert bands.count("low") >= 0.95 * size and campus.alerts() == []


@pytest.mark.parametrize("unit", ["score", "points"])
def test_a_weak_student_stands_out_in_a_gradebook_alone(tmp_path, unit):
    campus = gradebook_alone(tmp_path, 30, 3, seed=0, unit=unit, weak=["s7"])
    assert [each["student"] for each in campus.standings() if each["band"] != "low"] == ["s7"]
