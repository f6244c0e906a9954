"""Nobody is withdrawn by accident, and a later roster corrects an earlier one."""

import time
from datetime import UTC, datetime

import pytest

from earlybell.intake.drops import drop_findings, take_drop
from tests.intake.samples import read, save
from tests.intake.sight import sees

HEADER = "course,student,role,status"
DAY = [f"d{number}" for number in range(12)]


def rows(ids, role="student", status=""):
    return [f"BIO,{id_},{role},{status}" for id_ in ids]


class Folder:
    def __init__(self, school):
        self.school, self.path = school, school.folder / "drops"
        self.path.mkdir()
        at_once = {"drop_quiet_seconds": 0}
        school.workspace.settings = school.workspace.settings.model_copy(update=at_once)
        save(self.path, "README.md", "The nightly exports.")
        save(self.path, "evening.csv", HEADER, *rows("ab"), *rows(["eve"], "tutor"))
        assert self.drop("day.csv", *rows(DAY), *rows(["dan"], "tutor")) == {*DAY, *"ab"}

    def drop(self, name, *lines, header=HEADER):
        save(self.path, name, header, *lines)
        return self.take()

    def take(self):
        take_drop(self.school.workspace, self.path, time.time())
        self.school.catch_up()
        return self.school.enrolled()

    def held_back(self):
        with self.school.database.reading() as connection:
            return " ".join(drop_findings(connection))


@pytest.fixture
def folder(school):
    return Folder(school)


def test_a_full_roster_is_all_the_files_that_are_there(folder, school):
    enrolled = folder.drop("day.csv", *rows([*DAY[1:], "new"]), *rows(["dora"], "tutor"))
    assert enrolled == {*DAY[1:], "new", *"ab"}
    assert ["BIO" in sees(school, each) for each in ("eve", "dan", "dora")] == [True, False, True]


def test_an_unchanged_roster_counts_for_the_course_that_it_is_joined_to(folder):
    folder.drop("weekend.csv", "7,w,student,")
    save(folder.path, "courses.csv", "course,other_ids", "BIO,7")
    assert folder.drop("day.csv", *rows([*DAY, "x"])) == {*DAY, *"abwx"}


def test_a_file_that_is_removed_withdraws_nobody_until_the_next_roster(folder):
    (folder.path / "evening.csv").unlink()
    assert folder.take() == {*DAY, *"ab"}
    assert folder.drop("day.csv", *rows(DAY)) == {*DAY}


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("evening.csv", ["<html>The export failed", "Try again"]),
        ("evening.csv", [HEADER]),
        ("evening.csv", [HEADER, *rows(["1.23457E+11", "b"])]),
        ("evening.csv.part", [HEADER]),
    ],
)
def test_nobody_goes_for_being_missing_while_a_file_is_broken(folder, school, name, lines):
    (folder.path / "evening.csv").unlink()
    save(folder.path, name, *lines)
    for night in "xy":  # First it is new with the other, and then it is unchanged.
        assert folder.drop("day.csv", *rows([*DAY[1:], night])) >= {*DAY, *"ab", night}
        assert "Nobody is withdrawn for being missing" in folder.held_back()
        assert name in folder.held_back() and "BIO" in sees(school, "eve")
    (folder.path / name).unlink()
    assert folder.drop("evening.csv", *rows("ab")) == {*DAY[1:], *"aby"}
    assert folder.held_back() == ""


def test_an_unchanged_file_undoes_no_newer_fact(folder, school):
    left = *rows("a", status="withdrawn"), *rows(["eve"], "tutor", "withdrawn")
    assert folder.drop("leavers.csv", *left) == {*DAY, "b"}
    assert folder.drop("day.csv", *rows([*DAY, "new"])) == {*DAY, "b", "new"}
    assert sees(school, "eve") == set()


def test_a_student_who_moved_between_two_rosters_stays(folder):
    day = *rows(DAY[1:]), *rows(DAY[:1], status="withdrawn")
    assert DAY[0] not in folder.drop("day.csv", *day)
    assert DAY[0] in folder.drop("evening.csv", *rows([*"ab", DAY[0]]))
    assert folder.drop("day.csv", *day, *rows("x")) == {*DAY, *"abx"}


def test_a_broken_file_holds_back_none_with_a_name_like_its_own(folder):
    save(folder.path, "monday.csv", "what,is", "this,file")
    assert "x" in folder.drop("day.csv", *rows([*DAY, "x"]))


def test_a_row_with_a_stray_comma_withdraws_nobody(school):
    header, others = "course,name,student", ["BIO,Bo,S2", "BIO,Cy,S3"]
    for first in "BIO,Ada Kern,S1", "BIO,Kern, Ada,S1":
        school.ingest(school.save("roster.csv", header, first, *others), full_roster=True)
    assert school.enrolled() == {"S1", "S2", "S3"}


def oneroster(folder, mode, students, course="BIO"):
    save(folder, "manifest.csv", "propertyName,value", f"file.enrollments,{mode}")
    save(folder, "users.csv", "sourcedId,givenName,familyName", *(f"{n},A,{n}" for n in students))
    return save(
        folder,
        "enrollments.csv",
        "sourcedId,classSourcedId,userSourcedId,role",
        *(f"e{each},{course},{each},student" for each in students),
    )


def test_a_oneroster_delta_is_no_full_roster(folder):
    for mode, students in ("bulk", "stu"), ("delta", "stv"):
        oneroster(folder.path, mode, students, "ART")
        folder.take()
    lines, header = [f"ART,{n},student" for n in "stw"], "classSourcedId,userSourcedId,role"
    assert folder.drop("enrollments.csv", *lines, header=header) == {*DAY, *"abstuvw"}


@pytest.mark.parametrize(
    "row", ["e,BIO,1.23457E+11,student", "e,BIO,c,studnet", "e,BIO,,c,student"]
)
def test_a_rejected_oneroster_enrolment_withdraws_nobody(school, row):
    (path := school.folder / "oneroster").mkdir()
    oneroster(path, "bulk", "abc")
    school.ingest(path)
    with oneroster(path, "bulk", "ab").open("a") as enrolments:
        print(row, file=enrolments)
    assert school.ingest(path).rejected == 1 and school.enrolled() == {*"abc"}


def test_onerosters_user_resources_are_not_the_enrolments(tmp_path):
    oneroster(tmp_path, "bulk", "ab")
    header = "sourcedId,userSourcedId,orgSourcedId,classSourcedId,resourceSourcedId"
    save(tmp_path, "userResources.csv", header, "r1,z,,ART,book")
    assert read(tmp_path).briefs == ["enrolment a BIO", "enrolment b BIO"]


def test_a_later_roster_corrects_a_role_either_way(school):
    for role, is_student in [("staff", False), ("student", True), ("", True)] * 2 + [
        ("teacher", False),
        ("", False),
    ]:
        school.ingest(school.save("roster.csv", HEADER, *rows("a"), *rows("x", role)))
        assert ("x" in school.enrolled()) == is_student, role


def test_staff_of_the_first_release_can_be_made_a_student(school):
    """It remembered no role, so its roster could list one person as both."""
    path = school.save("roster.csv", "course,student", "BIO,a", "BIO,x")
    school.ingest(path)
    staff = {"id": "staff-x", "type": "staff", "time": "2000-01-01T00:00:00Z"}
    school.ingest(school.save("old.jsonl", staff | {"course": "BIO", "student": "x"}))
    assert school.enrolled() == {"a"}
    school.ingest(school.save("roster.csv", HEADER, *rows("ax")))
    assert school.enrolled() == {"a", "x"}


def test_learning_a_role_does_not_undo_a_platforms_withdrawal(school):
    school.ingest(school.save("roster.csv", "course,student", "BIO,a", "BIO,x"))
    left = {"id": "w", "type": "withdrawal", "time": datetime.now(UTC).isoformat()}
    school.ingest(school.save("feed.jsonl", left | {"course": "BIO", "student": "x"}))
    school.ingest(school.save("roster.csv", HEADER, *rows("ax")))
    assert school.enrolled() == {"a"}


def test_a_rosters_dates_of_enrolment_and_suspension_are_used(tmp_path):
    save(tmp_path, "courses.csv", "course,start,end", "BIO,2025-09-01,2025-12-19")
    save(
        tmp_path,
        "roster.csv",
        "course,student,role,status,start date,end date,withdrawn",
        "BIO,late,student,active,2025-10-01,2025-12-19,",
        "BIO,suspended,student,suspended,2025-09-01,2025-12-19,2025-10-10",
        "BIO,short,student,active,2025-09-01,2025-11-01,",
        "BIO,open,,active,,9999-12-31,9999-12-31",
    )
    result = read(tmp_path)
    began = {own.student: (str(own.time.date()), own.role) for own in result.of("enrolment")}
    assert began["late"] == ("2025-10-01", "student") and began["open"] == ("2025-09-01", None)
    left = {own.student: str(own.time.date()) for own in result.of("withdrawal")}
    assert left == {"suspended": "2025-10-10", "short": "2025-11-01"}


def test_a_row_of_a_joined_course_says_which_id_it_came_as(tmp_path):
    save(tmp_path, "courses.csv", "course,other_ids", "BIO,7")
    lines = "7,a,student,withdrawn", "7,t,tutor,", "BIO,b,student,"
    save(tmp_path, "roster.csv", HEADER, *lines)
    found = [(own.course, own.student, own.came_as) for own in read(tmp_path).events if own.course]
    assert found == [("BIO", "a", "7"), ("BIO", "a", "7"), ("BIO", "t", "7"), ("BIO", "b", None)]
