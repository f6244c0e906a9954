"""The lists: what their rows say, their filters by unit, the grid, and what is read ahead."""

import asyncio
import csv
import html
import io
import random
import re

import pytest
from sqlalchemy import delete, select, update

from earlybell.days import iso
from earlybell.store.engine.database import put
from earlybell.store.intake.privacy import erase
from earlybell.store.people.accounts import add_account, grant, withdraw
from earlybell.store.people.scope import Viewer
from earlybell.store.people.unit_filters import in_units
from earlybell.store.people.units import UnitGrant, add_unit_grants, place
from earlybell.store.schema.core import aliases, day_scores, standings
from earlybell.units import Place, Unit
from earlybell.web.kept import IDLE_SECONDS, Kept
from earlybell.web.pages import course as course_page
from tests.campus import at
from tests.web.school import ADMIN, ART, ART_ONLY, BIO, BIO_ONLY, BIO_TUTOR, BOTH, MENTOR, Served
from tests.web.test_my_students import change, exported, listed


def table_of(visitor, path, table, **query):
    """The CSV behind a table's own link."""
    rows = visitor.text(path, **query).split(f'id="{table}-rows"')[1]
    address = html.unescape(re.search(r'class="export" href="([^"]+)"', rows)[1])
    return list(csv.DictReader(io.StringIO(visitor.text(address).removeprefix("\ufeff"))))


def students_in(visitor, path, table, **query):
    """Those on the page, who must be those of its CSV."""
    rows = visitor.text(path, **query).split(f'id="{table}-rows"')[1].split("</table>")[0]
    shown = re.findall(r'href="/student\?id=([^"&]+)', rows)
    assert shown == [row["student"] for row in table_of(visitor, path, table, **query)][:40]
    return shown


@pytest.fixture
def placed(served):
    with served.database.writing() as connection:
        units = {Place("department", BIO, ""): ["Science"], Place("department", ART, ""): ["Arts"]}
        units |= {Place("year", "", each): ["2"] for each in (BOTH, "b07", "a07")}
        units |= {Place("group", BIO, each): ["A"] for each in (BIO_ONLY, "b07", "b08")}
        place(connection, units)
        add_account(connection, "group@example.org")
        add_unit_grants(connection, [UnitGrant("group@example.org", Unit("group", "A", BIO))])
    return served


def test_a_trend_is_the_change_since_the_close_of_a_week_ago(school):
    scores = school.scores()
    with Served(school.database).running() as served:
        then = scores[BIO, 9, "b07"]
        change(served, "b07", BIO, risk=then + 0.11)
        change(served, "b08", BIO, risk=scores[BIO, 9, "b08"] + 0.09)
        change(served, BIO_ONLY, BIO, risk=scores[BIO, 9, BIO_ONLY] - 0.11)
        tutor = served.signed_in(BIO_TUTOR)
        rows = exported(tutor)
        trends = [rows[each]["trend"] for each in ("b07", "b08", BIO_ONLY)]
        assert trends == ["rising", "steady", "falling"]
        known = BIO_ONLY, "b08", "b07"
        assert tuple(each for each in exported(tutor, order="trend") if each in known) == known
        assert "b07" in (rising := listed(tutor, only="rising")) and "b08" not in rising


def test_another_models_score_makes_no_trend(served):
    with served.database.writing() as connection:
        connection.execute(update(day_scores).values(model="an older one"))
    assert {row["trend"] for row in exported(served.signed_in(ADMIN)).values()} == {""}


def test_attendance_work_owed_and_deadlines_add_up_over_current_courses(served):
    today, adviser, head = served.site.today, served.signed_in(MENTOR), served.signed_in(ADMIN)
    assert exported(adviser)[BOTH]["work_owed"] == "2" and "attendance" not in exported(head)[BOTH]
    with served.database.writing() as connection:
        connection.execute(update(standings).values(next_deadline=0.01))
    change(served, BOTH, BIO, attendance=0.5, next_deadline=0.9, next_due=today + 9)
    change(served, BOTH, ART, attendance=0.8, next_deadline=0.05, next_due=today + 2)
    change(served, "b07", BIO, attendance=0.0, next_deadline=0.9, next_due=today - 1)
    row = exported(adviser)[BOTH]
    assert (row["attendance"], row["deadline_at_risk"]) == ("0.65", iso(today + 9))
    assert "65% 2 27 Sep" in adviser.words("/students")
    assert listed(head, only="deadline") == [BOTH]
    assert listed(head, order="attendance")[:2] == ["b07", BOTH]
    assert listed(head, order="-attendance")[:2] == [BOTH, "b07"]
    assert listed(head, only="owing", order="-owed")[0] == BOTH
    assert set(listed(head, only="owing")) == {BOTH, BIO_ONLY, ART_ONLY}
    rows = {row["student"]: row for row in table_of(head, "/course", "list", id=BIO)}
    assert [rows[each]["next_deadline"] for each in (BOTH, "b07", "b08")] == [
        *("at risk", "", "not in yet")
    ]
    assert "Attendance 25% on average" in head.words("/course", id=BIO)


def test_the_next_deadline_counts_those_at_risk_of_missing_that_one(served):
    due, tutor = served.site.classroom(BIO).markbook.deadlines()[1].day, served.signed_in(BIO_TUTOR)
    with served.database.writing() as connection:
        connection.execute(update(standings).values(next_deadline=0.01, next_due=due))
    assert "at risk of missing it" not in tutor.words("/course", id=BIO)
    for student, day in ("b07", due), ("b08", due), ("b09", due + 7):
        change(served, student, BIO, next_deadline=0.9, next_due=day)
    assert "2 at risk of missing it" in tutor.words("/course", id=BIO)


def test_a_row_names_the_persons_own_units_and_their_page_those_of_each_course(placed):
    with placed.database.writing() as connection:
        place(connection, {Place("department", BIO, ""): ["Science / Biology"]})
    head = placed.signed_in(ADMIN)
    assert "b07 year 2 Low" in head.words("/students", q="b07")
    page = head.words("/student", id="b07")
    assert "year 2 1 course" in page and "No case Science / Biology, group A" in page


def test_no_export_gives_a_last_activity_in_the_future(served, earlybell):
    before = exported(head := served.signed_in(ADMIN))[BOTH]["last_active"]
    change(served, BOTH, BIO, last_active=served.site.today + 40_000)
    assert exported(head)[BOTH]["last_active"] == before != ""
    (in_course,) = table_of(head, "/course", "list", id=BIO, q="emile")
    (in_inbox,) = table_of(head, "/inbox", "cases", q="emile")
    assert in_course["last_active"] == "" and in_inbox["last_active"].strip(" |") == before
    found = served.caller(ADMIN).get("/api/students", params={"student": BOTH}).json()["items"]
    assert {each["course"]: each["last_active"] for each in found} == {ART: before, BIO: None}
    printed = [row["last_active"] for row in earlybell.rows("students") if row["student"] == BOTH]
    assert printed == [before, ""]


def test_units_narrow_every_list_and_its_figures(placed):
    head = placed.signed_in(ADMIN)
    assert set(students_in(head, "/students", "students", year=2)) == {BOTH, "b07", "a07"}
    rows = exported(head, year=2, department="Arts")
    assert [*rows] == [BOTH, "a07"] and "Biology" not in rows[BOTH]["courses"]
    assert (rows[BOTH]["department"], rows[BOTH]["year"]) == ("Arts", "2")
    assert students_in(head, "/inbox", "cases", group="A") == [BIO_ONLY]
    assert set(students_in(head, "/course", "grid", id=BIO, year=2)) == {BOTH, "b07"}
    assert "Enrolled 2 " in (words := head.words("/course", id=BIO, year=2))
    assert "Open cases 1 " in words and "1 not handed in" in words
    assert "Courses 1 Enrolments 2 Open cases 1" in head.words("/campus", year=2, department="Arts")
    assert "Nothing matches" in head.words("/campus", programme="None such")
    found = placed.caller(ADMIN).get("/api/cases", params={"department": "Arts"}).json()["items"]
    assert {each["student"] for each in found} == {BOTH, ART_ONLY}


def test_a_groups_tutor_has_figures_and_rows_of_her_group_only(placed):
    tutor = placed.signed_in("group@example.org")
    assert "Courses 1 Enrolments 3 Open cases 1" in tutor.words("/campus")
    for table in "list", "grid":
        assert set(students_in(tutor, "/course", table, id=BIO)) == {BIO_ONLY, "b07", "b08"}
    assert [row["rank"] for row in table_of(tutor, "/course", "list", id=BIO)] == ["1", "2", "3"]


def test_the_inbox_sorts_filters_and_exports_its_cases(served):
    head = served.signed_in(ADMIN)
    head.submit(
        "/student/steps", student=BIO_ONLY, case=served.case(BIO, BIO_ONLY).id, action="contacted"
    )
    assert students_in(head, "/inbox", "cases")[-1] == BIO_ONLY
    assert students_in(head, "/inbox", "cases", order="-name") == [BOTH, BIO_ONLY, ART_ONLY]
    assert students_in(head, "/inbox", "cases", contact="made") == [BIO_ONLY]
    (row,) = table_of(head, "/inbox", "cases", q="biologist")
    assert (row["courses"], row["contacted"]) == ("Biology", iso(served.site.today))
    assert "Essay" in row["reasons"]
    for each in "b07", "b08":
        change(served, each, BIO, watch=True)
    assert students_in(head, "/inbox", "watched", watch_order="-name") == ["b08", "b07"]
    log = table_of(head, "/access-log", "viewings", student="b08", order="-what")
    assert [each["what"] for each in log] == ["inbox", "CSV export"]


def test_the_grid_has_every_students_work_a_few_assessments_at_a_time(school, monkeypatch):
    quiz = {"assessment": "=Essay", "hour": 1}
    school.send(
        school.event("assessment", due=at(16).isoformat(), **quiz),
        school.event("submission", "b01", **quiz),
        school.event("mark", "b01", score=0.09, **quiz),
        school.event("mark", "b02", score=1.0, **quiz),
        school.event("assessment", "b03", exempt=True, **quiz),
    )
    with Served(school.database).running() as served:
        tutor = served.signed_in(BIO_TUTOR)
        rows = {row["student"]: row for row in table_of(tutor, "/course", "grid", id=BIO)}
        assert [*rows[BOTH]][2:] == ["work: Essay", "work: =Essay", "work: Project"]
        assert [rows[each]["work: Essay"] for each in (BOTH, "b00")] == ["not handed in", "60%"]
        assert [rows[f"b0{number}"]["work: =Essay"] for number in (1, 2, 3)] == [
            *("9% (late)", "100%", "excused or given more time")
        ]
        by_essay = students_in(tutor, "/course", "grid", id=BIO, grid_order="work: Essay")
        assert set(by_essay[:2]) == {BOTH, BIO_ONLY} and by_essay[2] in ("b00", "b01")
        by_quiz = students_in(tutor, "/course", "grid", id=BIO, grid_order="-work: =Essay")
        assert by_quiz[:2] == ["b02", "b01"]
        monkeypatch.setattr(course_page, "GRID_COLUMNS", 2)
        assert "grid_from=2" in tutor.text("/course", id=BIO)
        assert [*table_of(tutor, "/course", "grid", id=BIO, grid_from=2)[0]][2:] == [
            "work: Project"
        ]


def test_the_course_csv_begins_with_the_fields_of_the_first_release(served):
    header = served.signed_in(BIO_TUTOR).text("/course.csv", id=BIO).removeprefix("\ufeff")
    assert header.startswith(
        "course,student,name,status,band,rank,risk,activity,last_active,as_of,"
    )


def test_the_census_lets_a_viewer_see_just_what_the_access_rule_does(placed):
    chance, census = random.Random(0), placed.site.census()
    students, own = census.students.tolist(), standings.c
    pairs = [
        *zip(
            (census.courses[at] for at in census.course),
            census.students[census.person],
            strict=True,
        )
    ]
    with placed.database.writing() as connection:
        put(connection, aliases, [("student", "old", "a09", 0)])
        for number in range(12):
            add_account(connection, login := f"t{number}")
            tutees = chance.sample([*students, *["old"] * 20], 3)
            grant(connection, login, chance.sample([BIO, ART], number % 2), tutees)
            unit = chance.choice([Unit("year", "2"), Unit("group", "A", BIO)])
            add_unit_grants(connection, [UnitGrant(login, unit)])
            viewer, units = (
                Viewer(login, "", False),
                chance.choice([{}, {}, {"department": "Arts"}]),
            )
            rule = viewer.sees(own.course, own.student), *in_units(units, own.course, own.student)
            mask = census.chosen(connection, viewer, units)
            seen = {pair for pair, is_seen in zip(pairs, mask, strict=True) if is_seen}
            assert seen == set(connection.execute(select(own.course, own.student).where(*rule)))
            opened = [viewer.may_open(connection, course) for course in census.courses]
            assert census.opened(connection, viewer).tolist() == opened


def test_a_kept_census_shows_nobody_who_has_gone_or_may_no_longer_be_seen(served):
    site, tutor = served.site, served.signed_in(BIO_TUTOR)
    site.census, site.directory = (
        Kept(each, lambda: 0, 1, lambda: 0) for each in (site.census, site.directory)
    )
    assert listed(tutor, q="bea") == [BIO_ONLY]
    change(served, BIO_ONLY, BIO, student="someone-else")
    assert listed(tutor, q="bea") == [] and BOTH in listed(tutor)
    with served.database.writing() as connection:
        withdraw(connection, BIO_TUTOR, [BIO], [])
    assert "My students 0" in tutor.words("/students") and "Biology" not in tutor.text("/campus")


@pytest.mark.parametrize(("length", "reads"), [(9, [1, 2, 3]), (30, [1, 1, 2])])
def test_only_a_long_value_is_kept_and_for_a_time_that_follows_its_length(length, reads):
    now, made = [0], []

    def read():
        made.append(now[0])
        return [len(made)] * length

    kept, found = Kept(read, lambda: 0, 10, lambda: now[0]), []
    for now[0] in 0, 2, 3:
        found.append(kept()[0])
    assert found == reads


def test_lists_are_read_ahead_only_while_pages_are_shown():
    now, reads = [0], []

    def read():
        reads.append(now[0])
        return [0] * 50

    kept = Kept(read, lambda: 0, 1, lambda: now[0])

    def look_at(*instants):
        for now[0] in instants:
            asyncio.run(kept.renew_if_due())

    look_at(0, 100)
    kept.expect_use()
    look_at(101, 120, 151, 100 + IDLE_SECONDS, 5000)
    assert reads == [101, 151]


def test_an_erased_student_leaves_the_kept_lists_at_once(served, monkeypatch):
    for kept in served.site.census, served.site.directory:
        monkeypatch.setattr(kept, "_rows_a_second", 1)
    tutor = served.signed_in(BIO_TUTOR)
    assert "My students 50" in tutor.words("/students")
    with served.database.writing() as connection:
        connection.execute(delete(standings).where(standings.c.student == BIO_ONLY))
        erase(connection, [BIO_ONLY])
    assert "My students 49" in tutor.words("/students")
