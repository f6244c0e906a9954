"""Would this have worked on a past term? Trains on some courses and replays others."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from earlybell.errors import EarlybellError
from earlybell.evaluation.judged import closes_of
from earlybell.evaluation.own_model import OwnModel
from earlybell.evaluation.replay import close_days, take_events
from earlybell.intake.files import ingest_paths
from earlybell.models.blend import Blend, load_starter
from earlybell.models.inputs import Prediction
from earlybell.models.interface import Predictor, pass_or_fail
from earlybell.models.lineup import GENERAL, make_model
from earlybell.models.measures import timed
from earlybell.models.training import TRAINING_STEPS, examples_of, train_blend
from earlybell.producers.chunks import ReadOptions
from earlybell.settings import Settings
from earlybell.store.cases.listings import alerts as list_alerts
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import Cohort, cohort_on
from earlybell.streams.core.features.model_inputs import silence
from earlybell.training.corpus import finished_runs
from earlybell.training.outcomes import Outcomes, outcomes_of
from earlybell.workspace import Workspace

SERVED, DISENGAGING, ABSENT = "earlybell", "river_in_term", "absent_seven_days"
USUAL_DAYS = (14, 28, 56, 112)
SCORE_FIELDS = "course", "student", "day", "model", "risk"
ALERT_FIELDS = SCORE_FIELDS[:3]


@dataclass(frozen=True)
class Sitting:
    """What each model said of the students enrolled on one day."""

    day: int  # From the course's start.
    rows: np.ndarray
    predictions: dict[str, Prediction]


@dataclass(frozen=True)
class Trial:
    """One test course, replayed."""

    outcomes: Outcomes
    closes: dict[int, np.ndarray]  # The served scores, by day from the start.
    sittings: list[Sitting]
    alerts: list[tuple[int, int]]  # (row, day)

    @property
    def course(self) -> str:
        return self.outcomes.history.name

    @property
    def students(self) -> list[str]:
        return self.outcomes.history.students.names


@dataclass
class Backtest:
    blend: Blend
    models: dict[str, Predictor]
    train_seconds: dict[str, float]
    test_seconds: dict[str, float] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def scores(self) -> Iterator[dict[str, Any]]:
        for trial in self.trials:
            for sitting in trial.sittings:
                students = [trial.students[row] for row in sitting.rows.tolist()]
                for model, prediction in sitting.predictions.items():
                    for student, risk in zip(students, prediction.risk.tolist(), strict=True):
                        values = trial.course, student, sitting.day, model, round(risk, 8)
                        yield dict(zip(SCORE_FIELDS, values, strict=True))

    def alerts(self) -> Iterator[dict[str, Any]]:
        for trial in self.trials:
            for row, day in trial.alerts:
                yield {"course": trial.course, "student": trial.students[row], "day": day}


def run_backtest(
    settings: Settings,
    paths: Sequence[Path],
    options: ReadOptions,
    train: Sequence[str],
    test: Sequence[str],
    days: Sequence[int],
    own_models: Sequence[OwnModel] = (),
    advance: Callable[[float], None] = lambda share: None,
) -> Backtest:
    """Works in a scratch folder, whatever store and log the settings name."""
    with TemporaryDirectory(prefix="earlybell-backtest-") as scratch:
        settings = settings.embedded().model_copy(update={"data": Path(scratch)})
        with Workspace(settings) as workspace:
            receipt = ingest_paths(
                workspace, paths, options, lambda chunk: advance(0.1 * chunk.progress)
            )
            receipt.fail_if_unread()
            result = _replay(
                workspace, train, test, days, own_models, lambda share: advance(0.1 + 0.9 * share)
            )
    result.warnings += receipt.notes
    if receipt.rejected:
        result.warnings.append(
            f"{receipt.rejected:,} lines could not be read. `earlybell convert` says why."
        )
    return result


def _replay(
    workspace: Workspace,
    train: Sequence[str],
    test: Sequence[str],
    days: Sequence[int],
    own_models: Sequence[OwnModel],
    advance: Callable[[float], None],
) -> Backtest:
    take_events(workspace, lambda share: advance(0.1 * share))
    train, test = ([_listed(workspace, course) for course in courses] for courses in (train, test))
    tested = [_last_run(workspace, course) for course in dict.fromkeys(test)]
    chosen = [_days_of(outcomes, days) for outcomes in tested]

    result = _train(workspace, train, own_models, lambda share: advance(0.1 + 0.7 * share))
    through = {
        each.history.name: max(each.last, each.start + own[-1])
        for each, own in zip(tested, chosen, strict=True)
    }
    close_days(workspace, result.blend, through)
    for outcomes, own in zip(tested, chosen, strict=True):
        result.trials.append(trial_of(workspace, outcomes, own, result))
        if outcomes.name in result.blend.card.runs:
            result.warnings.append(
                f"The model has seen {outcomes.history.name} in training, so these figures flatter "
                "it. Train on other courses with --train."
            )
        if not outcomes.is_finished:
            result.warnings.append(
                f"{outcomes.history.name} has outcomes for {outcomes.share_known:.0%} of the "
                "students who stayed, too few to judge by. It is left out of the figures."
            )
    return result


def _listed(workspace: Workspace, course: str) -> str:
    listed = workspace.checkpoints.identities.name_of("course", course)
    if listed not in (known := workspace.checkpoints.course_names()):
        raise EarlybellError(
            f"The files hold no course {course}. They hold: {', '.join(known[:30])}."
        )
    return listed


def _last_run(workspace: Workspace, course: str) -> Outcomes:
    """The course's last finished run or, with none, its last."""
    history = Course(course, workspace.days, workspace.checkpoints).history
    return max(
        (outcomes_of(history, run) for run in history.runs()),
        key=lambda each: (each.is_finished, each.start),
    )


def _days_of(outcomes: Outcomes, days: Sequence[int]) -> list[int]:
    length, name = outcomes.last - outcomes.start, outcomes.history.name
    if days and max(days) > length:
        raise EarlybellError(f"--days has {max(days)}, but the last day of {name} is {length}.")
    return sorted(set(days or [day for day in USUAL_DAYS if day <= length] or [length]))


def _train(
    workspace: Workspace,
    courses: Sequence[str],
    own_models: Sequence[OwnModel],
    advance: Callable[[float], None],
) -> Backtest:
    if not courses:
        starter = load_starter()
        return Backtest(starter, dict(starter.members), {})
    runs, effort = (
        finished_runs(workspace.checkpoints, workspace.days, courses),
        workspace.settings.training_effort,
    )
    examples = examples_of(runs)
    # These come first, so that a fault in one is heard of before the long wait.
    own_seconds = {model.name: timed(model.fit, examples)[1] for model in own_models}
    steps = iter(np.linspace(0, 1, TRAINING_STEPS + len(GENERAL)))
    blend, seconds = timed(
        lambda runs: train_blend(runs, effort, lambda: advance(next(steps))), runs
    )
    blend.dump()  # Gives it its version.
    result = Backtest(blend, dict(blend.members), blend.train_seconds | {SERVED: seconds})
    result.models |= {model.name: model for model in own_models}
    result.train_seconds |= own_seconds
    for name in GENERAL:
        if name not in result.models:
            model = result.models[name] = make_model(name)
            result.train_seconds[name] = timed(model.fit, examples)[1]
        advance(next(steps))
    if unused := sorted(set(courses) - {run.course for run in runs}):
        result.warnings.append(f"Not trained on, for want of outcomes: {', '.join(unused)}.")
    return result


def trial_of(workspace: Workspace, outcomes: Outcomes, days: list[int], result: Backtest) -> Trial:
    history, start = outcomes.history, outcomes.start
    last = max(outcomes.last, start + days[-1])
    closes = closes_of(workspace.checkpoints.scores(history.name), start, last)
    sittings = [
        _sit(cohort_on(history, start + day), day, closes[day], result)
        for day in days
        if day in closes
    ]
    with workspace.database.reading() as connection:
        raised = list_alerts(connection, workspace.days, [history.name])
    dated = [
        (history.students[alert["student"]], _ordinal(alert["time"]) - start) for alert in raised
    ]
    return Trial(outcomes, closes, sittings, [(row, day) for row, day in dated if day in closes])


def _sit(cohort: Cohort, day: int, served: np.ndarray, result: Backtest) -> Sitting:
    rows = served["row"].astype(np.intp)
    predictions = {SERVED: pass_or_fail(served["risk"].astype(float))}
    inputs, spent = cohort.inputs(rows), result.test_seconds
    for name, model in result.models.items() if len(rows) else ():
        predictions[name], seconds = timed(model.predict, inputs)
        spent[name] = spent.get(name, 0) + seconds
    spent[SERVED] = math.fsum(spent.get(name, 0) for name in result.blend.members)
    predictions[DISENGAGING] = pass_or_fail(served["disengaging"].astype(float))
    predictions[ABSENT] = pass_or_fail((silence(cohort.summary[rows]) >= 7).astype(float))
    return Sitting(day, rows, predictions)


def _ordinal(time: str) -> int:
    return date.fromisoformat(time[:10]).toordinal()
