"""Exports the networks' designs for serving: `make graphs`, after any change to one."""

from pathlib import Path

import onnx
import onnxscript.optimizer
import torch

from earlybell.models.inputs import BANDS, FEATURES, SEQUENCE_CHANNELS, WINDOW
from earlybell.models.lineup import DEADLINE_CHANNEL, NETWORKS, design_of
from earlybell.models.networks.compiled import GRAPHS
from earlybell.models.networks.network import Shape

SHAPE = Shape(len(FEATURES), WINDOW, len(SEQUENCE_CHANNELS), len(BANDS), DEADLINE_CHANNEL)
ROWS = 5  # Of the example that is traced.


def export(name: str) -> onnx.ModelProto:
    network, rows = design_of(name)(SHAPE).eval(), {0: torch.export.Dim("rows")}
    example = torch.zeros(ROWS, SHAPE.features), torch.zeros(ROWS, SHAPE.steps, SHAPE.channels)
    program = torch.onnx.export(network, example, dynamic_shapes=(rows, rows), optimize=False)
    model = program.model_proto
    for weight in [each for each in model.graph.initializer if each.name in network.state_dict()]:
        model.graph.initializer.remove(weight)
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        )
    model = onnxscript.optimizer.optimize(model)
    graph = model.graph
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.value_info:
        part.ClearField("metadata_props")  # Stack traces.
    return model


if __name__ == "__main__":
    for name in NETWORKS:
        Path(str(GRAPHS), f"{name}.onnx").write_bytes(export(name).SerializeToString())
