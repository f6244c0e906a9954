"""Departments, programmes, years and groups: how files give them, and who sees whom by them."""

import random

import pytest
from sqlalchemy import insert, select

from earlybell.errors import EarlybellError
from earlybell.privacy.erasure import forget_person
from earlybell.privacy.export import export_person
from earlybell.privacy.person import find_person
from earlybell.store.cases.census import Census
from earlybell.store.engine.database import put
from earlybell.store.people.grants import Grant, subjects
from earlybell.store.people.scope import OPERATOR, Viewer, tutors_of
from earlybell.store.people.unit_filters import in_units, unit_choices, units_of
from earlybell.store.people.units import UnitGrant, add_unit_grants, known_units, place
from earlybell.store.schema.core import aliases, standings
from earlybell.store.schema.people import course_tutors, personal_tutors, student_tutors
from earlybell.store.schema.structure import placements
from earlybell.units import KINDS, Place, Unit
from tests.intake.sight import accounts, listed, sees

HEAD, TOM = "head@example.edu", "tom@example.edu"
CAMPUS = (
    "course,student,department,programme,year,group",
    "TORT,S1,Law,LLB,1,A",
    "TORT,S2,law,LLB,Year 2,B",
    'TORT,S3,Law,"Law, Politics and Society",2,A;B',
    "ROME,S1,History,,,A",
    "ROME,S4,History,BA,1,A",
)
GROUPED = "course,student,email,role,group", "TORT,S1,,student,A", "TORT,S2,,student,B"
BY_ID = standings.c.course, standings.c.student


def roster(school, *lines, **options):
    return school.ingest(school.save("roster.csv", *lines), **options)


def students(school, tutor):
    return " ".join(sorted(each for each in sees(school, tutor) if "/" in each))


def units(school):
    with school.database.reading() as connection:
        return set(map(str, known_units(connection)))


def test_each_grant_gives_its_students_and_can_be_withdrawn(school):
    roster(school, *CAMPUS)
    for words, seen in {
        ("--department", "LAW"): "TORT/S1 TORT/S2 TORT/S3",
        ("--programme", "LLB"): "ROME/S1 TORT/S1 TORT/S2",
        ("--programme", "Law, Politics and Society"): "TORT/S3",
        ("--year", "1"): "ROME/S1 ROME/S4 TORT/S1",
        ("--department", "Law", "--year", "2"): "TORT/S2 TORT/S3",
        ("--course", "TORT", "--group", "a"): "TORT/S1 TORT/S3",
        ("--group", "B"): "TORT/S2 TORT/S3",
    }.items():
        accounts(school, "add", HEAD, *words)
        assert students(school, HEAD) == seen, words
        assert {each.split("/")[0] for each in seen.split()} <= sees(school, HEAD), "their pages"
        assert listed(school)[HEAD]["units"] == 1
        accounts(school, "withdraw", HEAD, *words)
        assert sees(school, HEAD) == set()


def test_a_name_that_is_unknown_or_in_doubt_grants_nothing(school):
    roster(school, *CAMPUS)
    for words, reason in {
        ("--department", "Lw"): "Unknown: department Lw",
        ("--group", "A"): 'Name its course: "ROME" or "TORT"',
        ("--course", "ROME", "--group", "B"): "Unknown: group B of ROME",
        ("--department", " "): "needs a name",
    }.items():
        with pytest.raises(EarlybellError, match=reason):
            accounts(school, "add", HEAD, *words)
    assert listed(school) == {}
    accounts(school, "add", HEAD, "--department", "Music", "--ahead")
    assert listed(school, "show", HEAD) == [
        {"course": None, "student": None, "unit": "department Music"}
        | {"origin": "by hand", "known": False}
    ]
    roster(school, "course,student,department", "OPERA,S9,MUSIC")
    assert students(school, HEAD) == "OPERA/S9"


def test_a_faculty_holds_its_departments_courses_whole(school):
    roster(school, "course,student,year", "TORT,S1,1", "TORT,S2,2", "ROME,S1,1", "GENE,S3,1")
    rows = "TORT,Arts / Law", "ROME,Arts / History", "GENE,Science / History"
    school.ingest(school.save("courses.csv", "course,department", *rows))
    accounts(school, "add", HEAD, "--department", "Arts")
    assert students(school, HEAD) == "ROME/S1 TORT/S1 TORT/S2"
    accounts(school, "add", TOM, "--department", "law", "--year", "2")
    assert students(school, TOM) == "TORT/S2"
    with pytest.raises(EarlybellError, match='"Arts / History" or "Science / History"'):
        accounts(school, "add", TOM, "--department", "History")
    receipt = school.ingest(school.save("courses.csv", "course,department", "ROME,Science"))
    assert receipt.access == [f"Access: {HEAD} has department Arts, which 1 course leaves."]
    assert students(school, HEAD) == "TORT/S1 TORT/S2"


def test_a_table_of_people_places_them_in_all_their_courses(school):
    roster(school, "course,student", "TORT,S1", "ROME,S1", "ROME,S2")
    roster(school, "student,programme,tutor group", "S1,LLB,7B", "S2,BA,7C")
    accounts(school, "add", TOM, "--group", "7B")
    accounts(school, "add", HEAD, "--programme", "LLB")
    roster(school, "course,student,programme,group", "TORT,S1,,")
    assert students(school, TOM) == students(school, HEAD) == "ROME/S1 TORT/S1"
    roster(school, "student,programme", "S1,")
    assert students(school, HEAD) == ""


def test_a_tutors_row_with_a_group_gives_that_group_as_it_changes(school):
    roster(school, *GROUPED, f"TORT,T1,{TOM},tutor,")
    receipt = roster(school, *GROUPED, f"TORT,T1,{TOM},tutor,A")
    assert receipt.access == [
        f"Access: {TOM} loses the whole of course TORT; gains group A of TORT."
    ]
    assert sees(school, TOM) == {"TORT", "TORT/S1"}
    assert roster(school, *GROUPED, f"TORT,T1,{TOM},tutor,A").access == []
    roster(school, GROUPED[0], "TORT,S1,,student,B", "TORT,S2,,student,A")
    assert students(school, TOM) == "TORT/S2"
    roster(school, GROUPED[0], f"TORT,T1,{TOM},tutor,B")
    assert students(school, TOM) == "TORT/S1"
    roster(school, *GROUPED, full_roster=True)
    assert sees(school, TOM) == set()


def test_a_tutor_who_leaves_loses_a_group_that_was_given_by_hand(school):
    roster(school, *GROUPED)
    accounts(school, "add", TOM, "--group", "A")
    roster(school, *GROUPED, full_roster=True)
    assert students(school, TOM) == "TORT/S1"
    roster(school, "course,student,email,role,status", f"TORT,T1,{TOM},tutor,withdrawn")
    assert sees(school, TOM) == set()


def test_what_a_member_of_staffs_row_gives(school):
    both = "TORT/S1 TORT/S2"
    for heading, rows, seen in (
        ("group,only_groups", ["tutor,,yes"], ""),
        ("group,only_groups", ["tutor,A,no"], both),
        ("group,notes", ["tutor,A,", "tutor,B,"], both),
        ("group,notes", ["tutor,A,", "student,B,"], "TORT/S1"),
        ("group,status", ["tutor,A,withdrawn", "tutor,B,"], "TORT/S2"),
        ("group,notes", ["editingteacher,A,"], both),
        ("group,department", ["staff,A,Law"], ""),
        ("section_id,limit_section_privileges", ["teacher,A,"], both),
        ("section_id,limit_section_privileges", ["teacher,A,true"], "TORT/S1"),
    ):
        own = (f"TORT,T1,{TOM},{row}" for row in rows)
        roster(
            school, f"course,student,email,role,{heading}", *(f"{e}," for e in GROUPED[1:]), *own
        )
        assert students(school, TOM) == seen, rows


def test_a_student_who_changed_group_is_only_in_the_new_one(school):
    roster(school, "course,student,group,status", "TORT,S1,A,withdrawn", "TORT,S1,B,active")
    assert units(school) == {"group B of TORT"}


def test_a_row_that_a_student_has_left_does_not_keep_them_in_a_programme(school):
    rows = "TORT,S1,LLB,withdrawn", "ROME,S1,BA,active", "GENE,S2,BSc,withdrawn"
    roster(school, "course,student,programme,status", *rows)
    assert units(school) == {"programme BA", "programme BSc"}


def test_ingest_says_what_a_head_gains_when_ids_are_joined(school):
    roster(school, "course,student,course_department,programme", "TORT,S1,Law,LLB", "ROME,S2,,")
    accounts(school, "add", HEAD, "--department", "Law")
    accounts(school, "add", TOM, "--programme", "LLB")
    receipt = school.ingest(school.save("courses.csv", "course,other_ids", "TORT,ROME"))
    assert receipt.access == [
        f"Access: {HEAD} gains course ROME, as ROME, TORT are now one course, TORT."
    ]
    receipt = roster(school, "student,other_id", "S1,S2")
    assert receipt.access == [f"Access: {TOM} gains 1 student in TORT, by a change of ids."]


def test_moodles_participants_give_groups_but_no_access(school, shared):
    downloads = shared / "formats/moodle-4.3/downloads"
    school.ingest(downloads / "participants-BIO101.csv", courses=("BIO101",))
    assert units(school) == {"group Group A of BIO101", "group Group B of BIO101"}
    assert listed(school) == {}
    accounts(school, "add", TOM, "--course", "BIO101", "--group", "Group A")
    assert len(students(school, TOM).split()) == 15


def test_canvas_sections_are_groups_unless_a_roster_gives_them(school):
    sections = (
        "Law and Society",
        "Lab 1",
        "Lab 2",
        "Lab 1 and Lab 2",
        "Lab 1, Lab 2, and Law and Society",
    )
    rows = (f'"Name, P{at}",{at},S{at},"{own}",5' for at, own in enumerate(sections, 1))
    book = school.save("book.csv", "Student,ID,SIS User ID,Section,Essay (7)", *rows)
    school.ingest(book, courses=("TORT",))
    assert units(school) == {f"group {name} of TORT" for name in sections[:3]}
    accounts(school, "add", TOM, "--group", "Lab 2")
    assert len(students(school, TOM).split()) == 3
    roster(school, "course,student,group", *(f"ROME,S{at},A" for at in range(1, 6)))
    school.ingest(book, courses=("ROME",))
    assert {each for each in units(school) if "ROME" in each} == {"group A of ROME"}


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_onerosters_orgs_are_departments(school, shared, version):
    school.ingest(shared / f"formats/oneroster/edfi-{version}")
    assert {
        *("department Grand Bend ISD", "department Grand Bend ISD / Grand Bend High School"),
        *["year 9"] * (version == "1.1"),  # The older sample has no grades.
    } == units(school)
    accounts(school, "add", HEAD, "--department", "Grand Bend High School")
    assert len(students(school, HEAD).split()) == len(school.standings()) > 0


def test_a_new_id_keeps_a_students_units_until_a_roster_moves_them(school):
    roster(school, *GROUPED, f"TORT,T1,{TOM},tutor,A")
    roster(school, "course,student,other_id", "TORT,N1,S1")
    roster(school, "course,student,other_id", "TORT,M1,N1")
    assert students(school, TOM) == "TORT/M1"
    roster(school, "course,student,group", "TORT,M1,B")
    assert students(school, TOM) == ""


def test_units_are_exported_and_forgotten_with_the_student(school):
    roster(school, *CAMPUS)
    held = export_person(school.database, "S2")["placements"]
    assert {row["name"] for row in held} == {"Law", "LLB", "2", "B"}
    with school.database.reading() as connection:
        person = find_person(connection, "S2")
    school.workspace.process_journal = school.catch_up
    forget_person(school.workspace, person)
    roster(school, *CAMPUS)
    with school.database.reading() as connection:
        assert set(connection.scalars(select(placements.c.student))) == {"S1", "S3", "S4"}


def test_filters_and_their_choices_keep_to_what_the_viewer_sees(school):
    roster(school, *CAMPUS)
    accounts(school, "add", TOM, "--course", "ROME")
    tom = Viewer(TOM, TOM, admin=False)
    with school.database.reading() as connection:
        assert unit_choices(connection, tom) == {
            **{"department": ["History"], "programme": ["BA", "LLB"]},
            **{"year": ["1"], "group": ["A"]},
        }
        assert unit_choices(connection, OPERATOR, "TORT")["group"] == ["A", "B"]
        chosen = in_units({"year": "2", "group": "A", "programme": ""}, *BY_ID)
        assert connection.execute(select(*BY_ID).where(*chosen)).all() == [("TORT", "S3")]
        assert units_of(connection, [("ROME", "S1")])["ROME", "S1"] == {
            **{"department": ["History"], "group": ["A"]},
            **{"programme": ["LLB"], "year": ["1"]},
        }


@pytest.mark.parametrize("seed", [15, 16])
def test_the_rule_agrees_with_its_reverse_and_with_plain_sets(school, seed):
    chance, courses, ids = random.Random(seed), "WXYZ", [f"S{n}" for n in range(12)]
    enrolled = [(course, id_) for course in courses for id_ in chance.sample(ids, 7)]
    roster(school, "course,student", *map(",".join, enrolled))
    wide = [(course, "") for course in courses] + [("", id_) for id_ in ids]
    spots = {"department": wide + enrolled, "group": enrolled} | dict.fromkeys(KINDS[1:3], wide[4:])
    placed = {Place(kind, *at): chance.choice("123") for kind in KINDS for at in spots[kind]}
    grants = {
        UnitGrant(f"t{n}", Unit(kind, chance.choice("123"), course, year))
        for n in range(12)
        for kind in chance.sample(KINDS, 2)
        for course in [chance.choice(courses) if kind == "group" else ""]
        for year in [chance.choice(["", "1"]) if kind in KINDS[:2] else ""]
    }
    direct = {Grant(*chance.choice(wide + enrolled), f"t{n}") for n in range(4, 16)}
    # The units and grants are on record under ids that some students and courses had before.
    old = {id_: f"old {id_}" for id_ in (*ids[::2], *courses[:2])}

    def as_before(own):
        fields = {"course", "student"}.intersection(own._fields)
        return own._replace(**{of: old.get(getattr(own, of), getattr(own, of)) for of in fields})

    with school.database.writing() as connection:
        joins = [("student" if id_ in ids else "course", was, id_, 1.0) for id_, was in old.items()]
        put(connection, aliases, joins)
        place(connection, {as_before(at): [name] for at, name in placed.items()})
        add_unit_grants(connection, [UnitGrant(tutor, as_before(unit)) for tutor, unit in grants])
        for course, student, tutor in map(as_before, direct):
            table = course_tutors if not student else student_tutors if course else personal_tutors
            given = {"course": course, "student": student, "tutor": tutor}
            connection.execute(
                insert(table).values({of: given[of] for of in ("tutor", *subjects(table))})
            )

    def holds(unit, course, id_):
        places = [(course, id_)] if unit.course else [(course, id_), (course, ""), ("", id_)]
        is_in = any(placed.get((unit.kind, *at)) == unit.name for at in places)
        return is_in and unit.course in ("", course) and unit.year in ("", placed["year", "", id_])

    expected = {(*at, tutor) for tutor, unit in grants for at in enrolled if holds(unit, *at)}
    expected |= {
        (course, id_, own.tutor)
        for own in direct
        for course, id_ in enrolled
        if own.course in ("", course) and own.student in ("", id_)
    }
    viewers = [Viewer(f"t{n}", "", False) for n in range(16)]
    with school.database.reading() as connection:

        def asked(query_of):
            return {
                (*row[:2], own.tutor)
                for own in viewers
                for row in connection.execute(query_of(own))
            }

        by_row = asked(lambda own: select(*BY_ID, own.sees(*BY_ID)).where(own.sees(*BY_ID)))
        as_a_list = asked(lambda own: select(own.reach.standings()))
        named = asked(lambda own: select(*BY_ID).where(own.reach.has_student(BY_ID[1])))
        listed = asked(lambda own: select(*BY_ID).where(BY_ID[1].in_(select(own.reach.students))))
        assert named == listed and set() < named < expected
        own = select(standings.c.course.label("at"), standings.c.student.label("id"), *BY_ID)
        reverse = {(at, id_, tutor) for at, id_, *_, tutor in connection.execute(tutors_of(own))}
        census = Census(connection, lambda scored: {course: {} for course in scored})
        in_the_census = {
            (census.courses[census.course[at]], census.students[census.person[at]], own.tutor)
            for own in viewers
            for at in census.chosen(connection, own, {}).nonzero()[0]
        }
    assert by_row == as_a_list == reverse == in_the_census == expected and len(expected) > 50


def test_a_programmes_head_sees_a_new_course_before_its_first_checkpoint(school):
    roster(school, *CAMPUS)
    accounts(school, "add", HEAD, "--programme", "BA")
    with school.database.writing() as connection:
        row = connection.execute(select(standings).where(standings.c.student == "S4")).one()
        put(connection, standings, [("NEW", *row[1:])])
        seen = select(standings.c.course).where(Viewer(HEAD, "", False).sees(*BY_ID))
        assert set(connection.scalars(seen)) == {"NEW", "ROME"}
