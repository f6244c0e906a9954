"""Writes a comparison's metrics.csv and report.html."""

import math
from pathlib import Path
from typing import Any

from earlybell.evaluation.experiment import Comparison
from earlybell.evaluation.figures import MEASURES, PAPERS_RESULTS
from earlybell.evaluation.pages import BLUE, ORANGE, plot, svg, write_page
from earlybell.tables import write_csv

FIELDS = ("model", *MEASURES, "train_seconds", "test_seconds")
SCORE_FIELDS = ("rmse", "mae")


def metric_rows(comparison: Comparison) -> tuple[tuple[str, ...], list[dict[str, Any]]]:
    """The fields and rows of metrics.csv. A numeric target adds the errors in its score."""
    fields = FIELDS if math.isnan(comparison.target.scores[0]) else FIELDS + SCORE_FIELDS
    return fields, [{name: _rounded(row[name]) for name in fields} for row in comparison.metrics]


def write_comparison(comparison: Comparison, title: str, warnings: list[str], folder: Path) -> None:
    fields, rows = metric_rows(comparison)
    with (folder / "metrics.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv(file, fields, rows)
    axes, ranked = (
        plot("Mean over the folds", "", 3.4),
        sorted(rows, key=lambda row: row["accuracy"]),
    )
    names = [row["model"] for row in ranked]
    axes.plot([row["accuracy"] for row in ranked], names, "o", color=BLUE, label="Accuracy")
    axes.plot([row["roc_auc"] for row in ranked], names, "D", color=ORANGE, label="ROC-AUC")
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    write_page(
        folder / "report.html",
        "comparison.html",
        comparison=comparison,
        heading=title,
        warnings=warnings,
        fields=fields[1:],
        paper=PAPERS_RESULTS,
        plot=svg(axes),
    )


def _rounded(value: object) -> object:
    return (None if math.isnan(value) else round(value, 4)) if isinstance(value, float) else value
