"""rejected: list, retry and discard the input that was kept aside."""

from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import Data, Format, Formatted, Kafka, settings_from, store_in
from earlybell.cli.output import printable, say, show
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.store.engine.database import Database
    from earlybell.store.intake.rejections import KeptAside

app = typer.Typer(rich_markup_mode=None)
Ids = Annotated[
    list[str] | None, typer.Argument(metavar="[ID]...", help="From `earlybell rejected`.")
]


@app.callback(invoke_without_command=True)
def rejected(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List the input that could not be used, with its place and reason."""
    if context.invoked_subcommand:
        context.obj = data
        return
    from earlybell.days import Days
    from earlybell.store.intake.rejections import KeptAside

    database = store_in(data)
    days = Days(database.timezone())
    rows = (
        kept._asdict()
        | {
            "time": days.moment(int(kept.time)).isoformat(),
            "text": kept.text.decode(errors="backslashreplace"),
        }
        for kept in _chosen(database, None)
    )
    show(
        rows,
        KeptAside._fields,
        form,
        ("id", "source", "place", "reason"),
        "Nothing has been rejected.",
    )


@app.command()
def retry(
    context: typer.Context,
    ids: Ids = None,
    text: Annotated[
        str | None, typer.Option(help="The corrected event, as JSON, for one ID.")
    ] = None,
    data: Data = None,
    kafka: Kafka = None,
) -> None:
    """Try rejected input again: all of it, or the given ids. What still fails stays."""
    from earlybell.intake.retry import retry_rejected
    from earlybell.workspace import Workspace

    if text is not None and len(ids or ()) != 1:
        raise EarlybellError("--text corrects one rejection: give its id.")
    with Workspace(settings_from(data=data or context.obj, kafka=kafka)) as workspace:
        chosen = _chosen(workspace.database, ids)
        failures = retry_rejected(workspace, chosen, None if text is None else text.encode())
        for id_, reason in failures.items():
            say(printable(f"{id_} still fails: {reason}"))
        workspace.process_journal()
    print(f"{len(chosen) - len(failures):,} published, {len(failures):,} still rejected")


@app.command("discard")
def discard_command(
    context: typer.Context,
    ids: Ids = None,
    everything: Annotated[bool, typer.Option("--all", help="Every rejection.")] = False,
    data: Data = None,
) -> None:
    """Delete rejected input for good."""
    from earlybell.store.intake.rejections import discard

    if bool(ids) == everything:
        raise EarlybellError("Give either the ids to discard or --all.")
    database = store_in(data or context.obj)
    chosen = _chosen(database, ids)
    with database.writing() as connection:
        discard(connection, [kept.id for kept in chosen])
    print(f"{len(chosen):,} discarded")


def _chosen(database: "Database", ids: list[str] | None) -> list["KeptAside"]:
    from earlybell.store.intake.rejections import chosen_rejections

    with database.reading() as connection:
        return chosen_rejections(connection, ids or ())
