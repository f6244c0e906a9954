"""Every model meets the same checks."""

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earlybell.models.inputs import AT, FEATURES, Examples, Inputs, risk_patterns
from earlybell.models.lineup import GENERAL, NETWORKS, PAPER, SERVED, make_model, restored
from earlybell.models.measures import roc_auc
from earlybell.models.networks.grid import cell_labels
from earlybell.models.networks.network import pool
from earlybell.models.pyramid import BINS, pyramid_means
from earlybell.models.training import examples_of
from tests.simulated import simulated_runs

EVERY = list(dict.fromkeys(GENERAL + SERVED))


@cache
def fitted(name):
    model = make_model(name, effort=0.5)
    model.fit(examples_of(simulated_runs()))
    return model


@pytest.fixture(scope="module")
def unseen():
    run = simulated_runs(seed=1, courses=1, enrolments=150)[0]
    return examples_of([run.take(run.days == 63)])


@pytest.mark.parametrize("name", EVERY)
def test_a_model_finds_the_failing_students_of_another_course(name, unseen):
    said = fitted(name).predict(unseen.inputs)
    assert np.allclose(said.classes.sum(1), 1)
    assert roc_auc(unseen.failed, said.risk) > 0.85


@pytest.mark.parametrize("name", EVERY)
def test_a_students_risk_does_not_depend_on_who_is_scored_with_them(name, unseen):
    together, alone = (
        fitted(name).predict(inputs).risk
        for inputs in (unseen.inputs, unseen.inputs.take(slice(5, 6)))
    )
    assert alone[0] == pytest.approx(together[5], abs=1e-6)


@pytest.mark.parametrize("name", PAPER)
def test_the_papers_models_also_give_the_band_and_the_score(name, unseen):
    said = fitted(name).predict(unseen.inputs)
    assert (said.classes.argmax(1) == unseen.classes).mean() > np.bincount(
        unseen.classes
    ).max() / len(unseen)
    assert np.nanstd(said.scores - unseen.scores) < 0.6 * np.nanstd(unseen.scores)


@pytest.mark.parametrize("name", SERVED)
def test_a_restored_model_gives_the_same_risks(name, unseen):
    """If a network's design has changed, run `make graphs`."""
    served = restored(name, fitted(name).weights())
    within = 1e-5 if name in NETWORKS else 0  # Only those are served by another library.
    for rows in slice(None), slice(1), slice(0):
        inputs = unseen.inputs.take(rows)
        for said, wanted in zip(served.predict(inputs), fitted(name).predict(inputs), strict=True):
            np.testing.assert_allclose(said, wanted, atol=within, rtol=within, strict=True)


@pytest.mark.parametrize("name", PAPER)
def test_the_papers_models_read_the_order_of_the_sequence(name):
    """The classes differ only in whether the activity comes early or late."""
    random = np.random.default_rng(0)
    classes, sequences = np.arange(400) % 2, random.normal(size=(400, 10, 3))
    sequences[classes == 0, :4] += 1
    sequences[classes == 1, -4:] += 1
    inputs = Inputs.of(random.normal(size=(400, 2)), sequences)
    examples = Examples(
        inputs, classes, 2, np.full(400, np.nan), lambda some: some < -1, np.arange(400)
    )
    model = make_model(name, deadline_channel=-1)
    model.fit(examples.take(np.arange(300)))
    assert roc_auc(classes[300:] == 0, model.predict(inputs).risk[300:]) > 0.9


@pytest.mark.parametrize("name", ["signed_logistic", "signed_boosting"])
def test_a_signed_model_moves_only_the_way_each_feature_should(name, unseen):
    before = fitted(name).predict(unseen.inputs).risk
    for feature in set(FEATURES) - {"progress", "work_known"}:
        features = unseen.inputs.features.copy()
        features[:, AT[feature]] += 1
        after = fitted(name).predict(unseen.inputs._replace(features=features)).risk
        assert ((after - before) * FEATURES[feature] >= -1e-12).all(), feature


def test_the_networks_are_three_different_designs():
    layers = [
        {type(layer).__name__ for layer in fitted(name).network.modules()} for name in NETWORKS
    ]
    assert ["LSTM" in own for own in layers] == [True, False, False]
    assert ["Conv1d" in own for own in layers] == [False, True, True]


@given(st.integers(1, 60))
def test_the_pyramid_turns_any_length_into_one_size(length):
    sequences = np.random.default_rng(length).random((2, length, 3))
    assert pyramid_means(sequences).shape == pool(torch.tensor(sequences)).shape == (2, BINS * 3)
    assert np.allclose(pyramid_means(sequences)[:, :3], sequences.mean(1))


def test_box_labels_cover_silent_stretches_but_not_short_gaps_or_unknown_days():
    sequences = np.ones((1, 28, 12))
    sequences[0, :, 9] = 0
    sequences[0, 2:5, :8] = sequences[0, 7:14] = sequences[0, 22:, :8] = 0
    holds, boxes = cell_labels(torch.tensor(risk_patterns(sequences)))
    assert holds[0].tolist() == [[0] * 4] * 3 + [[1, 1, 1, 0]]
    assert boxes[0, 3, 2].tolist() == pytest.approx([1 / 7, 1, 0, 2 / 3])
