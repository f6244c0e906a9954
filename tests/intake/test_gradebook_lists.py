"""A gradebook lists a class, and says nothing of when anyone joined or left."""

from datetime import UTC, date, datetime, timedelta

import pytest

from earlybell.streams.core.features.cohort import cohort_on
from earlybell.streams.core.history.history import History

HEADER = "Student,Quiz /10"
CLASS = [f"S{number},7" for number in range(1, 6)]
DATES = "course,start,end", "7,2025-09-01,2025-12-19"


def on(month, day):
    return datetime(2025, month, day, 12, tzinfo=UTC)


def enrolled_on(school, day):
    history = History("7", school.days, school.checkpoints, school.checkpoints.course("7"))
    roster = cohort_on(history, day.toordinal()).roster
    return {history.students.names[row] for row in roster.enrolled.nonzero()[0]}


@pytest.mark.parametrize("step", [1, -1])
def test_it_neither_backdates_a_late_joiner_nor_brings_back_a_leaver(school, step):
    def event(kind, student, time):
        return {
            "id": kind,
            "type": kind,
            "time": f"{time:%FT%TZ}",
            "course": "7",
            "student": student,
        }

    moves = event("enrolment", "S1", on(10, 1)), event("withdrawal", "S2", on(9, 20))
    school.ingest(school.save("dates.csv", *DATES))
    files = school.save("marks.csv", HEADER, *CLASS), school.save("moves.jsonl", *moves)
    for path in files[::step]:
        school.ingest(path, courses=("7",), as_of=on(10, 10))
    assert enrolled_on(school, date(2025, 9, 10)) == {"S2", "S3", "S4", "S5"}
    assert enrolled_on(school, date(2025, 10, 10)) == {"S1", "S3", "S4", "S5"}


def test_whoever_a_later_gradebook_adds_joined_then(school):
    school.ingest(school.save("dates.csv", *DATES))
    for rows, day in (CLASS, 1), ([*CLASS, "S6,"], 8), ([*CLASS, "S6,"], 15):
        school.ingest(school.save("marks.csv", HEADER, *rows), courses=("7",), as_of=on(10, day))
    assert enrolled_on(school, date(2025, 10, 9)) - enrolled_on(school, date(2025, 10, 7)) == {"S6"}


def test_a_suspension_ends_when_a_later_gradebook_lifts_it(school):
    header = "First name,Last name,ID number,Suspended,Quiz: A (Real)"
    for suspended, day, expected in ("Yes", 1, {"S1"}), ("", 8, {"S1", "S2"}):
        path = school.save("marks.csv", header, "Ada,Kern,S1,,5", f"Bo,Bell,S2,{suspended},5")
        school.ingest(path, courses=("7",), as_of=on(10, day))
        assert school.enrolled() == expected


def test_a_student_who_repeats_a_course_is_listed_in_its_new_run(school):
    for dates, month in ("7,2025-01-06,2025-05-30", 2), (DATES[1], 10):
        files = school.save("d.csv", DATES[0], dates), school.save("m.csv", HEADER, "S1,7", "S2,")
        school.ingest(*files, courses=("7",), as_of=on(month, 1))
    assert enrolled_on(school, date(2025, 10, 1)) == {"S1", "S2"}


def test_whoever_an_undated_gradebook_adds_on_the_same_day_owes_no_earlier_work(school):
    today = datetime.now(UTC).date()
    school.ingest(school.save("dates.csv", DATES[0], f"7,{today - timedelta(40)},"))
    rows = [f"S{number},7,{number % 5 + 4}" for number in range(20)]
    for own in [*rows, "IDLE,,"], [*rows, "IDLE,,", "NEW,,"]:
        school.ingest(school.save("marks.csv", f"{HEADER},Test /10", *own), courses=("7",))
    assert [school.standing(each)["band"] for each in ("IDLE", "NEW")] == ["high", "low"]
