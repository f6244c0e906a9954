"""backtest and compare."""

import math
from pathlib import Path
from typing import Annotated

import typer

from earlybell.cli.file_options import Reading, reads_files
from earlybell.cli.files import Files
from earlybell.cli.options import Data, Format, settings_from, split_commas
from earlybell.cli.output import printable, progress, say, show
from earlybell.errors import EarlybellError

Out = Annotated[
    Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write the results.")
]


@reads_files
def backtest(
    reading: Reading,
    paths: Files,
    test: Annotated[list[str], typer.Option(metavar="C", help="The courses to replay and judge.")],
    out: Out,
    train: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="The courses to train on.  [default: judge the starter model]"
        ),
    ] = None,
    days: Annotated[
        str | None,
        typer.Option(
            metavar="14,28", help="Days from the start to judge at.  [default: 14,28,56,112]"
        ),
    ] = None,
    data: Data = None,
) -> None:
    """Replay finished courses and report how well their scores and alerts would have done.

    It works in a scratch folder: nothing is sent, and the data folder is not touched.
    """
    if not all(day.isdecimal() for day in split_commas([days or ""])):
        raise EarlybellError(f"--days takes whole numbers from 0, such as 14,28; not {days}.")
    from earlybell.evaluation.backtest import run_backtest
    from earlybell.evaluation.backtest_findings import judge_backtest
    from earlybell.web.reports.backtest import backtest_sentence, write_backtest

    taught, tested, settings = split_commas(train), split_commas(test), settings_from(data=data)
    options = reading.options(settings, tuple(dict.fromkeys(taught + tested)))
    chosen = [int(day) for day in split_commas([days or ""])]
    out.mkdir(parents=True, exist_ok=True)
    with progress("Reading, training and replaying") as advance:
        result = run_backtest(settings, paths, options, taught, tested, chosen, advance=advance)
    found = judge_backtest(result)
    write_backtest(result, found, out)
    for warning in result.warnings:
        say(printable(f"Warning: {warning}"))
    print(backtest_sentence(found))
    if found:
        fields = "model", *(f"day {day}" for day in found.days), "mean"
        aucs = [
            (row["model"], *(f"{auc:.3f}" for auc in (*row["by_day"], row["roc_auc"])))
            for row in found.models
        ]
        print("ROC-AUC for failing or withdrawing, among students still enrolled:")
        show((dict(zip(fields, row, strict=True)) for row in aucs), fields, Format.TABLE)
        print(f"Mean risk {found.mean_risk:.3f}, true rate {found.failure_rate:.3f}.")
        for period, own in found.alerts.items():
            known = [name for name in ("precision", "recall") if not math.isnan(own[name])]
            figures = "".join(f", {name} {own[name]:.3f}" for name in known)
            print(f"{period}: alerted {own['share']:.1%} of {own['students']} students{figures}.")
    say(f"The report is {out / 'report.html'}.")


def compare(
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="CSV or XLSX, with a row for each student.")
    ],
    target: Annotated[
        str, typer.Option(metavar="COL", help="The column to predict: classes, or a number.")
    ],
    out: Out,
    pass_mark: Annotated[
        float | None, typer.Option(help="Cut a numeric target: this much passes.")
    ] = None,
    sequence: Annotated[
        list[str] | None, typer.Option(metavar="G1,G2", help="Columns that form a sequence.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Columns to leave out.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, max=20, help="For cross-validation.")] = 5,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help="The decimal mark, . or ,")
    ] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The table's encoding.")] = "utf-8",
    data: Data = None,
) -> None:
    """Run the paper's experiment on one table of students: every model, cross-validated."""
    from earlybell.evaluation import experiment
    from earlybell.evaluation.student_table import read_student_table
    from earlybell.web.reports.comparison import comparison_sentences, metric_rows, write_comparison

    settings = settings_from(data=data)
    codec = Reading(decimal=decimal, encoding=encoding).options(settings).encoding
    students = read_student_table(
        table, target, split_commas(sequence), split_commas(ignore), codec, decimal
    )
    wanted = experiment.target_of(students.target, pass_mark, folds)
    for warning in students.warnings:
        say(printable(f"Warning: {warning}"))
    out.mkdir(parents=True, exist_ok=True)
    with progress("Cross-validating") as advance:
        comparison = experiment.compare(
            students.features, wanted, students.sequence, folds, settings.training_effort, advance
        )
    write_comparison(comparison, f"Predicting {target} in {table.name}", students.warnings, out)
    print("\n".join(comparison_sentences(comparison)))
    fields, rows = metric_rows(comparison)
    show(sorted(rows, key=lambda row: -row["accuracy"]), fields, Format.TABLE)
    say(f"The report is {out / 'report.html'}.")
