"""Scores whole classes with the full blend."""

from collections.abc import Generator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.inputs import Inputs
from earlybell.models.online import online_logits
from earlybell.streams.features.cohort import Cohort

SLICE_ROWS = 512


class Scores(NamedTuple):
    """Of the enrolled rows of a stack's classes."""

    rows: np.ndarray  # In the stack.
    pieces: list[slice]  # Where each class's lie, in the order of its `rows`.
    logits: np.ndarray
    in_term: np.ndarray  # The logits of each course's river model.
    lifts: np.ndarray  # The logit less the quick one.


def score(
    classes: list[Cohort], online: Sequence[Sequence[float]], blend: Blend
) -> Generator[None, None, Scores]:
    """Takes every class of one stack, and each one's river weights. Yields for other work."""
    cohorts = classes[0].among
    rows = np.concatenate([each.rows + each.piece.start for each in classes])
    owners, features = cohorts.stack.owners[rows], cohorts.features(rows)
    in_term = online_logits(np.array(online)[owners], features)
    logits = np.array([blend.offset(each.history.name) for each in classes])[owners]
    cuts = np.linspace(0, len(rows), 1 + -(-len(rows) // SLICE_ROWS), dtype=int).tolist()
    for piece in pieces_between(cuts):
        yield
        inputs = Inputs(features[piece], cohorts.sequences(rows[piece]))
        logits[piece] += blend.logits(inputs, in_term[piece])
    pieces = pieces_between([0, *accumulate(len(each.rows) for each in classes)])
    return Scores(rows, pieces, logits, in_term, logits - blend.quick_logits(features))


def pieces_between(bounds: list[int]) -> list[slice]:
    return [slice(*pair) for pair in pairwise(bounds)]
