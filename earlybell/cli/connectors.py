"""connectors: the Moodle and Canvas sites that earlybell asks for data."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import (
    Data,
    Format,
    Formatted,
    Kafka,
    connected,
    settings_from,
    split_commas,
    store_in,
)
from earlybell.cli.output import printable, progress, say, show
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.intake.connectors.syncing import Report
    from earlybell.producers.connectors.records import Findings

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, typer.Argument(metavar="NAME", help="As `earlybell connectors` lists it.")]
Chosen = Annotated[
    list[str] | None,
    typer.Option("--course", metavar="NUMBER", help="Read only this course. May be repeated."),
]
PastDays = Annotated[
    int | None,
    typer.Option(
        metavar="DAYS", help="Also read courses that ended within so many.  [default: 180]"
    ),
]
PassPercent = Annotated[
    float | None,
    typer.Option(metavar="PERCENT", help="The pass mark of finished courses that give none."),
]
EveryMinutes = Annotated[
    int | None,
    typer.Option(metavar="MINUTES", help="Between syncs; 0 for only on request.  [default: 60]"),
]
_FIELDS = (
    *("name", "platform", "address", "prefix", "courses", "past_days", "pass_percent"),
    *("every_minutes", "synced", "state"),
)
_ACCESS_SHOWN = 20


@app.callback(invoke_without_command=True)
def connectors(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """Read courses, rosters and coursework from Moodle or Canvas, given an address and a token."""
    context.obj = data
    if not context.invoked_subcommand:
        list_connectors(context, form, data)


@app.command("list")
def list_connectors(
    context: typer.Context, form: Formatted = Format.TABLE, data: Data = None
) -> None:
    """List the connectors, and the state of their syncs. Tokens are never shown."""
    from earlybell.days import Days
    from earlybell.intake.connectors.findings import problems_of
    from earlybell.store.intake.connectors import all_connectors

    database = store_in(data or context.obj)
    days, rows = Days(database.timezone()), []
    with database.reading() as connection:
        for each in all_connectors(connection):
            state = [f"Syncing: {each.done:,} of {each.total:,} courses."] * each.is_syncing
            state += problems_of(connection, each, days, time.time())
            synced = each.synced and days.moment(int(each.synced)).isoformat()
            row = {name: getattr(each, name) for name in _FIELDS[:-2]}
            rows.append(row | {"synced": synced, "state": " ".join(state)})
    in_table = "name", "platform", "address", "synced", "state"
    show(rows, _FIELDS, form, in_table, "There are no connectors. Run `earlybell connectors add`.")


@app.command()
def add(
    context: typer.Context,
    platform: Annotated[str, typer.Argument(metavar="PLATFORM", help="moodle or canvas.")],
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="https://moodle.example.edu")],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="[default: the platform]")
    ] = None,
    prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="Put this before its ids of people and courses.")
    ] = "",
    course: Chosen = None,
    past_days: PastDays = None,
    pass_percent: PassPercent = None,
    every_minutes: EveryMinutes = None,
    data: Data = None,
) -> None:
    """Test a connector, and add it. The token is asked for, or read from standard input."""
    from earlybell.intake.connectors import managing
    from earlybell.store.engine.database import Database
    from earlybell.store.intake.connectors import Connector

    settings, platform = settings_from(data=data or context.obj), platform.lower()
    choices = _given(course, past_days, pass_percent, every_minutes)
    given = Connector(name or platform, platform, address, prefix=prefix, **choices)  # type: ignore[arg-type]
    token, database = _token(), Database(settings.store)
    with database.reading() as connection:
        new = managing.checked_connector(connection, settings, given, token)
    found = managing.tried_before_adding(settings, new, time.time())
    with database.writing() as connection:
        managing.add_connector(connection, settings, given, token)
    say(f"{given.name} is added. `earlybell serve` syncs it, as does `earlybell connectors sync`.")
    _tell_findings(found)


@app.command()
def change(
    context: typer.Context,
    name: Name,
    new_token: Annotated[bool, typer.Option("--new-token", help="Ask for a new token.")] = False,
    course: Chosen = None,
    any_course: Annotated[bool, typer.Option("--any-course", help="Lift that limit.")] = False,
    past_days: PastDays = None,
    pass_percent: PassPercent = None,
    every_minutes: EveryMinutes = None,
    data: Data = None,
) -> None:
    """Change what a connector reads, how often, or its token. Its address stays."""
    from earlybell.intake.connectors.managing import alter_connector
    from earlybell.store.engine.database import Database

    settings = settings_from(data=data or context.obj)
    choices = _given(course, past_days, pass_percent, every_minutes)
    if any_course:
        choices["courses"] = ()
    if not (choices or new_token) or (course and any_course):
        raise EarlybellError("Give something to change, and not both --course and --any-course.")
    token = _token() if new_token else ""
    with Database(settings.store, create=False).writing() as connection:
        alter_connector(connection, settings, name, token, **choices)
    say(f"{name} is changed.")


@app.command()
def test(context: typer.Context, name: Name, data: Data = None) -> None:
    """Test the connection, and name each missing function or right."""
    from earlybell.intake.connectors.managing import check_connection
    from earlybell.store.engine.database import Database
    from earlybell.store.intake.connectors import connector_named

    settings = settings_from(data=data or context.obj)
    with Database(settings.store, create=False).reading() as connection:
        connector = connector_named(connection, name)
    _tell_findings(check_connection(settings, connector, time.time()))


@app.command()
def sync(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="With none, every connector.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--everything", help="Read every course again, changed or not.")
    ] = False,
    data: Data = None,
    kafka: Kafka = None,
) -> None:
    """Sync now. Without Kafka, return once the courses are scored."""
    from earlybell.intake.connectors.managing import request_sync
    from earlybell.intake.connectors.syncing import sync_connector
    from earlybell.store.intake.connectors import all_connectors
    from earlybell.workspace import Workspace

    is_whole = True
    with Workspace(settings_from(data=data or context.obj, kafka=kafka)) as workspace:
        with workspace.database.writing() as connection:
            if not (names := names or [each.name for each in all_connectors(connection)]):
                raise EarlybellError("There are no connectors. Run `earlybell connectors add`.")
            for name in names if everything else ():
                request_sync(connection, name, "everything")
        for name in names:
            try:
                with progress(f"Reading {name}") as advance:
                    if (report := sync_connector(workspace, name, advance)) is None:
                        raise EarlybellError("Another earlybell is syncing it now.")
            except EarlybellError as error:  # The other connectors still have their turn.
                say(f"Error: {printable(name)}: {error}")
                is_whole = False
            else:
                _tell(name, report)
                is_whole &= not report.failed
        with progress("Scoring") as advance:
            workspace.process_journal(advance)
    raise typer.Exit(0 if is_whole else 1)


@app.command()
def remove(context: typer.Context, name: Name, data: Data = None) -> None:
    """Stop syncing, and delete the token. What was read stays, as does tutors' access."""
    from earlybell.store.intake.connectors import remove_connector

    with connected(data or context.obj) as connection:
        remove_connector(connection, name)
    say(f"{name} is removed. Delete its token on the platform too.")


def _token() -> str:
    """Never an option, which others on the machine could read."""
    token: str = (
        typer.prompt("Token", hide_input=True) if sys.stdin.isatty() else sys.stdin.read(5000)
    )
    if not token.strip():
        raise EarlybellError("Give the token on standard input, or run this in a terminal.")
    return token


def _given(
    courses: list[str] | None, past_days: int | None, percent: float | None, minutes: int | None
) -> dict[str, object]:
    choices = {
        "courses": split_commas(courses) or None,
        "past_days": past_days,
        "pass_percent": percent,
        "every_minutes": minutes,
    }
    return {name: value for name, value in choices.items() if value is not None}


def _tell_findings(found: "Findings") -> None:
    print(printable(found.verdict))
    for line in found.faults + found.gaps:
        print(f"- {printable(line)}")
    if found.faults:
        raise typer.Exit(1)


def _tell(name: str, report: "Report") -> None:
    from earlybell.producers.chunks import a_few

    print(
        f"{name}: {report.courses:,} courses checked, {report.read:,} read, "
        f"{len(report.failed):,} failed; {report.events:,} events; {report.requests:,} requests."
    )
    for problem in dict.fromkeys(report.failed.values()):
        courses = [course for course, own in report.failed.items() if own == problem]
        say(printable(f"Not read: course {a_few(courses)}. {problem}"))
    for line in report.gaps + report.access[:_ACCESS_SHOWN]:
        say(printable(line))
    if more := len(report.access[_ACCESS_SHOWN:]):
        say(f"The access of {more:,} more people has changed.")
    if report.rejected:
        say(f"{report.rejected:,} rows were rejected: `earlybell rejected` lists them.")
