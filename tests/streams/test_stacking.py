"""Classes are worked out together for speed, and none may feel the others."""

import json
import random

import numpy as np
import pytest

from earlybell.events import decoder
from earlybell.streams.core.features.cohort import Cohorts, cohort_on
from earlybell.streams.core.features.stack import end_of, stackable
from earlybell.streams.core.features.summary import UPCOMING_COLUMNS
from tests.campus import START, Campus, at, on
from tests.simulated import histories_of

KINDS = "submission", "mark", "enrolment", "withdrawal", "leave", "outcome", "assessment", "staff"


def event(number, kind, course, day, **fields):
    head = {"id": f"e{number}", "type": kind, "course": course, "time": at(day).isoformat()}
    return decoder.decode(json.dumps(head | fields))


def odd_course(draw, course):
    """Of any size, with or without dates, a feed, an outage, a break, leave and extensions."""
    kinds = [*draw.sample(KINDS, draw.randint(1, len(KINDS))), *["activity"] * draw.choice([0, 40])]
    size, outage = draw.choice([1, 4, 30]), draw.randrange(60)
    if draw.random() < 0.6:
        breaks = [{"start": on(20), "end": on(26)}] * draw.randrange(2)
        yield event(0, "course", course, -9, start=on(draw.randrange(5)), end=on(70), breaks=breaks)
    for number in range(1, draw.choice([5, 600])):
        kind, day = draw.choice(kinds), draw.randrange(-9, 60)
        for_all = kind == "assessment" and draw.random() < 0.7
        if kind != "activity" or not outage < day < outage + 6:
            yield event(
                *(number, kind, course, -9 if for_all else day),
                **({} if for_all else {"student": f"s{draw.randrange(size)}"}),
                assessment=draw.choice("abcdefg"),
                due=at(draw.randrange(60)).isoformat(),
                end=on(day + draw.randrange(9)),
                score=draw.random(),
                passed=True,
                channel=draw.choice(["quiz", "video", "forum"]),
                resource=[None, "a", "b", "c", f"own-{number}"][number % 5],
                attributes={"credits": draw.random() * 60},
            )


@pytest.mark.parametrize("seed", range(4))
def test_a_class_in_a_stack_has_the_numbers_that_it_has_alone(seed):
    draw = random.Random(seed)
    histories = histories_of(
        each for number in range(12) for each in odd_course(draw, f"c{number}")
    )
    days = [(history, START.toordinal() + draw.randrange(-3, 65)) for history in histories * 2]
    together = Cohorts([end_of(*each) for each in days]).each()
    assert sum(len(each.rows) for each in together) > 30
    for stacked, each in zip(together, days, strict=True):
        alone = cohort_on(*each)
        np.testing.assert_array_equal(stacked.rows, alone.rows)
        np.testing.assert_array_equal(stacked.work.due, alone.work.due)
        np.testing.assert_array_equal(stacked.work.cells.keys, alone.work.cells.keys)
        np.testing.assert_array_equal(
            *(own.summary[:, UPCOMING_COLUMNS] for own in (stacked, alone))
        )
        for own, expected in zip(
            stacked.inputs(stacked.rows), alone.inputs(alone.rows), strict=True
        ):
            np.testing.assert_allclose(own, expected, atol=1e-6)


def test_work_handed_in_twice_was_handed_in_the_first_time():
    twice = [event(day, "submission", "c", day, student="s", assessment="a") for day in (3, 1, 2)]
    (history,) = histories_of(twice)
    assert cohort_on(history, START.toordinal() + 5).work.submitted.item() == at(1).timestamp()


def test_a_course_with_very_many_assessments_is_not_stacked_with_others():
    sizes = {"a": 1, "b": 1, "wide": 11_000, "c": 1, "d": 1}
    histories = histories_of(
        event(number, "assessment", course, 0, assessment=str(number))
        for course, size in sizes.items()
        for number in range(size)
    )
    stacks = stackable(histories, lambda history: history)
    assert [[each.name for each in stack] for stack in stacks] == [["a", "b"], ["wide"], ["c", "d"]]


def test_a_backfill_cut_into_many_stacks_has_the_scores_and_alerts_of_one(tmp_path, monkeypatch):
    def backfilled(name):
        campus = Campus(tmp_path / name).open_course(size=30)
        absent = campus.students[:3]
        campus.backfill(
            [click for day in range(40) for click in campus.clicks(day, absent * (day > 10))], 39
        )
        return campus.scores(), [(each["id"], each["reasons"]) for each in campus.alerts()]

    scores, alerts = backfilled("whole")
    monkeypatch.setattr("earlybell.streams.core.features.stack._MOST_ROWS", 200)
    assert len(alerts) > 1
    assert backfilled("cut") == (pytest.approx(scores, abs=1e-6), alerts)
