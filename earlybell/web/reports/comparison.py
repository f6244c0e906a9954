"""Writes a comparison's metrics.csv and report.html."""

import math
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

from earlybell.evaluation.experiment import Claim, Comparison
from earlybell.evaluation.figures import MEASURES, PAPERS_RESULTS
from earlybell.evaluation.model_names import in_a_sentence, plain_name
from earlybell.tables import write_csv
from earlybell.web.reports.estimates import Figure, figures_table, percent, signed
from earlybell.web.reports.standalone import standalone_page
from earlybell.web.table import Column

FIELDS = ("model", *MEASURES, "train_seconds", "test_seconds")
SCORE_FIELDS = ("rmse", "mae")
MODEL: Column[dict[str, Any]] = Column("model", "Model", lambda row: plain_name(row["model"]))
_HEADINGS = {
    **{"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"},
    **{"roc_auc": "ROC-AUC", "band": "Band accuracy", "rmse": "Score RMSE", "mae": "Score MAE"},
    **{"train_seconds": "Seconds to train", "test_seconds": "Seconds to score"},
}


def measure_figures(*keys: str) -> list[Figure[dict[str, Any]]]:
    return [Figure(key, _HEADINGS[key], itemgetter(key)) for key in keys]


def metric_rows(comparison: Comparison) -> tuple[tuple[str, ...], list[dict[str, Any]]]:
    """The fields and rows of metrics.csv. A numeric target adds the errors in its score."""
    fields = FIELDS if math.isnan(comparison.target.scores[0]) else FIELDS + SCORE_FIELDS
    return fields, [{name: _rounded(row[name]) for name in fields} for row in comparison.metrics]


def comparison_sentences(comparison: Comparison) -> Iterator[str]:
    best, *others = comparison.ranked()
    tied = sum(not row["gap"].sign for row in others)
    yield (
        f"The most accurate model was {in_a_sentence(best['model'])}, which was right for "
        f"{best['accuracy']:.1%} of the students; "
        + (
            f"{tied} of the other {len(others)} came too close to tell apart from it."
            if tied
            else "every other was clearly behind."
        )
    )
    yield from map(_claim_sentence, comparison.claims)


def write_comparison(comparison: Comparison, title: str, warnings: list[str], folder: Path) -> None:
    fields, rows = metric_rows(comparison)
    with (folder / "metrics.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv(file, fields, rows)
    figures = measure_figures(*fields[1:])
    figures.insert(1, Figure("gap", "Gap to the best", itemgetter("gap"), signed))
    paper = [
        dict(zip(FIELDS, (model, *own), strict=False))
        for model, own in sorted(PAPERS_RESULTS.items(), key=lambda each: -each[1][0])
    ]
    finding, *claims = comparison_sentences(comparison)
    page = standalone_page(
        "reports/comparison.html",
        comparison=comparison,
        heading=title,
        warnings=warnings,
        finding=finding,
        claims=claims,
        models=figures_table("models", "Models by accuracy", [MODEL], figures, comparison.ranked()),
        paper=figures_table("paper", "The paper's", [MODEL], measure_figures(*MEASURES), paper),
    )
    (folder / "report.html").write_text(page, "utf-8")


def _claim_sentence(claim: Claim) -> str:
    deep, other = in_a_sentence(claim.deep), in_a_sentence(claim.other)
    if math.isnan(claim.cut):
        found = f"cannot make fewer errors than {other}, which made none"
    else:
        made = f"{_change(claim.cut)} errors than" if round(claim.cut, 2) else "as many errors as"
        found = f"made {made} {other} (95% interval {_change(claim.high)} to {_change(claim.low)})"
    return f"The best deep model, {deep}, {found}, so the paper's 10-15% claim {claim.verdict}."


def _change(cut: float) -> str:
    return f"{percent(abs(cut))} {'more' if cut < 0 else 'fewer'}"


def _rounded(value: object) -> object:
    return (None if math.isnan(value) else round(value, 4)) if isinstance(value, float) else value
