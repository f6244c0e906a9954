"""Marks that are dated on the day of a log's last click."""

from datetime import UTC, datetime, timedelta

import pytest

STUDENTS = [f"s{number:02d}" for number in range(20)]


@pytest.mark.parametrize(
    "days_ago, is_dated, is_one_command",
    [(40, False, True), (40, False, False), (40, True, True), (2, True, False), (1, True, True)],
)
def test_they_raise_their_alerts_with_no_later_file(school, days_ago, is_dated, is_one_command):
    last = datetime.now(UTC).date() - timedelta(days_ago)
    clicks = (
        f"BIO,{id_},{last - timedelta(day)} 09:00,content" for day in range(15) for id_ in STUDENTS
    )
    marks = (
        f"BIO,{id_},{name},{10 if id_ == 's03' else 80},100" + f",{last} 08:00" * is_dated
        for name in ("Essay", "Quiz", "Test")
        for id_ in STUDENTS
    )
    files = [
        school.save("log.csv", "course,student,time,channel", *clicks),
        school.save(
            "marks.csv", "course,student,assessment,score,out_of" + ",time" * is_dated, *marks
        ),
    ]
    for paths in [files] if is_one_command else zip(files):
        school.ingest(*paths)
    assert [(alert["student"], alert["kind"]) for alert in school.alerts()] == [
        ("s03", "low_marks")
    ]
    # Tonight's log may still bring the rest of yesterday.
    assert school.standings()[0]["as_of"] == str(last - timedelta(days_ago == 1))
