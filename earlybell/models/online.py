"""The river models. In term they learn who disengages, and who misses their next deadline.

river takes a second to import, and most commands give no lesson, so it is imported when used.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from earlybell.models.inputs import Examples, Inputs, Prediction
from earlybell.models.interface import sigmoid
from earlybell.models.measures import roc_auc

IN_TERM_RATE = 0.004
DEADLINE_RATE = 0.001
_PRIOR_ROWS = 40_000
_SCORED_OVER = 5_000
_DRIFT_ROWS_A_LESSON = 32


class Lesson(NamedTuple):
    """Students' features two weeks ago, and whether what is forecast has happened since."""

    features: np.ndarray
    happened: np.ndarray


class RiverWeights(NamedTuple):
    """Of one course's two logistic models, each with its intercept last."""

    disengaging: np.ndarray
    deadline: np.ndarray


def widened(weights: Sequence[float], features: int) -> np.ndarray:
    """The features that have been added since they were learned get no weight."""
    return np.array([*weights[:-1], *[0.0] * (features + 1 - len(weights)), weights[-1]], float)


def _rows(features: np.ndarray) -> list[dict[Any, float]]:
    return [dict(enumerate(row)) for row in features.tolist()]


def online_logits(weights: ArrayLike, features: np.ndarray) -> np.ndarray:
    """What river's logistic model says of each row. The weights (intercept last) may be by row."""
    weights = np.asarray(weights)
    return np.asarray(np.vecdot(features, weights[..., :-1]) + weights[..., -1])


def teach(start: ArrayLike, lesson: Lesson, rate: float = IN_TERM_RATE) -> list[float]:
    """The weights after a lesson. Plain SGD keeps no other state, so they restore it exactly."""
    from river import linear_model, optim

    weights = np.asarray(start).tolist()
    model = linear_model.LogisticRegression(
        optim.SGD(rate), intercept_init=weights[-1], intercept_lr=rate * 4
    )
    model._weights.update(dict(enumerate(weights[:-1])))  # river has no public setter.
    for row, label in zip(_rows(lesson.features), lesson.happened.tolist(), strict=True):
        model.learn_one(row, label)
    learned = model.weights
    return [*(learned[column] for column in range(len(weights) - 1)), model.intercept]


def prior_weights(lessons: list[Lesson], features: int) -> list[float]:
    """Where a new course's model starts: what finished courses taught."""
    weights = [0.0] * (features + 1)
    if lessons:
        table, labels = map(np.concatenate, zip(*lessons, strict=True))
        random = np.random.default_rng(0)
        for rate in 0.02, 0.002:
            rows = random.integers(len(table), size=min(_PRIOR_ROWS, 5 * len(table)))
            weights = teach(weights, Lesson(table[rows], labels[rows]), rate)
    return weights


class OnlineQuality:
    """Scores the river models on each label before they learn it, and watches for drift.

    The tree lives here, shared by a worker's courses. It cannot be stored without a pickle, so it
    relearns after a restart and feeds no served score.
    """

    def __init__(self) -> None:
        self._tree: Any = None
        # By model: labels, and what it said of them.
        self._latest: defaultdict[str, tuple[list[bool], list[float]]] = defaultdict(
            lambda: ([], [])
        )
        self.learned = 0
        self.drifts = 0

    def prepare(self) -> None:
        """Start the tree and the drift alarm. Without this, `observe` skips both."""
        from river import drift, tree

        if self._tree is None:
            self._tree = tree.HoeffdingTreeClassifier(max_depth=8, leaf_prediction="mc")
            self._drift = drift.ADWIN()

    def observe(self, lesson: Lesson, weights_then: ArrayLike) -> None:
        labels = lesson.happened.tolist()
        risks = sigmoid(online_logits(weights_then, lesson.features))
        self._note("river_logistic", labels, risks.tolist())
        self.learned += len(labels)
        if self._tree is None:
            return
        rows = _rows(lesson.features)
        said = [self._tree.predict_proba_one(row).get(True, 0.0) for row in rows]
        self._note("river_tree", labels, said)
        for row, label in zip(rows, labels, strict=True):
            self._tree.learn_one(row, label)
        # A few rows of each, so that one large course is not taken for a change in them all.
        for error in np.abs(lesson.happened - risks)[:_DRIFT_ROWS_A_LESSON].tolist():
            self._drift.update(error)
            self.drifts += self._drift.drift_detected

    def observe_deadline(self, lesson: Lesson, weights: ArrayLike) -> None:
        logits = online_logits(weights, lesson.features)
        self._note("next_deadline", lesson.happened.tolist(), logits.tolist())

    def roc_aucs(self) -> dict[str, float]:
        return {
            name: roc_auc(np.array(labels, bool), np.array(risks))
            for name, (labels, risks) in self._latest.items()
        }

    def _note(self, model: str, labels: list[bool], risks: list[float]) -> None:
        happened, said = self._latest[model]
        happened += labels
        said += risks
        del happened[:-_SCORED_OVER], said[:-_SCORED_OVER]


class RiverModel:
    """A river classifier behind the batch interface, for backtests and `compare`."""

    def __init__(self, is_tree: bool) -> None:
        self._is_tree = is_tree

    def fit(self, examples: Examples) -> None:
        from river import linear_model, tree

        self._classes = examples.class_count
        self._models: list[Any] = (
            [tree.HoeffdingTreeClassifier(grace_period=50, tau=0.1, max_depth=8)]
            if self._is_tree
            else [linear_model.LogisticRegression() for _ in range(self._classes)]
        )
        order = np.random.default_rng(0).permutation(len(examples))[:_PRIOR_ROWS]
        labels = examples.classes[order].tolist()
        for row, label in zip(_rows(examples.inputs.features[order]), labels, strict=True):
            for own, model in enumerate(self._models):
                model.learn_one(row, label if self._is_tree else label == own)

    def predict(self, inputs: Inputs) -> Prediction:
        shares = np.full((len(inputs.features), self._classes), 1e-9)
        for at, row in enumerate(_rows(inputs.features)):
            if self._is_tree:
                for label, share in self._models[0].predict_proba_one(row).items():
                    shares[at, label] += share
            else:
                shares[at] += [model.predict_proba_one(row)[True] for model in self._models]
        return Prediction(shares / shares.sum(1, keepdims=True), np.full(len(shares), np.nan))
