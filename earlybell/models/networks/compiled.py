"""Serves a trained network without torch, which is slow to start and slow at this size."""

from functools import cached_property

import numpy as np

from earlybell.models.graphs import session_of
from earlybell.models.inputs import Inputs, Prediction
from earlybell.models.interface import Weights
from earlybell.models.networks.outputs import BY_FEATURE, predict_with

_WHOLE_TERM = "whole_term.weight"


class CompiledNetwork:
    def __init__(self, name: str, weights: Weights) -> None:
        self._name, self._weights = name, weights
        self.reads_term = _WHOLE_TERM in weights

    def predict(self, inputs: Inputs) -> Prediction:
        return predict_with(self.run, inputs, self._weights["score_scale"])

    def run(self, inputs: Inputs) -> list[np.ndarray]:
        # Some operators refuse an empty batch.
        some = inputs if len(inputs.features) else (np.zeros((1, *x.shape[1:])) for x in inputs)
        parts = (np.ascontiguousarray(part, np.float32) for part in some)
        given = self._learned | dict(zip(Inputs._fields, parts, strict=True))
        outputs = session_of(self._name).run(None, given)
        return [output[: len(inputs.features)] for output in outputs]

    def weights(self) -> Weights:
        return self._weights

    @cached_property
    def _learned(self) -> Weights:
        """As the graph takes them. Inputs that are newer than the model get no weight."""
        shapes = {each.name: each.shape for each in session_of(self._name).get_inputs()}
        learned = {_WHOLE_TERM: np.zeros(shapes[_WHOLE_TERM], np.float32)}
        learned |= {part: array for part, array in self._weights.items() if part in shapes}
        for part in BY_FEATURE:
            added = shapes[part][1] - learned[part].shape[1]
            learned[part] = np.pad(learned[part], ((0, 0), (0, added)))
        return learned
