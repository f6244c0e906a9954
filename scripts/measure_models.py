"""Measures the risk, the alerts and the deadline forecast for docs/reference/evaluation.md.

python -m scripts.measure_models FOLDER... [--held-out] [--other-model FILE] [--other-alerts CSV]
"""

import argparse
import csv
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from earlybell.evaluation.backtest import SERVED, Backtest, Trial, trial_of
from earlybell.evaluation.replay import close_days
from earlybell.models.blend import Blend, load_blend, load_starter
from earlybell.models.card import family
from earlybell.models.inputs import AT, Inputs, Prediction
from earlybell.models.interface import pass_or_fail, sigmoid
from earlybell.models.measures import roc_auc
from earlybell.models.training import FOLDS, train_blend
from earlybell.streams.core.features.cohort import cohort_on
from earlybell.training.corpus import all_outcomes, finished_runs
from earlybell.training.outcomes import UNKNOWN, Outcomes
from earlybell.workspace import Workspace
from scripts.make_starter import workspace_with

STAGES = 1 / 8, 1 / 4, 1 / 2, 3 / 4
RESAMPLES = 300
DAYS_AHEAD = 7
LEAST_STUDENTS = 30  # To judge one deadline by.
Drawn = list[np.ndarray]  # For each course, how often each row is in a resample.


class Rule:
    def __init__(self, logits: Callable[[Inputs], np.ndarray]) -> None:
        self._logits = logits

    def predict(self, inputs: Inputs) -> Prediction:
        return pass_or_fail(sigmoid(self._logits(inputs)))


def starters(
    workspace: Workspace, courses: list[Outcomes], held_out: bool
) -> Iterator[tuple[Blend, list[Outcomes]]]:
    """Each model, and the courses to judge it on. Held out, it has seen no run of theirs."""
    if not held_out:
        yield load_starter(), courses
        return
    families = sorted({family(each.history.name) for each in courses})
    for fold in range(FOLDS):
        tested = [each for each in courses if family(each.history.name) in families[fold::FOLDS]]
        taught = {each.history.name for each in courses} - {each.history.name for each in tested}
        runs = finished_runs(workspace.checkpoints, workspace.days, sorted(taught))
        blend = train_blend(runs, starter=True)
        blend.dump()
        print(f"Fold {fold}: weights {blend.card.weights}, gains {blend.card.gains}", flush=True)
        yield blend, tested


def trials_of(workspace: Workspace, held_out: bool, other: Blend | None) -> Iterator[Trial]:
    every = all_outcomes(
        workspace.checkpoints, workspace.days, workspace.checkpoints.course_names()
    )
    rules = {
        "clicks": Rule(lambda inputs: -inputs.features[:, AT["clicks_all"]]),
        "active days": Rule(lambda inputs: -inputs.features[:, AT["active_all"]]),
    }
    if other:
        rules["other model"] = Rule(lambda some: other.logits(some, np.zeros(len(some.features))))
    for blend, tested in starters(workspace, [own for own in every if own.is_finished], held_out):
        close_days(workspace, blend, {each.history.name: each.last for each in tested})
        for each in tested:
            days = [round((each.last - each.start) * stage) for stage in STAGES]
            yield trial_of(workspace, each, days, Backtest(blend, {**blend.members, **rules}, {}))


def show(name: str, measure: Callable[[Drawn], float], trials: list[Trial]) -> None:
    """With a 95% interval, from drawing each course's students again."""
    random, sizes = np.random.default_rng(0), [len(trial.students) for trial in trials]
    resampled = [
        measure([np.bincount(random.integers(size, size=size), minlength=size) for size in sizes])
        for _ in range(RESAMPLES)
    ]
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    print(
        f"{name:56} {measure([np.ones(size, int) for size in sizes]):.3f} ({low:.3f} to {high:.3f})"
    )


def mean_auc(trials: list[Trial], model: str, drawn: Drawn, stages: slice = slice(None)) -> float:
    aucs = []
    for trial, times in zip(trials, drawn, strict=True):
        for sitting in trial.sittings[stages]:
            rows, said = sitting.rows, sitting.predictions
            bands = trial.outcomes.bands[rows]
            kept = np.arange(len(rows)).repeat(times[rows] * (bands != UNKNOWN))
            aucs.append(roc_auc(bands[kept] == 0, said[model].risk[kept]))
    return float(np.nanmean(aucs))


def show_risks(trials: list[Trial]) -> None:
    models = [name for name in trials[0].sittings[0].predictions if name != SERVED]
    show("ROC-AUC", lambda drawn: mean_auc(trials, SERVED, drawn), trials)
    for at, stage in enumerate(STAGES):
        own = slice(at, at + 1)
        show(f"  at {stage}", lambda drawn, own=own: mean_auc(trials, SERVED, drawn, own), trials)
    for model in models:
        show(
            f"  above {model}",
            lambda drawn, model=model: (
                mean_auc(trials, SERVED, drawn) - mean_auc(trials, model, drawn)
            ),
            trials,
        )


def first_alerts(trial: Trial, alerts: Sequence[tuple[int, int]]) -> np.ndarray:
    """Each row's first day with an alert, by half-way; infinite if there is none."""
    days = np.full(len(trial.students), math.inf)
    for row, day in alerts:
        if 2 * day <= trial.outcomes.last - trial.outcomes.start:
            days[row] = min(days[row], day)
    return days


def show_alerts(title: str, trials: list[Trial], days: list[np.ndarray]) -> None:
    """Of those who were enrolled on some day, and have a result."""
    bands = [np.full(len(trial.students), UNKNOWN) for trial in trials]
    for own, trial in zip(bands, trials, strict=True):
        rows = np.concatenate([scores["row"] for scores in trial.closes.values()])
        own[rows] = trial.outcomes.bands[rows]
    failed, known = np.concatenate(bands) == 0, np.concatenate(bands) != UNKNOWN
    day = np.concatenate(days)
    alerted = known & (day < math.inf)

    course_of = np.arange(len(trials)).repeat(list(map(len, bands)))

    def share_of(whole: np.ndarray, groups: np.ndarray) -> Callable[[Drawn], float]:
        def measure(drawn: Drawn) -> float:
            times = np.concatenate(drawn)
            part, of = (np.bincount(groups, times * own) for own in (alerted & failed, whole))
            return float((part[of > 0] / of[of > 0]).mean())

        return measure

    def median_day(drawn: Drawn) -> float:
        return float(np.median(day.repeat(np.concatenate(drawn) * (alerted & failed))))

    for how, groups in ("pooled", 0 * course_of), ("mean of courses", course_of):
        show(f"{title}: recall by half-way, {how}", share_of(failed, groups), trials)
        show(f"{title}: precision, {how}", share_of(alerted, groups), trials)
    show(f"{title}: median day of a right one", median_day, trials)
    for trial, own, raised in zip(trials, bands, days, strict=True):
        right, sent = (
            ((raised < math.inf) & (own == 0)).sum(),
            (raised[own != UNKNOWN] < math.inf).sum(),
        )
        print(f"  {trial.course}: {sent} raised, {right} rightly; {(own == 0).sum()} failed")


def show_other_alerts(path: Path, trials: list[Trial], ours: list[np.ndarray]) -> None:
    listed = defaultdict(list)
    for alert in csv.DictReader(path.read_text().splitlines()):
        listed[alert["course"]].append((alert["student"], int(alert["day"])))
    theirs = [
        first_alerts(
            trial,
            [(trial.outcomes.history.students[who], day) for who, day in listed[trial.course]],
        )
        for trial in trials
    ]
    show_alerts("Other alerts", trials, theirs)
    now, then = np.concatenate(ours), np.concatenate(theirs)
    both = (now + then < math.inf) & np.concatenate([each.outcomes.bands == 0 for each in trials])
    sooner = np.median(then[both] - now[both])
    print(f"Where both were right, ours came {sooner:.0f} days sooner at the median")


def deadlines_of(trial: Trial) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each deadline: the scores a week before it of those who had handed in the last piece,
    whether they never handed it in, and whether they had not by the deadline.
    """
    history, start = trial.outcomes.history, trial.outcomes.start
    work = cohort_on(history, trial.outcomes.last).work
    pieces = [
        (due, cells)
        for column, due in enumerate(work.class_due.tolist())
        if due < math.inf and (cells := work.in_assessment(column)).owed.any()
    ]
    for (last_due, last), (due, cells) in pairwise(pieces):
        day = history.days.of(due) - DAYS_AHEAD
        if last_due <= history.days.end(day) and day - start in trial.closes:
            scores = trial.closes[day - start]
            rows = scores["row"]
            was_in = last.submitted[rows] <= history.days.end(day)
            scores = scores[was_in & cells.owed[rows] & ~np.isnan(scores["next_deadline"])]
            if len(scores) >= LEAST_STUDENTS:
                yield scores, cells.missed[scores["row"]], cells.submitted[scores["row"]] > due


def show_deadlines(trials: list[Trial]) -> None:
    deadlines = [(at, *each) for at, trial in enumerate(trials) for each in deadlines_of(trial)]

    def measure(field: str, label: int) -> Callable[[Drawn], float]:
        return lambda drawn: float(
            np.nanmean(
                [
                    roc_auc(labels[label].repeat(times), scores[field].repeat(times))
                    for at, scores, *labels in deadlines
                    for times in [drawn[at][scores["row"]]]
                ]
            )
        )

    for label, title in enumerate(("never handed in", "not in on time") if deadlines else ()):
        for field in "next_deadline", "disengaging":
            show(f"{len(deadlines)} deadlines, {title}: {field}", measure(field, label), trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--held-out", action="store_true", help="train without the courses judged")
    parser.add_argument("--other-model", type=Path, help="a model's file, to compare the risk with")
    parser.add_argument("--other-alerts", type=Path, help="a backtest's alerts.csv, likewise")
    asked = parser.parse_args()
    other = load_blend(asked.other_model.read_bytes()) if asked.other_model else None
    with workspace_with(asked.paths) as workspace:
        trials = list(trials_of(workspace, asked.held_out, other))
        show_risks(trials)
        ours = [first_alerts(trial, trial.alerts) for trial in trials]
        show_alerts("Alerts", trials, ours)
        if asked.other_alerts:
            show_other_alerts(asked.other_alerts, trials, ours)
        show_deadlines(trials)


if __name__ == "__main__":
    main()
