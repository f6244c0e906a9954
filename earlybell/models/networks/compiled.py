"""Serves a trained network without torch, which is slow to start and slow at this size."""

import numpy as np

from earlybell.models.graphs import session_of
from earlybell.models.inputs import Inputs, Prediction
from earlybell.models.interface import Weights
from earlybell.models.networks.outputs import predict_with


class CompiledNetwork:
    def __init__(self, name: str, weights: Weights) -> None:
        self._session, self._weights = session_of(name), weights
        wanted = {each.name for each in self._session.get_inputs()}
        self._learned = {part: array for part, array in weights.items() if part in wanted}

    def predict(self, inputs: Inputs) -> Prediction:
        return predict_with(self.run, inputs, self._weights["score_scale"])

    def run(self, inputs: Inputs) -> list[np.ndarray]:
        # Some operators refuse an empty batch.
        some = inputs if len(inputs.features) else (np.zeros((1, *x.shape[1:])) for x in inputs)
        features, sequences = (np.ascontiguousarray(part, np.float32) for part in some)
        given = self._learned | {"features": features, "sequences": sequences}
        return [output[: len(inputs.features)] for output in self._session.run(None, given)]

    def weights(self) -> Weights:
        return self._weights
