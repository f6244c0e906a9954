"""What a group's tutor and a head of department are shown."""

import re

import pytest

from earlybell.store.cases.deliveries import tutors_addresses
from earlybell.store.people.accounts import add_account, grant
from earlybell.store.people.scope import Viewer
from earlybell.store.people.units import place
from earlybell.units import Place, Unit
from tests.web.school import ADMIN, ART, BIO, BIO_ONLY, BIO_TUTOR, BOTH, MENTOR, NAMES
from tests.web.test_access import RANDOM_HEX, casework, walk, with_token

GINA, DEAN = "gina@example.org", "dean@example.org"
GROUP = [BOTH, *(f"b{number}" for number in range(10, 24))]


@pytest.fixture
def placed(served):
    places = {Place("group", BIO, student): ["A"] for student in GROUP}
    with served.database.writing() as connection:
        place(connection, places | {Place("department", BIO, ""): ["Science"]})
        for login, unit in (GINA, Unit("group", "A", BIO)), (DEAN, Unit("department", "Science")):
            grant(connection, add_account(connection, login), [], [], [unit])
    return served


def test_no_route_shows_a_groups_tutor_the_rest_of_the_class(placed):
    before = casework(placed)
    answers = walk(placed, with_token(placed, GINA))
    for path, answer in answers.items():
        text = RANDOM_HEX.sub("", answer.text)
        assert not re.search(rf"{BIO_ONLY}|{NAMES[BIO_ONLY]}|\bb07\b|Drawing", text), path
    assert len(answers["/course.csv"].text.splitlines()) == 1 + len(GROUP)
    assert casework(placed) == before


def test_a_groups_figures_are_its_own(placed):
    room = placed.site.classroom(BIO)
    with placed.database.reading() as connection:
        part, whole = (room.seen_by(connection, Viewer(e, "", False)) for e in (GINA, DEAN))
    essay, _ = part.markbook.deadlines()
    assert (essay.handed_in, essay.owing) == (14, [BOTH])
    assert max(day.active for day in part.activity) <= 15 < max(e.active for e in room.activity)
    assert whole is room and room.markbook.deadlines()[0].handed_in == 48
    assert "Enrolled 15" in placed.signed_in(GINA).words("/course", id=BIO)
    dean = placed.signed_in(DEAN)
    assert "Enrolled 50" in dean.words("/course", id=BIO)
    assert dean.get("/course", params={"id": ART}).status_code == 404


def test_alerts_are_mailed_to_a_groups_tutor_and_not_to_a_head(placed):
    ids = [placed.case(BIO, student).id for student in (BOTH, BIO_ONLY)]
    with placed.database.reading() as connection:
        mailed = tutors_addresses(connection, ids)
    assert [mailed[id_] for id_ in ids] == [{BIO_TUTOR, MENTOR, GINA}, {BIO_TUTOR}]


def test_the_access_log_finds_a_name_as_the_search_does(served):
    tutor, admin = served.signed_in(BIO_TUTOR), served.signed_in(ADMIN)
    for student in BOTH, "b10":
        tutor.text("/student", id=student)
    for text in "TWOCOURSE, emile", f"{BOTH}@example.org", BOTH:
        log = admin.words("/access-log", student=text)
        assert NAMES[BOTH] in log and BIO_TUTOR in log and "b10" not in log
