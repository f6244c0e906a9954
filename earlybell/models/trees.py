"""Boosted trees as three arrays, which is how they are stored, and their logits."""

from typing import Any

import numpy as np

from earlybell.models.graphs import session_of
from earlybell.models.interface import Weights

DEPTH = 3
LEAVES = 2**DEPTH
_BATCH = 512


class Trees:
    """Full binary trees, a row for each. The root is place 1; place p has children 2p and 2p + 1.

    A row of features goes right where its value in the place's column is above the place's cut.
    """

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        # Rounded down, a cut divides float32 features exactly as it did in float64.
        cuts = weights["cuts"][:, 1:, None]
        nearest = cuts.astype(np.float32)
        self._given = {
            "columns": np.ascontiguousarray(weights["columns"][:, 1:]),
            "cuts": np.where(nearest > cuts, np.nextafter(nearest, -np.inf), nearest),
            "leaf_by_answers": np.ascontiguousarray(weights["leaves"][:, None, _leaf_reached()]),
        }

    def logits(self, features: np.ndarray) -> np.ndarray:
        logits, session = np.zeros(len(features)), session_of("trees")
        for start in range(0, len(features), _BATCH):
            rows = slice(start, start + _BATCH)
            by_column = np.ascontiguousarray(features[rows].T, np.float32)
            (logits[rows],) = session.run(None, self._given | {"features": by_column})
        return logits


def _leaf_reached() -> np.ndarray:
    """For each set of answers to a tree's questions. Bit p - 1 says "right" at place p."""
    answers = np.arange(2 ** (LEAVES - 1))
    place = np.ones_like(answers)
    for _ in range(DEPTH):
        place = 2 * place + (answers >> place - 1 & 1)
    return np.asarray(place - LEAVES)


def exported_trees(fitted: Any) -> Trees:
    """Reads scikit-learn's boosting through its export to ONNX's TreeEnsembleClassifier."""
    from onnx.helper import get_attribute_value
    from skl2onnx import to_onnx

    example = np.zeros((1, fitted.n_features_in_), np.float32)
    ensemble = to_onnx(fitted, example, options={"zipmap": False}).graph.node[0]
    said = {each.name: get_attribute_value(each) for each in ensemble.attribute}

    def by_node(kind: str, *names: str) -> dict[tuple[int, int], list[Any]]:
        rows = zip(
            *(said[f"{kind}_{name}"] for name in ("treeids", "nodeids", *names)), strict=True
        )
        return {(tree, node): values for tree, node, *values in rows}

    branches = by_node("nodes", "featureids", "values", "truenodeids", "falsenodeids")
    leaf_values = by_node("class", "weights")
    shape = fitted.n_iter_, LEAVES
    columns, cuts, leaves = np.zeros(shape, np.int64), np.full(shape, np.inf), np.zeros(shape)

    def copy(tree: int, node: int, place: int) -> None:
        if place >= LEAVES:
            (leaves[tree, place - LEAVES],) = leaf_values[tree, node]
        elif (tree, node) in leaf_values:  # It is shallow. An infinite cut sends every row left.
            copy(tree, node, 2 * place)
        else:
            columns[tree, place], cuts[tree, place], left, right = branches[tree, node]
            copy(tree, left, 2 * place)
            copy(tree, right, 2 * place + 1)

    for tree in range(fitted.n_iter_):
        copy(tree, 0, 1)
    leaves[0] += said["base_values"][0]
    return Trees({"columns": columns, "cuts": cuts, "leaves": leaves})
