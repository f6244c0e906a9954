"""What a sync gives, from either platform."""

import math
from contextlib import closing

import pytest
from sqlalchemy import select

from earlybell.events import Outcome, decoder
from earlybell.store.schema.core import standings
from earlybell.store.schema.structure import placements
from earlybell.web.classroom import Classroom
from tests.connectors.connected import Connected
from tests.connectors.made_up import (
    ASSISTANT,
    EXTENDED,
    HIDDEN,
    LATECOMER,
    MISSING,
    NEVER,
    OVERRIDDEN,
    STOPPED,
    SUSPENDED,
    TEACHER,
    USUAL,
    WEAK,
    Person,
    day,
    troubled_course,
    usual_course,
)
from tests.connectors.moodle import Moodle
from tests.intake.sight import sees

CLASS = {str(each) for each in range(101, 125)} - {str(SUSPENDED)}


def published(school, kind):
    packs = (message.value for partition in school.log.messages for message in partition)
    return [each for pack in packs for each in decoder.decode_lines(pack) if type(each) is kind]


def test_a_first_sync_gives_the_true_values_and_alerts(school, site):
    report = school.connect(site).sync()
    assert (report.read, report.failed, report.rejected) == (1, {}, 0)
    assert school.enrolled() == CLASS
    assert {int(each["student"]) for each in school.alerts()} == {NEVER, STOPPED, MISSING, WEAK}
    cases = school.open_cases()
    assert cases[str(NEVER)]["reasons"] == [
        "never started: has not opened the course; most of the class has"
    ]
    assert "has not opened the course since 24 Oct" in cases[str(STOPPED)]["reasons"][0]
    assert school.work_of(WEAK)["Essay"]["mark"] == 0.1
    assert school.work_of(MISSING)["Report"]["missed"]
    assert not school.work_of(LATECOMER)["Essay"]["missed"]
    assert [school.work_of(each)["Report"]["due"] for each in (EXTENDED, OVERRIDDEN, USUAL)] == [
        *(day(3), day(5), day(-8))
    ]
    hidden = school.work_of(HIDDEN)["Report"]
    assert hidden["done"] and hidden["mark"] is None


def test_teachers_see_whom_they_see_on_the_platform(school, site):
    school.connect(site).sync()
    everyone = {f"7/{each}" for each in range(101, 125)}
    assert sees(school, f"u{TEACHER}@example.edu") == everyone | {"7"}
    own_group = {f"7/{each}" for each in range(101, 125, 2)}
    assert sees(school, f"u{ASSISTANT}@example.edu") == own_group | {"7"}
    with school.database.reading() as connection:
        departments = select(placements.c.name).where(placements.c.kind == "department")
        assert "Arts & Letters / History" in set(connection.scalars(departments))
    site.courses[7].unenrol(TEACHER, day(0))
    site.courses[7].people[ASSISTANT].suspended = True
    school.sync(hours_later=1)
    assert sees(school, f"u{TEACHER}@example.edu") == set()
    assert sees(school, f"u{ASSISTANT}@example.edu") == set()


def test_an_idle_sync_reads_no_course_and_publishes_nothing(school, site):
    school.connect(site).sync()
    before, site.asked = len(school.log.messages[0]), []
    report = school.sync(hours_later=1)
    assert (report.courses, report.read, report.events) == (1, 0, 0)
    assert len(school.log.messages[0]) == before
    assert not [what for what in site.asked if "grade_items" in what or "assignments/" in what]
    assert school.sync(hours_later=12).read == 1  # Once a day, for what a glance cannot see.
    assert school.standing(str(USUAL))["as_of"] == "2026-11-18"


def test_a_later_sync_follows_each_change(school, site):
    school.connect(site).sync()
    course = site.courses[7]
    essay, report, project = course.tasks
    report.handed[MISSING] = course.people[MISSING].visited = day(0.02)
    assert school.sync(hours_later=1).read == 1
    assert school.work_of(MISSING)["Report"]["done"]

    course.people[TEACHER].visited = day(0.06)
    report.hidden.clear()
    report.extensions.clear()
    del essay.marks[WEAK]
    course.tasks.remove(project)
    course.unenrol(USUAL, day(0.06))
    course.people[111].suspended, course.people[SUSPENDED].suspended = True, False
    course.people[200] = Person(200, joined=day(0.06))
    school.sync(hours_later=1)
    assert school.enrolled() == CLASS - {str(USUAL), "111"} | {str(SUSPENDED), "200"}
    assert school.work_of(HIDDEN)["Report"]["mark"] == 0.02
    assert school.work_of(EXTENDED)["Report"]["due"] == day(-8)
    assert school.work_of(WEAK)["Essay"]["mark"] is None
    assert school.work_of(WEAK).get("Project", {"due": math.inf})["due"] == math.inf
    assert not any(each["missed"] for each in school.work_of(200).values())


def test_a_course_is_read_as_its_deadline_passes(school, moodle):
    project = moodle.courses[7].tasks[2]
    project.due, project.overrides[USUAL] = day(0.05), day(9)
    project.handed = dict.fromkeys(range(111, 125), day(-1))
    school.connect(moodle).sync()
    assert [school.sync(hours_later=1).read for _ in range(3)] == [0, 1, 0]
    assert school.work_of(USUAL)["Project"]["due"] == day(9)


def test_last_visits_are_no_feed_and_a_return_ends_the_concern(school, moodle):
    moodle.courses[7].tasks.clear()
    school.connect(moodle).sync()
    assert {id_: each["kind"] for id_, each in school.open_cases().items()} == {
        str(NEVER): "never_started",
        str(STOPPED): "stopped",
    }
    room = Classroom("7", school.days, school.checkpoints, school.now)
    assert room.has_only_visits and not room.has_feed and not room.activity
    moodle.courses[7].people[STOPPED].visited = day(0.5)
    school.sync(hours_later=40)
    assert set(school.open_cases()) == {str(NEVER)}


def test_a_visit_since_the_close_moves_no_risk(school, moodle):
    def standing():
        own = select(standings.c.risk, standings.c.last_active)
        with school.database.reading() as connection:
            return connection.execute(own.where(standings.c.student == str(MISSING))).one()

    moodle.courses[7].people[MISSING].visited = day(-2)
    school.connect(moodle).sync()
    before = standing()
    moodle.courses[7].people[MISSING].visited = day(0.02)
    school.sync(hours_later=1)
    assert standing().last_active == before.last_active + 2
    assert standing().risk == pytest.approx(before.risk, abs=0.002)


def test_nobody_has_stopped_where_the_whole_class_is_away_or_seldom_comes(school):
    away, seldom = usual_course(7, range(101, 131)), usual_course(8, range(201, 231))
    for number, (one, other) in enumerate(zip(away.students, seldom.students, strict=True)):
        one.visited, other.visited = day(-20 - number % 5), day(-number * 1.5)
    away.tasks = seldom.tasks = []
    with Moodle(away, seldom) as site:
        school.connect(site).sync()
    assert len(school.enrolled()) == 60 and not school.alerts()


def test_past_terms_give_outcomes_and_are_then_left_alone(school, site):
    site.courses[7].start, site.courses[7].end = day(-100), day(-1)
    site.courses[8] = usual_course(8, range(201, 205), start=day(-400), end=day(-300))
    assert school.connect(site, pass_percent=40).sync().courses == 1
    assert not published(school, Outcome)
    school.sync(hours_later=28 * 24)
    failed = {int(each.student) for each in published(school, Outcome) if not each.passed}
    assert failed - {HIDDEN} == {NEVER, MISSING, WEAK}
    assert school.sync(hours_later=48).courses == 0


def test_a_roster_from_student_records_keeps_its_ids(school, site):
    roster = school.save(
        "records.csv",
        "course,student,email,moodle_course_id",
        f"HIS1,S1,u{WEAK}@example.edu,7",
        "HIS1,S2,not-on-the-platform@example.edu,7",
    )
    school.take(roster)
    school.connect(site).sync()
    school.take(roster)
    school.sync(hours_later=24)
    assert school.enrolled() == CLASS - {str(WEAK)} | {"S1", "S2"}
    assert {row["course"] for row in school.standings()} == {"HIS1"}
    assert school.work_of("S1", "HIS1")["Essay"]["mark"] == 0.1


def test_two_sites_keep_their_people_apart_on_either_store(tmp_path, place, moodle):
    other = troubled_course()
    other.people = {id_: own for id_, own in other.people.items() if id_ in (TEACHER, USUAL)}
    with closing(Connected(tmp_path, place)) as school, Moodle(other) as second:
        second.courses[7].people[USUAL] = type("Namesake", (Person,), {"email": "o@b.edu"})(USUAL)
        school.connect(moodle).sync()
        school.connect(second, "second", prefix="b-").sync(name="second")
        assert school.enrolled() == CLASS | {f"b-{USUAL}"}
        assert school.sync(hours_later=1).read == 0


def test_a_large_class_is_read_page_by_page(school, moodle, monkeypatch):
    monkeypatch.setattr("earlybell.producers.connectors.moodle.people.PAGE_USERS", 10)
    school.connect(moodle).sync()
    assert school.enrolled() == CLASS and not school.work_of(LATECOMER)["Essay"]["missed"]


def test_any_title_reaches_the_pages_as_it_is(school, canvas):
    titles = 'a;b;c;d;e;f;g;h;i\tj|k, "l"', "=SUM(A1)\nTotal", "\u8ad6\u6587 <b>1,000</b>"
    for task, title in zip(canvas.courses[7].tasks, titles, strict=True):
        task.title = title
    assert not school.connect(canvas).sync().rejected
    work = school.work_of(WEAK)
    assert set(work) == set(titles) and work[titles[0]]["mark"] == 0.1
