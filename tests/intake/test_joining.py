"""Files that come at different times, in any order, and what the core then makes of them."""

import itertools
from datetime import UTC, datetime

import pytest

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.ids import person_id
from earlybell.store.intake import privacy as intake_privacy
from earlybell.store.intake.rejections import kept_aside
from earlybell.store.state.identities import add_forgotten, read_forgotten
from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.history import History
from tests.intake.samples import LOG_HEADER, live_event, log_row, statement

MARKS_HEADER = "First name,Last name,Email address,Quiz: One (Percentage)"


def log(school, *people, name="log.csv"):
    rows = (
        log_row(id_, person, when=f"{day}/09/25, 10:00")
        for day in (15, 16)
        for id_, person in people
    )
    return school.save(name, LOG_HEADER, *rows)


def marks_of(school, course="7"):
    """Each student's latest mark."""
    history = History(course, school.days, school.checkpoints, school.checkpoints.course(course))
    found = history.facts.of(Kind.MARKED, 0, float("inf"))
    return {
        history.students.names[row]: value
        for row, value in zip(found.rows, found.values, strict=True)
    }


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_one_person_under_two_ids_in_a_course_under_two_is_one_student(school, order):
    files = [
        school.save("a.jsonl", statement(user="5"), statement(user="99")),
        school.save("b.jsonl", statement(user="ada", course=8, timestamp="2025-09-16T10:00:00Z")),
        school.save(
            "roster.csv",
            "course,student,moodle id,username,moodle course id",
            "BIO,S1,5,ada,7;8",
            "BIO,S2,6,bo,",
        ),
    ]
    for at in order:
        school.ingest(files[at])
    assert school.activity() == {"S1": 2, "S2": 0, "99": 1}
    assert [(each.course, each.unmatched) for each in school.status().courses] == [("BIO", ["99"])]


@pytest.mark.parametrize("step", [1, -1])
def test_canvas_ids_join_a_roster_of_student_numbers(school, step):
    click = live_event("asset_accessed", {"asset_type": "attachment"}, user_sis_id="S1")
    files = school.save("a.json", click), school.save("roster.csv", "course,student", "12,S1")
    for path in files[::step]:
        school.ingest(path)
    assert school.activity() == {"S1": 1}


@pytest.mark.parametrize("step", [1, -1])
def test_a_log_and_a_gradebook_alone_are_enough(school, step):
    rows = "Ada,Kern,ada@example.edu,80 %", "Cy,Never,cy@example.edu,-"
    files = log(school, (5, "Ada Kern"), (6, "Bo Bell")), school.save("m.csv", MARKS_HEADER, *rows)
    for path in files[::step]:
        school.ingest(path, courses=("7",), as_of=datetime(2025, 9, 16, tzinfo=UTC))
    never_came = person_id("cy@example.edu")
    assert school.activity() == {"5": 2, "6": 2, never_came: 0}
    assert marks_of(school) == {"5": 0.8}
    assert set(school.table("people")) == {
        ("5", "Ada Kern", "ada@example.edu"),
        ("6", "Bo Bell", None),
        (never_came, "Cy Never", "cy@example.edu"),
    }


def test_ambiguous_names_are_listed_and_join_once_a_roster_tells_them_apart(school):
    rows = "Jo,Li,one@example.edu,10 %", "Jo,Li,two@example.edu,90 %"
    marks = school.save("marks.csv", MARKS_HEADER, *rows)
    receipt = school.ingest(marks, log(school, (5, "Jo Li"), (6, "Jo Li")))
    assert receipt.rejected == 2 and "ambiguous and join no ids: Jo Li" in receipt.notes[-1]
    assert (school.activity(), marks_of(school)) == ({"5": 2, "6": 2}, {})
    assert school.status().courses[0].ambiguous_names == ["jo li"]
    rows = "course,student,email", "7,5,two@example.edu", "7,6,one@example.edu"
    school.ingest(marks, school.save("roster.csv", *rows))
    assert marks_of(school) == {"5": 0.9, "6": 0.1}
    assert school.status().courses[0].ambiguous_names == []


def test_a_short_id_number_is_not_taken_for_another_persons_user_id(school):
    rows = "First name,Last name,ID number,Quiz: One (Percentage)", "Ada,Kern,6,80 %"
    school.ingest(school.save("marks.csv", *rows), log(school, (5, "Ada Kern"), (6, "Bo Bell")))
    assert marks_of(school) == {"5": 0.8}


def test_overlapping_exports_and_the_live_feed_count_a_click_once(school):
    school.ingest(school.save("feed.jsonl", statement()))
    school.ingest(log(school, (5, "Ada Kern")))
    with_seconds = log_row(5, "Ada Kern", when="16.09.25, 10:00:41")
    school.ingest(school.save("later.csv", LOG_HEADER, with_seconds, with_seconds))
    assert school.activity() == {"5": 3}


def test_a_teacher_who_clicks_first_and_grades_later_is_never_a_student(school):
    school.ingest(school.save("a.jsonl", statement(user="2"), statement(user="5")))
    graded = statement(event="mod_assign\\event\\submission_graded")
    graded["context"]["instructor"] = {"account": {"name": "2"}}
    school.ingest(school.save("b.jsonl", graded | {"result": {"score": {"raw": 1, "max": 2}}}))
    assert (school.activity(), marks_of(school)) == ({"5": 1}, {}), "the mark may be unreleased"


@pytest.mark.parametrize(
    "days", [(None, None, None), (20, 20, 20), (20, 21, 22)], ids=["undated", "one day", "dated"]
)
def test_a_mark_corrected_twice_ends_right(school, days):
    for score, day in zip((40, 70, 40), days, strict=True):
        path = school.save("marks.csv", "course,student,assessment,score", f"7,5,A,{score}%")
        school.ingest(path, as_of=day and datetime(2025, 9, day, tzinfo=UTC))
        assert marks_of(school) == {"5": score / 100}


def test_dated_gradebooks_may_come_in_any_order(school):
    for score, day in (40, 20), (40, 22), (70, 21):
        path = school.save("marks.csv", "course,student,assessment,score", f"7,5,A,{score}%")
        school.ingest(path, as_of=datetime(2025, 9, day, tzinfo=UTC))
    assert marks_of(school) == {"5": 0.4}


def test_the_same_files_again_change_nothing(school):
    files = (
        log(school, (5, "Ada Kern")),
        school.save("marks.csv", MARKS_HEADER, "Ada,Kern,ada@example.edu,80 %"),
        school.save("roster.csv", "course,student,moodle id", "7,S1,5"),
    )
    school.ingest(*files)
    applied = school.workspace.results("file")["applied"]
    school.ingest(*files)
    assert school.workspace.results("file")["applied"] == applied
    assert school.standing("S1")["as_of"] <= "2025-09-16", "the marks did not revive the course"


@pytest.mark.parametrize("with_log", [False, True])
def test_a_full_roster_withdraws_those_it_lacks_but_stops_at_a_mass_removal(school, with_log):
    def ingest(numbers, **given):
        rows = (f"7,{number}" for number in numbers)
        school.ingest(school.save("roster.csv", "course,student", *rows), **given)
        return sorted(map(int, school.enrolled()))

    if with_log:
        school.ingest(log(school, *((number, f"N{number}") for number in range(10, 20))))
    assert ingest(range(10, 20)) == ingest(range(10, 19)) == [*range(10, 20)]
    assert ingest(range(10, 19), full_roster=True) == [*range(10, 19)]
    with pytest.raises(EarlybellError, match=r"lacks 7 of the 9 .* --allow-mass-removal"):
        ingest([10, 11], full_roster=True)
    assert ingest(range(10, 20), full_roster=True) == [*range(10, 20)]
    assert ingest([10, 11], full_roster=True, allow_mass_removal=True) == [10, 11]


def test_a_student_whose_row_is_rejected_is_not_withdrawn(school):
    school.ingest(school.save("roster.csv", "course,student,role", "7,S1,", "7,S2,"))
    rows = "course,student,role", "7,S1,", "7,S2,studnet"
    assert school.ingest(school.save("roster.csv", *rows), full_roster=True).rejected == 1
    assert school.enrolled() == {"S1", "S2"}


def test_a_roster_fills_in_people_and_tutors_and_a_full_one_replaces_tutors(school):
    header = "course,student,name,email,role,personal tutor,tutor"
    rows = [
        "BIO,S1,Ada Kern,Ada@Example.edu,,T1,",
        "BIO,T1,Tess Teach,tess@example.edu,teacher,,",
        "ART,S1,,,,,Al Art <al@example.edu>",
        "LAW,S2,,,,,one@example.edu",
        "LAW,S3,,,,,two@example.edu",
    ]
    school.ingest(school.save("roster.csv", header, *rows))
    assert school.table("people") == [("S1", "Ada Kern", "ada@example.edu")]
    assert ("al@example.edu", "Al Art", "al@example.edu") in school.table("tutors")
    assert school.table("course_tutors") == [("BIO", "tess@example.edu")]
    assert school.table("personal_tutors") == [("S1", "tess@example.edu")]
    assert school.table("student_tutors") == [
        ("ART", "S1", "al@example.edu"),
        ("LAW", "S2", "one@example.edu"),
        ("LAW", "S3", "two@example.edu"),
    ]
    rows = "BIO,S1,,,,,", "BIO,T2,,new@example.edu,teacher,,"
    school.ingest(school.save("roster.csv", header, *rows), full_roster=True)
    assert school.table("course_tutors") == [("BIO", "new@example.edu")]


def test_a_calendar_that_comes_later_reaches_every_course(school):
    rows = "course,start,end", "7,2025-09-01,2025-12-19", "8,2026-01-05,2026-03-01"
    school.ingest(school.save("courses.csv", *rows))
    for end in 31, 29:
        school.ingest(school.save("breaks.csv", "start,end", f"2025-10-27,2025-10-{end}"))
    for course, ends in ("7", [29]), ("8", []):
        history = History(
            course, school.days, school.checkpoints, school.checkpoints.course(course)
        )
        assert [each.end.day for each in history.runs()[-1].breaks] == ends


def test_a_forgotten_person_is_never_stored_again(school):
    files = (
        school.save("roster.csv", "course,student,name,moodle id", "7,S1,Ada Kern,55", "7,S2,Bo,6"),
        log(school, (55, "Ada Kern"), (6, "Bo")),
        school.save("marks.csv", MARKS_HEADER, "Ada,Kern,ada@example.edu,80 %"),
    )
    school.ingest(*files)
    with school.database.writing() as connection:
        assert "ada kern" in str(intake_privacy.held_on(connection, ["55"]))
        ids = intake_privacy.every_id(connection, ["55"])
        assert ids == {"S1", "55", person_id("ada@example.edu")}
        add_forgotten(connection, map(read_forgotten(connection).hash, ids))
        intake_privacy.erase(connection, ["55"])
        connection.exec_driver_sql("DELETE FROM people WHERE student = 'S1'")
    school.ingest(*files, school.save("bad.jsonl", statement(user="55", timestamp="soon")))
    with school.database.writing() as connection:
        assert intake_privacy.held_on(connection, ids) == {"remembered": []}
        assert [each.text for each in kept_aside(connection)] == [b""]
        intake_privacy.clear_course(connection, "7")
        left = intake_privacy.held_on(connection, ["S2"])["remembered"]
        assert {row["topic"] for row in left} == {"listed"}
    assert school.table("people") == [("S2", "Bo", None)]


def test_a_course_that_is_listed_for_two_terms_stays_in_its_second(school):
    rows = "course,start,end", "7,2025-09-01,2025-12-19", "7,2025-01-06,2025-05-30"
    for _ in range(2):
        school.ingest(school.save("courses.csv", *rows))
    assert school.workspace.results("file")["applied"] == 2


@pytest.mark.parametrize("step", [1, -1])
def test_names_join_a_roster_only_if_it_lacks_the_platforms_ids(school, step):
    rows = "7,S1,Ada Kern", "7,S2,Bo Bell", "8,15,Cy Ng", "8,16,Di Oz"
    people = (5, "Ada Kern", 7), (6, "Bo Bell", 7), (15, "Cy Ng", 8), (99, "Di Oz", 8)
    clicks = (log_row(id_, name, f"viewed the course with id '{at}'") for id_, name, at in people)
    files = (
        school.save("r.csv", "course,student,name", *rows),
        school.save("l.csv", LOG_HEADER, *clicks),
    )
    for path in files[::step]:
        school.ingest(path)
    assert school.activity() == {"S1": 1, "S2": 1, "15": 1, "16": 0, "99": 1}
