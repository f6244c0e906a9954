"""Properties of the features, over gradebooks with every kind of mark."""

import random

import numpy as np
import pytest

from earlybell.streams.core.features.cohort import Cohorts, cohort_on
from earlybell.streams.core.features.stack import end_of
from tests.campus import START, on
from tests.simulated import histories_of
from tests.streams.test_stacking import event

LAST_DAY = START.toordinal() + 40


def odd_gradebook(seed, hidden=0.1, scale=1):
    draw, course, told = random.Random(seed), f"c{seed}", []
    students = [f"s{number}" for number in range(draw.choice([1, 5, 25]))]
    for student in students:
        role, undated = draw.choice([None, "student", "unknown"]), draw.random() < 0.5
        told.append(("enrolment", -3, {"student": student, "role": role, "undated": undated}))
    for name in "abcde":
        day, due = draw.randrange(45), f"{on(draw.randrange(45))}T23:59:59-12:00"
        terms = draw.choice([{}, {"due": due}, {"due": due, "offline": True}, {"optional": True}])
        told.append(("assessment", -3, {"assessment": name} | terms))
        for student in students:
            points = draw.choice([0, -2, 9, 14, 1e6]) * scale
            usual = [{"score": draw.random()}, {"points": points}] * 5
            unseen = [{"score": hidden, how: True} for how in ("withheld", "unconfirmed")]
            for mark in draw.sample(usual + unseen, draw.choice([0, 1, 1, 1, 1, 1, 2])):
                told.append(("mark", day, {"student": student, "assessment": name} | mark))
    return [event(at, kind, course, day, **own) for at, (kind, day, own) in enumerate(told)]


def classes(**shape):
    histories = histories_of(each for seed in range(30) for each in odd_gradebook(seed, **shape))
    return Cohorts([end_of(history, LAST_DAY) for history in histories]).each()


def test_a_gradebook_in_a_stack_has_the_finite_numbers_that_it_has_alone():
    together = classes()
    assert sum(each.work.missed.sum() for each in together) > 20
    for stacked in together:
        alone = cohort_on(stacked.history, LAST_DAY)
        assert not (alone.work.missed & ~np.isnan(alone.work.marks)).any()
        for own, expected in zip(stacked.inputs(alone.rows), alone.inputs(alone.rows), strict=True):
            assert np.isfinite(own).all()
            np.testing.assert_allclose(own, expected, atol=1e-6)


@pytest.mark.parametrize("change", [{"hidden": 0.9}, {"scale": 8}])
def test_neither_an_unseen_mark_nor_the_unit_of_raw_marks_moves_a_feature(change):
    for before, after in zip(classes(), classes(**change), strict=True):
        np.testing.assert_allclose(before.features(before.rows), after.features(after.rows))
