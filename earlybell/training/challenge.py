"""Trains a challenger, and promotes it only if it beats the champion on data that neither saw."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from earlybell.days import Days
from earlybell.errors import EarlybellError
from earlybell.models.blend import Blend
from earlybell.models.card import Card
from earlybell.models.measures import log_loss
from earlybell.models.training import FinishedRun, TooLittleData, has_enough, mean_auc, train_blend
from earlybell.store.engine.database import Database
from earlybell.store.models import LEASE_SECONDS, Registry
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.runtime.champion import load_serving
from earlybell.training.corpus import finished_runs

HELD_OUT_ONE_IN = 5
LEAST_OF_EACH_OUTCOME = 5
AUC_TOLERANCE = 0.005


class Verdict(NamedTuple):
    result: str  # "promoted", "kept back" or "skipped".
    message: str


class _Split(NamedTuple):
    taught: list[FinishedRun]
    unseen: list[FinishedRun]  # The two models are judged by these.
    whole_runs: bool  # Whether whole runs were held out, rather than students.


def challenge(
    database: Database,
    training: str,
    effort: float,
    only_if_new: bool = False,
    on_step: Callable[[], None] = lambda: None,
) -> Verdict:
    """Carry out a training that has been begun, and record how it ends."""
    registry, checkpoints = Registry(database), Checkpoints(database)
    try:
        with _renewing(registry, training):
            runs = finished_runs(checkpoints, Days(database.timezone()), checkpoints.course_names())
            data = xxh3_64_hexdigest(
                b"".join(run.name.encode() + run.bands.tobytes() for run in runs)
            )
            if only_if_new and any(earlier.data == data for earlier in registry.trainings()):
                verdict = Verdict("skipped", "No course has finished since the last training.")
            else:
                champion = load_serving(registry)
                split = _split(runs, champion.card)
                del runs  # A split by student is a copy of every row.
                verdict = _contest(split, champion, registry, training, effort, on_step)
    except BaseException as error:
        why = str(error) if isinstance(error, EarlybellError) else f"It ended with {error!r}."
        registry.end_training(
            training, "skipped" if isinstance(error, TooLittleData) else "failed", why
        )
        raise
    registry.end_training(training, *verdict, data)
    return verdict


def _contest(
    split: _Split,
    champion: Blend,
    registry: Registry,
    training: str,
    effort: float,
    on_step: Callable[[], None],
) -> Verdict:
    taught, unseen, whole_runs = split
    challenger = train_blend(taught, effort, on_step)
    challenger.card.all_students = whole_runs
    stored = challenger.dump()
    wins, why = _judge(challenger, champion, unseen)
    if not registry.renew(training, time.time()):
        raise EarlybellError("The training was given up for dead before it ended.")
    registry.add(challenger.version, stored, why, time.time())
    if wins:
        registry.promote(challenger.version, time.time())
        return Verdict("promoted", f"Model {challenger.version} now serves. {why}")
    return Verdict(
        "kept back",
        f"Model {challenger.version} is stored, but {champion.version} stays in use. {why}",
    )


def _split(runs: list[FinishedRun], champion: Card) -> _Split:
    """Holds out whole runs if it can: the fairer test, since classmates resemble each other."""
    new = [run for run in runs if run.name not in champion.runs]
    for count in range(max(1, len(runs) // HELD_OUT_ONE_IN), len(new) + 1):
        held = {run.name for run in new[-count:]}
        rest = [run for run in runs if run.name not in held]
        if has_enough(rest) and _can_judge_by(new[-count:]):
            return _Split(rest, new[-count:], True)
    judged = new if champion.all_students else runs
    unseen = [run.take(run.people % HELD_OUT_ONE_IN == 0) for run in judged]
    rest = [run.take(run.people % HELD_OUT_ONE_IN != 0) for run in runs]
    if has_enough(rest) and _can_judge_by(unseen):
        return _Split(
            [run for run in rest if len(run.days)],
            [run for run in unseen if len(run.days)],
            False,
        )
    return _Split(runs, [], True)


def _can_judge_by(runs: Sequence[FinishedRun]) -> bool:
    return has_enough(runs, students=0, of_each=LEAST_OF_EACH_OUTCOME)


def _judge(challenger: Blend, champion: Blend, unseen: list[FinishedRun]) -> tuple[bool, str]:
    if not unseen:
        return False, (
            f"Too few outcomes are new to {champion.version} to compare the two fairly. "
            "`earlybell models promote` puts it into use anyway."
        )
    failed = np.concatenate([run.bands == 0 for run in unseen])
    losses, aucs = [], []
    for blend in challenger, champion:
        logits = np.concatenate(
            [
                blend.logits(run.inputs, run.in_term_logits(blend.river_priors.disengaging))
                + blend.offset(run.course)
                for run in unseen
            ]
        )
        losses.append(log_loss(failed, logits))
        aucs.append(mean_auc(unseen, logits))
    # Better calibration alone must not buy a worse ranking: tutors work down the ranking.
    wins = losses[0] < losses[1] and aucs[0] >= aucs[1] - AUC_TOLERANCE
    students = sum(len(set(run.people)) for run in unseen)
    return wins, (
        f"On {students} enrolments that neither saw, its log loss is {losses[0]:.3f} (lower is "
        f"better) and its ROC-AUC {aucs[0]:.3f}; "
        f"{champion.version} has {losses[1]:.3f} and {aucs[1]:.3f}."
    )


@contextmanager
def _renewing(registry: Registry, training: str) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            registry.renew(training, time.time())

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
