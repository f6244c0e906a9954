"""Which members get a weight, given what each said of courses that it had not seen."""

import numpy as np
import pytest

from earlybell.models.blend import IN_TERM
from earlybell.models.inputs import FEATURES, Inputs
from earlybell.models.interface import sigmoid
from earlybell.models.lineup import NETWORKS
from earlybell.models.training import FinishedRun, _chosen_weights, _Labels

COURSES = 6


def weights_of(students, seen_by, seed=0, among=slice(None)):
    """The truth has three parts, and every member sees the first and largest.

    `seen_by` gives the further part that each network sees, if any, `among` which students.
    """
    random = np.random.default_rng(seed)
    parts = random.normal(size=(3, students)) * [[2], [0.5], [0.5]]
    failed, people = random.random(students) < sigmoid(parts.sum(0)), np.arange(students)
    unseen = {
        name: parts[0] + random.normal(0, 0.1, students)
        for name in ("signed_logistic", "signed_boosting", *NETWORKS, IN_TERM)
    }
    for name, part in seen_by.items():
        unseen[name][among] += parts[part, among]
    size = students // COURSES
    blank, days = Inputs.of(np.zeros((size, len(FEATURES)))), np.zeros(size, int)
    runs = [
        FinishedRun("C", "C", blank, days, own, 1 - failed[own], days, {}, [])
        for own in np.split(people, COURSES)
    ]
    return _chosen_weights(unseen, _Labels(people, failed, people // size), runs, True)[0]


def served(weights):
    return {name for name in (*NETWORKS, IN_TERM) if weights[name]}


def test_a_better_member_leads_though_it_agrees_closely_with_the_others():
    weights = weights_of(12_000, {"grid": 1})
    assert served(weights) == {"grid"}
    assert weights["grid"] > 0.6 and weights["signed_logistic"] > 0


def test_of_networks_that_see_the_same_only_one_is_served():
    assert len(served(weights_of(12_000, dict.fromkeys(NETWORKS, 1)))) == 1


def test_a_second_network_is_served_for_what_the_first_does_not_see():
    assert served(weights_of(12_000, {"grid": 1, "region": 2})) == {"grid", "region"}


@pytest.mark.parametrize("students", [90, 300, 3000])
def test_a_member_that_differs_only_by_luck_is_not_served(students):
    assert not any(served(weights_of(students, {}, seed)) for seed in range(5))


def test_a_gain_in_two_courses_of_six_earns_no_weight():
    assert not served(weights_of(12_000, {"grid": 1}, among=slice(4000)))
