"""sources: who may post events."""

import re
import time
from typing import Annotated

import typer

from earlybell.cli.options import Data, Format, Formatted, settings_from
from earlybell.cli.output import say, show
from earlybell.cli.reading import checked_prefix
from earlybell.errors import EarlybellError

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, typer.Argument(metavar="NAME", help="Such as moodle.")]


@app.callback(invoke_without_command=True)
def sources(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List, add and revoke the platforms that may post events."""
    context.obj = data
    if not context.invoked_subcommand:
        list_sources(context, form, data)


@app.command("list")
def list_sources(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List the sources. Their tokens are not kept, so they cannot be shown."""
    from earlybell.days import Days
    from earlybell.store.database import Database
    from earlybell.store.sources import Source, all_sources

    database = Database(settings_from(data=data or context.obj).store, create=False)
    days = Days(database.timezone())
    with database.reading() as connection:
        rows = [each._asdict() for each in all_sources(connection)]
    for row in rows:
        for name in "created", "revoked":
            row[name] = row[name] and days.moment(int(row[name])).isoformat()
    show(rows, Source._fields, form, if_empty="There are no sources. Run `earlybell sources add`.")


@app.command()
def add(
    context: typer.Context,
    name: Name,
    prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="Put this before its ids of people and courses.")
    ] = "",
    data: Data = None,
) -> None:
    """Add a source, and print its token."""
    from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE, UNNAMED_SOURCE
    from earlybell.store.database import Database
    from earlybell.store.sources import add_source

    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise EarlybellError("A source's name is up to 64 letters, digits, dots and dashes.")
    if name in (CLOCK_SOURCE, FILE_SOURCE, UNNAMED_SOURCE):
        raise EarlybellError(f"earlybell uses the name {name} itself. Choose another.")
    with Database(settings_from(data=data or context.obj).store).writing() as connection:
        token = add_source(connection, name, checked_prefix(prefix), time.time())
    print(token)
    say("Keep this token: it is not shown again. It is the password, or the bearer token.")


@app.command()
def revoke(context: typer.Context, name: Name, data: Data = None) -> None:
    """Stop accepting a source's token. Its past events stay."""
    from earlybell.store.database import Database
    from earlybell.store.sources import revoke_source

    with Database(
        settings_from(data=data or context.obj).store, create=False
    ).writing() as connection:
        revoke_source(connection, name, time.time())
    say(f"{name} is revoked.")
