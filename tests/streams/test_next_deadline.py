"""The forecast of who will miss their next deadline."""

import numpy as np
import pytest

from earlybell.store.people.accounts import add_account
from earlybell.streams.core.features.cohort import cohort_on
from earlybell.streams.core.features.lessons import deadline_lesson
from tests.campus import COURSE, START, Campus, at, on
from tests.web.school import Served


@pytest.fixture
def campus(tmp_path):
    campus = Campus(tmp_path / "data").open_course(size=20)
    for name, day in ("Essay", 9), ("Report", 19), ("Poster", 29):
        campus.set_work(name, due=day)
    return campus


def forecast(campus, student):
    own = campus.standing(student)
    return own["next_due"], own["next_deadline"]


def course_of(campus):
    return campus.worker.partitions[0].partition.loaded.courses[COURSE]


def test_it_follows_each_students_own_next_deadline(campus):
    campus.send(
        campus.event("assessment", "s01", -5, assessment="Essay", due=at(12).isoformat()),
        campus.event("assessment", "s02", -5, assessment="Essay", exempt=True),
        campus.event("assessment", "s03", -5, assessment="Essay", due=at(25).isoformat()),
    )
    campus.study(days=3)
    campus.send(
        campus.event("submission", "s04", hour=1, assessment="Essay"),
        campus.event("submission", "s05", hour=1, assessment="Report"),
        campus.event("withdrawal", "s06", hour=1),
    )
    days = [forecast(campus, f"s0{number}")[0] for number in range(7)]
    assert days == [on(9), on(12), on(19), on(19), on(9), on(9), None]
    assert forecast(campus, "s04")[1] == 0 < forecast(campus, "s05")[1] < 0.5
    assert forecast(campus, "s06")[1] is None


def test_two_pieces_due_together_must_both_be_in(campus):
    campus.set_work("Quiz", due=9)
    campus.study(days=3)
    campus.hand_in("Essay")
    campus.hand_in("Quiz", but=["s00"])
    assert forecast(campus, "s00")[1] > 0 == forecast(campus, "s01")[1]


def test_one_who_handed_in_the_last_piece_and_went_quiet_is_the_likeliest_to_miss(campus):
    campus.study(days=5)
    campus.hand_in("Essay")
    campus.study(days=8, absent=["s07"])
    chances = {each: forecast(campus, each)[1] for each in campus.students}
    assert chances.pop("s07") > 2 * max(chances.values())


def test_the_students_page_and_the_commands_give_it(campus, earlybell):
    campus.study(days=14, absent=["s07"])
    campus.hand_in("Report", but=["s07", "s08"])
    campus.study(days=1, absent=["s07"])
    for student, said in ("s07", "may well miss it"), ("s08", "not in yet"), ("s09", "handed in"):
        with campus.database.writing() as connection:
            add_account(connection, admin := f"{student}@example.org", "Head", True)
        with Served(campus.database, now=campus.now).running() as served:
            words = served.signed_in(admin).words("/student", id=student)
        assert f"Next deadline, 20 Sep: {said}" in words
    last = {row["student"]: row["next_deadline"] for row in earlybell.rows("scores")}
    assert float(last["s07"]) == pytest.approx(forecast(campus, "s07")[1], abs=1e-4)
    assert float(last["s09"]) == 0


def test_with_no_deadline_ahead_there_is_no_forecast(tmp_path):
    campus = Campus(tmp_path).open_course(size=5)
    campus.study(days=2)
    assert forecast(campus, "s00") == (None, None)


def test_each_deadline_is_learned_from_once_it_is_ripe_and_the_lesson_survives_a_restart(campus):
    campus.study(days=8)
    campus.hand_in("Essay", but=["s00", "s01", "s02"])
    campus.study(days=3)
    campus.send(campus.event("submission", "s01", hour=1, assessment="Essay"))  # Only late.
    campus.study(days=3)
    campus.send(campus.event("submission", "s02", hour=1, assessment="Essay"))
    assert course_of(campus).head.deadline_weights == []
    campus.study(days=1)

    history, first = course_of(campus).history, START.toordinal()
    then = cohort_on(history, first)
    assert deadline_lesson(then, cohort_on(history, first + 11)) is None
    taught = deadline_lesson(then, cohort_on(history, first + 14))
    assert (len(taught.happened), taught.happened.sum()) == (20, 2)
    prior = campus.worker.rules.blend.river_priors.deadline
    assert not np.array_equal(course_of(campus).head.deadline_weights, prior)
    before = forecast(campus, "s05")
    campus.restart()
    campus.send(campus.event("mark", "s09", hour=1, assessment="Essay", withheld=True))
    assert forecast(campus, "s05") == pytest.approx(before)
