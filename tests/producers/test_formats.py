"""Files as they come: each is read as what it is, or refused with the cause."""

import json
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.styles import Font

from earlybell.errors import EarlybellError
from earlybell.producers.files import read_paths
from tests.intake.samples import LOG_HEADER, log_row, options, read, save

CLICKS = "student,time", "S1,2025-09-15 10:00"
NAMES = "Ada Kern", "Bo Bell", "Cy Dunn", "Di Eve", "Ed Fox", "Flo Gale"


def failures(*paths, **given):
    return [each for chunk in read_paths(paths, options(**given)) for each in chunk.failures]


def log_of(folder, name, course, people, work):
    rows = [LOG_HEADER]
    for person in people:
        user = NAMES.index(person) + 5
        rows.append(log_row(user, person, f"viewed the course with id '{course}'"))
        for module, title in enumerate(work, start=10 * course):
            did = f"viewed the 'assign' activity with course module id '{module}'"
            rows.append(log_row(user, person, did, context=f"Assignment: {title}"))
    return save(folder, name, *rows)


def gradebook_of(folder, name, people, work):
    header = "First name", "Last name", *(f"Assignment: {title} (Percentage)" for title in work)
    return save(folder, name, header, *((*each.split(), *["70 %"] * len(work)) for each in people))


def marked(result):
    return sorted({(mark.course, mark.assessment) for mark in result.of("mark")})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((NAMES[:3], ["Essay"]), (NAMES[3:], ["Essay"])),
        ((NAMES, ["Essay"]), (NAMES, ["Poster"])),
        ((NAMES, ["Essay"]), (NAMES[:3], ["Essay"])),
    ],
    ids=["by students", "by assessments", "by the whole class"],
)
def test_each_gradebook_finds_its_own_course(first, second, tmp_path):
    logs = log_of(tmp_path, "l1.csv", 7, *first), log_of(tmp_path, "l2.csv", 8, *second)
    one, other = gradebook_of(tmp_path, "g.csv", *first), gradebook_of(tmp_path, "h.csv", *second)
    assert marked(read(*logs, one)) == [("7", "70")]
    assert marked(read(*logs, other)) == [("8", "80")]
    assert len(read(*logs, one, other).of("mark")) == len(first[0]) + len(second[0])


def test_a_picked_course_does_not_take_anothers_gradebook(tmp_path):
    files = [
        make(tmp_path, f"{kind}{course}.csv", *[course][: kind == "log"], NAMES, [work])
        for course, work in ((7, "Essay"), (8, "Poster"))
        for kind, make in (("log", log_of), ("grades", gradebook_of))
    ]
    assert marked(read(*files, courses=("8",))) == [("8", "80")]


def test_twin_courses_are_told_apart_by_file_names_or_not_at_all(tmp_path):
    same = NAMES, ["Essay"]
    logs = log_of(tmp_path, "logs_BIO.csv", 7, *same), log_of(tmp_path, "logs_ART.csv", 8, *same)
    for name in "ART Grades.csv", "courseid_8_grades.csv":
        assert marked(read(*logs, gradebook_of(tmp_path, name, *same))) == [("8", "80")]
    with pytest.raises(EarlybellError, match="ambiguous: it could be of 7, 8"):
        read(*logs, gradebook_of(tmp_path, "grades (8).csv", *same))


def test_a_gradebook_without_its_log_is_not_given_to_another_course(tmp_path):
    log = log_of(tmp_path, "log.csv", 7, NAMES, ["Essay"])
    with pytest.raises(EarlybellError, match="none of its assessments"):
        read(log, gradebook_of(tmp_path, "grades.csv", NAMES, ["Poster", "Talk"]))


@pytest.mark.parametrize("has_keys", [True, False])
def test_moodles_json_download_gives_what_its_csv_gives(has_keys, tmp_path):
    rows = [log_row(5, "Ada Kern"), log_row(6, "Bo Bell", when="16/09/25, 11:00")]
    keys = LOG_HEADER.lower().replace(" ", "").split(",")
    records = [dict(zip(keys, row, strict=True)) for row in rows] if has_keys else rows
    path = save(tmp_path, "log.json", json.dumps([records], indent=4))
    assert read(path).events == read(save(tmp_path, "log.csv", LOG_HEADER, *rows)).events
    assert len(read(path).of("activity")) == 2


def test_named_columns_beat_a_guessed_format(tmp_path):
    rows = "Event name,who,timecreated,Component", "Viewed,u1,2025-09-15 09:00,forum"
    columns = {"student": "who", "time": "timecreated", "channel": "Component"}
    log = save(tmp_path, "log.csv", LOG_HEADER, log_row(5, "Ada Kern"))
    result = read(save(tmp_path, "events.csv", *rows), log, courses=("7",), columns=columns)
    assert result.briefs == ["activity u1 7 forum", "activity 5 7 navigation"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"channel": "Tol"}, 'no table has a column "Tol"'), ({"weight": "Tool"}, "no `weight`")],
)
def test_a_named_column_that_is_not_used_is_an_error(columns, cause, tmp_path):
    path = save(tmp_path, "clicks.csv", "student,time,Tool", "S1,2025-09-15,quiz")
    with pytest.raises(EarlybellError, match=cause):
        read(path, courses=("BIO",), columns=columns)


@pytest.mark.parametrize(
    ("option", "value"),
    [("pass_mark", 40), ("out_of", 20), ("year", 2025), ("decimal", ","), ("full_roster", True)],
)
def test_an_option_that_nothing_uses_stops_the_reading_before_any_event(option, value, tmp_path):
    given = options(courses=("BIO",), unused={option}, **{option: value})
    with pytest.raises(EarlybellError, match=f"--{option.replace('_', '-')} was not used"):
        next(read_paths([save(tmp_path, "clicks.csv", *CLICKS)], given))


def test_a_date_order_that_tonights_dates_do_not_need_is_still_used(tmp_path):
    given = {"date_order": "dmy", "unused": {"date_order"}, "courses": ("BIO",)}
    assert len(read(save(tmp_path, "clicks.csv", *CLICKS), **given).events) == 1


def test_a_file_of_which_nearly_all_is_lost_fails_with_the_cause(tmp_path):
    good = save(tmp_path, "good.csv", *CLICKS)
    bad = save(tmp_path, "bad.csv", *CLICKS, *["S2,soon"] * 20)
    (failure,) = failures(good, bad, courses=("BIO",))
    assert failure.startswith("bad.csv: almost nothing") and '"soon" is not a date' in failure


def test_a_file_of_staff_or_of_another_course_does_not_fail(tmp_path):
    staff = save(tmp_path, "staff.csv", "student,time,role", *["T1,2025-09-15,teacher"] * 30)
    other = save(tmp_path, "other.csv", "course,student,time", *["ART,S1,2025-09-15"] * 30)
    assert failures(staff, other, courses=("BIO",)) == []


@pytest.mark.parametrize(
    "rows",
    [
        ("student,status", "S1,Present", "S2,Absent"),
        ("student,date,type", *["S1,2025-09-15,seminar"] * 40, "S2,2025-09-15,ABSENT"),
        ("student,date,attendance", "S1,2025-09-15,80%", "S2,2025-09-15,55%"),
        ("student,week 1,week 2", "S1,present,absent", "S2,late,absent"),
    ],
)
def test_attendance_in_no_known_layout_is_neither_activity_nor_a_roster(rows, tmp_path):
    with pytest.raises(EarlybellError, match="records attendance"):
        read(save(tmp_path, "register.csv", *rows), courses=("BIO",))


def test_marks_that_cannot_be_read_do_not_pass_for_a_roster(tmp_path):
    rows = "student,Essay,Exam", "S1,B+,A", "S1,C,B", "S2,C,D"
    with pytest.raises(EarlybellError, match=r"seems to hold marks \(Essay, Exam\)"):
        read(save(tmp_path, "marks.csv", *rows), courses=("BIO",))
    roster = save(tmp_path, "roster.csv", "student,name,Lab group,Year", "S1,Ada Kern,2,1")
    assert read(roster, courses=("BIO",)).briefs == ["enrolment S1 BIO"]


@pytest.mark.parametrize(
    "written",
    [
        "\u200b00429",
        "00429\ufeff",
        "\u202a00429\u202c",
        "\xa000429\u3000",
        "004\xad29",
        "'00429",
        '="00429"',
    ],
)
def test_what_cannot_be_seen_in_an_id_is_not_part_of_it(written, tmp_path):
    result = read(
        save(tmp_path, "roster.csv", ("course", "student"), ("BIO\u200e", written)),
        save(
            tmp_path, "clicks.csv", ("course", "student", "time"), ("BIO ", written, "2025-09-15")
        ),
    )
    assert result.briefs == ["enrolment 00429 BIO", "activity 00429 BIO other"]


@pytest.mark.parametrize("label", ["Total", "Grand total:", "Class average", "Summe", "Total (2)"])
def test_a_row_of_totals_is_no_student(label, tmp_path):
    result = read(
        save(tmp_path, "roster.csv", "last name,student", "Mean,S1", f"{label},"),
        save(tmp_path, "more.csv", "student,credits", "S2,60", f"{label},60"),
        save(tmp_path, "clicks.csv", "student,date,clicks", "S1,2025-09-15,3", f"{label},,3"),
        courses=("BIO",),
    )
    assert {event.student for event in result.events if event.course} == {"S1", "S2"}
    assert (result.skipped["of totals or averages"], result.rejections) == (3, [])


def test_an_event_keeps_the_course_id_that_its_row_gave(tmp_path):
    result = read(
        save(tmp_path, "courses.csv", "course,title,moodle_course_id", "BIO,Biology,7"),
        save(tmp_path, "due.csv", "course,assessment", "7,Essay", "BIO,Exam"),
    )
    assert [(each.course, each.came_as) for each in result.of("assessment")] == [
        ("BIO", "7"),
        ("BIO", None),
    ]


def test_styled_empty_cells_do_not_make_a_workbook_large(tmp_path):
    book = openpyxl.Workbook()
    for row in ("course", "student"), ("BIO", "S1"):
        book.active.append(row)
    book.active["ZZ1000000"].font = Font(bold=True)
    book.save(path := tmp_path / "styled.xlsx")
    assert read(path).briefs == ["enrolment S1 BIO"]


def ods(path: Path, last_row: str) -> Path:
    def cells(*texts):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        return f"<table:table-row>{''.join(map(cell.format, texts))}</table:table-row>"

    rows = cells("course", "student") + cells("BIO", "S1") + last_row
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    return path


def test_an_ods_sheet_may_repeat_empty_cells_but_not_millions_of_values(tmp_path):
    repeated = (
        '<table:table-row table:number-rows-repeated="1048000"><table:table-cell '
        'table:number-columns-repeated="40"{}</table:table-row>'
    )
    assert read(ods(tmp_path / "empty.ods", repeated.format("/>"))).briefs == ["enrolment S1 BIO"]
    filled = repeated.format(' office:value-type="float" office:value="1"/>')
    with pytest.raises(EarlybellError, match="too large for a workbook"):
        read(ods(tmp_path / "vast.ods", filled))


def test_participants_find_their_course_and_are_not_given_to_another(tmp_path):
    def participants(name, people):
        rows = [(*each.split(), f"{each[0]}@example.edu", "") for each in people]
        return save(tmp_path, name, "First name,Last name,Email address,Groups", *rows)

    logs = [
        log_of(tmp_path, f"l{id_}.csv", id_, NAMES[at : at + 3], []) for id_, at in ((7, 0), (8, 3))
    ]
    result = read(*logs, participants("people.csv", NAMES[3:]))
    assert [each.course for each in result.of("enrolment")] == ["8"] * 3
    with pytest.raises(EarlybellError, match="its name says course 9"):
        read(logs[1], participants("courseid_9_participants.csv", NAMES[3:]))
    strangers = participants("people.csv", [f"{each}son" for each in NAMES])
    with pytest.raises(EarlybellError, match="none of its students"):
        read(log_of(tmp_path, "log.csv", 7, NAMES, []), strangers)


def test_a_course_or_a_login_that_looks_like_a_total_is_kept(tmp_path):
    result = read(
        save(tmp_path, "courses.csv", "course,start", "Media,2025-09-01"),
        save(tmp_path, "roster.csv", "student,course", "sum12,Media"),
        save(tmp_path, "clicks.csv", "course,student,time", "Media,5,2025-02-31"),
    )
    assert result.briefs == ["course Media", "enrolment sum12 Media"]
    assert len(result.rejections) == 1
