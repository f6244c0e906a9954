"""Reads what a network gives, whether torch or its compiled graph has run it."""

from collections.abc import Callable, Sequence

import numpy as np

from earlybell.models.inputs import Inputs, Prediction

PREDICT_BATCH = 1024
SIDE = 4  # The grid model has SIDE x SIDE cells.
# Along the last axis of a cell's output. A box is its first and last step, then channel, 0 to 1.
CONFIDENCE, BOX, CLASSES = 0, slice(1, 5), slice(5, None)

Run = Callable[[Inputs], Sequence[np.ndarray]]  # Gives logits, scores, and perhaps more.


def predict_with(run: Run, inputs: Inputs, score_scale: np.ndarray) -> Prediction:
    starts = range(0, max(1, len(inputs.features)), PREDICT_BATCH)
    batches = (inputs.take(slice(at, at + PREDICT_BATCH)) for at in starts)
    logits, scores = map(np.concatenate, zip(*(run(each)[:2] for each in batches), strict=True))
    odds = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64)
    return Prediction(odds / odds.sum(1, keepdims=True), scores * score_scale[1] + score_scale[0])


def evidence_map(cells: np.ndarray, steps: int, channels: int) -> np.ndarray:
    """Rows x steps x channels: each cell's confidence, drawn over the box that it predicts."""
    inside = []
    for size, (low, high) in (steps, (1, 2)), (channels, (3, 4)):
        centres = (np.arange(extent := -(-size // SIDE)) + 0.5) / extent
        inside.append((cells[..., low, None] <= centres) & (centres <= cells[..., high, None]))
    drawn = np.einsum("ntc,ntcs,ntck->ntsck", cells[..., CONFIDENCE], *inside)
    return np.asarray(
        drawn.reshape(len(cells), -1, SIDE * inside[1].shape[-1])[:, -steps:, :channels]
    )
