"""Writes a backtest's scores.csv, alerts.csv and report.html."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from earlybell.evaluation.backtest import Backtest
from earlybell.evaluation.figures import MEASURES
from earlybell.evaluation.findings import LEAST_GROUP, Findings
from earlybell.evaluation.pages import BLUE, GREY, ORANGE, plot, svg, write_page
from earlybell.tables import write_csv


def write_backtest(backtest: Backtest, findings: Findings | None, folder: Path) -> None:
    with (folder / "scores.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv(file, ("course", "student", "day", "model", "risk"), _scores(backtest))
    with (folder / "alerts.csv").open("w", encoding="utf-8", newline="") as file:
        alerts = (
            {"course": trial.course, "student": trial.students[row], "day": day}
            for trial in backtest.trials
            for row, day in trial.alerts
        )
        write_csv(file, ("course", "student", "day"), alerts)
    write_page(
        folder / "report.html",
        "backtest.html",
        backtest=backtest,
        card=backtest.blend.card,
        found=findings,
        plots=_plots(findings) if findings else {},
        median_warning=np.median(findings.warning_days)
        if findings and findings.warning_days
        else None,
        measures=MEASURES,
        least_group=LEAST_GROUP,
    )


def _scores(backtest: Backtest) -> Iterator[dict[str, Any]]:
    for trial in backtest.trials:
        for sitting in trial.sittings:
            for model, prediction in sitting.predictions.items():
                for row, risk in zip(sitting.rows.tolist(), prediction.risk.tolist(), strict=True):
                    yield {
                        "course": trial.course,
                        "student": trial.students[row],
                        "day": sitting.day,
                        "model": model,
                        "risk": round(risk, 8),
                    }


def _plots(found: Findings) -> dict[str, Markup]:
    plots, weekly, weeks = {}, found.weekly, found.weekly.day / 7
    for name, label, chance in (
        ("auc", "ROC-AUC", 0.5 + 0 * weeks),
        ("precision", "Average precision", weekly.rate),
    ):
        axes = plot("Week", label)
        axes.fill_between(
            weeks,
            weekly[f"{name}_low"],
            weekly[f"{name}_high"],
            color=BLUE,
            alpha=0.18,
            lw=0,
            label="95% interval",
        )
        axes.plot(weeks, weekly[name], color=BLUE, marker=".", label="earlybell")
        axes.plot(weeks, chance, color=GREY, linestyle="--", label="Chance")
        axes.legend(frameon=False)
        plots[name] = svg(axes)

    axes = plot("Risk given", "Share who failed or withdrew")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--")
    axes.plot(found.calibration.risk, found.calibration.rate, color=BLUE, marker="o")
    plots["calibration"] = svg(axes)

    axes, counts = plot("Week", "Students first alerted"), found.alerts_by_week
    right, wrong = counts.to_numpy().T
    axes.bar(counts.index, right, color=BLUE, label="Failed or withdrew")
    axes.bar(
        counts.index,
        wrong,
        bottom=right,
        color="white",
        edgecolor=ORANGE,
        hatch="////",
        label="Passed",
    )
    axes.legend(frameon=False)
    plots["volume"] = svg(axes)

    axes = plot("Days from alert to withdrawal", "Students")
    axes.hist(
        found.warning_days,
        bins=range(0, max(found.warning_days, default=0) + 15, 14),
        color=BLUE,
        rwidth=0.9,
    )
    plots["warning"] = svg(axes)
    return plots
