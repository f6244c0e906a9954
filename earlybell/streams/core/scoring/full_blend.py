"""Scores whole classes with the full blend."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.inputs import OF_ACTIVITY
from earlybell.models.online import RiverWeights, online_logits
from earlybell.streams.core.alerts.reasons import concerns_of
from earlybell.streams.core.features.attendance import offline_shares
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.model_inputs import chances_of_missing
from earlybell.streams.core.features.stack import pieces_between

SLICE_ROWS, SLICE_ROWS_WITHOUT_NETWORKS = 512, 8192
SLICES_AHEAD = 4
# Long jobs yield these, for other work to go on. A future is what the job will next wait for.
Pause = Future[np.ndarray] | None

_models = ThreadPoolExecutor(1, "models")  # The networks run without the interpreter's lock.


class Scores(NamedTuple):
    """Of the enrolled rows of a stack's classes."""

    rows: np.ndarray  # In the stack.
    own_rows: np.ndarray  # In their class.
    pieces: list[slice]  # Where each class's lie, in the order of its `rows`.
    summary: np.ndarray
    concerns: np.ndarray
    logits: np.ndarray
    in_term: np.ndarray  # The logits of each course's river model.
    lifts: np.ndarray  # The logit less the quick one.
    next_deadline: np.ndarray  # The chance of missing it.


class Scoring:
    """Takes every class of one stack, and each one's river weights."""

    def __init__(self, classes: list[Cohort], online: Sequence[RiverWeights], blend: Blend) -> None:
        self.classes, self.online, self.blend = classes, online, blend
        self._cohorts = cohorts = classes[0].among
        self._rows = rows = cohorts.rows
        self._owners, self._features = cohorts.stack.owners[rows], cohorts.features(rows)
        disengaging, deadline = (np.array(own)[self._owners] for own in zip(*online, strict=True))
        self._in_term = online_logits(disengaging, self._features)
        self._summary = summary = cohorts.summary.T.take(rows, 1).T
        self._next_deadline = chances_of_missing(summary, self._features, deadline)
        # A model that has seen no register takes a student who studies in class for one who left.
        self._offline = blend.card.absence_prior * offline_shares(summary)
        self._running: list[Future[np.ndarray]] = []

    def start(self) -> Iterator[Pause]:
        """Hand the rows to the models' thread, a slice at a time."""
        rows, running = self._rows, self._running
        most = SLICE_ROWS if self.blend.sight.sequences else SLICE_ROWS_WITHOUT_NETWORKS
        cuts = np.linspace(0, len(rows), 1 + -(-len(rows) // most), dtype=int).tolist()
        for piece in pieces_between(cuts):
            yield running[-SLICES_AHEAD] if len(running) >= SLICES_AHEAD else None
            inputs = self._cohorts.inputs(rows[piece], self.blend.sight)
            running.append(_models.submit(self.blend.logits, inputs, self._in_term[piece]))

    def finish(self) -> Generator[Pause, None, Scores]:
        yield from (said for said in self._running if not said.done())
        offsets = np.array([self.blend.offset(each.history.name) for each in self.classes])
        logits = np.concatenate([[], *(said.result() for said in self._running)])
        logits += offsets[self._owners]
        quick = self.blend.quick_logits(self._features)
        if self._offline.any():
            logits -= self._offline * self._due_to_few_clicks(quick)
        own_rows = self._rows - self._cohorts.stack.starts[self._owners]
        pieces = pieces_between(self._owners.searchsorted(range(len(self.classes) + 1)).tolist())
        return Scores(
            *(self._rows, own_rows, pieces, self._summary, concerns_of(self._summary)),
            *(logits, self._in_term, logits - quick, self._next_deadline),
        )

    def _due_to_few_clicks(self, quick: np.ndarray) -> np.ndarray:
        """How far each quick logit would fall if its student clicked as their class does."""
        usual = self._features.copy()
        usual[:, OF_ACTIVITY] = 0
        return np.asarray(np.maximum(quick - self.blend.quick_logits(usual), 0))


def score(
    classes: list[Cohort], online: Sequence[RiverWeights], blend: Blend
) -> Generator[Pause, None, Scores]:
    scoring = Scoring(classes, online, blend)
    yield from scoring.start()
    return (yield from scoring.finish())


def at_once(steps: Generator[Pause, None, Scores]) -> Scores:
    while True:
        try:
            if pause := next(steps):
                pause.result()
        except StopIteration as done:
            scores: Scores = done.value
            return scores
