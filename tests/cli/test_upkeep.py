"""What the operator is told, and asked, when looking after a course or a source."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from earlybell.cli import app

ROSTER = """course,student,email,role
BIO,b1,,student
BIO,b2,,student
BIO,T1,bio@example.org,tutor
LAW,l1,,student
LAW,T2,law@example.org,tutor
"""
CLICKS = "course,student,time\nBIO,b1,2025-09-01T10:00:00Z\nLAW,l1,2025-09-01T10:00:00Z\n"


def run(line, status=0):
    done = CliRunner().invoke(app, line.split())
    assert done.exit_code == status, done.output
    return done.output + str(done.exception or "")


@pytest.fixture(autouse=True)
def campus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EARLYBELL_DATA", "data")
    Path("roster.csv").write_text(ROSTER)
    Path("clicks.csv").write_text(CLICKS)
    run("ingest roster.csv clicks.csv")


def damage_bio():
    with closing(sqlite3.connect("data/earlybell.db")) as store, store:
        query = "SELECT rowid, facts FROM fact_chunks WHERE course = 'BIO' AND number = 0"
        row, blob = store.execute(query).fetchone()
        damaged = blob[:9] + bytes([blob[9] ^ 255]) + blob[10:]
        store.execute("UPDATE fact_chunks SET facts = ? WHERE rowid = ?", (damaged, row))


def test_starting_afresh_says_what_would_be_left_and_asks():
    damage_bio()
    assert "is not set aside" in run("courses resume BIO --afresh --yes", status=1)
    run("ingest clicks.csv")
    asked = run("courses resume BIO --afresh", status=1)
    assert "has 2 students" in asked and "left: 1, about 1 student." in asked
    assert "b2" in run("students") and "is set aside" in run("status")
    run("ingest roster.csv")
    assert "is resumed" in run("courses resume BIO --afresh --yes")
    assert "b2" in run("students")


def test_damage_that_stopped_nothing_is_reported_as_repaired():
    run("backup nightly.ebk")
    damage_bio()
    assert "BIO is repaired" in run("courses resume BIO --backup nightly.ebk")
    assert "BIO is undamaged" in run("courses resume BIO")


def test_a_copy_and_an_erasure_say_that_a_damaged_course_may_hold_more():
    assert "damaged" not in run("export-student b1")
    damage_bio()
    assert "Course BIO is left out" in run("scores") and "\nBIO," not in run("scores")
    assert "Course BIO is damaged, so what it holds" in run("export-student b1")
    assert "Course BIO is damaged, so they may be on it" in run("forget b1 --yes", status=1)


def test_undoing_a_join_names_the_id_to_part_and_who_loses_sight():
    Path("ids.csv").write_text("course,other_course_ids\nBIO,LAW\n")
    run("ingest ids.csv")
    assert "Give the one to part from it: LAW." in run("courses unjoin BIO", status=1)
    for said in run("courses unjoin LAW"), run("status"):
        assert "bio@example.org loses course LAW" in said
        assert "law@example.org loses course BIO" in said


def test_a_source_held_to_a_mistyped_course_is_told_so():
    assert "check the spelling: BOI." in run("sources add lms --course BOI --course LAW")
    assert "spelling" not in run("sources change lms --course BIO")
