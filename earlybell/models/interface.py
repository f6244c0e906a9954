"""The one interface that hides river, scikit-learn and torch."""

from typing import Protocol

import numpy as np

from earlybell.models.inputs import Examples, Inputs, Prediction

Weights = dict[str, np.ndarray]


class Predictor(Protocol):
    def predict(self, inputs: Inputs) -> Prediction: ...


class Model(Predictor, Protocol):
    def fit(self, examples: Examples) -> None: ...


class Member(Predictor, Protocol):
    """Wholly described by arrays, so that it can be stored and served without a pickle."""

    def weights(self) -> Weights: ...


class Storable(Model, Member, Protocol):
    pass


def pass_or_fail(risk: np.ndarray) -> Prediction:
    return Prediction(np.column_stack([risk, 1 - risk]), np.full(len(risk), np.nan))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(np.asarray(logits, np.float64) / 2))


def logit(risk: np.ndarray) -> np.ndarray:
    risk = np.clip(np.asarray(risk, np.float64), 1e-4, 1 - 1e-4)
    return np.asarray(np.log(risk / (1 - risk)))
