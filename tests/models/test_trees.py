"""Trees give what scikit-learn fitted, and what their stored arrays say."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from earlybell.models.inputs import FEATURES
from earlybell.models.trees import DEPTH, LEAVES, Trees, exported_trees
from tests.campus import starter


def walked(weights, row):
    total = 0.0
    for columns, cuts, leaves in zip(*map(weights.get, ("columns", "cuts", "leaves")), strict=True):
        place = 1
        while place < LEAVES:
            place = 2 * place + (float(row[columns[place]]) > cuts[place])
        total += leaves[place - LEAVES]
    return total


def test_stored_trees_are_followed_exactly_even_on_and_beside_a_cut():
    weights = starter().members["signed_boosting"].weights()
    random = np.random.default_rng(0)
    rows = random.normal(size=(600, len(FEATURES))).astype(np.float32)
    for column in np.unique(weights["columns"]):
        cuts = weights["cuts"][(weights["columns"] == column) & (weights["cuts"] < np.inf)]
        near = cuts.astype(np.float32)
        beside = [near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)]
        rows[:, column] = random.choice(np.concatenate(beside), len(rows))
    wanted = [walked(weights, row) for row in rows]
    assert Trees(weights).logits(rows) == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize("least_in_a_leaf", [5, 120, 400], ids=["full", "shallow", "bare"])
def test_exported_trees_give_scikit_learns_logits(least_in_a_leaf):
    random = np.random.default_rng(0)
    features = random.normal(size=(400, 5)).astype(np.float32)
    failed = random.normal(features[:, 0] * features[:, 1] + features[:, 2]) > 0.5
    fitted = HistGradientBoostingClassifier(
        max_iter=10, max_depth=DEPTH, min_samples_leaf=least_in_a_leaf
    ).fit(features, failed)
    wanted = fitted.decision_function(features)
    assert exported_trees(fitted).logits(features) == pytest.approx(wanted, abs=1e-6)
