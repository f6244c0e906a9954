"""Judges a backtest's scores and alerts against what became of the students."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from earlybell.evaluation.backtest import Backtest, Trial
from earlybell.evaluation.figures import (
    average_precision,
    class_figures,
    mean_figures,
    ratio,
    score_figures,
)
from earlybell.models.inputs import BANDS
from earlybell.models.interface import pass_or_fail
from earlybell.models.measures import roc_auc
from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.runs import FOREVER
from earlybell.training.outcomes import UNKNOWN

RESAMPLES = 200
LEAST_GROUP = 10
MOST_GROUPS = 20


@dataclass(frozen=True)
class Findings:
    weekly: pd.DataFrame  # A row for each week.
    models: list[dict[str, Any]]
    calibration: pd.DataFrame
    mean_risk: float
    failure_rate: float
    alerts: dict[str, dict[str, float]]  # By period.
    alerts_by_week: pd.DataFrame
    warning_days: list[int]
    groups: list[dict[str, Any]]
    hidden_groups: int
    days: list[int]


def judge(backtest: Backtest) -> Findings | None:
    """None if no test course has its outcomes."""
    trials = [trial for trial in backtest.trials if trial.outcomes.is_finished and trial.sittings]
    if not trials:
        return None
    days = sorted({sitting.day for trial in trials for sitting in trial.sittings})
    scores = pd.concat([_scores(trial, days) for trial in trials], ignore_index=True)
    people = pd.concat([_people(trial) for trial in trials], ignore_index=True)
    chosen = scores[scores.day.isin(days)]
    bins = chosen.groupby(np.minimum(chosen.risk.to_numpy() * 10 // 1, 9))
    calibration = bins.agg(
        risk=("risk", "mean"), rate=("failed", "mean"), students=("row", "nunique")
    )
    alerted = people.dropna(subset="alerted")
    warned = alerted[alerted.alerted <= alerted.withdrew].dropna(subset="withdrew")
    groups, hidden = _groups(trials, people, chosen, days[-1])
    return Findings(
        weekly=_weekly(scores[(scores.day % 7 == 0) & (scores.day > 0) | scores.day.isin(days)]),
        models=_models(backtest, trials, days),
        calibration=calibration[calibration.students >= LEAST_GROUP],
        mean_risk=chosen.risk.mean(),
        failure_rate=chosen.failed.mean(),
        alerts={
            f"To day {days[-1]}": _alert_figures(people, days[-1]),
            "Whole course": _alert_figures(people, FOREVER),
        },
        alerts_by_week=pd.crosstab(alerted.alerted // 7 + 1, alerted.failed).reindex(
            columns=[True, False], fill_value=0
        ),
        warning_days=(warned.withdrew - warned.alerted).astype(int).tolist(),
        groups=groups,
        hidden_groups=hidden,
        days=days,
    )


def _scores(trial: Trial, days: list[int]) -> pd.DataFrame:
    """The served score of each student who was enrolled on a weekly or a chosen day."""
    kept = [day for day in trial.closes if day % 7 == 0 or day in days]
    scores = np.concatenate([trial.closes[day] for day in kept])
    bands = trial.outcomes.bands[scores["row"]]
    frame = {
        "course": trial.course,
        "row": scores["row"],
        "risk": scores["risk"].astype(float),
        "failed": bands == 0,
    }
    frame["day"] = np.repeat(kept, [len(trial.closes[day]) for day in kept])
    return pd.DataFrame(frame).take((bands != UNKNOWN).nonzero()[0])


def _people(trial: Trial) -> pd.DataFrame:
    """Everyone with a result who was enrolled on some day of the course."""
    outcomes = trial.outcomes
    rows = np.unique(np.concatenate([scores["row"] for scores in trial.closes.values()]))
    rows = rows[outcomes.bands[rows] != UNKNOWN]
    first_alerts = dict(reversed(trial.alerts))
    return pd.DataFrame(
        {
            "course": trial.course,
            "row": rows,
            "failed": outcomes.bands[rows] == 0,
            "withdrew": np.where(
                outcomes.withdrew[rows] < FOREVER,
                outcomes.withdrew[rows] - outcomes.start,
                math.nan,
            ),
            "alerted": [float(first_alerts.get(row, math.nan)) for row in rows.tolist()],
        }
    )


def _weekly(scores: pd.DataFrame) -> pd.DataFrame:
    measures: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
        "auc": roc_auc,
        "precision": average_precision,
    }
    random, weeks = np.random.default_rng(0), []
    for day, own in scores.groupby("day"):
        failed, risk = own.failed.to_numpy(), own.risk.to_numpy()
        week = {"day": day, "students": len(own), "rate": failed.mean()}
        samples = random.integers(len(own), size=(RESAMPLES, len(own)))
        for name, measure in measures.items():
            resampled = pd.Series([measure(failed[rows], risk[rows]) for rows in samples])
            week |= {
                name: measure(failed, risk),
                f"{name}_low": resampled.quantile(0.025),
                f"{name}_high": resampled.quantile(0.975),
            }
        weeks.append(week)
    return pd.DataFrame(weeks)


def _models(backtest: Backtest, trials: list[Trial], days: list[int]) -> list[dict[str, Any]]:
    """The paper's table. Each figure is worked out within a course and day, then averaged."""
    parts: dict[str, list[tuple[int, dict[str, float]]]] = {}
    for trial in trials:
        for sitting in trial.sittings:
            bands, scores = trial.outcomes.bands[sitting.rows], trial.outcomes.scores[sitting.rows]
            known = bands != UNKNOWN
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
    return [
        {
            "model": name,
            **mean_figures([figures for _, figures in own]),
            "by_day": [
                pd.Series([figures["roc_auc"] for on, figures in own if on == day]).mean()
                for day in days
            ],
            "train_seconds": backtest.train_seconds.get(name, math.nan),
            "test_seconds": backtest.test_seconds.get(name, math.nan),
        }
        for name, own in parts.items()
    ]


def _alert_figures(people: pd.DataFrame, through: int) -> dict[str, float]:
    alerted = people.alerted <= through
    right = (alerted & people.failed).sum()
    return {
        "students": len(people),
        "alerted": alerted.sum(),
        "share": ratio(alerted.sum(), len(people)),
        "precision": ratio(right, alerted.sum()),
        "recall": ratio(right, people.failed.sum()),
        "chance": people.failed.mean(),
    }


def _groups(
    trials: list[Trial], people: pd.DataFrame, scores: pd.DataFrame, through: int
) -> tuple[list[dict[str, Any]], int]:
    """The fairness audit, by each attribute that the enrolments came with."""
    attributes = pd.concat([_attributes(trial) for trial in trials])
    groups, hidden = [], 0
    for attribute, given in attributes.groupby("attribute"):
        if given.value.nunique() > MOST_GROUPS:
            numbers = pd.to_numeric(given.value, errors="coerce")
            if numbers.isna().any():
                continue
            given = given.assign(value=pd.qcut(numbers, 4, duplicates="drop").astype(str))
        for value, members in given.groupby("value"):
            own, own_scores = people.merge(members), scores.merge(members)
            if len(own) < LEAST_GROUP:
                hidden += len(own) > 0
                continue
            figures = _alert_figures(own, through) | {
                "risk": own_scores.risk.mean(),
                "rate": own_scores.failed.mean(),
            }
            groups.append({"attribute": attribute, "group": value, **figures})
    return groups, hidden


def _attributes(trial: Trial) -> pd.DataFrame:
    history = trial.outcomes.history
    found, labels = (
        history.facts.of(Kind.ATTRIBUTE, 0, math.inf),
        np.array(history.labels.names, object),
    )
    columns = {
        "course": trial.course,
        "row": found.rows,
        "attribute": labels[found.items],
        "value": labels[found.values.astype(int)],
    }
    return pd.DataFrame(columns).drop_duplicates(["row", "attribute"], keep="last")
