"""Loads the graphs that ONNX Runtime serves, which `make graphs` writes.

A graph holds no weights: it takes them as inputs, so one graph serves every model that is ever
trained.
"""

import os
from functools import cache
from importlib.resources import files
from typing import Any

GRAPHS = files("earlybell.models.networks") / "graphs"


@cache
def session_of(name: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or it reports its use to its maker.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # At this size more only compete with the event loop.
    options.enable_mem_pattern = False  # It would keep a plan for each size of batch.
    options.log_severity_level = 3
    graph = (GRAPHS / f"{name}.onnx").read_bytes()
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
