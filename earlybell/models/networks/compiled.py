"""Serves a trained network without torch, which is slow to start and slow at this size.

`make graphs` exports each design from its torch module. A graph holds no weights: it takes them
as inputs, so one graph serves every model that is ever trained.
"""

import os
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from earlybell.models.inputs import Inputs, Prediction
from earlybell.models.interface import Weights
from earlybell.models.networks.outputs import predict_with

GRAPHS = files("earlybell.models.networks") / "graphs"


class CompiledNetwork:
    def __init__(self, name: str, weights: Weights) -> None:
        self._session, self._weights = _session(name), weights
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


@cache
def _session(name: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or it reports its use to its maker.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # At this size more only compete with the event loop.
    options.enable_mem_pattern = False  # It would keep a plan for each size of batch.
    options.log_severity_level = 3
    graph = (GRAPHS / f"{name}.onnx").read_bytes()
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
