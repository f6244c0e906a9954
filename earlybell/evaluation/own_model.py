"""A user's model, in the style of scikit-learn's, as one of a backtest's."""

from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.base import clone

from earlybell.errors import EarlybellError
from earlybell.evaluation.model_names import is_ours
from earlybell.models.inputs import FEATURES, Examples, Inputs, Prediction
from earlybell.models.interface import pass_or_fail

_WAYS_TO_SCORE = "predict_proba", "decision_function", "predict"


class Estimator(Protocol):
    """It also needs `predict_proba`, `decision_function` or `predict`."""

    def fit(self, features: Any, failed: Any, /) -> object: ...


class OwnModel:
    def __init__(self, name: str, estimator: Estimator) -> None:
        if is_ours(name):
            raise EarlybellError(f"One of earlybell's models is called {name}. Rename yours.")
        ways = [way for way in _WAYS_TO_SCORE if hasattr(estimator, way)]
        if isinstance(estimator, type) or not (ways and hasattr(estimator, "fit")):
            raise EarlybellError(
                f"{name} is not a model. Give an object such as LogisticRegression(), with fit "
                f"and one of {', '.join(_WAYS_TO_SCORE)}."
            )
        self.name, self.estimator, self._way = name, clone(estimator, safe=False), ways[0]

    def fit(self, examples: Examples) -> None:
        self.estimator.fit(feature_frame(examples.inputs.features), examples.failed.astype(int))

    def predict(self, inputs: Inputs) -> Prediction:
        frame = feature_frame(inputs.features)
        said = np.asarray(getattr(self.estimator, self._way)(frame), float)
        if said.shape not in ((len(frame),), (len(frame), 1), (len(frame), 2)):
            raise EarlybellError(f"{self.name} gave shape {said.shape} for {len(frame)} students.")
        if not np.isfinite(said).all():
            raise EarlybellError(f"{self.name} gave a risk that is not a number.")
        risk = said.reshape(len(frame), -1)[:, -1]
        if self._way == "decision_function":
            risk = 0.5 + 0.5 * risk / (1 + np.abs(risk))  # A sigmoid would make large ones tie.
        return pass_or_fail(risk)


def feature_frame(features: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(features, columns=list(FEATURES), copy=True)
