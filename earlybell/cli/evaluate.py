"""backtest and compare."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from earlybell.cli.file_options import Reading, reads_files
from earlybell.cli.files import Files, fail_if_unread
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
    from earlybell.evaluation.backtest_report import write_backtest
    from earlybell.evaluation.findings import judge
    from earlybell.intake.files import ingest_paths
    from earlybell.workspace import Workspace

    taught, tested = split_commas(train), split_commas(test)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="earlybell-backtest-") as scratch:
        settings = settings_from(data=data).embedded().model_copy(update={"data": Path(scratch)})
        with Workspace(settings) as workspace:
            with progress("Reading") as advance:
                options = reading.options(settings, tuple(dict.fromkeys(taught + tested)))
                receipt = ingest_paths(
                    workspace, paths, options, lambda chunk: advance(chunk.progress)
                )
            fail_if_unread(receipt)
            with progress("Training and replaying") as advance:
                chosen = [int(day) for day in split_commas([days or ""])]
                result = run_backtest(workspace, taught, tested, chosen, advance)
            result.warnings += receipt.notes
            if receipt.rejected:
                result.warnings.append(
                    f"{receipt.rejected:,} lines could not be read. `earlybell convert` says why."
                )
            found = judge(result)
            write_backtest(result, found, out)
    for warning in result.warnings:
        say(printable(f"Warning: {warning}"))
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
            print(
                f"{period}: alerted {own['share']:.1%} of {own['students']} students, "
                f"precision {own['precision']:.3f}, recall {own['recall']:.3f}."
            )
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
    from earlybell.evaluation.experiment_report import metric_rows, write_comparison
    from earlybell.evaluation.student_table import read_student_table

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
    fields, rows = metric_rows(comparison)
    show(rows, fields, Format.TABLE)
    for claim in comparison.claims:
        print(
            f"{claim.deep} against {claim.other}: the error is cut by {claim.cut:.0%} "
            f"(95% interval {claim.low:.0%} to {claim.high:.0%}), "
            f"so the paper's 10-15% claim {claim.verdict}."
        )
    say(f"The report is {out / 'report.html'}.")
