"""Models that may move the risk only the way each feature is known to.

A few hundred students cannot teach a free model that silence is bad news; told the directions,
these learn the sizes, and carry over to other courses.
"""

from typing import Any

import numpy as np

from earlybell.errors import EarlybellError
from earlybell.models.inputs import AT, FEATURES, OF_ACTIVITY, Examples, Inputs, Prediction
from earlybell.models.interface import Weights, pass_or_fail, sigmoid
from earlybell.models.trees import DEPTH, Trees, exported_trees

_DIRECTIONS = np.array(list(FEATURES.values()))
_PRIOR_WEIGHT = 0.08
_PRIOR_STUDENTS = 6
# However many students there are, the measures of activity share their weight: left free, the fit
# picks the two or three that suit its own courses, and another platform may suit others.
_SHARING_PULL = 0.015
_STAGES = 4
_TREES = 120


def fit_bounded_logistic(
    table: Any,
    failed: np.ndarray,
    directions: np.ndarray,
    prior: np.ndarray,
    pull: np.ndarray,
) -> np.ndarray:
    """Weights that keep their directions, each pulled towards its prior.

    `table` is a matrix, or a SciPy LinearOperator.
    """
    from scipy.optimize import minimize

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, gap = table @ weights, weights - prior
        value = (np.logaddexp(0, logits) - failed * logits).mean() + (pull * gap**2).sum() / 2
        return value, table.T @ (sigmoid(logits) - failed) / len(failed) + pull * gap

    bounds = [(0 if way > 0 else None, 0 if way < 0 else None) for way in directions]
    return np.asarray(minimize(loss, prior, jac=True, bounds=bounds, options={"ftol": 1e-8}).x)


class SignedLogistic:
    """Logistic regression whose weights slide with the term, and with how much work is known."""

    def fit(self, examples: Examples) -> None:
        from scipy.sparse.linalg import LinearOperator

        # The table has a column for each feature in each stage, centred, and one for the intercept.
        # It is never built, since it would be eight times the size of the features.
        stages = _stages(examples.inputs.features)
        features = examples.inputs.features.astype(np.float64)
        centre = (stages.T @ features).ravel() / len(features)

        def times_weights(weights: np.ndarray) -> np.ndarray:
            return np.asarray(_staged_logits(features, stages, weights) - centre @ weights[:-1])

        def times_errors(errors: np.ndarray) -> np.ndarray:
            sums = ((stages.T * errors) @ features).ravel()
            return np.append(sums - centre * errors.sum(), errors.sum())

        table = LinearOperator(
            (len(features), len(centre) + 1), times_weights, times_errors, dtype=float
        )
        prior = np.concatenate(
            [_DIRECTIONS * _PRIOR_WEIGHT, np.zeros((_STAGES - 1) * len(FEATURES) + 1)]
        )
        pull = np.full(len(FEATURES), _PRIOR_STUDENTS / len(set(examples.people)))
        pull[OF_ACTIVITY] += _SHARING_PULL
        pull = np.append(np.tile(pull, _STAGES), 0)
        directions = np.append(np.tile(_DIRECTIONS, _STAGES), 0)
        self._weights = fit_bounded_logistic(table, examples.failed, directions, prior, pull)
        self._weights[-1] -= centre @ self._weights[:-1]

    def logits(self, features: np.ndarray) -> np.ndarray:
        return _staged_logits(features, _stages(features), self._weights)

    def predict(self, inputs: Inputs) -> Prediction:
        return pass_or_fail(sigmoid(self.logits(inputs.features)))

    def weights(self) -> Weights:
        return {"weights": self._weights}

    def restore(self, weights: Weights) -> None:
        by_stage, intercept = weights["weights"][:-1].reshape(_STAGES, -1), weights["weights"][-1]
        added = len(FEATURES) - by_stage.shape[1]  # Since it was trained.
        self._weights = np.append(np.pad(by_stage, ((0, 0), (0, added))), intercept)


def _stages(features: np.ndarray) -> np.ndarray:
    """Rows x _STAGES: how much each set of weights counts for each row."""
    late = np.sqrt(features[:, AT["progress"]], dtype=np.float64)
    blind = (1 - features[:, AT["work_known"]]) ** 2
    return np.array([np.ones(len(late)), late / 2, (1 - late) / 2, late * blind]).T


def _staged_logits(features: np.ndarray, stages: np.ndarray, weights: np.ndarray) -> np.ndarray:
    by_stage = weights[:-1].reshape(_STAGES, -1) @ features.T
    return np.asarray((by_stage * stages.T).sum(0) + weights[-1])


class SignedBoosting:
    """scikit-learn's monotonic boosting, served by ONNX Runtime."""

    def fit(self, examples: Examples) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        rows_each = len(examples) / len(set(examples.people))
        fitted = HistGradientBoostingClassifier(
            max_iter=_TREES,
            max_depth=DEPTH,
            learning_rate=0.12,
            monotonic_cst=_DIRECTIONS,
            min_samples_leaf=int(8 * rows_each),
            max_features=0.3,
            l2_regularization=10,
            max_bins=63,
            early_stopping=False,
            random_state=0,
        ).fit(examples.inputs.features, examples.failed)
        self._trees = exported_trees(fitted)
        sample = examples.inputs.features[:200]
        # The median, since the export rounds each cut and may move a row that lies right on one.
        if np.median(abs(self._trees.logits(sample) - fitted.decision_function(sample))) > 1e-4:
            raise EarlybellError("This skl2onnx does not export this scikit-learn's trees rightly.")

    def predict(self, inputs: Inputs) -> Prediction:
        return pass_or_fail(sigmoid(self._trees.logits(inputs.features)))

    def weights(self) -> Weights:
        return self._trees.weights

    def restore(self, weights: Weights) -> None:
        self._trees = Trees(weights)
