"""Reads what a network gives, whether torch or its compiled graph has run it."""

from collections.abc import Callable, Sequence

import numpy as np

from earlybell.models.inputs import Inputs, Prediction

PREDICT_BATCH = 1024
BY_FEATURE = "static.0.weight", "shortcut.weight"  # These have a column for each feature.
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
