"""One student whose id is written in two ways stays one student, and takes nobody else's place."""

import pytest

from earlybell.producers.parsing.ids import digest
from earlybell.streams.core.history.facts import Kind
from tests.intake.moodle_log import log, viewed
from tests.intake.test_moodle_downloads import facts, nine_on


@pytest.mark.parametrize("steps", [[(0, 1)], [(0,), (1,)], [(1,), (0,)], [(1,), (0, 1)]])
@pytest.mark.parametrize("name", ["", "Zed Zorn"])
def test_a_platforms_user_is_not_the_student_whose_id_lost_its_zeros(school, steps, name):
    files = (
        school.save("roster.csv", "course,student,name", f"ART,005,{name}"),
        school.save("marks.csv", "course,student,name,Quiz /10", f"ART,5,{name},8"),
    )
    for step in steps:
        school.ingest(*(files[at] for at in step))
    assert school.enrolled() == {"005"}
    school.ingest(log(school, viewed(5, 15)))
    school.ingest(*files)
    found = {(row["course"], row["student"]) for row in school.standings()}
    assert {place for place in found if place[0] == "7"} == {("7", "5")}
    if steps[0] != (1,):
        assert found == {("7", "5"), ("ART", "005")}


@pytest.mark.parametrize(
    ("written", "clean"),
    [("S1\u200b", "S1"), ("'0042", "0042"), ("Zoe\u0308", "Zo\xeb"), ("1,001", "1001")],
)
@pytest.mark.parametrize("course", ["7", "7\u200e"])
def test_what_the_first_release_ingested_counts_once(school, written, clean, course):
    """It kept ids and titles as they were written, and made a click's id from them."""
    page, minute = "Week\xa01", nine_on(15) // 60
    head = {"time": "2025-09-15T09:00:00Z", "course": course, "student": written}
    click = {"id": f"{digest('', page, 1)}-{written}-{minute}-1", "type": "activity"}
    school.send(head | click, head | {"id": "e", "type": "enrolment"}, source="file")
    roster = school.save("roster.csv", "course,student", (course, written))
    row = course, written, head["time"], page
    clicks = school.save("clicks.csv", "course,student,time,resource", row)
    for _ in range(2):
        school.ingest(roster, clicks, full_roster=True)
        assert school.activity() == {clean: 1} and len(school.standings()) == 1
    assert not facts(school, Kind.WITHDREW)
