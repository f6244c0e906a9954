"""The `earlybell` command. Each command imports what it needs, so that --help answers at once."""

import sys

import typer

from earlybell.cli import backup, evaluate, intake, listings, models, review, simulate, site
from earlybell.cli.process import prepare_process
from earlybell.errors import EarlybellError

app = typer.Typer(
    help="Early warning for schools and universities: learning events in, at-risk alerts out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Its tracebacks would show students' data.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
site.register(app)
intake.register(app)
for command in (
    *(listings.students, listings.alerts, listings.scores),
    *(models.train, evaluate.backtest, evaluate.compare, review.review, simulate.simulate),
    *(backup.backup, backup.restore),
):
    app.command()(command)
app.add_typer(models.app, name="models")


def main() -> None:
    prepare_process()
    try:
        app()
    except (EarlybellError, OSError) as error:
        is_of_a_file = isinstance(error, OSError) and error.filename
        why = f"{error.filename}: {error.strerror}." if is_of_a_file else error  # type: ignore[union-attr]
        print(f"Error: {why}", file=sys.stderr)
        sys.exit(1)
