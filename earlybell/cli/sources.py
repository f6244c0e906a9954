"""sources: who may post events."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import Data, Format, Formatted, connected, split_commas, store_in
from earlybell.cli.output import printable, say, show
from earlybell.cli.privacy import KEEP_ERASURES
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from earlybell.store.intake.sources import Source

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, typer.Argument(metavar="NAME", help="Such as moodle.")]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        metavar="RIGHT",
        help="alias: to join ids. void: to cancel other sources' events. roles: to overrule a "
        "roster on who is staff. none. May be repeated.",
    ),
]
HeldTo = Annotated[
    list[str] | None,
    typer.Option("--course", metavar="ID", help="Take only this course's events. May be repeated."),
]


@app.callback(invoke_without_command=True)
def sources(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List, add, change and revoke the platforms that may post events."""
    context.obj = data
    if not context.invoked_subcommand:
        list_sources(context, form, data)


@app.command("list")
def list_sources(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List the sources. Their tokens are not kept, so they cannot be shown."""
    from earlybell.days import Days
    from earlybell.store.intake.sources import Source, all_sources
    from earlybell.store.people.unconfirmed import waiting_for_confirmation

    database = store_in(data or context.obj)
    days = Days(database.timezone())
    with database.reading() as connection:
        _, held = waiting_for_confirmation(connection)
        rows = [
            each._asdict() | {"unconfirmed": each.name in held} for each in all_sources(connection)
        ]
    for row in rows:
        for name in "created", "revoked":
            row[name] = row[name] and days.moment(int(row[name])).isoformat()
    fields = *Source._fields, "unconfirmed"
    show(rows, fields, form, if_empty="There are no sources. Run `earlybell sources add`.")


@app.command()
def add(
    context: typer.Context,
    name: Name,
    prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="Put this before its ids of people and courses.")
    ] = "",
    allow: Allow = None,
    course: HeldTo = None,
    data: Data = None,
) -> None:
    """Add a source, and print its token."""
    from earlybell.intake.sources import change_source, check_name, new_source

    check_name(name)  # Before a store is made for it.
    with connected(data or context.obj, create=True) as connection:
        token = new_source(connection, name, prefix, time.time())
        source = change_source(connection, name, _listed(allow), _listed(course))
        description = _describe(connection, source)
    print(token)
    say(description)
    say("Keep this token: it is not shown again. It is the password, or the bearer token.")


@app.command()
def change(
    context: typer.Context,
    name: Name,
    allow: Allow = None,
    course: HeldTo = None,
    any_course: Annotated[bool, typer.Option("--any-course", help="Lift that limit.")] = False,
    data: Data = None,
) -> None:
    """Replace a source's rights, or the courses that it is limited to. Its token stays."""
    from earlybell.intake.sources import change_source

    if not (allow or course or any_course) or (course and any_course):
        raise EarlybellError("Give --allow, or one of --course and --any-course.")
    with connected(data or context.obj) as connection:
        courses = () if any_course else _listed(course)
        source = change_source(connection, name, _listed(allow), courses)
        say(_describe(connection, source))


@app.command()
def revoke(context: typer.Context, name: Name, data: Data = None) -> None:
    """Stop accepting a source's token. Its past events stay."""
    from earlybell.store.intake.sources import revoke_source

    with connected(data or context.obj) as connection:
        revoke_source(connection, name, time.time())
    say(f"{name} is revoked.")
    say(KEEP_ERASURES.format("it"))


def _listed(given: list[str] | None) -> tuple[str, ...] | None:
    """An option that is given empty is an error, and does not lift a limit."""
    return (split_commas(given) or ("",)) if given else None


def _describe(connection: "Connection", source: "Source") -> str:
    from earlybell.intake.granted import Grantable
    from earlybell.intake.sources import describe_source

    return printable(describe_source(Grantable(connection), source))
