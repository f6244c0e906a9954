"""Plain tables, each read alone or with others in any order."""

import itertools
from datetime import date

import openpyxl
import pytest

from earlybell.errors import EarlybellError
from tests.intake.samples import read, save

TABLES = {
    "roster": (
        "Course,Student ID,Name,Role,Moodle ID,Credits,Gender,Withdrawn,Shoe size",
        "BIO,S1,Ada Kern,Student,5,60,F,,38",
        "BIO,S2,Bo Bell,student,6,,,20/10/2025,44",
        "BIO,T1,Tess Teach,Teacher,2,,,,39",
    ),
    "courses": ("course,title,start,end,other_ids", "BIO,Biology,2025-09-01,2025-12-19,7"),
    "calendar": ("name,start,end", "Half term,2025-10-27,2025-10-31", "Easter,2026-04-03,"),
    "assessments": (
        "course,assessment,due,weight,out of,optional",
        "7,Essay,2025-10-10,40%,50,",
        "BIO,Extra,,,,yes",
    ),
    "extensions": ("course,student,assessment,new due date", "BIO,5,essay,2025-10-17 12:00"),
    "marks": ("course,student,assessment,submitted,mark", "BIO,S1,Essay,2025-10-16,40"),
    "outcomes": ("course,student,result", "BIO,S1,Distinction", "BIO,S2,"),
}


def test_all_the_tables_together_in_any_order(tmp_path):
    paths = [save(tmp_path, f"{name}.csv", *lines) for name, lines in TABLES.items()]
    result = read(*paths)
    assert result.briefs == [
        *(
            "course BIO",
            "enrolment S1 BIO",
            "enrolment S2 BIO",
            "withdrawal S2 BIO",
            "staff T1 BIO",
        ),
        *("assessment BIO Essay", "assessment BIO Extra", "assessment S1 BIO Essay"),
        *("submission S1 BIO Essay", "mark S1 BIO Essay 0.80", "outcome S1 BIO"),
    ]
    assert [(each.start, each.end) for each in result.of("course")[0].breaks] == [
        (date(2025, 10, 27), date(2025, 10, 31))
    ]
    assert result.of("enrolment")[0].attributes == {"credits": 60, "gender": "F"}
    essay, extra, extension = result.of("assessment")
    assert (f"{essay.due:%d %H:%M}", essay.weight, extra.optional) == ("10 23:59", 40, True)
    assert (extension.due.day, result.of("withdrawal")[0].time.day) == (17, 20)
    assert result.of("outcome")[0].band == "high" and "Shoe size" in result.notes
    for order in itertools.islice(itertools.permutations(paths), 0, None, 997):
        assert sorted(read(*order).briefs) == sorted(result.briefs)
    assert sorted(read(tmp_path).briefs) == sorted(result.briefs)


def test_any_activity_table_by_naming_its_columns(tmp_path):
    rows = "Wer;Wann;Was;n", *["S1;15.09.2025;Video watched;3"] * 2, "S2;15.09.2025;Lab;x"
    path = save(tmp_path, "clicks.csv", *rows)
    with pytest.raises(EarlybellError, match="--columns"):
        read(path)
    columns = {"student": "Wer", "time": "Wann", "channel": "Was", "count": "n"}
    result = read(path, columns=columns, courses=("BIO",))
    assert result.briefs == ["activity S1 BIO video"] * 2
    assert [each.count for each in result.events] == [3, 3]
    assert len({each.id for each in result.events}) == 2
    assert "not a whole number" in result.rejections[0].reason


def test_final_scores_need_a_pass_mark(tmp_path):
    path = save(tmp_path, "final.csv", "course,student,final score", "BIO,S1,39", "BIO,S2,40")
    with pytest.raises(EarlybellError, match="--pass-mark"):
        read(path)
    for given in {"pass_mark": 40}, {"pass_mark": 0.4, "out_of": 100}:
        assert [each.passed for each in read(path, **given).events] == [False, True]
    with pytest.raises(EarlybellError, match="--out-of"):
        read(path, pass_mark=0.4)


def test_a_number_that_could_be_two_is_not_guessed(tmp_path):
    path = save(tmp_path, "marks.csv", "course;student;assessment;score;max", "B;S1;A;1,250;2000")
    with pytest.raises(EarlybellError, match=r"1,250 .* --decimal"):
        read(path)
    assert read(path, decimal=".").events[0].score == 0.625


def test_clicks_under_unknown_headings_do_not_pass_for_a_roster(tmp_path):
    path = save(tmp_path, "clicks.csv", "course,student,wann", *["BIO,S1,2025-09-15"] * 9)
    with pytest.raises(EarlybellError, match="not a roster"):
        read(path)


def test_an_id_that_two_people_share_joins_neither(tmp_path):
    path = save(tmp_path, "roster.csv", "course,student,other ids", "B,S1,5;a", "B,S2,5", "B,S3,S1")
    result = read(path)
    assert [(each.name, each.ids) for each in result.of("alias")] == [("S1", ("a",))]
    assert len(result.rejections) == 3


def test_leave_comes_from_the_roster(tmp_path):
    rows = "course,student,leave start,leave end", "BIO,S1,2025-10-01,2025-10-14"
    (leave,) = read(save(tmp_path, "roster.csv", *rows)).of("leave")
    assert (leave.time.day, leave.end) == (1, date(2025, 10, 14))


def test_a_oneroster_delta_withdraws_and_no_password_is_kept(tmp_path):
    save(
        tmp_path,
        "users.csv",
        "sourcedId,status,username,userIds,givenName,familyName,password",
        "u1,active,ada,{LMS:5},Ada,Kern,hunter2",
        ",active,bo,,Bo,Bell,hunter2",
    )
    header = "sourcedId,status,classSourcedId,userSourcedId,role"
    save(tmp_path, "enrollments.csv", header, "e1,tobedeleted,c1,u1,student", "e2,,c1,u9,guardian")
    save(tmp_path, "roles.csv", "sourcedId,userSourcedId,roleType,role", "r1,u1,primary,student")
    result = read(tmp_path)
    assert result.briefs == ["enrolment u1 c1", "withdrawal u1 c1", "staff u9 c1"]
    assert result.of("alias")[0].ids == ("5", "ada")
    (rejection,) = result.rejections
    assert b"Bell" in rejection.text and b"hunter2" not in rejection.text


def test_what_spreadsheets_do_to_ids_and_counts(tmp_path):
    rows = "5.0;2025-09-15;1.200", "2,107E+16;2025-09-15;1"
    result = read(save(tmp_path, "clicks.csv", "student;date;clicks", *rows), courses=("BIO",))
    assert [(each.student, each.count) for each in result.events] == [("5", 1200)]
    assert "a spreadsheet has rounded" in result.rejections[0].reason


def test_an_extension_without_its_student_does_not_move_the_classs_date(tmp_path):
    result = read(save(tmp_path, "own.csv", "course,student,assessment,due", "B,,A,2025-10-17"))
    assert (result.events, result.rejections[0].reason) == ([], "it names no student")


def test_a_workbook_gives_each_of_its_sheets_and_a_vast_one_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in ("course", "start"), ("BIO", date(2025, 9, 1)):
        book.active.append(row)
    people = book.create_sheet("People")
    for row in ("Course", "Student", "ID"), ("BIO", "Ada Kern", 5):
        people.append(row)
    book.save(path := tmp_path / "term.xlsx")
    assert read(path).briefs == ["course BIO", "enrolment 5 BIO"]
    people["XFD1000000"] = "stray"
    book.save(path)
    with pytest.raises(EarlybellError, match="too large for a workbook"):
        read(path)
