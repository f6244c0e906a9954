"""Input that could pass for something else, and so say something false of a student."""

import re
from datetime import UTC, date, datetime

import pytest

from earlybell.errors import EarlybellError
from earlybell.producers import files
from earlybell.producers.files import read_paths
from tests.intake.moodle_log import enrolled, graded, handed_in, updated, viewed
from tests.intake.samples import LOG_HEADER, log_row, options, read, save

CLICKED = datetime(2025, 9, 15, 10, tzinfo=UTC)


@pytest.mark.parametrize("written", ["1,001", "1.001", "1'001", "1\u2019001", "1\u202f001"])
def test_an_id_with_a_thousands_mark_is_the_plain_number(tmp_path, written):
    roster = save(tmp_path, "roster.csv", "course,student", ("101.001", written))
    clicks = save(tmp_path, "clicks.csv", "course,student,time", ("101.001", written, CLICKED))
    assert read(roster, clicks).briefs == ["enrolment 1001 101.001", "activity 1001 101.001 other"]


def test_a_thousands_mark_does_not_make_two_other_ids(tmp_path):
    rows = ("7", "S1", "1,001"), ("7", "S2", "5,6"), ("7", "S3", "123,456")
    result = read(save(tmp_path, "roster.csv", "course,student,moodle_id", *rows))
    assert {each.name: each.ids for each in result.of("alias")} == {
        "S1": ("1001",),
        "S2": ("5", "6"),
    }
    assert "one id or several" in result.rejections[0].reason


@pytest.mark.parametrize("header", ["course,start,end", "break,start,end"])
def test_only_an_end_may_be_open(tmp_path, header):
    rows = "A,9999-12-31,", "B,2025-09-01,9999-12-31"
    result = read(save(tmp_path, "dates.csv", header, *rows))
    assert [each.reason for each in result.rejections] == [
        '"9999-12-31" is not between 1990 and 2098'
    ]
    assert {each.start for each in result.of("course")} <= {date(2025, 9, 1)}


@pytest.mark.parametrize("written", ["202509151000", "20250915100000", "20250915T100000Z"])
def test_a_time_without_punctuation_is_not_an_open_end(tmp_path, written):
    result = read(save(tmp_path, "due.csv", "course,assessment,due", ("7", "Essay", written)))
    assert [each.due for each in result.of("assessment")] == [CLICKED]


def test_the_log_table_gives_the_same_events_in_milliseconds(tmp_path):
    def events(time):
        row = r"\core\event\course_viewed", 5, 7, time
        return read(save(tmp_path, "log.csv", "eventname,userid,courseid,timecreated", row)).events

    seconds = int(CLICKED.timestamp())
    assert [each.time for each in events(seconds)] == [CLICKED]
    assert events(seconds * 1000 + 250) == events(seconds)


@pytest.mark.parametrize("mask", ["0", "1", "99999", "XX"])
def test_a_log_whose_ids_are_all_one_mask_is_read_by_its_names(tmp_path, mask):
    rows = enrolled(5), viewed(5, 15), viewed(6, 15), handed_in(6, 16), graded(2, 6, 17)
    masked = [tuple(re.sub(r"'\d+'", f"'{mask}'", cell) for cell in row) for row in rows]
    result = read(save(tmp_path, "log.csv", LOG_HEADER, *masked), courses=("C",))
    ada, bo, _ = (each.student for each in result.of("activity"))
    assert ada != bo and [each.student for each in result.of("enrolment")] == [ada]
    assert {(each.student, each.assessment) for each in result.of("submission")} == {
        (bo, "Assignment: Essay")
    }
    assert len({each.student for each in result.of("staff")} - {ada, bo}) == 1


def test_one_students_log_is_not_taken_for_a_masked_one(tmp_path):
    rows = viewed(5, 15), viewed(5, 16), log_row(5, "Al Admin as Ada Kern")
    result = read(save(tmp_path, "log.csv", LOG_HEADER, *rows))
    assert result.briefs == ["activity 5 7 navigation"] * 2


def test_large_files_give_nothing_until_every_option_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MOST_HELD_IN_MEMORY", 1)
    log = save(tmp_path, "log.csv", LOG_HEADER, viewed(5, 15), viewed(6, 15))
    with pytest.raises(EarlybellError, match="--pass-mark was not used"):
        next(read_paths([log], options(pass_mark=40, unused={"pass_mark"})))
    finals = save(tmp_path, "finals.csv", "course,student,score", "7,5,50%")
    held = read(log, finals, pass_mark=40, unused={"pass_mark"})
    assert held.briefs == ["activity 5 7 navigation", "activity 6 7 navigation", "outcome 5 7 0.50"]


def test_a_maximum_that_fits_no_marks_is_an_unused_option(tmp_path):
    marks = save(tmp_path, "marks.csv", "course,student,assessment,score", "7,S1,A,80")
    with pytest.raises(EarlybellError, match="--out-of was not used"):
        read(marks, out_of=20, unused={"out_of"})


@pytest.mark.parametrize(
    ("last", "is_student"),
    [
        ("Ana María de la Cruz Vega", True),
        ("Marks are provisional until the board meets", False),
        ("Printed On 3 May By The Office", False),
    ],
)
def test_a_long_name_with_no_marks_is_no_footnote(tmp_path, last, is_student):
    rows = "Ada Kern,7,8", "Bo Bell,6,5", (last, "", "")
    sheet = save(tmp_path, "marks.csv", "Name,Quiz 1 /10,Quiz 2 /10", *rows)
    assert len(read(sheet, courses=("7",)).of("enrolment")) == 2 + is_student


def test_a_percentile_is_neither_a_mark_nor_a_total(tmp_path):
    sheet = save(tmp_path, "m.csv", "Student,Quiz /10,Percentile,Quiz percentile", "S1,7,4,5")
    assert read(sheet, courses=("7",)).briefs == ["enrolment S1 7", "mark S1 7 Quiz 0.70"]


@pytest.mark.parametrize("status", ["withdrawn", "cancelled", "inactive", "W", "dropout"])
def test_every_table_knows_the_same_words_for_leaving(tmp_path, status):
    roster = save(tmp_path, "roster.csv", "course,student,status", f"7,S1,{status}")
    finals = save(tmp_path, "finals.csv", "course,student,status,score", f"7,S1,{status},90%")
    assert len(read(roster).of("withdrawal")) == 1
    assert [each.passed for each in read(finals, pass_mark=40).of("outcome")] == [False]


def test_ticks_for_each_week_are_attendance_and_no_roster(tmp_path):
    sheet = save(tmp_path, "weeks.csv", "Student ID,Week 1,Week 2,Week 3", "S1,1,0,1", "S2,0,0,1")
    with pytest.raises(EarlybellError, match="records attendance"):
        read(sheet, courses=("7",))


def test_nothing_out_of_nothing_is_no_total(tmp_path):
    final = "Calculated Final Grade"
    header = f"OrgDefinedId,Quiz Points Grade,{final} Numerator,{final} Denominator"
    result = read(save(tmp_path, "grades.csv", header, "#S1,,0,0", "#S2,0,0,10"), courses=("7",))
    assert [(each.score, each.points) for each in result.of("total")] == [(None, None), (0, None)]


@pytest.mark.parametrize("heading", ["Matricola", "N° étudiant", "Matrikel-Nr."])
def test_a_student_number_is_known_in_other_languages(tmp_path, heading):
    sheet = save(tmp_path, "marks.csv", f"{heading},Name,Quiz /10", "7001,Ada Kern,8")
    assert read(sheet, courses=("7",)).briefs == ["enrolment 7001 7", "mark 7001 7 Quiz 0.80"]


def test_one_note_lists_all_the_columns_with_no_maximum(tmp_path):
    sheet = save(tmp_path, "marks.csv", "Student,Quiz 1,Lab /10,Quiz 2", "S1,7,8,9")
    notes = read(sheet, courses=("7",), as_of=CLICKED).notes
    assert notes.count("no maximum") == 1 and '"Quiz 1", "Quiz 2": no maximum' in notes


def test_a_log_alone_names_who_may_be_suspended_as_they_write_their_name(tmp_path):
    rows = log_row(8, "Zoë Weiß"), updated(8, 18), updated(5, 14), viewed(5, 15)
    result = read(save(tmp_path, "log.csv", LOG_HEADER, *rows))
    assert re.search("may be suspended.*: Zoë Weiß[.]", result.notes)
    assert not result.of("withdrawal")


def test_a_maximum_that_the_class_is_far_above_gives_nobody_full_marks(tmp_path):
    sheet = save(tmp_path, "marks.csv", "Student,Essay /10,Quiz /10", "S1,70,11", "S2,22,5")
    found = [(each.score, each.points) for each in read(sheet, courses=("7",)).of("mark")]
    assert found == [(None, 70), (1, None), (None, 22), (0.5, None)]


def test_a_sessions_id_does_not_displace_a_username(tmp_path):
    clicks = save(tmp_path, "clicks.csv", "course,sid,username,time", ("7", "f3a9", "ada", CLICKED))
    assert read(clicks).briefs == ["activity ada 7 other"]
