"""Writes a backtest's scores.csv, alerts.csv and report.html."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

from earlybell.evaluation.backtest import ALERT_FIELDS, SCORE_FIELDS, SERVED, Backtest
from earlybell.evaluation.backtest_findings import BacktestFindings
from earlybell.evaluation.model_names import in_a_sentence, is_ours, plain_name
from earlybell.tables import write_csv
from earlybell.web.reports.comparison import MODEL, measure_figures
from earlybell.web.reports.estimates import Figure, decimals, figures_table, signed, with_interval
from earlybell.web.reports.findings import alert_sentences, findings_values
from earlybell.web.reports.standalone import standalone_page


def backtest_sentence(found: BacktestFindings | None) -> str:
    if not found:
        return "No test course has its final results, so there is nothing to judge by."
    alerts = alert_sentences(found.served, _early(found)) if found.served else ()
    return " ".join([*alerts, *_ranking_sentences(found)])


def write_backtest(backtest: Backtest, found: BacktestFindings | None, folder: Path) -> None:
    for name, fields, rows in (
        ("scores.csv", SCORE_FIELDS, backtest.scores()),
        ("alerts.csv", ALERT_FIELDS, backtest.alerts()),
    ):
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            write_csv(file, fields, rows)
    page = standalone_page(
        "reports/backtest.html",
        backtest=backtest,
        card=backtest.blend.card,
        tested=found,
        finding=backtest_sentence(found),
        plain_name=plain_name,
        **(_model_tables(found) if found else {}),
        **(findings_values(found.served, _early(found)) if found and found.served else {}),
    )
    (folder / "report.html").write_text(page, "utf-8")


def _early(found: BacktestFindings) -> str:
    return f"by day {found.days[-1]}"


def _ranking_sentences(found: BacktestFindings) -> Iterator[str]:
    others = [row for row in found.models if row["gap"]]
    if not others:
        yield "All the students who were scored ended alike, so the ranking cannot be judged."
        return
    (served,) = (row for row in found.models if row["model"] == SERVED)
    yield f"The risk had a mean ROC-AUC of {with_interval(served['interval'], decimals)}."
    own = [row for row in others if not is_ours(row["model"])]
    for row in own or others[:1]:
        name = in_a_sentence(row["model"])
        verdict = {1: "better", 0: "no clear difference", -1: "worse"}[row["gap"].sign]
        yield (
            f"{f'Your model {name}' if own else f'The best other model, {name},'} had "
            f"{decimals(row['roc_auc'])}: {verdict}, with a gap of "
            f"{with_interval(row['gap'], signed)}."
        )


def _model_tables(found: BacktestFindings) -> dict[str, Any]:
    def on(at: int) -> Callable[[dict[str, Any]], float]:
        return lambda row: row["by_day"][at]

    ranking: list[Figure[dict[str, Any]]] = [
        Figure("roc_auc", "Mean ROC-AUC", itemgetter("interval")),
        Figure("gap", "Gap to earlybell's risk", itemgetter("gap"), signed),
        *(Figure(f"day_{day}", f"Day {day}", on(at)) for at, day in enumerate(found.days)),
    ]
    measures = measure_figures(
        "accuracy", "precision", "recall", "f1", "band", "rmse", "train_seconds", "test_seconds"
    )
    return {
        "ranking": figures_table("ranking", "Models by ROC-AUC", [MODEL], ranking, found.models),
        "measures": figures_table("measures", "Other measures", [MODEL], measures, found.models),
    }
