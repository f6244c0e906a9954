import dataclasses
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from river import linear_model, optim
from sklearn.metrics import average_precision_score, roc_auc_score

from earlybell.errors import EarlybellError
from earlybell.evaluation.figures import average_precision
from earlybell.models.blend import Blend, load_blend
from earlybell.models.card import STARTER_FILE, family
from earlybell.models.inputs import AT, FEATURES, Inputs, risk_patterns
from earlybell.models.interface import sigmoid
from earlybell.models.lineup import NETWORKS
from earlybell.models.measures import roc_auc
from earlybell.models.networks.grid import cell_labels
from earlybell.models.networks.outputs import CONFIDENCE
from earlybell.models.online import IN_TERM_RATE, Lesson, OnlineQuality, online_logits, teach
from earlybell.models.training import TooLittleData, train_blend
from tests.campus import starter
from tests.simulated import simulated_runs


def risks(blend, run):
    return sigmoid(
        blend.logits(run.inputs, run.in_term_logits(blend.card.online_prior))
        + blend.offset(run.course)
    )


def with_weights(**weights):
    card = starter().card
    return Blend(replace(card, weights=card.weights | weights), starter().members)


def test_a_member_with_no_weight_is_not_run_and_its_inputs_are_not_asked_for():
    inputs, ran = simulated_runs(courses=1)[0].inputs.take(slice(5)), []
    for blend in (
        with_weights(ann_lstm=0, grid=0, region=0),
        with_weights(ann_lstm=0, grid=0, region=1),
    ):
        blend.on_inference = lambda name, seconds: ran.append(name)
        blend.logits(inputs, np.zeros(5))
        assert blend.sight == (("region" in ran),) * 2
    assert ran == ["signed_logistic", "signed_boosting"] * 2 + ["region"]


@pytest.mark.parametrize(
    "courses, is_starter, earns_weight", [(3, False, True), (1, False, False), (3, True, False)]
)
def test_a_network_earns_weight_by_what_only_it_sees_on_held_out_courses(
    courses, is_starter, earns_weight
):
    """The features are shuffled, so only the whole term tells who fails."""
    random = np.random.default_rng(0)
    runs = [
        dataclasses.replace(
            run,
            inputs=Inputs.of(random.permutation(run.inputs.features))._replace(
                term=run.inputs.term
            ),
        )
        for run in simulated_runs(courses=courses)
    ]
    card = train_blend(runs, effort=0.1, starter=is_starter).card
    assert min(card.gains[name] for name in NETWORKS) > 0.02
    assert (sum(card.weights[name] for name in NETWORKS) > 0) is earns_weight


def test_absence_raises_the_starters_risk_though_it_never_saw_a_register():
    features = np.zeros((2, len(FEATURES)), np.float32)
    features[1, AT["absence"]] = 1
    for logits in (
        starter().logits(Inputs.of(features), np.zeros(2)),
        starter().quick_logits(features),
    ):
        assert logits[1] - logits[0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("courses, held_out", [(1, "students"), (3, "courses")])
def test_a_blend_is_calibrated_and_survives_storage(courses, held_out):
    blend = train_blend(simulated_runs(courses=courses), effort=0.1)
    later = simulated_runs(seed=1, courses=1, enrolments=150)[0]
    assert blend.card.held_out == held_out
    assert risks(blend, later).mean() == pytest.approx((later.bands == 0).mean(), abs=0.05)
    assert np.array_equal(risks(load_blend(blend.dump()), later), risks(blend, later))


def test_rows_that_repeat_are_scored_as_they_would_be_alone():
    some = simulated_runs(courses=1)[0].inputs
    draw = np.random.default_rng(0)
    features, sequences = draw.choice(len(some.features), 4), draw.choice(len(some.features), 3)
    inputs = Inputs.of(
        some.features[draw.choice(features, 40)], some.sequences[draw.choice(sequences, 40)]
    )
    in_term = draw.normal(size=40)
    blend = with_weights(grid=0.5)
    alone = [blend.logits(inputs.take(np.array([at])), in_term[[at]])[0] for at in range(40)]
    assert blend.logits(inputs, in_term) == pytest.approx(alone, abs=1e-5)
    assert len(inputs.take(np.zeros(40, int)).distinct()[0].features) == 1


@pytest.mark.parametrize("enrolments, failing", [(5, 0.4), (60, 0)])
def test_too_few_students_or_one_class_only_gets_a_message(enrolments, failing):
    with pytest.raises(
        TooLittleData, match=f"and {round(enrolments * failing)} failed or withdrew"
    ):
        train_blend(simulated_runs(courses=1, enrolments=enrolments, failing=failing))


@pytest.mark.parametrize(
    "damage",
    [lambda stored: stored[:-9], lambda stored: stored[:-3] + b"odd", lambda _: b"\x80\x04pickle."],
)
def test_a_damaged_model_is_refused(damage):
    with pytest.raises(EarlybellError, match="damaged"):
        load_blend(damage(STARTER_FILE.read_bytes()))


def test_serving_loads_no_torch_and_leaves_no_telemetry(tmp_path):
    """Left alone, ONNX Runtime keeps a device id and a queue of reports under the home folder."""
    probe = (
        "import sys, numpy as np, earlybell.streams.transport.service\n"
        "from earlybell.models.blend import FEATURES, Inputs, load_starter\n"
        "load_starter().logits(Inputs.of(np.ones((1, len(FEATURES)))), np.ones(1))\n"
        "print({'torch', 'river', 'onnxruntime'} & {*sys.modules})"
    )
    said = subprocess.check_output([sys.executable, "-c", probe], env={"HOME": tmp_path}, text=True)
    assert (said, list(tmp_path.iterdir())) == ("{'onnxruntime'}\n", [])


def test_the_grids_confidence_lies_on_the_silent_stretches():
    inputs = simulated_runs(seed=1, courses=1, enrolments=150)[0].inputs
    confidence = starter().members["grid"].run(inputs)[2][..., CONFIDENCE]
    holds = cell_labels(torch.tensor(risk_patterns(inputs.sequences)))[0].numpy() > 0
    assert roc_auc(holds[..., :3].ravel(), confidence[..., :3].ravel()) > 0.75


@pytest.mark.parametrize(
    "one, other, same",
    [
        ("AAA-2013J", "AAA-2014B", True),
        ("course-v1:Org+CS1+2024_T1", "course-v1:Org+CS1+2025_T2", True),
        ("AAA-2013J", "BBB-2013J", False),
        ("2024-BIO", "2024-CHEM", False),
        ("2019", "2020", False),
    ],
)
def test_runs_of_one_course_are_one_family(one, other, same):
    assert (family(one) == family(other)) is same


def test_rivers_weights_restore_it_exactly():
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(60, 3)), random.random(60) < 0.4
    unbroken = linear_model.LogisticRegression(
        optim.SGD(IN_TERM_RATE), intercept_lr=4 * IN_TERM_RATE
    )
    for row, label in zip(features.tolist(), labels.tolist(), strict=True):
        unbroken.learn_one(dict(enumerate(row)), label)
    weights = teach(
        teach([0.0] * 4, Lesson(features[:25], labels[:25])), Lesson(features[25:], labels[25:])
    )
    expected = unbroken.predict_proba_one(dict(enumerate(features[0])))[True]
    assert sigmoid(online_logits(weights, features))[0] == pytest.approx(expected, abs=1e-12)


def test_the_drift_alarm_sounds_when_the_labels_change_and_not_before():
    random, quality = np.random.default_rng(0), OnlineQuality()
    quality.prepare()

    def observe(sign):
        for _ in range(30):
            features = random.normal(size=(40, 1))
            quality.observe(Lesson(features, sign * features[:, 0] > 0), [4.0, 0.0])

    observe(1)
    assert quality.drifts == 0 and min(quality.roc_aucs().values()) > 0.85
    observe(-1)
    assert quality.drifts > 0


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_our_quick_measures_agree_with_scikit_learn(drawn):
    failed, risk = map(np.array, zip(*drawn, (True, 2), (False, 3), strict=True))
    assert roc_auc(failed, risk) == pytest.approx(roc_auc_score(failed, risk))
    assert average_precision(failed, risk) == pytest.approx(average_precision_score(failed, risk))
