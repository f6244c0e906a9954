"""What rosters and the operator let each tutor see."""

import random
import time

import pytest
from sqlalchemy import select

from earlybell.errors import EarlybellError
from earlybell.intake.access_changes import access_findings
from earlybell.privacy.erasure import forget_person
from earlybell.privacy.person import find_person
from earlybell.store import migrations
from earlybell.store.cases.casework import possible_assignees
from earlybell.store.cases.deliveries import tutors_addresses
from earlybell.store.engine.database import put
from earlybell.store.people.accounts import administrators, is_tutor
from earlybell.store.people.grants import Grant, add_grants
from earlybell.store.people.scope import Viewer
from earlybell.store.schema import people, site
from earlybell.store.schema.core import alembic_version, aliases, cases
from tests.intake.sight import accounts, listed, sees

TESS, LAB, ADVISER = "tess@example.edu", "lab@example.edu", "adviser@example.edu"
ROLES = "course,student,email,role,status"
STUDENTS = "BIO,S1,ada@example.edu,student,", "BIO,S2,,student,"
TEACHES = f"BIO,T1,{TESS},teacher,"
ALL_OF_BIO = {"BIO", "BIO/S1", "BIO/S2"}


def roster(school, *lines, **options):
    return school.ingest(school.save("roster.csv", *lines), **options)


def findings(school):
    with school.database.reading() as connection:
        return " ".join(access_findings(connection, school.workspace.days, time.time()))


@pytest.mark.parametrize("rows", [("BIO,S1,{}", "BIO,S2,"), ("BIO,S1,{}",)])
def test_a_tutor_column_gives_that_student_in_that_course(school, rows):
    roster(school, "course,student", "BIO,S1", "BIO,S2", "LAW,S1")
    receipt = roster(school, "course,student,tutor", *(row.format(LAB) for row in rows))
    assert sees(school, LAB) == {"BIO/S1"}
    assert receipt.access == [f"Access: {LAB} gains 1 student in BIO."]
    assert f"by roster.csv: {LAB} gains 1 student in BIO." in findings(school)
    assert listed(school)[LAB]["students"] == 1
    assert listed(school, "changes")[0]["change"] == "gains 1 student in BIO"
    assert roster(school, "course,student,tutor", rows[0].format(LAB)).access == []


def test_a_change_is_put_down_to_the_roster_among_the_files(school):
    clicks = school.save("clicks.csv", "course,student,time", "BIO,S1,2025-09-02T10:00:00Z")
    school.ingest(clicks, school.save("staff.csv", ROLES, TEACHES))
    assert listed(school, "changes")[0]["files"] == "staff.csv"


def test_lab_tutors_and_advisers_do_not_touch_each_other(school):
    roster(school, "course,student,personal_tutor", f"LAW,S1,{ADVISER}", f"LAW,S2,{ADVISER}")
    roster(school, "course,student,tutor,personal_tutor", f"BIO,S1,{LAB},", f"BIO,S2,{TESS},")
    assert sees(school, ADVISER) == {"LAW/S1", "LAW/S2", "BIO/S1", "BIO/S2"}
    assert sees(school, LAB) == {"BIO/S1"}

    receipt = roster(school, "course,student,personal_tutor", "LAW,S1,", f"LAW,S2,{TESS}")
    assert sees(school, ADVISER) == set() and sees(school, LAB) == {"BIO/S1"}
    assert f"Access: {ADVISER} loses 2 personal tutees." in receipt.access
    with school.database.reading() as connection:
        assert not is_tutor(connection, ADVISER), "so single sign-on is closed to her"


def test_a_students_rows_add_up_and_an_empty_cell_takes_their_tutors_away(school):
    roster(school, "course,student,tutor", *(f"BIO,S1,t{n}@example.edu" for n in range(6)))
    assert sees(school, "t0@example.edu") == sees(school, "t5@example.edu") == {"BIO/S1"}
    roster(school, "course,student", "BIO,S1")
    assert len(listed(school)) == 6
    roster(school, "course,student,tutor", "BIO,S1,")
    assert listed(school) == {}


def test_no_login_is_guessed_from_a_tutor_column(school):
    roster(school, ROLES, f"BIO,T1,{TESS},staff,")
    receipt = roster(
        school,
        "course,student,email,tutor",
        f'BIO,3,ada@example.edu,"Lab, Lee <{LAB}>, Adviser, Al <{ADVISER}>"',
        "BIO,4,,3",
        "BIO,5,,T1",
    )
    assert set(listed(school)) == {LAB, ADVISER, TESS} and listed(school)[LAB]["name"] == "Lab, Lee"
    assert sees(school, TESS) == {"BIO/5"}
    assert "are students', and give no access: 3." in " ".join(receipt.notes)


@pytest.mark.parametrize(
    "later",
    [
        (ROLES, f"BIO,T1,{TESS},teacher,withdrawn"),
        ("course,student,status", "BIO,T1,suspended"),
        (ROLES, f"BIO,T1,{TESS},staff,"),
        (ROLES, "BIO,T1,,student,"),
    ],
)
def test_a_tutor_who_leaves_or_takes_another_role_loses_the_course_at_once(school, later):
    roster(school, ROLES, *STUDENTS, TEACHES, f"LAW,T1,{TESS},teacher,", "LAW,S3,,student,")
    assert sees(school, TESS) == ALL_OF_BIO | {"LAW", "LAW/S3"}
    assert roster(school, *later).access == [f"Access: {TESS} loses the whole of course BIO."]
    assert sees(school, TESS) == {"LAW", "LAW/S3"}


def test_a_lab_tutor_who_has_left_gets_nothing_from_rows_that_still_name_her(school):
    rows = "course,student,email,role,status,tutor", "BIO,S1,,student,,T1"
    roster(school, *rows, f"BIO,T1,{TESS},staff,active,")
    assert sees(school, TESS) == {"BIO/S1"}
    roster(school, *rows, f"BIO,T1,{TESS},staff,withdrawn,")
    assert sees(school, TESS) == set()


def test_a_lab_tutor_who_has_left_is_not_brought_back_by_the_next_list_of_students(school):
    students = "course,student,tutor", f"BIO,S1,{TESS}"
    roster(school, *students)
    roster(school, ROLES, f"BIO,T1,{TESS},staff,withdrawn")
    receipt = roster(school, *students)
    assert sees(school, TESS) == set()
    assert f"have left the course, and get no access: {TESS}." in " ".join(receipt.notes)
    roster(school, ROLES, f"BIO,T1,{TESS},staff,active")
    roster(school, *students)
    assert sees(school, TESS) == {"BIO/S1"}


@pytest.mark.parametrize("is_colleagues", [False, True])
def test_correcting_a_tutors_address_takes_the_course_from_the_wrong_one(school, is_colleagues):
    colleague = [f"LAW,T2,{LAB},teacher,", "LAW,S3,,student,"] * is_colleagues
    for address in LAB, TESS:
        rows = (f"{course},T1,{address},teacher," for course in ("ART", "BIO"))
        roster(school, ROLES, *STUDENTS, *rows, *colleague)
    assert sees(school, TESS) == ALL_OF_BIO
    assert sees(school, LAB) == ({"LAW", "LAW/S3"} if is_colleagues else set())


def test_a_tutor_who_was_known_by_id_is_withdrawn_by_a_row_with_her_address(school):
    roster(school, ROLES, *STUDENTS, "BIO,T1,,teacher,")
    assert sees(school, "t1") == ALL_OF_BIO
    roster(school, ROLES, f"BIO,T1,{TESS},teacher,withdrawn")
    assert listed(school) == {}


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (("student,email,personal_tutor", "S1,,3", f"3,ada@example.edu,{ADVISER}"), {}),
        (
            ("course,student,email,tutor", "BIO,S1,,3", "LAW,3,ada@example.edu,"),
            {"courses": ["BIO"]},
        ),
    ],
)
def test_a_student_whose_number_is_a_tutors_gets_no_access(school, lines, options):
    roster(school, *lines, **options)
    assert "ada@example.edu" not in listed(school)


def test_ingest_says_who_gains_and_loses_by_a_join_of_students_ids(school):
    header = "course,student,moodle_id,personal_tutor"
    roster(school, header, f"BIO,S1,,{ADVISER}", "BIO,S2,,")
    clicks = "course,student,time", "LAW,58,2025-09-02T10:00:00Z"
    school.ingest(school.save("clicks.csv", *clicks))
    receipt = roster(school, header, f"BIO,S1,58,{ADVISER}", "BIO,S2,59,")
    assert sees(school, ADVISER) == {"BIO/S1", "LAW/S1"}
    assert receipt.access == [f"Access: {ADVISER} gains 1 student in LAW, by a change of ids."]
    assert "gains 1 student in LAW" in findings(school)
    assert roster(school, header, f"BIO,S1,58,{ADVISER}").access == []


def test_a_full_roster_without_tutors_takes_only_what_a_roster_with_roles_gave(school):
    roster(school, ROLES, *STUDENTS, TEACHES)
    accounts(school, "add", LAB, "--course", "BIO")
    roster(school, "course,student", "BIO,S1", "BIO,S2", full_roster=True)
    roster(school, ROLES, *STUDENTS, f"BIO,T1,{TESS},teachr,", full_roster=True)
    assert sees(school, TESS) == ALL_OF_BIO, "her row was rejected, so she is not missing"
    roster(school, ROLES, *STUDENTS, f"BIO,T2,{LAB},manager,", full_roster=True)
    assert sees(school, TESS) == set() and sees(school, LAB) == ALL_OF_BIO


def test_joined_courses_keep_their_tutors_and_an_undone_join_gives_nothing(school):
    roster(school, f"{ROLES},tutor", f"7,S1,,student,,{LAB}", f"7,T1,{TESS},teacher,,")
    roster(school, ROLES, "BIO,S2,,student,")
    receipt = school.ingest(school.save("courses.csv", "course,other_ids", "BIO,7"))
    assert sees(school, TESS) == ALL_OF_BIO and sees(school, LAB) == {"BIO/S1"}
    assert receipt.access == [
        f"Access: {TESS} gains course BIO, as 7, BIO are now one course, BIO."
    ]

    receipt = roster(school, ROLES, f"7,T2,{ADVISER},teacher,", "7,S3,,student,")
    assert "BIO/S3" in sees(school, ADVISER)
    with school.database.writing() as connection:
        put(connection, aliases, [("course", "7", "7", time.time() + 1)])
    assert not any("BIO" in each for who in (TESS, ADVISER) for each in sees(school, who))


def test_the_operator_names_a_student_by_any_id_and_is_told_of_one_that_is_unknown(school):
    roster(school, "course,student,email,moodle_id", "BIO,S1,ada@example.edu,58", "BIO,S2,,59")
    accounts(school, "add", ADVISER, "--tutee", "Ada@Example.edu", "--tutee", "59")
    assert sees(school, ADVISER) == {"BIO/S1", "BIO/S2"}
    accounts(school, "withdraw", ADVISER, "--tutee", "ada@example.edu")
    assert sees(school, ADVISER) == {"BIO/S2"}
    assert listed(school, "show", ADVISER) == [
        {"course": None, "student": "S2", "unit": None, "origin": "by hand", "known": True}
    ]
    for option, kind in ("--course", "course"), ("--tutee", "student"):
        with pytest.raises(EarlybellError, match=f"Unknown: {kind} BOI. Nothing was saved"):
            accounts(school, "add", TESS, "--course", "BIO", option, "BOI")
    assert TESS not in listed(school)

    told = accounts(school, "add", TESS, "--course", "LAW", "--ahead").stderr
    assert "Unknown so far" in told
    assert (listed(school)[TESS]["courses"], listed(school)[TESS]["unknown"]) == (0, 1)
    roster(school, "course,student", "LAW,S3")
    assert sees(school, TESS) == {"LAW", "LAW/S3"} and listed(school)[TESS]["courses"] == 1


def test_an_administrator_who_is_let_back_is_one_again(school):
    def names():
        with school.database.reading() as connection:
            return [each.tutor for each in administrators(connection)]

    accounts(school, "add", TESS, "--admin")
    accounts(school, "disable", TESS)
    assert names() == []
    assert "/welcome?key=" in accounts(school, "add", TESS).stdout
    assert names() == [TESS]


def test_forgetting_a_student_takes_them_out_of_every_grant(school):
    rows = "course,student,tutor,personal_tutor", f"BIO,S1,{LAB},{ADVISER}"
    roster(school, *rows)
    with school.database.reading() as connection:
        person = find_person(connection, "S1")
    school.workspace.process_journal = school.catch_up
    forget_person(school.workspace, person)
    roster(school, *rows, "BIO,S2,,")
    tables = "student_tutors", "personal_tutors", "grant_origins"
    assert [school.table(name) for name in tables] == [[], [], []]


def test_the_next_roster_narrows_what_the_first_release_inferred(school):
    roster(school, "course,student,email", "BIO,S1,ada@b.edu", "BIO,S2,", "LAW,S1,", "LAW,S2,")
    with school.database.writing() as connection:
        for table in people.student_tutors, people.grant_origins, people.access_changes:
            table.drop(connection)
        site.unconfirmed.drop(connection)
        connection.execute(alembic_version.update().values(version_num="3"))
        courses = [("BIO", LAB), ("BIO", TESS), ("BIO", "by@hand.edu"), ("NO ROSTER", "a@b.edu")]
        put(connection, people.course_tutors, courses, replace=False)
        tutees = [("S1", "one@example.edu"), ("S2", ADVISER), ("Ada@b.edu", "typed@b.edu")]
        put(connection, people.personal_tutors, tutees, replace=False)
        migrations.upgrade(connection, 4)
    assert sees(school, "typed@b.edu") == {"BIO/S1", "LAW/S1"}
    assert listed(school, "show", "typed@b.edu")[0]["student"] == "S1"
    accounts(school, "withdraw", "typed@b.edu", "--tutee", "S1")
    assert sees(school, LAB) == ALL_OF_BIO
    assert f"meant: {ADVISER}, by@hand.edu, {LAB}, one@example.edu, {TESS}." in findings(school)

    roster(school, f"{ROLES},tutor", f"BIO,S1,,,,{LAB}", f"{TEACHES},")
    header = "course,student,tutor,personal_tutor"
    roster(school, header, "LAW,S1,one@example.edu,", f"LAW,S2,two@example.edu,{ADVISER}")
    assert sees(school, LAB) == {"BIO/S1"} and sees(school, "one@example.edu") == {"LAW/S1"}
    assert sees(school, TESS) == sees(school, "by@hand.edu") == ALL_OF_BIO
    assert sees(school, ADVISER) == {"BIO/S2", "LAW/S2"}
    assert "meant: by@hand.edu." in findings(school)
    accounts(school, "confirm", "by@hand.edu")
    assert "earlier release" not in findings(school)


@pytest.mark.parametrize("seed", range(3))
def test_pages_assignees_and_mail_follow_one_rule(school, seed):
    dice, tutors = random.Random(seed), [f"t{n}@example.edu" for n in range(5)]
    courses, students = "ABCD", "stuvw"
    kinds = [(courses, [""]), (courses, students), ([""], students)]
    grants = {Grant(*map(dice.choice, (*kind, tutors))) for kind in kinds * 3}
    # A chain of joins among the courses, and one join among the students.
    a, b, c = dice.sample(courses, 3)
    s, t = dice.sample(students, 2)
    listed_as = {a: c, b: c, s: t}
    places = [(course, student) for course in courses for student in students]
    with school.database.writing() as connection:
        add_grants(connection, grants)
        put(connection, people.tutors, [(each, None, each) for each in tutors])
        put(connection, aliases, [("course", a, b, 1), ("course", b, c, 1), ("student", s, t, 1)])
        rows = [("".join(own), *own, 1, 1, 0.5, "", "[]", "", *[None] * 5) for own in places]
        put(connection, cases, rows)
        mail = tutors_addresses(connection, [row[0] for row in rows])
        shown = {}
        for tutor in tutors:
            own = Viewer(tutor, "", False).sees(cases.c.course, cases.c.student)
            shown[tutor] = set(connection.scalars(select(cases.c.id).where(own)))
        for place in places:
            right = {
                grant.tutor
                for grant in grants
                if all(
                    not given or listed_as.get(given, given) == listed_as.get(id_, id_)
                    for given, id_ in zip(grant, place, strict=False)
                )
            }
            assert {tutor for tutor in tutors if "".join(place) in shown[tutor]} == right
            assert set(possible_assignees(connection, *place)) == mail["".join(place)] == right


def test_a_tutor_is_replaced_in_a_course_that_has_been_renamed_twice(school):
    def roster(course, tutor):
        school.ingest(school.save("roster.csv", "course,student,tutor", f"{course},S1,{tutor}"))

    roster("7", "lab@example.edu")
    for row in "BIO,7", "Biology,BIO":
        school.ingest(school.save("courses.csv", "course,other_ids", row))
    roster("Biology", "tess@example.edu")
    assert sees(school, "lab@example.edu") == set()
    assert sees(school, "tess@example.edu") == {"Biology/S1"}


def test_one_who_left_last_year_may_tutor_in_the_new_run(school):
    def ingest(dates, *rows):
        school.ingest(school.save("dates.csv", "course,start,end", f"7,{dates}"))
        school.ingest(school.save("roster.csv", "course,student,email,role,status,tutor", *rows))

    ingest("2024-09-01,2024-12-19", "7,T1,tess@example.edu,teacher,withdrawn,")
    ingest("2025-09-01,2025-12-19", "7,S1,,student,,tess@example.edu")
    assert sees(school, "tess@example.edu") == {"7/S1"}
