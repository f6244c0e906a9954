"""deploy/moodle's queries, on PostgreSQL and MariaDB. The rules are those of Moodle 4.3."""

import subprocess
from contextlib import contextmanager

import pytest

from earlybell.producers.formats.tables.table import text_in
from tests.intake.samples import read
from tests.moodle_sql.mariadb import running_mariadb
from tests.moodle_sql.site import (
    CATEGORY,
    EDITING_TEACHER,
    MANAGER,
    SEE_ALL_GROUPS,
    SEE_MARKS,
    TEACHER,
    Server,
    Site,
    at,
    rows_of,
)

DAY, START = 86_400, at("2025-09-01")
NOW, END, DUE, HANDED, MARKED = (START + days * DAY for days in (60, 100, 20, 19, 25))
RUNNING, LAST_TERM, LONG_AGO, SECRETIVE = 7, 8, 9, 10
TITLE = '"Zellen, größe\\ 细胞'
ESSAY, QUIZ, POSTER, REPORT, ANONYMOUS, SAFETY, PACKAGE, TURNITIN, PEERS, TEST = range(30, 40)


def add_people(site):
    site.role(20, "")  # The site's own student role.
    site.role(21, "")  # An observer.
    site.add("config", name="gradebookroles", value="5,20")
    for role in 22, 23:
        site.role(role, "editingteacher", SEE_MARKS, SEE_ALL_GROUPS)
    prevented = {"capability": SEE_ALL_GROUPS, "permission": -1}
    site.add("role_capabilities", contextid=CATEGORY, roleid=22, **prevented)
    prohibited = {"capability": SEE_MARKS, "permission": -1000}
    site.add("role_capabilities", contextid=1000 + RUNNING, roleid=23, **prohibited)

    for user, role in {50: EDITING_TEACHER, 51: TEACHER, 52: 22, 53: 23, 54: 21, 16: 20}.items():
        site.enrol(RUNNING, user, role)
    site.enrol(RUNNING, 53, EDITING_TEACHER)
    site.enrol(RUNNING, 55, EDITING_TEACHER, status=1, timemodified=DUE)
    site.enrol(RUNNING, 56, EDITING_TEACHER, timestart=NOW + DAY)
    site.add("role_assignments", contextid=CATEGORY, userid=57, roleid=MANAGER)
    for visitor in 2, 57, 58:
        site.add("user_lastaccess", courseid=RUNNING, userid=visitor)

    for user in range(11, 16):
        site.enrol(RUNNING, user)
    site.enrol(RUNNING, 15, None, status=1, timemodified=DUE)  # Their other enrolment goes on.
    site.enrol(RUNNING, 17, timestart=START, timecreated=HANDED)
    site.enrol(RUNNING, 18, status=1, timemodified=DUE)
    site.enrol(RUNNING, 19, timeend=MARKED)
    site.enrol(RUNNING, 20, None, status=1, timemodified=DUE)
    site.mark(ESSAY, 20, None)


def add_deadlines(site):
    first = site.group(RUNNING, 11, 12, 13, 14, 51, name="Tue; early")
    second = site.group(RUNNING, 12, 15, 52, name="B")
    for days, cells in (
        (5, {"groupid": first, "sortorder": 2}),
        (3, {"groupid": second, "sortorder": 1}),
        (-1, {"userid": 13}),
    ):
        site.add("assign_overrides", assignid=ESSAY, duedate=DUE + days * DAY, **cells)
        cells.pop("sortorder", None)
        site.add("quiz_overrides", quiz=QUIZ, timeclose=DUE + days * DAY, **cells)
    site.add("assign_overrides", assignid=ESSAY, userid=14)
    site.add("quiz_overrides", quiz=QUIZ, userid=14)
    site.add("quiz_overrides", quiz=QUIZ, userid=16, timeclose=0)
    site.add("assign_user_flags", assignment=ESSAY, userid=11, extensionduedate=DUE + 2 * DAY)


def add_work(site):
    site.activity(RUNNING, ESSAY, "assign", "Essay", DUE, 50)
    site.hand_in(ESSAY, 11, HANDED)
    site.hand_in(ESSAY, 17, HANDED, "draft")
    site.mark(ESSAY, 11, 40, MARKED)
    site.mark(ESSAY, 12, 1, MARKED, hidden=1)
    site.mark(ESSAY, 13, 2, MARKED, hidden=NOW + DAY)
    site.mark(ESSAY, 14, 30, MARKED, hidden=NOW - DAY)
    site.mark(ESSAY, 16, 3, MARKED, excluded=MARKED)

    site.activity(RUNNING, QUIZ, "quiz", "Quiz", DUE, 10)
    for user, sum_, preview in (11, 1, 0), (12, 1, 0), (12, None, 0), (13, None, 0), (50, 1, 1):
        attempt = {"timefinish": HANDED, "sumgrades": sum_, "preview": preview}
        site.add("quiz_attempts", quiz=QUIZ, userid=user, **attempt)
    site.mark(QUIZ, 11, 9, HANDED)
    site.mark(QUIZ, 12, 1, HANDED)

    site.activity(RUNNING, POSTER, "assign", "Poster", DUE, teamsubmissiongroupingid=1)
    site.hand_in(POSTER, 0, HANDED, groupid=site.group(RUNNING, 11, 16, grouping=1))
    site.hand_in(POSTER, 0, HANDED, "new", groupid=site.group(RUNNING, 12, 13, 14, grouping=1))
    site.hand_in(POSTER, 0, HANDED)  # The default group.

    site.activity(RUNNING, REPORT, "assign", "Report", DUE, markingworkflow=1)
    site.activity(RUNNING, ANONYMOUS, "assign", "Anonymous", DUE, blindmarking=1)
    for work, user in (REPORT, 11), (REPORT, 12), (ANONYMOUS, 11):
        site.add("assign_grades", assignment=work, userid=user, grade=5, timemodified=MARKED)
    for user, state in (11, "readyforrelease"), (12, "released"):
        site.add("assign_user_flags", assignment=REPORT, userid=user, workflowstate=state)
    site.mark(REPORT, 12, 5, MARKED)

    site.activity(RUNNING, SAFETY, "assign", "Safety", DUE, -3, nosubmissions=1)
    site.activity(RUNNING, PACKAGE, "scorm", "Package", DUE, 20)
    site.activity(RUNNING, TURNITIN, "turnitintooltwo", "Paper", 0, 80)
    site.activity(RUNNING, PEERS, "workshop", "Peers", DUE, 80)
    site.item(RUNNING, TEST, "Class test", 20)
    site.item(RUNNING, 40, "Sum of both", 70, calculation="=##gi30##+##gi39##")
    for item, grade in (SAFETY, 1), (PACKAGE, 15), (TURNITIN, 40), (TEST, 2), (40, 42):
        site.mark(item, 11, grade, MARKED)
    site.add("workshop_submissions", workshopid=PEERS, authorid=11, timecreated=HANDED)
    for user in 11, 12:
        site.mark(1000 + RUNNING, user, 45, rawgrademax=60)


def add_other_courses(site):
    site.course(LAST_TERM, START - 200 * DAY, START - 100 * DAY, out_of=200, to_pass=80)
    site.enrol(LAST_TERM, 50, EDITING_TEACHER)
    ran_out = START - 102 * DAY
    site.enrol(LAST_TERM, 11, status=1, timeend=ran_out, timemodified=ran_out + 60)
    for user in 12, 13:
        site.enrol(LAST_TERM, user)
    site.enrol(LAST_TERM, 14, status=1, timemodified=START - 150 * DAY)
    site.enrol(LAST_TERM, 15, status=1, timemodified=START - 90 * DAY)
    for user, total, out_of in (11, 120, 200), (12, 70, 100), (14, 90, 100), (15, 80, 200):
        site.mark(1000 + LAST_TERM, user, total, rawgrademax=out_of)

    site.course(LONG_AGO, START - 900 * DAY, START - 800 * DAY)
    site.enrol(LONG_AGO, 21)
    site.find("user", id=21).update(suspended=1, timemodified=START)  # They have graduated.
    site.mark(1000 + LONG_AGO, 21, 55, rawgrademax=100)

    site.course(SECRETIVE, START, END)
    site.add("grade_settings", courseid=10, name="report_user_showtotalsifcontainhidden", value="1")
    site.item(SECRETIVE, 41, "Moderated", 10, hidden=1)
    site.mark(41, 11, 1, MARKED)
    site.enrol(SECRETIVE, 51, TEACHER)
    for user in 11, 12:
        site.enrol(SECRETIVE, user)
        site.mark(1000 + SECRETIVE, user, 30, rawgrademax=40)


@contextmanager
def empty_database(request):
    if request.param == "postgresql":
        postgres = request.getfixturevalue("postgres")
        yield Server("psql", url := postgres.new_database())
        postgres.drop_database(url)
    else:
        with running_mariadb() as client:
            subprocess.run([*client, "-e", "CREATE DATABASE moodle"], check=True)
            yield Server(*client, "moodle")


@pytest.fixture(scope="module", params=["postgresql", "mariadb"])
def server(request):
    site = Site(NOW)
    site.course(RUNNING, START, END, fullname=TITLE, groupmode=1)
    for add in add_people, add_deadlines, add_work, add_other_courses:
        add(site)
    viewed = {"eventname": "\\core\\event\\course_viewed", "edulevel": 2, "contextlevel": 50}
    site.add("logstore_standard_log", userid=11, courseid=RUNNING, timecreated=NOW, **viewed)
    with empty_database(request) as server:
        server.load(site)
        yield server


@pytest.fixture(scope="module")
def drop(server, tmp_path_factory):
    server.export(folder := tmp_path_factory.mktemp("drop"))
    server.export(folder, TABLES="log")
    return folder


def table(drop, name, course=RUNNING, **cells):
    wanted = {name: str(cell) for name, cell in (cells | {"course": course}).items()}
    return [row for row in rows_of(drop / f"{name}.csv") if wanted.items() <= row.items()]


def people(rows):
    return {int(row["student"]) for row in rows}


def test_students_are_those_with_a_graded_role_and_visiting_managers_are_staff(drop):
    assert people(table(drop, "roster", role="student")) == set(range(11, 21))
    assert people(table(drop, "roster", role="staff")) == {2, 53, 54, 55, 56, 57}


def test_a_tutor_gets_only_the_students_whom_moodle_shows_them(drop):
    def tutors(course):
        rows = table(drop, "roster", course, role="tutor")
        return {(row["student"], row["only_groups"], text_in(row["group_name"])) for row in rows}

    assert tutors(RUNNING) == {("50", "no", ""), ("51", "yes", "Tue, early"), ("52", "yes", "B")}
    assert tutors(SECRETIVE) == {("51", "no", "")}, "it has no groups"
    assert people(table(drop, "roster", role="student", group_name="B")) == {12, 15}


def test_a_course_is_in_its_category_and_those_above_it(drop):
    assert table(drop, "courses")[0]["department"] == "Faculty of Science / Biology"


def test_the_roster_says_when_each_student_joined_and_left(drop):
    assert table(drop, "roster", student=17)[0]["enrolled"] == str(HANDED)
    gone = table(drop, "roster", status="withdrawn", role="student")
    left = {int(row["student"]): int(row["withdrawn"]) for row in gone}
    assert left == {18: DUE, 19: MARKED, 20: DUE}
    assert people(table(drop, "roster", LAST_TERM, status="withdrawn")) == {14}


def test_an_own_date_beats_a_groups_and_an_excluded_mark_excuses(drop):
    def days_later(work):
        rows = table(drop, "extensions", assessment=work, exempt=0)
        return {int(row["student"]): row["due"] and (int(row["due"]) - DUE) // DAY for row in rows}

    assert days_later(ESSAY) == {11: 2, 12: 3, 13: -1, 14: "", 15: 3, 51: 5, 52: 3}
    assert days_later(QUIZ) == {11: 5, 12: 5, 13: -1, 14: 5, 15: 3, 51: 5, 52: 3}
    exempt = {(row["assessment"], row["student"]) for row in table(drop, "extensions", exempt=1)}
    assert exempt == {(str(ESSAY), "16"), (str(QUIZ), "16")}


def test_group_work_counts_for_the_whole_group(drop):
    handed = people(table(drop, "marks", assessment=POSTER, submitted=HANDED))
    assert handed & set(range(11, 18)) == {11, 16, 15, 17}
    assert table(drop, "assessments", assessment=POSTER)[0]["offline"] == "0"


def test_a_mark_that_the_student_cannot_count_on_has_no_number(drop):
    withheld = table(drop, "marks", withheld=1)
    assert {(int(row["assessment"]), int(row["student"])) for row in withheld} == {
        *((ESSAY, 12), (ESSAY, 13), (ESSAY, 16), (QUIZ, 12), (QUIZ, 13)),
        *((REPORT, 11), (ANONYMOUS, 11)),
    }
    assert {row["score"] for row in withheld + table(drop, "marks", SECRETIVE)} == {""}
    (released,) = table(drop, "marks", assessment=ESSAY, student=14)
    assert (float(released["score"]), int(released["marked"])) == (30, NOW - DAY)


def test_every_kind_of_graded_work_is_read(drop):
    result = read(drop)
    assert not result.rejections
    assert {brief for brief in result.briefs if " 11 7" in brief} == {
        *("enrolment 11 7", "activity 11 7 navigation", "total 11 7 0.75"),
        *(f"assessment 11 7 {work}" for work in (ESSAY, QUIZ)),
        *(f"submission 11 7 {work}" for work in (ESSAY, QUIZ, POSTER, SAFETY, PEERS)),
        *("mark 11 7 30 0.80", "mark 11 7 31 0.90", "mark 11 7 33", "mark 11 7 34"),
        *("mark 11 7 36 0.75", "mark 11 7 37 0.50", "mark 11 7 item-39 0.10"),
    }
    titles = {each.assessment: each.title for each in result.of("title")}
    assert (titles["item-39"], titles[str(TURNITIN)]) == ("Class test", "Paper")
    (package,) = table(drop, "assessments", assessment=PACKAGE)
    assert (package["due"], package["offline"]) == (str(DUE), "1")


def test_a_total_that_holds_a_hidden_mark_is_not_exported(drop):
    for course, shown in (RUNNING, 11), (SECRETIVE, 12):
        totals = table(drop, "totals", course)
        assert people(totals) == {11, 12}
        assert people(row for row in totals if row["running_total"]) == {shown}


def test_every_student_of_a_finished_course_has_an_outcome(drop):
    outcomes = {int(row["student"]): row["outcome"] for row in table(drop, "outcomes", LAST_TERM)}
    assert outcomes == {11: "pass", 12: "fail", 13: "fail", 14: "withdrawn", 15: "pass"}
    assert {row["course"] for row in rows_of(drop / "outcomes.csv")} == {str(LAST_TERM)}


def test_past_years_can_be_exported(server, drop, tmp_path):
    assert not table(drop, "courses", LONG_AGO)
    server.export(tmp_path, DAYS="1000", PASS_PERCENT="40")
    assert {brief for brief in read(tmp_path).briefs if " 21 " in brief} == {
        *("enrolment 21 9", "total 21 9 0.55", "outcome 21 9 0.55")
    }


def test_text_comes_through_whole(drop):
    assert table(drop, "courses")[0]["title"] == TITLE


def test_a_failed_export_leaves_the_last_one_and_an_empty_table_leaves_no_file(server, tmp_path):
    server.export(tmp_path, TABLES="outcomes")
    before = (tmp_path / "outcomes.csv").read_bytes()
    assert "other_" in server.export(
        tmp_path, 3 if server.client[0] == "psql" else 1, TABLES="outcomes", TABLE_PREFIX="other_"
    )
    assert "DAYS" in server.export(tmp_path, 2, DAYS="all")
    assert (tmp_path / "outcomes.csv").read_bytes() == before
    server.export(tmp_path, TABLES="outcomes", DAYS="0")
    assert not list(tmp_path.iterdir())
