"""Judges a backtest: the served risk and its alerts, and every other model beside it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from earlybell.evaluation.backtest import SERVED, Backtest, Trial
from earlybell.evaluation.figures import (
    average_precision,
    class_figures,
    mean_figures,
    ratio,
    score_figures,
)
from earlybell.evaluation.findings import Findings, Week, judge
from earlybell.evaluation.intervals import Estimate, around, auc_and_pulls
from earlybell.evaluation.judged import Judged, judged_run, together
from earlybell.models.inputs import BANDS
from earlybell.models.interface import pass_or_fail
from earlybell.streams.core.history.runs import FOREVER
from earlybell.training.outcomes import UNKNOWN, people_of

RESAMPLES = 200


@dataclass(frozen=True)
class BacktestFindings:
    served: Findings | None  # None if the students are too few to show.
    days: list[int]
    models: list[dict[str, Any]]  # The highest ROC-AUC first.
    precision: list[Week]  # The average precision of the served risk.
    mean_risk: float
    failure_rate: float
    alerts: dict[str, dict[str, float]]  # By period.


def judge_backtest(backtest: Backtest) -> BacktestFindings | None:
    """None if no test course has its outcomes."""
    trials = [trial for trial in backtest.trials if trial.outcomes.is_finished and trial.sittings]
    if not trials:
        return None
    days = sorted({sitting.day for trial in trials for sitting in trial.sittings})
    judged = together([judged_run(trial.outcomes, trial.closes) for trial in trials])
    first_alerts = {
        (trial.course, trial.students[row]): day
        for trial in trials
        for row, day in reversed(trial.alerts)
    }
    own = judged.enrolments
    pairs = zip(own.course, own.student, strict=True)
    own["alerted"] = np.array([first_alerts.get(pair, math.nan) for pair in pairs], float)
    own["in_time"], own["was_live"], own["wait"] = days[-1], False, math.nan
    sittings = [(trial, each) for trial in trials for each in trial.sittings]
    risk = np.concatenate([each.predictions[SERVED].risk for _, each in sittings])
    bands = np.concatenate([trial.outcomes.bands[each.rows] for trial, each in sittings])
    known = bands != UNKNOWN
    return BacktestFindings(
        served=judge(judged),
        days=days,
        models=_models(backtest, trials, days),
        precision=_weekly_precision(judged),
        mean_risk=ratio(risk[known].sum(), known.sum()),
        failure_rate=ratio((bands == 0).sum(), known.sum()),
        alerts={
            f"To day {days[-1]}": _alert_figures(own, days[-1]),
            "Whole course": _alert_figures(own, FOREVER),
        },
    )


def _weekly_precision(judged: Judged) -> list[Week]:
    random, weeks = np.random.default_rng(0), []
    for day in sorted(set(judged.weekly.day)):
        own = judged.weekly[judged.weekly.day == day]
        failed, risk = judged.enrolments.failed.to_numpy()[own.enrolment], own.risk.to_numpy()
        if failed.any():
            samples = (random.integers(len(own), size=len(own)) for _ in range(RESAMPLES))
            resampled = [average_precision(failed[rows], risk[rows]) for rows in samples]
            low, high = np.nanquantile(resampled, [0.025, 0.975])
            found = Estimate(average_precision(failed, risk), low, high)
            weeks.append(Week(day, found, failed.mean()))
    return weeks


def _models(backtest: Backtest, trials: list[Trial], days: list[int]) -> list[dict[str, Any]]:
    """The paper's table. Each figure is worked out within a course and day, then averaged."""
    parts: dict[str, list[tuple[int, dict[str, float]]]] = {}
    pulls: dict[str, list[np.ndarray]] = {}
    students = []
    for trial in trials:
        for sitting in trial.sittings:
            bands, scores = trial.outcomes.bands[sitting.rows], trial.outcomes.scores[sitting.rows]
            known = bands != UNKNOWN
            failed = bands[known] == 0
            if can_rank := failed.any() and not failed.all():
                students.append(people_of(trial.outcomes.history)[sitting.rows[known]])
            for name, said in sitting.predictions.items() if known.any() else ():
                figures = class_figures(
                    np.minimum(bands[known], 1), pass_or_fail(said.risk[known]).classes
                )
                has_bands = said.classes.shape[1] == len(BANDS)
                figures["band"] = (
                    (said.classes.argmax(1) == bands)[known].mean() if has_bands else math.nan
                )
                parts.setdefault(name, []).append(
                    (sitting.day, figures | score_figures(scores, said.scores))
                )
                if can_rank:
                    _, own = auc_and_pulls(failed, said.risk[known], np.zeros(len(failed), int))
                    pulls.setdefault(name, []).append(own)
    rows: dict[str, dict[str, Any]] = {
        name: {
            "model": name,
            **mean_figures([figures for _, figures in own]),
            "by_day": [
                pd.Series([figures["roc_auc"] for on, figures in own if on == day]).mean()
                for day in days
            ],
            "train_seconds": backtest.train_seconds.get(name, math.nan),
            "test_seconds": backtest.test_seconds.get(name, math.nan),
            "interval": None,
            "gap": None,  # Its ROC-AUC less the served risk's, on the same students.
        }
        for name, own in parts.items()
    }
    if students:
        people = pd.factorize(np.concatenate(students))[0]
        each = {name: np.concatenate(own) / len(own) for name, own in pulls.items()}
        for name, row in rows.items():
            value, low, high = around(row["roc_auc"], each[name], people)
            row["interval"] = Estimate(value, max(0.0, low), min(1.0, high))
            if name != SERVED:
                row["gap"] = around(
                    value - rows[SERVED]["roc_auc"], each[name] - each[SERVED], people
                )
    return sorted(rows.values(), key=lambda row: -np.nan_to_num(row["roc_auc"]))


def _alert_figures(people: pd.DataFrame, through: int) -> dict[str, float]:
    alerted = people.alerted <= through
    right = (alerted & people.failed).sum()
    return {
        "students": len(people),
        "alerted": alerted.sum(),
        "share": ratio(alerted.sum(), len(people)),
        "precision": ratio(right, alerted.sum()),
        "recall": ratio(right, people.failed.sum()),
    }
