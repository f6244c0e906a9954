"""Coursework takes memory for the records that exist, not for students times assessments."""

import tracemalloc

import pytest

from earlybell.streams.core.features.cohort import cohort_on
from tests.campus import START, at, on
from tests.simulated import histories_of
from tests.streams.test_stacking import event

SIZE = 1_000


def class_after(told):
    events = [event(number, kind, "c", day, **own) for number, (kind, day, own) in enumerate(told)]
    (history,) = histories_of(events)
    return lambda: cohort_on(history, START.toordinal() + 60)


@pytest.mark.parametrize("besides", ["nothing", "deadlines", "a start", "withdrawals"])
def test_a_class_whose_every_mark_is_for_an_assessment_of_its_own_stays_small(besides):
    told = [("course", -9, {"start": on(0)})] * (besides == "a start")
    for number in range(SIZE):
        who, what = {"student": f"s{number}"}, {"assessment": f"a{number}"}
        told.append(("mark", 20 + number % 30, who | what | {"score": 0.5}))
        if besides == "deadlines":
            told.append(("assessment", 0, what | {"due": at(20 + number % 30).isoformat()}))
        if besides == "withdrawals":
            told.append(("withdrawal", 55, who))
    work_out = class_after(told)
    tracemalloc.start()
    cohort = work_out()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * SIZE**2  # Half of one full table of numbers.
    assert cohort.work.done.sum() == SIZE
    assert not cohort.work.missed.any()


@pytest.mark.parametrize(("handed_in", "missed"), [(5, 0), (6, 14)])
def test_blanks_are_missed_work_once_three_in_ten_of_those_expected_handed_in(handed_in, missed):
    told = [("assessment", 0, {"assessment": "essay", "due": at(10).isoformat()})]
    told += [("enrolment", 1 if row < 20 else 15, {"student": f"s{row}"}) for row in range(90)]
    told += [
        ("submission", 9, {"student": f"s{row}", "assessment": "essay"}) for row in range(handed_in)
    ]
    essay = class_after(told)().work.in_assessment(0)
    assert essay.missed.sum() == missed
    assert essay.due.tolist() == [at(10).timestamp()] * 90
