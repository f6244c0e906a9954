"""Gradebooks with a column to an assessment, in each platform's format and a teacher's own."""

import random
from datetime import UTC, datetime

import openpyxl
import pytest

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.ids import person_id
from tests.intake.samples import LOG_HEADER, log_row, read, save

DOWNLOADED = "1757930400"


@pytest.fixture
def book(tmp_path):
    def read_book(*lines, name="grades.csv", **given):
        return read(save(tmp_path, name, *lines), **{"courses": ("BIO",)} | given)

    return read_book


def said(event):
    """A score as a float, raw points as text, or else what kind of mark it is."""
    if getattr(event, "unconfirmed", False):
        return "unconfirmed"
    if event.points is not None:
        return f"{event.points:g} points"
    return "withheld" if getattr(event, "withheld", False) else event.score


def marks(result):
    titles = {each.assessment: each.title for each in result.of("title")}
    return {
        (each.student, titles.get(each.assessment, each.assessment)): said(each)
        for each in result.of("mark")
    }


def totals(result):
    return {each.student: said(each) for each in result.of("total")}


def outcomes(result):
    return {
        each.student: (each.passed, each.score and round(each.score, 3))
        for each in result.of("outcome")
    }


def students(result):
    return [each.student for each in result.of("enrolment")]


def excused(result):
    return [(each.student, each.assessment) for each in result.of("assessment") if each.exempt]


def test_blackboard(book):
    result = book(
        (
            *("Last Name", "First Name", "Username", "Student ID", "Last Access", "Availability"),
            "Weighted Total [Total Pts: up to 0 Percentage] |11",
            "Labs [Total Pts: up to 40 Score] |12",
            "Essay [draft] [Total Pts: 1,000 Score] |13",
            "Poster [Total Pts: 20 Percentage] |14",
            "Viva [Total Pts: 10 Letter] |15",
        ),
        "Kern,Ada,ak,S1,2025-09-15 10:00:00,Yes,71.5,30,800.00,55.00,B+",
        "Bell,Bo,bb,,2025-09-15 10:00:00,Yes,,,Needs Grading(500.00),In Progress,",
        "Ng,Cy,cn,S3,,No,10,,100.00,,",
        "Teach_PreviewUser,Tess,tt_previewuser,,,Yes,,,,,",
    )
    assert marks(result) == {
        ("S1", "Essay [draft]"): 0.8,
        ("S1", "Poster"): 0.55,
        ("S1", "Viva"): "withheld",
        ("bb", "Essay [draft]"): "withheld",
        ("S3", "Essay [draft]"): 0.1,
    }
    assert totals(result) == {"S1": 0.715, "bb": None, "S3": 0.1}
    assert students(result) == ["S1", "bb", "S3"]
    assert [each.student for each in result.of("withdrawal")] == ["S3"]
    assert ("S1", ("ak",)) in [(each.name, each.ids) for each in result.of("alias")]


def test_brightspace_holds_a_total_against_the_whole_course(book):
    result = book(
        (
            *("OrgDefinedId", "Username", "Last Name", "First Name"),
            "One Points Grade <Numeric MaxPoints:10 Weight:50 Category:Labs CategoryWeight:20>",
            "Two Points Grade <Numeric MaxPoints:30>",
            "Pace Points Grade <Formula MaxPoints:5>",
            *("Labs Subtotal Numerator", "Labs Subtotal Denominator"),
            *("Calculated Final Grade Numerator", "Calculated Final Grade Denominator"),
            "End-of-Line Indicator",
        ),
        "#0012,#ak,Kern,Ada,5,15,1,5,10,20,40,#",
        "#0013,#bb,Bell,Bo,9,,1,9,10,9,10,#",
        pass_mark=40,
    )
    assert marks(result) == {("0012", "One"): 0.5, ("0012", "Two"): 0.5, ("0013", "One"): 0.9}
    assert totals(result) == {"0012": 0.5, "0013": 0.9}
    assert outcomes(result) == {"0012": (True, 0.5), "0013": (False, 0.225)}


def test_gradescope_dates_each_submission(book):
    details = " - Max Points", " - Submission Time", " - Lateness (H:M:S)"
    result = book(
        ("Name", "SID", "Email", *(f"Lab {n}{each}" for n in (1, 2) for each in ("", *details))),
        "Ada Kern,S1,ada@example.edu,6.0,8.0,2025-09-15 20:00:00 -0700,00:00:00,,5.0,"
        "2025-09-22 09:00:00 -0700,00:00:00",
        "Bo Bell,S2,bo@example.edu,,8.0,,00:00:00,,5.0,,00:00:00",
    )
    assert marks(result) == {("S1", "Lab 1"): 0.75}
    handed = [(each.assessment, each.time.astimezone(UTC).day) for each in result.of("submission")]
    assert (handed, students(result)) == ([("Lab 1", 16), ("Lab 2", 22)], ["S1", "S2"])


def test_gradescopes_export_of_one_assignment_withholds_unfinished_marking(book):
    result = book(
        "Name,SID,Email,Total Score,Max Points,Status,Submission Time,1: Proof (4.0 pts)",
        "Ada Kern,S1,ada@example.edu,6,8,Graded,2025-09-15 20:00:00 -0700,3",
        "Bo Bell,S2,bo@example.edu,1,8,Ungraded,2025-09-15 20:00:00 -0700,1",
        "Cy Ng,S3,cy@example.edu,,8,Missing,,",
        name="Problem_Set_2_scores.csv",
    )
    assert marks(result) == {("S1", "Problem Set 2"): 0.75, ("S2", "Problem Set 2"): "withheld"}
    assert (students(result), result.rejections) == (["S1", "S2", "S3"], [])


CANVAS = [
    (
        *("Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Essay (40)", "Lab (41)"),
        *("Labs Current Score", "Current Score", "Final Score"),
    ),
    ("    Points Possible", "", "", "", "", "20.00", "10.00", *["(read only)"] * 3),
    ("Kern, Ada", "5", "S1", "ak", "A", "15.00", "EX", "", "75.00", "75.00"),
    ("Bell, Bo", "6", "S2", "bb", "A", "", "9.00", "90", "90.00", "30.00"),
    ("Student, Test", "9", "", "f00d", "A", "1", "1", "1", "1", "1"),
]


def test_canvas(book):
    result = book(*CANVAS, pass_mark=40)
    assert marks(result) == {("5", "Essay"): 0.75, ("6", "Lab"): 0.9}
    assert [each.assessment for each in result.of("mark")] == ["40", "41"]
    assert (excused(result), totals(result)) == ([("5", "41")], {"5": 0.75, "6": 0.9})
    assert outcomes(result) == {"5": (True, 0.75), "6": (False, 0.3)}
    assert [each.student for each in result.of("staff")] == ["9"]
    assert {(each.role, each.undated) for each in result.of("enrolment")} == {("student", True)}


@pytest.mark.parametrize(
    "missing, ada",
    [((0,), "5"), ((1,), "S1"), ((2, 3), "5"), ((1, 2, 4), "ak"), ((2, 3, 4, 7, 8, 9), "5")],
)
def test_canvas_with_columns_missing(book, missing, ada):
    rows = [[cell for at, cell in enumerate(row) if at not in missing] for row in CANVAS[:4]]
    if 0 in missing:  # Its label went with the names.
        rows[1][0] = ""
    found = marks(book(*map(tuple, rows)))
    assert (found[ada, "Essay"], len(found)) == (0.75, 2)


def test_canvas_without_its_points_possible_gives_raw_marks(book):
    found = marks(book(CANVAS[0], *CANVAS[2:]))
    assert found == {("5", "Essay"): "15 points", ("6", "Lab"): "9 points"}


def test_canvas_in_a_locale_with_decimal_commas(book):
    rows = "Student;ID;Section;Essay (40)", "Points Possible;;;2.000", "Kern, Ada;5;A;1.234,56"
    assert marks(book(*rows)) == {("5", "Essay"): 0.61728}


def test_canvass_words(book):
    result = book(
        "Student,ID,Section,Form (1),Blind (2),Group A only (3),Bonus (4)",
        "Points Possible,,,0,10,10,0",
        "Ada Kern,5,A,complete,N/A,7,2",
        "Bo Bell,6,B,incomplete,N/A,N/A,",
    )
    assert marks(result) == {
        ("5", "Form"): 1,
        ("5", "Group A only"): 0.7,
        ("5", "Bonus"): "2 points",
    }
    assert excused(result) == [("6", "3")]
    assert "4" in [each.assessment for each in result.of("assessment") if each.optional]


def test_canvass_unposted_marks_are_not_given_out(book):
    rows = [
        ("Student", "ID", "Section", "One (1)", "Two (2)", "Three (3)", "Current Score"),
        ("", "", "", "", "Manual Posting", "Muted", ""),
        ("Points Possible", "", "", "10", "10", "10", ""),
        ("Ada Kern", "5", "A", "8", "6", "", "70"),
        ("Bo Bell", "6", "A", "8", "1", "2", "80"),
    ]
    unposted = "Unposted Current Score", "", "", "70", "36.67"
    assert marks(book(*((*row, last) for row, last in zip(rows, unposted, strict=True)))) == {
        **{("5", "One"): 0.8, ("5", "Two"): 0.6, ("6", "One"): 0.8},
        **{("6", "Two"): "withheld", ("6", "Three"): "withheld"},
    }
    assert marks(book(*rows))["6", "Two"] == "unconfirmed"


LANGUAGES = {
    "English": "First name|Last name|ID number|Institution|Department|Email address|Quiz|"
    "Labs total|Course total|Real|Percentage|Letter|Feedback|Last downloaded from this course",
    "German": "Vorname|Nachname|ID-Nummer|Institution|Abteilung|E-Mail-Adresse|Test|Labor gesamt|"
    "Kurs gesamt|Punkte|Prozentwert|Note|Feedback|Zuletzt aus diesem Kurs geladen",
    "Hungarian": "Keresztnév|Vezetéknév|Azonosító|Intézmény|Szakterület|E-mail cím|Teszt|"
    "Labor összegezve|Kurzus összegezve|Tényleges|Százalék|Betű|Visszajelzés|Utolsó letöltés",
    "Japanese": "名|姓|IDナンバ|所属組織|部署|メールアドレス|小テスト|実験 合計|"
    "コース合計|実データ|パーセンテージ|評定文字|フィードバック|最終ダウンロード日時",
}


def moodle(language, displays, rows):
    """Each row is an ID number, and (points, percentage) for a quiz, a manual item and a total."""
    words = LANGUAGES[language].split("|")
    kind, subtotal, total = words[6:9]
    titles = f"{kind}: Cells (part 1)", "Oral", subtotal, total
    yield (*words[:6], *(f"{t} ({words[9 + d]})" for t in titles for d in displays), words[-1])
    for id_, (quiz, oral, whole) in rows.items():
        shown = [
            (f"{each[0]:.2f}", f"{each[1]:.2f} %", "C", "Good") if each else ("-", "-", "-", "")
            for each in (quiz, oral, quiz, whole)
        ]
        cells = (each[display] for each in shown for display in displays)
        yield ("N", id_, id_, "", "", f"{id_}@example.edu", *cells, DOWNLOADED)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("displays", [(0,), (1,), (0, 1), (0, 3), (1, 2), (0, 1, 2, 3)])
def test_moodle_in_any_language_and_display(book, language, displays):
    rows = {"S1": ((16, 53.33), (4, 80), (20, 57.14)), "S2": (None, None, None)}
    result = book(*moodle(language, displays, rows))
    expected = (0.5333, 0.8, 0.5714) if 1 in displays else ("16 points", "4 points", "20 points")
    assert (*marks(result).values(), totals(result)["S1"]) == expected
    assert (students(result), totals(result)["S2"]) == (["S1", "S2"], None)
    assert result.of("mark")[0].time == datetime(2025, 9, 15, 10, tzinfo=UTC)


def test_moodles_letters_and_scales_show_that_work_was_done(book):
    result = book(
        "First name,Last name,ID number,Quiz: A (Letter),Assignment: B (Letter),Last downloaded",
        f"Ada,Kern,S1,B+,5,{DOWNLOADED}",
        f"Bo,Bell,S2,-,-,{DOWNLOADED}",
    )
    assert marks(result) == {("S1", "Quiz: A"): "withheld", ("S1", "Assignment: B"): "withheld"}
    result = book(
        "First name,Last name,ID number,Two steps (Real),Four steps (Real)",
        "Ada,Kern,S1,Competent,Merit",
        "Bo,Bell,S2,Not yet competent,Pass",
    )
    assert list(marks(result).values()) == [1, "withheld", 0, "withheld"]


def test_columns_with_one_title_or_nearly_stay_apart(book):
    titles = "Quiz: Check", "Quiz: Check", "Lab 1.1", "Lab 11", "Lab 11+"
    headings = (f"{title} ({shown})" for title in titles for shown in ("Real", "Percentage"))
    cells = (each for mark in range(1, 6) for each in (str(mark), f"{mark}0 %"))
    result = book(("First name", "Last name", "ID number", *headings), ("A", "K", "S1", *cells))
    assert list(marks(result).values()) == [0.1, 0.2, 0.3, 0.4, 0.5]


@pytest.mark.parametrize("seed", range(8))
def test_each_display_type_gives_the_same_outcomes(book, seed):
    """Moodle's percentage is of the work that has a mark; an outcome is of the whole course."""
    chance = random.Random(seed)
    maxima, rows, expected = (chance.choice([10, 30, 100]), chance.choice([20, 45])), {}, {}
    for number in range(14):
        got = [chance.randint(1, most) if chance.random() < 0.8 else None for most in maxima]
        own = [mark and (mark, 100 * mark / most) for mark, most in zip(got, maxima, strict=True)]
        points = sum(filter(None, got))
        marked = sum(most for mark, most in zip(got, maxima, strict=True) if mark)
        rows[f"S{number}"] = *own, points and (points, 100 * points / marked)
        expected[f"S{number}"] = points / sum(maxima)
    for displays, pass_mark in ((0,), 0.437 * sum(maxima)), ((1,), 43.7), ((0, 1), 0.437):
        found = outcomes(book(*moodle("English", displays, rows), pass_mark=pass_mark))
        assert {id_: each[0] for id_, each in found.items()} == {
            id_: share >= 0.437 for id_, share in expected.items()
        }
        if 1 in displays:
            assert {id_: each[1] for id_, each in found.items()} == pytest.approx(
                expected, abs=2e-3
            )


def test_a_percentage_of_some_work_passes_nobody_when_the_weights_are_unknown(book):
    rows = {"S1": ((5, 50), (5, 50), (10, 50)), "S2": ((9, 90), None, (9, 90))}
    result = book(*moodle("English", (1,), rows), pass_mark=50)
    assert outcomes(result) == {"S1": (True, 0.5)}
    assert "export points" in str(result.skipped)


def test_a_pass_mark_whose_unit_is_in_doubt_is_asked_for(book):
    rows = {"S1": ((60, 60), (60, 60), (120, 60))}
    with pytest.raises(EarlybellError, match=r"80 points of 200, give --pass-mark 0\.4"):
        book(*moodle("English", (0, 1), rows), pass_mark=80)
    with pytest.raises(EarlybellError, match="--out-of"):
        book(*moodle("English", (0,), rows), pass_mark=0.4)


def test_a_suspended_student_has_withdrawn_and_not_passed(book):
    result = book(
        "First name,Last name,ID number,Suspended,Quiz: A (Real),Course total (Real)",
        "Ada,Kern,S1,,8,8",
        "Bo,Bell,S2,Yes,9,9",
        pass_mark=5,
    )
    assert outcomes(result) == {"S1": (True, None), "S2": (False, None)}
    assert [each.student for each in result.of("withdrawal")] == ["S2"]


def test_a_teachers_own_sheet(book):
    result = book(
        "Year 9 science",
        "No,Student ID,Name,Year,Phone,Quiz 1 /20,Essay (out of 40),Cells %,Test (25%),HW3,Total",
        "1,S1,Ada Kern,9,5550100,15,30,62,31,7/10,70",
        "2,S2,Bo Bell,9,5550101,abs,excused,0,12,,35",
        "3,S3,Cy Ng,9,5550102,,,,,,",
        ",,Class average,,,15,30,31,21.5,7,52.5",
        ",,Max,,,15,30,62,31,7,70",
        ",,,,,15,30,62,43,7,105",
        pass_mark=40,
    )
    assert marks(result) == {
        **{("S1", "Quiz 1"): 0.75, ("S1", "Essay"): 0.75, ("S1", "Cells"): 0.62},
        **{("S1", "Test (25%)"): "31 points", ("S1", "HW3"): 0.7},
        **{("S2", "Cells"): 0, ("S2", "Test (25%)"): "12 points"},
    }
    assert (excused(result), students(result)) == ([("S2", "Essay")], ["S1", "S2", "S3"])
    assert outcomes(result) == {"S1": (True, None), "S2": (False, None), "S3": (False, 0)}
    assert "without the columns No, Year, Phone" in result.notes and not result.rejections


def test_the_last_word_of_a_heading_says_whether_it_is_work(book):
    work = "Group project", "Class test", "Problem set 1", "Mid term", "Essay no. 2"
    others = "Project group", "Exam room", "Target grade", "Quiz average"
    result = book(("Student", *work, *others), ("S1", *"345678923"))
    assert tuple(title for _, title in marks(result)) == work


@pytest.mark.parametrize("label", ["Out of", "Max", "Points possible"])
def test_a_row_of_maxima_is_no_student(book, label):
    result = book("Student,Test 1,Algebra", f"{label},20,50", "S1,10,40")
    assert marks(result) == {("S1", "Test 1"): 0.5, ("S1", "Algebra"): 0.8}


def test_what_stands_under_the_table_is_no_student(book):
    rows = "Ada Kern,101,5", "Bo Bell,102,", "Total,203,5", "Marked by Tess Teach on 3 October,,"
    assert students(book("Name,Student ID,Quiz", *rows)) == ["101", "102"]


def test_names_alone_join_a_sheet_to_the_log(tmp_path):
    log = save(tmp_path, "log.csv", LOG_HEADER, log_row(5, "Ada Kern"))
    sheet = save(tmp_path, "marks.csv", "Student,Quiz /10", '"Kern, Ada",8')
    assert marks(read(log, sheet)) == {("5", "Quiz"): 0.8}


def test_totals_held_as_shares_meet_a_pass_mark_in_percent(book):
    result = book("Email,Quiz (percentage),Exam,Overall", "a@example.edu,70,9,0.55", pass_mark=40)
    assert list(marks(result).values()) == [0.7, "9 points"]
    assert list(outcomes(result).values()) == [(True, 0.55)]


def test_clicks_with_brackets_and_unix_times_are_no_moodle_gradebook(book):
    result = book("student,Stay (seconds),timestamp", f"S1,30,{DOWNLOADED}")
    assert result.briefs == ["activity S1 BIO other"]


def test_a_pupil_called_max_is_a_student(book):
    result = book("Name,Test 1,Test 2", "Max,10,30", "Ada,12,20")
    assert sorted(marks(result).values()) == ["10 points", "12 points", "20 points", "30 points"]


def test_a_sheet_of_several_courses_with_results_and_a_column_called_assignment(book):
    rows = "Course,Student,Assignment,Exam,Result", "A,S1,12,50,pass", "B,S2,7,20,absent"
    result = book(*rows, courses=())
    assert [(each.course, each.assessment) for each in result.of("mark")] == [
        *(("A", "Assignment"), ("A", "Exam"), ("B", "Assignment"), ("B", "Exam"))
    ]
    assert outcomes(result) == {"S1": (True, None), "S2": (False, None)}


@pytest.mark.parametrize(
    "rows",
    [
        ("Student,Name,Year,Lab group,Shoe size", "S1,Ada Kern,2,4,38"),
        ("Student,Role,Entry test,Credits", "S1,student,55,60"),
    ],
)
def test_other_numbers_about_students_are_no_marks(book, rows):
    assert book(*rows).briefs == ["enrolment S1 BIO"]


def test_a_spreadsheet_holds_percentages_as_shares(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ("Email", "Quiz %", "Essay (30)"), ("ada@example.edu", 0.56, 24):
        workbook.active.append(row)
    workbook.save(path := tmp_path / "marks.xlsx")
    ada = person_id("ada@example.edu")
    assert marks(read(path, courses=("BIO",))) == {(ada, "Quiz"): 0.56, (ada, "Essay"): 0.8}


def test_two_rows_that_disagree_about_one_student_are_kept_aside(book):
    rows = [f"S{number},N{number},parent@example.edu,{number}" for number in range(1, 9)]
    result = book("Student,Name,Email,Quiz", *rows, rows[0], "S2,N2,,9")
    assert {student for student, _ in marks(result)} == {"S1", *(f"S{n}" for n in range(3, 9))}
    assert ["they differ" in each.reason for each in result.rejections] == [True, True]
    assert not result.of("alias")


@pytest.mark.parametrize(
    "display, pass_mark", [("default", 80), ("pct", 40), ("real-pct", 40), ("all-feedback", 0.4)]
)
def test_a_real_moodles_downloads_give_the_outcomes_of_its_database(shared, display, pass_mark):
    site = shared / "formats/moodle-4.3"
    expected = outcomes(read(site / "sql/outcomes.csv")) | {"5": (False, 0)}  # 5 never came.
    path = site / f"downloads/grades-SKL100-{display}.csv"
    found = outcomes(read(path, courses=("3",), pass_mark=pass_mark, out_of=200))
    assert {str(int(number[-2:]) + 4): each for number, each in found.items()} == expected
