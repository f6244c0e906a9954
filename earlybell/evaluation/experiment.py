"""The paper's experiment on one table of students, cross-validated."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation, norm
from sklearn.model_selection import StratifiedKFold

from earlybell.errors import EarlybellError
from earlybell.evaluation.figures import class_figures, mean_figures, score_figures
from earlybell.evaluation.intervals import mean
from earlybell.evaluation.preparation import Preparation, table_patterns
from earlybell.models.inputs import BANDS, Examples, Prediction
from earlybell.models.interface import Model, pass_or_fail
from earlybell.models.lineup import GENERAL, NETWORKS, make_model
from earlybell.models.measures import timed

MOST_CLASSES = 10
LEAST_STUDENTS = 30
CLAIMED_CUT = 0.10
_RESAMPLES = 1000


@dataclass(frozen=True)
class Target:
    names: list[str]  # Of the classes. With two, the first is the one to find.
    classes: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Claim:
    """How far the best deep model cuts the error of another model."""

    deep: str
    other: str
    cut: float  # NaN if the other made no error.
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return (
            "holds"
            if self.low >= CLAIMED_CUT
            else "does not hold"
            if self.high < CLAIMED_CUT
            else "is not shown"
        )


@dataclass
class Comparison:
    target: Target
    folds: int
    metrics: list[dict[str, Any]]
    claims: list[Claim]
    wrong: dict[str, np.ndarray]  # Whom each model put in the wrong class.

    def ranked(self) -> list[dict[str, Any]]:
        """The metrics, the most accurate first. The others have their `gap` to its accuracy."""
        best, *others = sorted(self.metrics, key=lambda row: -row["accuracy"])
        errors, people = (
            self.wrong[best["model"]].astype(float),
            np.arange(len(self.target.classes)),
        )
        gaps = [row | {"gap": mean(errors - self.wrong[row["model"]], people)} for row in others]
        return [best | {"gap": None}, *gaps]


def target_of(
    column: "pd.Series[float] | pd.Series[str]", pass_mark: float | None, folds: int
) -> Target:
    """A number is cut at the pass mark or, with none, into three bands of about equal size."""
    is_number, scores = pd.api.types.is_numeric_dtype(column), np.full(len(column), math.nan)
    if len(column) < LEAST_STUDENTS:
        raise EarlybellError(
            f"{len(column)} rows have a {column.name}. A comparison needs {LEAST_STUDENTS}."
        )
    if pass_mark is not None and not is_number:
        raise EarlybellError(f"--pass-mark needs numbers, and {column.name} holds text.")
    if pass_mark is not None:
        scores = column.to_numpy(float)
        target = Target(
            [f"under {pass_mark:g}", f"{pass_mark:g} or more"],
            (scores >= pass_mark).astype(int),
            scores,
        )
    elif is_number and column.nunique() > MOST_CLASSES:
        scores = column.to_numpy(float)
        target = Target(
            list(BANDS), np.quantile(scores, [1 / 3, 2 / 3]).searchsorted(scores), scores
        )
    elif column.nunique() > MOST_CLASSES:
        raise EarlybellError(
            f"{column.name} has {column.nunique()} different texts: too many to be classes."
        )
    else:
        names = column.value_counts().sort_index().sort_values(kind="stable").index  # Rarest first.
        target = Target(
            [f"{name:g}" if is_number else name for name in names],
            names.get_indexer(pd.Index(column)),
            scores,
        )
    counts = dict(
        zip(
            target.names,
            np.bincount(target.classes, minlength=len(target.names)).tolist(),
            strict=True,
        )
    )
    if len(counts) < 2 or min(counts.values()) < folds:
        found = ", ".join(f"{count} {name}" for name, count in counts.items())
        raise EarlybellError(
            f"{column.name} has {found}. It needs two classes, and {folds} students in each."
        )
    return target


def compare(
    table: pd.DataFrame,
    target: Target,
    sequence: Sequence[str],
    folds: int,
    effort: float = 1.0,
    advance: Callable[[float], None] = lambda share: None,
) -> Comparison:
    parts: dict[str, list[dict[str, float]]] = {name: [] for name in GENERAL}
    wrong = {name: np.zeros(len(table), bool) for name in GENERAL}
    splits = StratifiedKFold(folds, shuffle=True, random_state=0).split(table, target.classes)
    for taught, tested in splits:
        preparation = Preparation(table.iloc[taught], target.classes[taught], sequence)
        inputs, unseen = (
            preparation.inputs(table.iloc[taught]),
            preparation.inputs(table.iloc[tested]),
        )
        examples = Examples(
            inputs,
            target.classes[taught],
            len(target.names),
            target.scores[taught],
            table_patterns,
            taught,
        )
        for name in GENERAL:
            model = make_model(name, effort * 2, deadline_channel=-1)
            train_seconds = timed(model.fit, examples)[1]
            said, test_seconds = timed(model.predict, unseen)
            said = _with_the_scores_verdict(said, model, examples)
            figures = class_figures(target.classes[tested], said.classes)
            figures |= {"train_seconds": train_seconds, "test_seconds": test_seconds}
            parts[name].append(figures | score_figures(target.scores[tested], said.scores))
            wrong[name][tested] = said.classes.argmax(1) != target.classes[tested]
            advance(sum(map(len, parts.values())) / (folds * len(GENERAL)))

    def best(names: Sequence[str]) -> str:
        return min(names, key=lambda name: wrong[name].mean())

    others = dict.fromkeys(
        [best(["decision_tree", "svm"]), best([name for name in GENERAL if name not in NETWORKS])]
    )
    claims = [_claim(best(NETWORKS), other, wrong) for other in others]
    metrics = [{"model": name, **mean_figures(own)} for name, own in parts.items()]
    return Comparison(target, folds, metrics, claims, wrong)


def _with_the_scores_verdict(said: Prediction, model: Model, taught: Examples) -> Prediction:
    """With a pass mark, the predicted score is a second opinion on the class."""
    if taught.class_count != 2 or np.isnan(said.scores).any():
        return said
    cut = (taught.scores[taught.failed].max() + taught.scores[~taught.failed].min()) / 2
    spread = median_abs_deviation(
        model.predict(taught.inputs).scores - taught.scores, scale="normal"
    )
    fails = norm.cdf(cut, said.scores, spread + 1e-9)
    return said._replace(classes=pass_or_fail((said.risk + fails) / 2).classes)


def _claim(deep: str, other: str, wrong: dict[str, np.ndarray]) -> Claim:
    """The interval resamples the students, keeping each one's two answers together."""
    kinds = np.bincount(2 * wrong[deep] + wrong[other], minlength=4)
    drawn = np.random.default_rng(0).multinomial(kinds.sum(), kinds / kinds.sum(), _RESAMPLES)
    counts = np.vstack([kinds, drawn])
    cuts = (counts[:, 1] - counts[:, 2]) / np.maximum(counts[:, 1] + counts[:, 3], 1)
    return Claim(
        deep,
        other,
        cuts[0] if wrong[other].any() else math.nan,
        *np.quantile(cuts[1:], [0.025, 0.975]),
    )
