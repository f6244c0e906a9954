"""Trains the served blend on finished runs, weighting its members on data they did not see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from earlybell.errors import EarlybellError
from earlybell.models.augmenting import erase_clicks, poorer_copies
from earlybell.models.blend import IN_TERM, Blend
from earlybell.models.card import Card, family
from earlybell.models.inputs import (
    AT,
    BANDS,
    DEADLINE_FEATURES,
    FEATURES,
    Examples,
    Inputs,
    risk_patterns,
)
from earlybell.models.interface import Storable, logit
from earlybell.models.lineup import NETWORKS, SERVED, make_storable, restored
from earlybell.models.measures import roc_auc, timed
from earlybell.models.online import Lesson, online_logits, prior_weights, teach
from earlybell.models.signed import fit_bounded_logistic

MIN_STUDENTS, MIN_OF_EACH_OUTCOME = 40, 8
FOLDS = 3
TRAINING_STEPS = (FOLDS + 1) * len(SERVED)
# Where the weights start, and how many students' worth of evidence it takes to move them.
_PRIOR = {"signed_logistic": 0.7, "signed_boosting": 0.3}
OPTIONAL = (*NETWORKS, IN_TERM)  # These have no weight unless held-out courses show that they help.
# Members agree so closely that a fit stays near its start, so each is tried from these shares.
_SHARES = 0.25, 0.5, 0.75
_LEAST_GAIN = 0.001  # Of ROC-AUC. Less is not worth a slower close.
_CHANCE_GAIN = 0.1  # Luck alone can give this, over the root of the number of students.
_CONFIDENCE = 0.975  # That a gain holds from course to course.
_LEAST_DEADLINE_ROWS = 2000
_DEADLINE_PRIOR_ROWS = 20
_ABSENCE_AND_DEADLINES = 0.5  # The weight presumed for `absence`, where no course had a register.
_ABSENCE_PRIOR_STUDENTS = 50
_A_WEEK = 0.69  # As `silence`, just under.
_PRIOR_STUDENTS = 40
_LEAST_PULL = 0.02  # The members agree so closely that their exact shares are mostly noise.
_FAMILY_PRIOR_STUDENTS = 2


class TooLittleData(EarlybellError):
    """Nothing is wrong, but there is not yet enough to learn from."""


@dataclass(frozen=True)
class FinishedRun:
    """A row for each student still enrolled on each of some days, and how they ended."""

    course: str
    name: str
    inputs: Inputs
    days: np.ndarray  # From the run's start.
    people: np.ndarray  # A hash of each row's student id.
    bands: np.ndarray
    scores: np.ndarray
    lessons: dict[int, Lesson]  # What the run's river model was taught, by day.
    deadline_lessons: list[Lesson]

    @property
    def examples(self) -> Examples:
        return Examples(
            self.inputs, self.bands, len(BANDS), self.scores, risk_patterns, self.people
        )

    def take(self, rows: np.ndarray) -> "FinishedRun":
        columns = {
            name: getattr(self, name)[rows] for name in ("days", "people", "bands", "scores")
        }
        return replace(self, inputs=self.inputs.take(rows), **columns)

    def in_term_logits(self, prior: ArrayLike) -> np.ndarray:
        """What the run's river model said of each row, knowing what it knew on that day."""
        logits, weights = np.zeros(len(self.days)), prior
        for day in sorted({*self.lessons, *self.days.tolist()}):
            if day in self.lessons:
                weights = teach(weights, self.lessons[day])
            logits[self.days == day] = online_logits(
                weights, self.inputs.features[self.days == day]
            )
        return logits


class _Labels(NamedTuple):
    """For the rows of many runs, end to end. Their inputs are too large to keep a second time."""

    people: np.ndarray
    failed: np.ndarray
    run_of: np.ndarray


class _Mix(NamedTuple):
    """Some members' weights, and how they did on held-out rows."""

    auc: float
    run_aucs: np.ndarray
    priors: dict[str, float]  # Where the fit of the weights started.
    weights: dict[str, float]

    def priors_with(self, member: str, share: float) -> dict[str, float]:
        return {name: prior * (1 - share) for name, prior in self.priors.items()} | {member: share}


def examples_of(runs: Sequence[FinishedRun]) -> Examples:
    return Examples.join([run.examples for run in runs])


def train_blend(
    runs: Sequence[FinishedRun],
    effort: float = 1.0,
    on_step: Callable[[], None] = lambda: None,
    starter: bool = False,
) -> Blend:
    """A starter is for other institutions, where only the signed models are sure to behave."""
    if not has_enough(runs):
        passed, failed = _passed_and_failed(runs)
        raise TooLittleData(
            f"Too few outcomes to train on: {passed} students passed and {failed} failed or "
            f"withdrew. Training needs {MIN_STUDENTS}, with {MIN_OF_EACH_OUTCOME} of each kind."
        )
    labels = _Labels(
        np.concatenate([run.people for run in runs]),
        np.concatenate([run.bands == 0 for run in runs]),
        np.repeat(np.arange(len(runs)), [len(run.days) for run in runs]),
    )
    prior = prior_weights(
        [lesson for run in runs for lesson in run.lessons.values()], len(FEATURES)
    )
    in_term = np.concatenate([run.in_term_logits(prior) for run in runs])

    held_out, folds = _folds(labels)
    unseen = {name: np.zeros(len(folds)) for name in SERVED} | {IN_TERM: in_term}
    for fold in range(FOLDS):
        if not (tested := folds == fold).any():
            for _name in SERVED:
                on_step()
            continue
        members, _ = _fit_members(_rows_of(runs, ~tested), effort / 2, on_step)
        for name, logits in _logits_of(members, _rows_of(runs, tested)).items():
            unseen[name][tested] = logits
    # Classmates resemble each other, so held-out students flatter a model that learns freely.
    weights, gains = _chosen_weights(unseen, labels, runs, held_out == "courses" and not starter)
    unseen["earlybell"] = np.sum([weights[name] * unseen[name] for name in weights], axis=0)

    members, seconds = _fit_members(runs, effort, on_step)
    card = Card(
        features=list(FEATURES),
        runs=[run.name for run in runs],
        enrolments=sum(len(set(run.people)) for run in runs),
        weights=weights,
        intercept=0.0,
        family_offsets={},
        online_prior=prior,
        held_out=held_out,
        held_out_auc={name: round(mean_auc(runs, logits), 4) for name, logits in unseen.items()},
        gains=gains,
        deadline_prior=_deadline_prior(runs),
        absence_prior=_absence_prior(runs),
    )
    blend = Blend(card, {name: restored(name, each.weights()) for name, each in members.items()})
    blend.train_seconds = seconds
    _set_offsets(card, blend.logits(examples_of(runs).inputs, in_term), labels, runs)
    card.unseen_silence = _unseen_silence(blend, runs)
    card.starter = starter
    return blend


def _unseen_silence(blend: Blend, runs: Sequence[FinishedRun]) -> float:
    """With their clicks hidden: by how much those who were not silent get too high a logit."""
    logits, failed = [], []
    for run in runs:
        features = run.inputs.features
        own = run.take((features[:, AT["has_feed"]] > 0) & (features[:, AT["silence"]] < _A_WEEK))
        erase_clicks(own.inputs)
        logits.append(blend.logits(own.inputs, np.zeros(len(own.days))) + blend.offset(run.course))
        failed.append(own.bands == 0)
    every = np.concatenate(failed)
    return -_level(np.concatenate(logits), every, 1e-3) if len(every) else 0.0


def _deadline_prior(runs: Sequence[FinishedRun]) -> list[float]:
    """Where river's forecast of the next deadline starts. Empty if too few deadlines were seen."""
    lessons = [lesson for run in runs for lesson in run.deadline_lessons]
    if sum(len(lesson.happened) for lesson in lessons) < _LEAST_DEADLINE_ROWS:
        return []
    table, missed = map(np.concatenate, zip(*lessons, strict=True))
    table = np.column_stack([table, np.ones(len(table))])
    prior, directions = np.zeros(table.shape[1]), np.array([*DEADLINE_FEATURES.values(), 0])
    prior[AT["absence"]] = _ABSENCE_AND_DEADLINES
    pull = np.append(np.full(len(DEADLINE_FEATURES), _DEADLINE_PRIOR_ROWS / len(table)), 0)
    return list(fit_bounded_logistic(table, missed, directions, prior, pull).tolist())


def _absence_prior(runs: Sequence[FinishedRun]) -> float:
    """1 if no student had a register. It fades as the members see enough of them to learn from."""
    seen = np.concatenate([run.people[run.inputs.features[:, AT["absence"]] != 0] for run in runs])
    return _ABSENCE_PRIOR_STUDENTS / (_ABSENCE_PRIOR_STUDENTS + len(set(seen)))


def _fit_members(
    runs: Sequence[FinishedRun], effort: float, on_step: Callable[[], None]
) -> tuple[dict[str, Storable], dict[str, float]]:
    """The fitted members, and the seconds that each took."""
    taught = Examples.join([*(run.examples for run in runs), poorer_copies(examples_of(runs))])
    members, seconds = {name: make_storable(name, effort) for name in SERVED}, {}
    for name, member in members.items():
        seconds[name] = timed(member.fit, taught)[1]
        on_step()
    return members, seconds


def _logits_of(members: dict[str, Storable], runs: Sequence[FinishedRun]) -> dict[str, np.ndarray]:
    inputs = examples_of(runs).inputs
    return {name: logit(member.predict(inputs).risk) for name, member in members.items()}


def _by_run(
    runs: Sequence[FinishedRun], by_row: np.ndarray
) -> list[tuple[FinishedRun, np.ndarray]]:
    pieces = np.split(by_row, np.cumsum([len(run.days) for run in runs])[:-1])
    return list(zip(runs, pieces, strict=True))


def _rows_of(runs: Sequence[FinishedRun], chosen: np.ndarray) -> list[FinishedRun]:
    """A run that is chosen whole is not copied."""
    return [run if own.all() else run.take(own) for run, own in _by_run(runs, chosen) if own.any()]


def mean_auc(runs: Sequence[FinishedRun], logits: np.ndarray) -> float:
    """ROC-AUC within each run and day, as a tutor meets it, averaged by their sizes."""
    aucs, sizes = [], []
    for run, own in _by_run(runs, logits):
        for day in np.unique(run.days):
            auc = roc_auc(run.bands[run.days == day] == 0, own[run.days == day])
            if not np.isnan(auc):
                aucs.append(auc)
                sizes.append((run.days == day).sum())
    return float(np.average(aucs, weights=sizes)) if aucs else 0.5


def has_enough(
    runs: Sequence[FinishedRun], students: int = MIN_STUDENTS, of_each: int = MIN_OF_EACH_OUTCOME
) -> bool:
    return sum(counts := _passed_and_failed(runs)) >= students and min(counts) >= of_each


def _passed_and_failed(runs: Sequence[FinishedRun]) -> tuple[int, int]:
    passed = {person for run in runs for person in run.people[run.bands > 0].tolist()}
    failed = {person for run in runs for person in run.people[run.bands == 0].tolist()}
    return len(passed), len(failed)


def _folds(labels: _Labels) -> tuple[str, np.ndarray]:
    """Whole runs where the others are enough to learn from, or else whole students."""
    by_size = np.argsort(np.argsort(-np.bincount(labels.run_of), kind="stable"))
    folds = by_size[labels.run_of] % FOLDS
    if all(
        len(set(labels.people[(folds != fold) & outcome])) >= MIN_OF_EACH_OUTCOME
        for fold in range(FOLDS)
        for outcome in (labels.failed, ~labels.failed)
    ):
        return "courses", folds
    folds = np.zeros(len(folds), int)
    for outcome in labels.failed, ~labels.failed:
        folds[outcome] = np.unique(labels.people[outcome], return_inverse=True)[1] % FOLDS
    return "students", folds


def _chosen_weights(
    unseen: dict[str, np.ndarray], labels: _Labels, runs: Sequence[FinishedRun], may_join: bool
) -> tuple[dict[str, float], dict[str, float]]:
    """Every member's weight, and the ROC-AUC that each optional one adds to the tabular ones.

    The optional ones join one at a time, the best first, while each adds enough to those before it.
    """

    def tried(priors: dict[str, float]) -> _Mix:
        weights = _blend_weights(priors, unseen, labels)
        logits = np.sum([weight * unseen[name] for name, weight in weights.items()], axis=0)
        run_aucs = np.array([mean_auc([run], own) for run, own in _by_run(runs, logits)])
        return _Mix(mean_auc(runs, logits), run_aucs, priors, weights)

    def with_one_more(mix: _Mix) -> dict[str, _Mix]:
        return {
            name: max(
                (tried(mix.priors_with(name, share)) for share in _SHARES), key=attrgetter("auc")
            )
            for name in OPTIONAL
            if name not in mix.weights
        }

    chosen = tried(_PRIOR)
    offers = with_one_more(chosen)
    gains = {name: round(offer.auc - chosen.auc, 4) for name, offer in offers.items()}
    needed = max(_LEAST_GAIN, _CHANCE_GAIN / len(set(labels.people)) ** 0.5)
    while may_join:
        best = max(offers.values(), key=attrgetter("auc"), default=chosen)
        if best.auc - chosen.auc < needed or not _is_steady(best.run_aucs - chosen.run_aucs):
            break
        chosen, offers = best, with_one_more(best)
    return dict.fromkeys(unseen, 0.0) | chosen.weights, gains


def _is_steady(gains: np.ndarray) -> bool:
    """Whether the runs' mean gain is above 0 by Student's t-test, and not one run's luck."""
    from scipy.special import stdtrit

    error = gains.std(ddof=1) / len(gains) ** 0.5
    return bool(gains.mean() > stdtrit(len(gains) - 1, _CONFIDENCE) * error)


def _blend_weights(
    priors: dict[str, float], unseen: dict[str, np.ndarray], labels: _Labels
) -> dict[str, float]:
    """Each run's level is fitted apart, so a member is not blamed for a hard course."""
    table = np.column_stack([unseen[name] for name in priors])
    levels = np.zeros(len(table))
    for own in starmap(slice, pairwise([0, *np.bincount(labels.run_of).cumsum()])):
        table[own] -= table[own].mean(0)
        levels[own] = _level(table[own] @ list(priors.values()), labels.failed[own], 1e-3)
    pull = np.append(
        np.full(len(priors), _LEAST_PULL + _PRIOR_STUDENTS / len(set(labels.people))), 0
    )
    prior = np.array([*priors.values(), 1.0])
    fitted = fit_bounded_logistic(
        np.column_stack([table, levels]), labels.failed, np.ones(len(prior)), prior, pull
    )
    return dict(zip(priors, fitted.round(4).tolist(), strict=False))


def _set_offsets(
    card: Card, logits: np.ndarray, labels: _Labels, runs: Sequence[FinishedRun]
) -> None:
    card.intercept = _level(logits, labels.failed, 0)
    names, family_of = np.unique([family(run.course) for run in runs], return_inverse=True)
    families = family_of[labels.run_of]
    for number, name in enumerate(names.tolist()):
        own = families == number
        pull = _FAMILY_PRIOR_STUDENTS / len(set(labels.people[own]))
        card.family_offsets[name] = _level(logits[own] + card.intercept, labels.failed[own], pull)


def _level(logits: np.ndarray, failed: np.ndarray, pull: float) -> float:
    """What to add to logits so that their mean risk is the rate of failure."""
    from scipy.optimize import brentq
    from scipy.special import expit

    return float(
        brentq(lambda level: (expit(logits + level) - failed).mean() + pull * level, -50, 50)
    )
