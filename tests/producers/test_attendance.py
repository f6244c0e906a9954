"""Registers in their three layouts, as people and Moodle write them."""

from datetime import timedelta

import pytest

from earlybell.errors import EarlybellError
from earlybell.producers.files import read_paths
from earlybell.producers.memory import Memory
from tests.intake.samples import LOG_HEADER, log_row, options, read, save


def said(events):
    return [
        " ".join(filter(None, [e.student, f"{e.held or e.time:%d %H:%M}", e.session, e.status]))
        for e in events
        if e.__struct_config__.tag == "attendance"
    ]


def marks(tmp_path, *lines, **given):
    result = read(save(tmp_path, "register.csv", *lines), **given)
    assert not result.of("activity") and not result.rejections
    return said(result.events)


@pytest.mark.parametrize(
    "heading, came, missed",
    [
        ("status", "Present", "ABSENT"),
        ("code", "P", "AB"),
        ("attended", "1", "0"),
        ("Attendance", "yes", "no"),
        ("absent", "false", "true"),
        ("Anwesenheit", "anwesend", "abwesend"),
        ("type", "attended", "Unauthorised absence"),
    ],
)
def test_a_row_to_a_class(tmp_path, heading, came, missed):
    rows = f"BIO,S1,2025-09-15,{came}", f"BIO,S2,2025-09-15,{missed}", "BIO,S3,2025-09-15,"
    found = marks(tmp_path, f"course,student,date,{heading}", *rows)
    assert found == ["S1 15 00:00 present", "S2 15 00:00 absent"]


def test_classes_of_one_day_are_told_apart(tmp_path):
    header = "course,student,date,time,session,status,authorised"
    rows = "B,S1,15/09/2025,09:00-10:00,Lab,late,", "B,S1,15/09/2025,2:00 pm,Talk,absent,yes"
    assert marks(tmp_path, header, *rows) == ["S1 15 09:00 Lab late", "S1 15 14:00 Talk excused"]


def test_a_second_row_is_a_second_class_only_if_most_have_one(tmp_path):
    rows = [f"B,S{n},2025-09-15,absent" for n in (1, 2, 3)] + ["B,S1,2025-09-15,excused"]
    header = "course,student,date,status"
    assert marks(tmp_path, header, *rows) == [
        *("S2 15 00:00 absent", "S3 15 00:00 absent", "S1 15 00:00 excused")
    ]
    assert marks(tmp_path, header, *rows, "B,S2,2025-09-15,late")[3:] == [
        *("S1 15 00:00 #2 excused", "S2 15 00:00 #2 late")
    ]


def test_an_unknown_status_is_kept_aside_and_the_future_is_skipped(tmp_path):
    rows = "B,S1,2025-09-15,present", "B,S2,2025-09-15,Absent (doctor)", "B,S1,2090-01-02,excused"
    result = read(save(tmp_path, "r.csv", "course,student,date,status", *rows, "B,S3,2025-09-15,P"))
    assert said(result.events) == ["S1 15 00:00 present", "S3 15 00:00 present"]
    assert [(each.place, each.reason[:24]) for each in result.rejections] == [
        ("r.csv:3", '"Absent (doctor)" is not')
    ]
    assert result.skipped == {"marks for classes that are still to come": 1}


@pytest.mark.parametrize("heading, first", [("status", ""), ("status", "?"), ("attendance", "")])
def test_a_register_that_begins_with_untaken_classes_is_no_activity(tmp_path, heading, first):
    rows = [f"B,S{number},2025-09-22,{first}" for number in range(40)]
    found = marks(tmp_path, f"course,student,date,{heading}", *rows, "B,S1,2025-09-15,present")
    assert found == ["S1 15 00:00 present"]


def test_a_table_of_attendance_events_keeps_its_corrections(tmp_path):
    row = "1,attendance,2025-09-17T12:00:00Z,B,S1,excused,2025-09-15T09:00:00Z,Lab"
    header = "id,type,time,course,student,status,held,session"
    assert marks(tmp_path, header, row) == ["S1 15 09:00 Lab excused"]


def test_columns_can_be_named(tmp_path):
    columns = {"student": "Who", "time": "When", "attendance": "Here?", "session": "What"}
    rows = "Who,When,What,Here?", "S1,2025-09-15,Lab,0"
    found = marks(tmp_path, *rows, courses=("B",), columns=columns)
    assert found == ["S1 15 00:00 Lab absent"]


def test_a_correction_wins_and_the_old_file_does_not_undo_it(tmp_path):
    memory, header = Memory(), "course,student,date,status"
    old = save(tmp_path, "old.csv", header, "B,S1,2025-09-15,absent", "B,S2,2025-09-15,present")
    new = save(tmp_path, "new.csv", header, "B,S1,2025-09-15,excused")
    (absent, present), (excused,), again = (
        [event for chunk in read_paths([path], options(), memory) for event in chunk.events]
        for path in (old, new, old)
    )
    assert (excused.held, excused.time - absent.time) == (absent.time, timedelta(seconds=1))
    assert again == [present]


@pytest.mark.parametrize(
    "first, second",
    [
        ("2025-09-15", "2025-09-22"),
        ("15/09/2025", "22/09/2025"),
        ("9/15/25", "9/22/25"),
        ("Mon 15 Sep 2025", "Mon 22 Sep 2025"),
        ('"Sep 15, 2025"', '"Sep 22, 2025"'),
        ("Lab 1 (15.09.2025)", "Week 2 22.09.2025"),
        ("15-Sep-25", "22-Sep-25"),
        ("45915", "45922"),
    ],
)
def test_a_column_to_a_class(tmp_path, first, second):
    header = f"Course,Student ID,Name,{first},{second},Total,%"
    rows = (
        "B,S1,Ada Kern,P,L,2,100",
        "B,S2,Bo Lind,A,E,0,0",
        "B,S3,Cy Moor,,p,1,100",
        ",,Total,1,2,,",
    )
    assert marks(tmp_path, "Register,,", header, *rows) == [
        *("S1 15 00:00 present", "S1 22 00:00 late", "S2 15 00:00 absent"),
        *("S2 22 00:00 excused", "S3 22 00:00 present"),
    ]


@pytest.mark.parametrize(
    "came, missed", [("\u2713", ""), ("x", ""), ("", "A"), ("\u2713", "x"), ("1", "0"), ("x", "A")]
)
def test_ticks_crosses_and_blanks(tmp_path, came, missed):
    header = "student,2025-09-15 AM,2025-09-15 PM,2025-09-16"  # The last was not taken.
    rows = f"S1,{came},{missed},", f"S2,{missed},{came},", f"S3,{came},{came},"
    assert marks(tmp_path, header, *rows, courses=("B",)) == [
        *("S1 15 00:00 present", "S1 15 00:00 #2 absent", "S2 15 00:00 absent"),
        *("S2 15 00:00 #2 present", "S3 15 00:00 present", "S3 15 00:00 #2 present"),
    ]


@pytest.mark.parametrize(
    "lines, cause",
    [
        (("student,2025-09-15,2025-09-16", "S1,x,", "S2,,x"), "present or absent"),
        (("student,01/09/2025,08/09/2025", "S1,P,A"), "--date-order"),
        (("student,15 Sep,22 Sep", "S1,P,A"), "--year"),
        (("student,week 1,week 2", "S1,present,absent"), "needs its date"),
    ],
)
def test_an_ambiguous_register_says_why(tmp_path, lines, cause):
    with pytest.raises(EarlybellError, match=cause):
        marks(tmp_path, *lines, courses=("B",))


def test_marks_beside_a_register_are_read_and_dated_marks_are_no_register(tmp_path):
    both = save(
        tmp_path, "b.csv", "student,15/09/2025,22/09/2025,Essay (20)", "S1,P,A,15", "S2,P,P,9"
    )
    result = read(both, courses=("B",))
    assert len(said(result.events)) == 4
    assert {each.assessment for each in result.of("mark")} == {"Essay"}
    quizzes = save(tmp_path, "q.csv", "student,Quiz 15/09,Quiz 22/09", "S1,1,0", "S2,1,7")
    assert said(read(quizzes, courses=("B",)).events) == []


def export(tmp_path, header, *rows):
    top = "Course\tBiology", "Group\tAll participants", ""
    lines = (line.replace("|", "\t") for line in (*top, header, *rows))
    return save(tmp_path, "BIO101_Attendances_20251103-0930.txt", *lines)


MOODLE = (
    "Last name|First name|Groups|Student ID|Email address|15 Sep 2025 09.00AM All students||"
    "15 Sep 2025 02.00PM Group A||15 Sep 2025 02.00PM Group B||22 Sep 2025 9.00AM All students||"
    "P|L|E|A|Taken sessions|Points|Percentage",
    "Kern|Ada|Group A|5|ada@x.edu|P (2/2)||L (1/2)|bus 2 late|||?||1|1|0|0|2|3 / 4|75.0",
    "Lind|Bo|Group B|6|bo@x.edu|A (0/2)||||E (1/2)||-P||0|0|1|1|2|1 / 4|25.0",
    "Moor|Cy||8|cy@x.edu|User enrolment starts 20.09.2025||\u2190||\u2190||A (0/2)||0|0|0|1|1|0|0",
)
IN_MOODLE = [
    *("5 15 09:00 present", "5 15 14:00 late", "6 15 09:00 absent", "6 15 14:00 excused"),
    *("6 22 09:00 present", "8 22 09:00 absent"),
]


def test_moodles_export_alone_is_of_its_short_name(tmp_path):
    result = read(export(tmp_path, *MOODLE))
    assert (said(result.events), result.rejections) == (IN_MOODLE, [])
    assert {each.course for each in result.events} == {"BIO101"}


def test_moodles_export_joins_its_log_by_id_or_by_name(tmp_path):
    people = (5, "Ada Kern"), (6, "Bo Lind"), (8, "Cy Moor")
    log = save(tmp_path, "log.csv", LOG_HEADER, *(log_row(*each) for each in people))
    result = read(log, export(tmp_path, *MOODLE))
    assert said(result.events) == IN_MOODLE
    assert {each.course for each in result.events} == {"7"}
    header = "Nachname|Vorname|15 Okt 2025 09.00 Alle Teilnehmer/innen|A|V|E|F"
    result = read(log, export(tmp_path, header, "Kern|Ada|A (2/2)|1|0|0|0", "Lind|Bo|F (0/2)||||1"))
    assert said(result.events) == ["5 15 09:00 present", "6 15 09:00 absent"]


def test_a_moodle_status_of_unknown_meaning_is_no_absence(tmp_path):
    header = "Last name|First name|Student ID|15 Sep 2025 09.00AM All students"
    result = read(export(tmp_path, header, "Kern|Ada|5|S (0/2)", "Lind|Bo|6|P (2/2)"))
    assert said(result.events) == ["6 15 09:00 present"]
    assert '"S (0/2)" is a status of unknown meaning' in result.rejections[0].reason
