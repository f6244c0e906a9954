import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from earlybell.evaluation import intervals
from earlybell.evaluation.small_groups import LEAST_GROUP, pooled, spans, to_hide


def groups_of(*sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(0, 99))
def test_neither_a_shown_group_nor_the_rest_of_the_total_is_small(sizes, seed):
    random, groups = np.random.default_rng(seed), groups_of(*sizes)
    people = random.integers(len(groups), size=len(groups))
    bases = [random.random(len(groups)) < chance for chance in (0.5, 0.8)]
    hidden = to_hide(groups, people, bases)
    for base in bases:
        shown = [base & (groups == each) for each in (~hidden).nonzero()[0]]
        rest = [base & hidden[groups]] * any(rows.any() for rows in shown)
        assert all(not 0 < len(set(people[rows])) < LEAST_GROUP for rows in shown + rest)


@pytest.mark.parametrize(
    "sizes, hidden",
    [((50, 10), "00"), ((95, 5), "11"), ((50, 30, 3), "011"), ((50, 30, 6, 6), "0011")],
)
def test_no_more_is_hidden_than_must_be(sizes, hidden):
    found = pooled(groups_of(*sizes), np.arange(sum(sizes)), [])
    assert "".join(str(int(each)) for each in found) == hidden


@pytest.mark.parametrize(
    "sizes, stops", [((12, 6, 1, 4), [1, 4]), ((0, 10, 10, 0, 1), [2, 5]), ((4, 5), []), ((0,), [])]
)
def test_a_charts_weeks_are_joined_until_they_have_enough_students(sizes, stops):
    weeks = groups_of(*sizes)
    assert spans(weeks, np.arange(len(weeks))) == list(map(range, [0, *stops], stops))


def test_three_students_on_four_courses_are_still_three():
    people = np.concatenate([np.arange(50), np.tile([50, 51, 52], 4)])
    assert pooled(groups_of(50, 12), people, []).all()


@pytest.mark.parametrize("first, second", [(40, 38), (38, 40)])
def test_a_group_that_is_another_but_for_a_few_is_not_shown(first, second):
    earlier = groups_of(first, 200 - first)
    later = np.concatenate([np.zeros(second, int), 1 + np.arange(200 - second) % 3])
    later[-60:], earlier[-30:] = 4, 2
    hidden = pooled(later, np.arange(200), [earlier])
    assert hidden[0] and 2 <= hidden.sum() < 5


def test_a_shares_interval_is_wilsons_and_counts_each_student_once():
    found = intervals.share(np.tile(np.arange(40) < 7, 3), np.tile(np.arange(40), 3))
    assert found == pytest.approx((7 / 40, *binomtest(7, 40).proportion_ci(method="wilson")))


def test_roc_auc_compares_classmates_alone():
    random, people = np.random.default_rng(0), np.arange(200)
    failed = people % 4 == 0
    risk, classes = (random.normal(size=200) + failed).round(), people // 100
    each = [roc_auc_score(failed[classes == at], risk[classes == at]) for at in (0, 1)]
    found = intervals.auc(failed, risk + 9 * classes, classes, people)
    assert found.value == pytest.approx(np.mean(each))
    assert intervals.auc(failed, risk, failed.astype(int), people) is None
    assert intervals.auc(failed, failed * 1.0, classes, people)[:2] == pytest.approx(
        (1, 0.93), 0.01
    )


def test_the_intervals_hold_the_true_value_nineteen_times_in_twenty():
    random, people, held = np.random.default_rng(0), np.arange(150), []
    for _ in range(400):
        failed = random.random(150) < 0.3
        risk = random.normal(size=150) + failed
        found = intervals.auc(failed, risk, people % 3, people), intervals.mean(risk, people)
        found += (intervals.median(risk - failed, people),)
        truths = zip(found, (0.7602, 0.3, 0), strict=True)
        held.append([each.low <= truth <= each.high for each, truth in truths])
    assert np.mean(held, axis=0) == pytest.approx([0.95] * 3, abs=0.03)
