"""The commands that read files, run in this process, on small inputs that once went wrong."""

import csv
import io
import json
import re

import pytest
from typer.testing import CliRunner

from earlybell.cli import app
from earlybell.errors import EarlybellError
from tests.intake.samples import LOG_HEADER, log_row, save


class Shell:
    def __init__(self, data):
        self.data, self.said = data, ""

    def __call__(self, line):
        settings = {"EARLYBELL_DATA": str(self.data)}
        done = CliRunner().invoke(app, line.split(), env=settings, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        self.said = done.stderr
        return done.stdout

    def rows(self, command):
        return list(csv.DictReader(io.StringIO(self(f"{command} --format csv"))))

    def values(self, line, kind, *fields):
        events = map(json.loads, self(f"convert {line}").splitlines())
        return [tuple(map(event.get, fields)) for event in events if event["type"] == kind]

    def report(self, line):
        self(f"report {line} --out {self.data.with_suffix('.html')}")
        return self.data.with_suffix(".html").read_text("utf-8")


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell(tmp_path / "data")


@pytest.fixture
def case(shell, shared, monkeypatch):
    def enter(name):
        monkeypatch.chdir(shared / "cases" / name)
        return shell

    return enter


def test_a_missing_file_leaves_no_store(shell):
    with pytest.raises(EarlybellError, match="does not exist"):
        shell("ingest nothing.csv")
    assert not shell.data.exists()


@pytest.mark.parametrize("command", ["convert", "ingest", "report"])
def test_an_unused_option_is_an_error(command, shell, tmp_path):
    save(tmp_path, "roster.csv", "course,student", "BIO,S1")
    with pytest.raises(EarlybellError, match=r"--pass-mark was not used.*--prefix was not used"):
        shell(f"{command} roster.csv --pass-mark 40 --prefix x-")


def test_an_unreadable_file_is_an_error_and_the_others_are_kept(shell, tmp_path):
    save(tmp_path, "roster.csv", "course,student", "BIO,S1")
    save(tmp_path, "clicks.csv", "course,student,time", *["BIO,S1,1404/06/24"] * 3)
    for command in "report", "ingest":
        with pytest.raises(EarlybellError, match=r"clicks\.csv: nothing .* Gregorian"):
            shell(f"{command} roster.csv clicks.csv")
    assert [row["student"] for row in shell.rows("students")] == ["S1"]
    assert not (tmp_path / "report.html").exists()
    assert "0 applied, 1 duplicate" in shell("ingest roster.csv")


def test_a_groups_report_names_nobody_else(shell, tmp_path):
    people = {5: "Ada Kern", 6: "Bo Bell", 987654: "Cy Stray"}
    save(tmp_path, "log.csv", LOG_HEADER, *(log_row(*each) for each in people.items()))
    save(tmp_path, "roster.csv", "course,student,name,group", "7,5,Ada Kern,A", "7,6,Bo Bell,B")
    page = shell.report("log.csv roster.csv --group a")
    assert "Ada Kern" in page and "Only group A" in page
    assert not re.search("Bo Bell|Stray|987654", page)


def test_a_report_carries_its_caveats_as_text(shell, tmp_path):
    rows = [log_row(5, "Ada Kern"), log_row(6, "Bo Bell"), log_row(5, "Ada Kern", when="<b>soon")]
    save(tmp_path, "log.csv", LOG_HEADER, *rows, log_row(5, "Ada Kern", "has logged in"))
    save(tmp_path, "roster.csv", "course,student,name", "7,5,Ada Kern")
    caveats = shell.report("log.csv roster.csv").partition('id="caveats"')[2]
    for told in "log.csv, roster.csv", "taken to be in UTC", "1 logins", "different ids: 6.":
        assert told in caveats
    assert re.search(r"log\.csv:4: \S+&lt;b&gt;soon\S+ is not a date", caveats)


@pytest.mark.parametrize(
    ("name", "line", "fields", "right"),
    [
        ("same-title", "grades.csv --course 7", "mark score", [0.9, 0.2]),
        ("no-description", "log.csv --course C", "activity student", ["101", "102"]),
        (
            "masked-ids",
            "log.csv grades.csv --course C --year 2018",
            "activity student",
            ["aQ1", "bZ2", "aQ1"],
        ),
        (
            "named-columns",
            "events.csv --course C --columns student=user,time=timecreated,channel=Component",
            "activity student",
            ["u1", "u2"],
        ),
        (
            "numeric-result",
            "results.csv --course 7 --pass-mark 3 --out-of 6",
            "outcome passed",
            [True, False, True],
        ),
        ("wide-gradebooks", "blackboard.tsv --course 7", "mark score", [0.8]),
        ("wide-gradebooks", "gradescope.csv --course 7", "mark score", [0.8]),
        ("wide-gradebooks", "brightspace.csv --course 7", "mark score", [0.8, 0.2]),
        ("wide-gradebooks", "brightspace.csv --course 7", "mark student", ["1001", "1002"]),
        ("wide-gradebooks", "own.csv --course 7", "mark score", [0.8, None, 0.2, None]),
        ("wide-gradebooks", "own.csv --course 7 --pass-mark 40", "outcome passed", [True, False]),
        ("finnish-gradebook", "grades.csv --course 7", "mark score", [0.8]),
        ("complete-incomplete", "grades.csv --course 7", "mark student", ["55"]),
        ("turnitin", "log.csv", "submission student", ["5"]),
        ("edx-scorm", "tracking.log", "activity channel", ["content"]),
        ("workbooks", "styled.xlsx", "enrolment student", ["s1"]),
    ],
)
def test_what_a_file_converts_to(name, line, fields, right, case):
    assert [value for (value,) in case(name).values(line, *fields.split())] == right


def test_a_workbook_of_repeats_is_refused(case):
    with pytest.raises(EarlybellError, match="too large"):
        case("workbooks")("convert rep.ods")


def test_a_masked_log_makes_a_report(case):
    page = case("masked-ids").report("log.csv grades.csv --course C --year 2018")
    assert "aQ1" in page and "bZ2" in page and "known by the name column" in page


def test_an_instructor_is_no_student(case):
    shell = case("edx-instructor")
    assert "applied" in shell("ingest tracking.log")
    assert [row for row in shell.rows("students") if row["enrolled"] == "true"] == []


def test_ids_that_lost_their_zeros_are_joined(case):
    shell = case("leading-zeros")
    shell("ingest roster.csv marks.csv")
    assert "leading zeros" in shell.said
    assert sorted(row["student"] for row in shell.rows("students")) == ["00429", "00430", "00431"]


def test_group_work_counts_for_each_partner(case):
    shell = case("group-work")
    assert len(set(shell.values("log.csv due.csv", "submission", "student"))) == 10
    shell("ingest log.csv due.csv")
    assert shell.rows("alerts") == []


def test_two_quizzes_of_one_title_stay_two(case):
    handed = case("same-title-tables").values(
        "as.csv ma.csv ro.csv", "submission", "student", "assessment"
    )
    assert [each for each in handed if each[0] in ("s0", "s1")] == [("s0", "q2"), ("s1", "q1")]


def test_work_handed_in_on_its_due_date_in_the_west_raises_nothing(case):
    shell = case("date-only-deadline")
    shell("ingest c.jsonl due.csv m.csv")
    assert len(shell.rows("students")) == 100 and shell.rows("alerts") == []


def test_nothing_in_three_overdue_pieces_is_the_top_risk(case):
    shell = case("gradebook-alone")
    shell("ingest nothing.csv clicks.jsonl due.csv --course C --as-of 2026-12-30")
    top = max(shell.rows("students"), key=lambda row: float(row["risk"]))
    assert top["student"] == "20250000"
    assert "20250000" in {alert["student"] for alert in shell.rows("alerts")}


def test_a_mark_without_a_maximum_is_no_percentage(case):
    shell = case("gradebook-alone")
    shell("ingest of30.csv clicks.jsonl --course C --as-of 2026-12-30")
    assert not any("16%" in alert["reasons"] for alert in shell.rows("alerts"))
    assert shell.values("of30.csv --course C", "mark", "score", "points")[0] == (None, 16)


def test_healthy_marks_alone_are_nearly_all_low_risk(case):
    shell = case("gradebook-alone")
    shell("ingest healthy.csv --course C")
    assert sum(row["band"] == "low" for row in shell.rows("students")) >= 27


@pytest.mark.parametrize("garbled", ["<html>Bad gateway", ""])
def test_a_broken_roster_in_a_folder_withdraws_nobody(garbled, shell, tmp_path):
    (folder := tmp_path / "rosters").mkdir()
    save(folder, "day.csv", "course,student", "BIO,S1", "BIO,S2")
    save(folder, "evening.csv", "course,student", "BIO,S3")
    shell("ingest rosters --full-roster")
    save(folder, "evening.csv", garbled)
    shell("ingest rosters --full-roster")
    assert "evening.csv cannot be read" in shell.said
    assert [row["enrolled"] for row in shell.rows("students")] == ["true"] * 3
