"""The paper's SVM and the scikit-learn baselines. They are judged, never served."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from earlybell.models.inputs import Examples, Inputs, Prediction
from earlybell.models.pyramid import pyramid_means


class ScikitModel:
    """A classifier for the class and, where there are scores, a regressor for them."""

    def __init__(
        self,
        classifier: Any,
        regressor: Any,
        most_rows: int = 60_000,
        table: Callable[[Inputs], np.ndarray] = lambda inputs: inputs.features,
    ) -> None:
        self._classifier, self._regressor = classifier, regressor
        self._most_rows, self._table = most_rows, table

    def fit(self, examples: Examples) -> None:
        examples = examples.take(
            np.random.default_rng(0).permutation(len(examples))[: self._most_rows]
        )
        table, scored = self._table(examples.inputs), ~np.isnan(examples.scores)
        self._class_count, self._has_scores = examples.class_count, scored.any()
        # A class with a row or two cannot be cross-validated, which the SVM's probabilities need.
        common = np.bincount(examples.classes)[examples.classes] >= 3
        self._classifier.fit(table[common], examples.classes[common])
        if self._has_scores:
            self._centre, self._spread = (
                examples.scores[scored].mean(),
                examples.scores[scored].std() + 1e-6,
            )
            self._regressor.fit(
                table[scored], (examples.scores[scored] - self._centre) / self._spread
            )

    def predict(self, inputs: Inputs) -> Prediction:
        table = self._table(inputs)
        classes, scores = np.zeros((len(table), self._class_count)), np.full(len(table), np.nan)
        classes[:, self._classifier.classes_] = self._classifier.predict_proba(table)
        if self._has_scores:
            scores = self._regressor.predict(table) * self._spread + self._centre
        return Prediction(classes, scores)


def svm() -> ScikitModel:
    """A linear decision function on the static features and the pyramid-pooled sequence."""
    return ScikitModel(
        make_pipeline(
            StandardScaler(),
            CalibratedClassifierCV(SVC(kernel="linear", C=0.05), cv=3, ensemble=False),
        ),
        make_pipeline(StandardScaler(), SVR(kernel="linear", C=0.05)),
        most_rows=4_000,  # Training time grows with the square of this.
        table=lambda inputs: np.hstack([inputs.features, pyramid_means(inputs.sequences)]),
    )


def decision_tree() -> ScikitModel:
    shape = {"max_depth": 6, "min_samples_leaf": 0.01, "random_state": 0}
    return ScikitModel(DecisionTreeClassifier(**shape), DecisionTreeRegressor(**shape))


def logistic() -> ScikitModel:
    return ScikitModel(LogisticRegression(max_iter=1000), Ridge())


def random_forest() -> ScikitModel:
    shape = {"n_estimators": 150, "min_samples_leaf": 3, "max_features": "sqrt", "random_state": 0}
    return ScikitModel(RandomForestClassifier(**shape), RandomForestRegressor(**shape), 20_000)


def gradient_boosting() -> ScikitModel:
    shape = {"max_iter": 150, "max_depth": 4, "learning_rate": 0.05, "early_stopping": False}
    return ScikitModel(
        HistGradientBoostingClassifier(**shape), HistGradientBoostingRegressor(**shape)
    )
