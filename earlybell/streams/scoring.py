"""Scores whole classes with the full blend."""

from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.inputs import Inputs
from earlybell.models.online import online_logits
from earlybell.streams.features.cohort import Cohort
from earlybell.streams.features.stack import pieces_between

SLICE_ROWS = 512
SLICES_AHEAD = 3
# Long jobs yield these, for other work to go on. A future is what the job will next wait for.
Pause = Future[np.ndarray] | None

_models = ThreadPoolExecutor(1, "models")  # The networks run without the interpreter's lock.


class Scores(NamedTuple):
    """Of the enrolled rows of a stack's classes."""

    rows: np.ndarray  # In the stack.
    pieces: list[slice]  # Where each class's lie, in the order of its `rows`.
    logits: np.ndarray
    in_term: np.ndarray  # The logits of each course's river model.
    lifts: np.ndarray  # The logit less the quick one.


def score(
    classes: list[Cohort], online: Sequence[Sequence[float]], blend: Blend
) -> Generator[Pause, None, Scores]:
    """Takes every class of one stack, and each one's river weights."""
    cohorts = classes[0].among
    rows = np.concatenate([each.rows + each.piece.start for each in classes])
    owners, features = cohorts.stack.owners[rows], cohorts.features(rows)
    in_term = online_logits(np.array(online)[owners], features)
    logits = np.array([blend.offset(each.history.name) for each in classes])[owners]
    cuts = np.linspace(0, len(rows), 1 + -(-len(rows) // SLICE_ROWS), dtype=int).tolist()
    slices = pieces_between(cuts)
    running: list[Future[np.ndarray]] = []
    for piece in slices:
        yield running[-SLICES_AHEAD] if len(running) >= SLICES_AHEAD else None
        inputs = Inputs(features[piece], cohorts.sequences(rows[piece]))
        running.append(_models.submit(blend.logits, inputs, in_term[piece]))
    for piece, said in zip(slices, running, strict=True):
        if not said.done():
            yield said
        logits[piece] += said.result()
    pieces = pieces_between([0, *accumulate(len(each.rows) for each in classes)])
    return Scores(rows, pieces, logits, in_term, logits - blend.quick_logits(features))


def at_once(steps: Generator[Pause, None, Scores]) -> Scores:
    while True:
        try:
            if pause := next(steps):
                pause.result()
        except StopIteration as done:
            scores: Scores = done.value
            return scores
