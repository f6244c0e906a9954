"""What Moodle's downloads show together, whether they come at once or one by one."""

import itertools
import math
from contextlib import closing
from datetime import UTC, datetime

import pytest

from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.history import History
from tests.intake.moodle_log import (
    CLASS,
    ESSAY,
    IN_ESSAY,
    added,
    did,
    drafted,
    enrolled,
    handed_in,
    log,
    role,
    updated,
)
from tests.intake.moodle_log import viewed as seen
from tests.intake.samples import read
from tests.intake.school import School

PARTICIPANTS = "First name,Last name,Email address,Groups"
GRADES = "First name,Last name,Email address,Quiz: One (Percentage),Last downloaded"


@pytest.fixture
def school(tmp_path):
    with closing(School(tmp_path)) as school:
        yield school


def person(user):
    return f"{CLASS[user].replace(' ', ',')},u{user}@example.edu"


def participants(school, *users, groups=None):
    rows = (f'{person(user)},"{(groups or {}).get(user, "")}"' for user in users)
    return school.save("participants.csv", PARTICIPANTS, *rows)


def gradebook(school, *users, day=25):
    when = int(datetime(2025, 9, day, tzinfo=UTC).timestamp())
    return school.save("grades.csv", GRADES, *(f"{person(n)},{50 + n} %,{when}" for n in users))


def ingest(school, *paths, **given):
    return school.ingest(*paths, courses=("7",), **given)


def facts(school, kind):
    history = History("7", school.days, school.checkpoints, school.checkpoints.course("7"))
    found = history.facts.all_of(kind)
    names = [history.students.names[row] for row in found.rows]
    return dict(zip(names, zip(found.times, found.values, strict=True), strict=True))


def nine_on(day):
    return int(datetime(2025, 9, day, 9, tzinfo=UTC).timestamp())


def everyone(school):
    return {row["student"]: row["enrolled"] for row in school.standings()}


@pytest.mark.parametrize("order", [*itertools.permutations(range(3)), None])
def test_participants_add_no_phantom_and_double_nobody(school, order):
    """2 teaches; 3 has a role of the site's own; 4 is only a participant; 8 is suspended."""
    rows = [role(2, 3), enrolled(3), role(3, 12), seen(3, 16), enrolled(9), updated(8, 18)]
    rows += [seen(user, 15) for user in (2, 5, 6, 7, 8, 20, 21)]
    files = (
        log(school, *rows),
        gradebook(school, 5, 6, 7, 9, 20, 21),
        participants(school, 2, 3, 4, 5, 6, 7, 8, 9, 20, 21),
    )
    for paths in [files] if order is None else ([files[at]] for at in order):
        ingest(school, *paths)
    students = dict.fromkeys(("5", "6", "7", "9"), True) | {"8": False}
    assert everyone(school) == students | {"20": True, "21": True}
    assert facts(school, Kind.WITHDREW)["8"][0] == nine_on(18)


def test_without_a_gradebook_participants_add_those_who_never_came_but_no_known_teacher(school):
    ingest(school, participants(school, 2, 5, 9))
    ingest(school, log(school, role(2, 3), seen(5, 15)))
    names = {id_: name for id_, name, _ in school.table("people")}
    assert sorted(names[id_] for id_ in school.enrolled()) == [CLASS[5], CLASS[9]]
    assert "5" in school.enrolled()


@pytest.mark.parametrize("at_once", [True, False])
def test_groups_tell_namesakes_apart(school, at_once):
    rows = added(5, 1), added(20, 1), added(6, 2), added(21, 2)
    files = (
        gradebook(school, 5, 6, 20, 21),
        participants(school, 5, 6, 20, 21, groups={5: "A", 20: "A", 6: "B", 21: "B, Choir"}),
        log(school, *rows, *(seen(user, 15) for user in (5, 6, 20, 21))),
    )
    for paths in [files] if at_once else ([path] for path in files):
        ingest(school, *paths)
    marks = {id_: round(value, 2) for id_, (_, value) in facts(school, Kind.MARKED).items()}
    assert marks == {"5": 0.55, "6": 0.56, "20": 0.7, "21": 0.71}
    assert school.enrolled() == set(marks)


def test_participants_in_an_unknown_language_are_known_by_moodles_name_for_the_file(school):
    rows = "Etunimi,Sukunimi,Sähköpostiosoite", person(5), person(9)
    ingest(school, log(school, seen(5, 15)), school.save("courseid_7_participants.csv", *rows))
    assert len(school.enrolled()) == 2 and ("5", CLASS[5], "u5@example.edu") in school.table(
        "people"
    )


def test_a_table_of_marks_may_use_the_participants_short_id_numbers(school):
    rows = "First name,Last name,ID number,Groups", "Ada,Kern,901,", "Bo,Bell,5,"
    marks = school.save("marks.csv", "student,assessment,score", "901,A,80%")
    ingest(school, log(school, seen(5, 15), seen(6, 15)), school.save("p.csv", *rows), marks)
    assert (school.activity(), set(facts(school, Kind.MARKED))) == ({"5": 1, "6": 1}, {"5"})


def test_a_gradebook_of_one_group_removes_nobody(school):
    users = 5, 6, 7, 8, 9
    rows = *(enrolled(user) for user in users), updated(8, 18), seen(5, 15)
    ingest(school, log(school, *rows), gradebook(school, 5), participants(school, *users))
    assert school.enrolled() == set(map(str, users))


def test_a_changed_enrolment_is_a_suspension_only_while_the_gradebook_lacks_them(school):
    ingest(school, log(school, *(seen(user, 15) for user in (5, 6, 8)), updated(8, 18)))
    assert "8" in school.enrolled()
    ingest(school, gradebook(school, 5, 6, 8, day=17))
    assert "8" in school.enrolled()
    assert "suspended" in " ".join(ingest(school, gradebook(school, 5, 6, day=20)).notes)
    assert "8" not in school.enrolled()
    ingest(school, gradebook(school, 5, 6, 8, day=25))
    assert "8" in school.enrolled()


@pytest.mark.parametrize("is_table", [False, True])
def test_the_log_dates_a_withdrawal_that_a_roster_leaves_undated(school, is_table):
    history = log(school, seen(5, 20), seen(6, 15), seen(8, 15), updated(8, 18), updated(5, 18))
    if is_table:
        rows = ("course_viewed", 5, "", 20), ("course_viewed", 8, "", 15)
        rows += ("user_enrolment_updated", 1, 8, 18), ("user_enrolment_updated", 1, 5, 18)
        history = school.save(
            "table.csv",
            "eventname,userid,courseid,relateduserid,timecreated",
            *((rf"\core\event\{name}", by, 7, to, nine_on(day)) for name, by, to, day in rows),
        )
    roster = school.save("roster.csv", "student,status", "5,withdrawn", "6,active", "8,withdrawn")
    left = read(roster, history, courses=("7",)).of("withdrawal")
    dated = [(each.student, each.time.timestamp()) for each in left if each.time.year == 2025]
    assert dated == [("8", nine_on(18))]


def test_a_participant_who_was_set_aside_is_back_once_the_log_shows_a_student(school):
    ingest(school, gradebook(school, 5, 6), participants(school, 5, 6, 9))
    assert len(school.enrolled()) == 2
    ingest(school, log(school, seen(9, 26), handed_in(9, 26)))
    assert len(school.enrolled()) == 3 and "9" in school.enrolled()


def test_a_full_list_of_participants_withdraws_whom_it_lacks(school):
    ingest(school, log(school, *(enrolled(user) for user in (5, 6, 7)), seen(5, 15)))
    ingest(school, participants(school, 5, 6), full_roster=True)
    assert school.enrolled() == {"5", "6"}


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_group_work_counts_for_the_whole_group_across_logs(school, order):
    logs = (
        [seen(5, 14), added(5, 1), added(6, 1), added(7, 1), added(8, 2), added(9, 2)],
        [drafted(5, 1, 15), drafted(8, 2, 15), added(7, 1, day=14, is_added=False)],
        [handed_in(5, 16)],
    )
    for at in order:
        ingest(school, log(school, *logs[at]))
    submitted = facts(school, Kind.SUBMITTED)
    assert set(submitted) == {"5", "6"}, "7 had left the group, and 8's work is only a draft"
    assert submitted["6"][0] == submitted["5"][0]


def test_an_extension_in_the_log_excuses_the_work_until_a_table_dates_it(school):
    granted = f"has granted an extension for the user with id '5' for {IN_ESSAY}"
    ingest(school, log(school, seen(5, 15), did(2, granted, 16, 5, context=ESSAY), seen(2, 15)))
    assert (school.enrolled(), facts(school, Kind.OWN_DUE)["5"][1]) == ({"5"}, math.inf)
    ingest(school, school.save("due.csv", "student,assessment,due", "5,Essay,2025-09-29 09:00"))
    assert facts(school, Kind.OWN_DUE)["5"][1] == nine_on(29)


def test_participants_give_a_groups_members_where_the_log_does_not(school):
    rows = drafted(5, 1, 15), handed_in(5, 16), seen(6, 15), seen(7, 15)
    groups = {5: "Lab, Pair 1", 6: "Lab, Pair 1", 7: "Lab, Pair 2"}
    ingest(school, log(school, *rows), participants(school, 5, 6, 7, groups=groups))
    assert set(facts(school, Kind.SUBMITTED)) == {"5", "6"}


@pytest.mark.parametrize("padded_in", ["roster", "marks"])
@pytest.mark.parametrize("steps", [[(0, 1)], [(0,), (1,)], [(1,), (0,)]])
def test_ids_that_lost_their_leading_zeros_join(school, steps, padded_in):
    listed, marked = ("0042", "42") if padded_in == "roster" else ("42", "0042")
    files = (
        school.save("roster.csv", "course,student", f"7,{listed}", "7,1043"),
        school.save("marks.csv", "course,student,assessment,score", f"7,{marked},A,80%"),
    )
    notes = [note for step in steps for note in school.ingest(*(files[n] for n in step)).notes]
    assert (school.enrolled(), set(facts(school, Kind.MARKED))) == ({listed, "1043"}, {listed})
    assert "leading zeros are taken for one person: 42 and 0042" in " ".join(notes)


def test_leading_zeros_join_nothing_that_is_ambiguous(school):
    roster = school.save("roster.csv", "course,student", "7,042", "7,0042", "7,005", "7,06", "7,6")
    marks = school.save("marks.csv", "course,student,assessment,score", "7,42,A,80%")
    receipt = school.ingest(roster, marks, log(school, seen(5, 15)))
    assert school.enrolled() == {"042", "0042", "42", "005", "5", "06", "6"}
    assert "are left apart: 42 and 0042" in " ".join(receipt.notes)
