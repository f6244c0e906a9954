"""From files that were once misread, to standings and pages."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from earlybell.web.classroom import Classroom
from tests.intake.school import School


@pytest.fixture
def school(tmp_path):
    with closing(School(tmp_path)) as school:
        yield school


def test_one_with_nothing_in_three_overdue_pieces_is_the_top_risk(school, shared):
    folder, as_of = shared / "cases/gradebook-alone", datetime(2026, 12, 30, 23, tzinfo=UTC)
    files = (folder / name for name in ("nothing.csv", "clicks.jsonl", "due.csv"))
    school.ingest(*files, courses=("C",), as_of=as_of)
    own = school.standing("20250000")
    assert (own["rank"], own["band"], school.alerted()) == (1, "high", ["20250000"])


@pytest.mark.parametrize("grades", ["default", "pct"])
def test_an_active_student_who_hands_nothing_in_is_seen_in_moodles_downloads(
    school, shared, grades
):
    folder = shared / "formats/moodle-4.3/downloads"
    school.ingest(folder / "log-BIO101.csv", folder / f"grades-BIO101-{grades}.csv", courses=("2",))
    markbook = Classroom("2", school.days, school.checkpoints, school.now).markbook
    assert school.standing("8")["band"] == "high"
    assert {title for title, _ in markbook.missed("8")} >= {"Essay 1", "Quiz 1", "Essay 2"}
    # A late joiner, and two namesakes whose rows in the gradebook cannot be told apart.
    assert [markbook.missed(each) for each in ("15", "12", "13")] == [[], [], []]
