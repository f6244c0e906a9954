import random
from itertools import pairwise

import pytest

from earlybell.streams.core.alerts.worsening import RETURN_DAYS, LastHeard

DAY = 739_000
KINDS = "stopped", "fading", "missed_work", "low_marks"


def returns(*stages, days=10):
    """Each stage lasts so many days. The first is the case as it opened."""
    states = [{"risk": 0.6, "model": "a", "missed": 0, "kinds": []} | each for each in stages]
    heard, daily = LastHeard.on(DAY, **states[0]), [each for each in states for _ in range(days)]
    return [(day, *news) for day, now in enumerate(daily) if (news := heard.news(DAY + day, **now))]


def missing(count):
    return {"kinds": ["missed_work"], "missed": count}


STOPPED, FADING = {"kinds": ["stopped"]}, {"kinds": ["fading"]}
MORE = "has missed more work"


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ([STOPPED] * 5, []),
        ([STOPPED, FADING, FADING, FADING], []),
        ([FADING, STOPPED, STOPPED], [(10, "has stopped being active")]),
        ([STOPPED, {}, STOPPED], []),
        ([STOPPED, {}, {}, STOPPED], [(30, "has stopped being active")]),
        ([missing(count) for count in range(1, 6)], [(10, MORE), (30, MORE)]),
        ([missing(3), missing(1), missing(2)], [(20, MORE)]),
        ([STOPPED, *[STOPPED | {"risk": 0.9}] * 2], [(10, "is at much higher risk")]),
        ([STOPPED, STOPPED | {"risk": 0.9, "model": "b"}], []),
        ([STOPPED, {"risk": 0.9}], []),
    ],
)
def test_what_counts_as_clearly_worse(stages, expected):
    assert returns(*stages) == expected


def test_a_concern_that_lasts_through_a_long_break_is_not_news():
    heard = LastHeard.on(DAY, 0.6, "a", 0, ["stopped"])
    assert heard.news(DAY + 30, 0.6, "a", 0, ["stopped"]) == []


def test_a_change_in_the_first_week_waits_and_is_not_lost():
    assert returns(STOPPED, *[missing(1)] * 5, days=2) == [(7, "has missed work")]


@pytest.mark.parametrize("seed", range(20))
def test_no_case_comes_back_twice_in_a_week(seed):
    draw = random.Random(seed)
    stages = [
        {"risk": draw.random(), "missed": draw.randrange(6), "kinds": draw.sample(KINDS, 2)}
        for _ in range(100)
    ]
    days = [0, *(day for day, *_ in returns(*stages, days=1))]
    assert len(days) > 1 and all(later - day >= RETURN_DAYS for day, later in pairwise(days))
