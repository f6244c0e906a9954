"""Writes the graphs that serve the networks and the trees: `make graphs`, after any change."""

from pathlib import Path

import numpy as np
import onnx
import onnxscript.optimizer
import torch

from earlybell.models.graphs import GRAPHS
from earlybell.models.inputs import BANDS, FEATURES, SEQUENCE_CHANNELS, WINDOW, Inputs
from earlybell.models.lineup import DEADLINE_CHANNEL, NETWORKS, design_of
from earlybell.models.networks.network import Shape

SHAPE = Shape(len(FEATURES), WINDOW, len(SEQUENCE_CHANNELS), len(BANDS), DEADLINE_CHANNEL)
ROWS = 5  # Of the example that is traced.

# Asks all seven questions of every tree, and looks the leaf up by the answers. ONNX's TreeEnsemble
# takes over three times as long on 512 rows, and needs a graph to be built for each model.
TREES = """
<ir_version: 10, opset_import: ["" : 18]>
trees (
    float[features, rows] features,
    int64[trees, 7] columns,
    float[trees, 7, 1] cuts,
    double[trees, 1, 128] leaf_by_answers
) => (double[rows] logits)
<float[1, 7] bit_values = {1, 2, 4, 8, 16, 32, 64}, int64[2] all_trees = {0, 1}>
{
    asked = Gather(features, columns)
    goes_right = Greater(asked, cuts)
    bits = Cast<to = 1>(goes_right)
    sums = MatMul(bit_values, bits)
    answers = Cast<to = 6>(sums)
    leaves = GatherElements<axis = 2>(leaf_by_answers, answers)
    logits = ReduceSum<keepdims = 0>(leaves, all_trees)
}
"""


def export(name: str) -> onnx.ModelProto:
    network, rows = design_of(name)(SHAPE).eval(), {0: torch.export.Dim("rows")}
    blank = Inputs.of(np.zeros((ROWS, SHAPE.features)))
    example = tuple(torch.zeros(part.shape) for part in blank)
    program = torch.onnx.export(network, example, dynamic_shapes=(rows,) * 3, optimize=False)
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
    models = {name: export(name) for name in NETWORKS} | {"trees": onnx.parser.parse_model(TREES)}
    for name, model in models.items():
        Path(str(GRAPHS), f"{name}.onnx").write_bytes(model.SerializeToString())
