"""accounts: who may sign in, and whom they see."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import Data, Format, Formatted, connected, settings_from
from earlybell.cli.output import printable, say, show
from earlybell.cli.privacy import KEEP_ERASURES
from earlybell.errors import EarlybellError
from earlybell.units import KINDS

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from earlybell.intake.by_hand import Asked
    from earlybell.settings import Settings

app = typer.Typer(rich_markup_mode=None)
Login = Annotated[str, typer.Argument(metavar="LOGIN", help="Their e-mail, as the roster has it.")]
Taught = Annotated[
    list[str] | None, typer.Option("--course", metavar="ID", help="May be repeated.")
]
Tutees = Annotated[
    list[str] | None, typer.Option("--tutee", metavar="STUDENT", help="May be repeated.")
]
Departments = Annotated[
    list[str] | None, typer.Option("--department", metavar="NAME", help="Or a faculty or school.")
]
Programmes = Annotated[
    list[str] | None, typer.Option("--programme", metavar="NAME", help="May be repeated.")
]
Years = Annotated[
    list[str] | None,
    typer.Option(
        "--year", metavar="YEAR", help="With --department or --programme, that year of it."
    ),
]
Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="NAME", help="With --course, that group of it and no more."),
]


@app.callback(invoke_without_command=True)
def accounts(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List everyone who has access, and manage tutors and administrators."""
    context.obj = data
    if context.invoked_subcommand:
        return
    from earlybell.intake.granted import ACCOUNT_FIELDS, list_access

    with connected(data or context.obj, read_only=True) as connection:
        rows = list_access(connection)
    show(rows, ACCOUNT_FIELDS, form, if_empty="Nobody has access yet. Use `accounts add`.")


@app.command("show")
def show_grants(
    context: typer.Context, login: Login, form: Formatted = Format.TABLE, data: Data = None
) -> None:
    """List the courses, students and units that one tutor sees, and where each came from."""
    from earlybell.intake.granted import GRANT_FIELDS, list_grants

    with connected(data or context.obj, read_only=True) as connection:
        rows = list_grants(connection, _tutor(connection, login))
    show(rows, GRANT_FIELDS, form, if_empty="They have no course or student of their own.")


@app.command("units")
def show_units(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List the departments, programmes, years and groups, and who has each."""
    from earlybell.intake.granted import UNIT_FIELDS, list_units

    with connected(data or context.obj, read_only=True) as connection:
        rows = list_units(connection)
    show(rows, UNIT_FIELDS, form, if_empty="No roster has named one yet.")


@app.command()
def changes(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List the changes that files have made to access, newest first."""
    from earlybell.intake.access_changes import CHANGE_FIELDS, list_changes

    with connected(data or context.obj, read_only=True) as connection:
        rows = list_changes(connection)
    show(rows, CHANGE_FIELDS, form, if_empty="No file has changed anyone's access.")


@app.command()
def add(
    context: typer.Context,
    login: Login,
    name: Annotated[str | None, typer.Option(help="As colleagues and students know them.")] = None,
    admin: Annotated[bool | None, typer.Option(help="An administrator sees everyone.")] = None,
    course: Taught = None,
    tutee: Tutees = None,
    department: Departments = None,
    programme: Programmes = None,
    year: Years = None,
    group: Groups = None,
    ahead: Annotated[
        bool, typer.Option("--ahead", help="Grant ids of which nothing has been ingested yet.")
    ] = False,
    data: Data = None,
) -> None:
    """Make or change an account. For a new one, print a link that sets its password."""
    from earlybell.intake.by_hand import UnknownError, grant_asked
    from earlybell.store.people.accounts import account, add_account, login_of

    asked = _asked(course, tutee, department, programme, year, group)
    with connected(data or context.obj, create=True) as connection:
        before = account(connection, login_of(login))
        tutor = add_account(connection, login, name, admin)
        try:
            notes = grant_asked(connection, tutor, asked, ahead)
        except UnknownError as unknown:
            raise EarlybellError(
                printable(f"{unknown} ")
                + "Check the spelling, or add --ahead to grant what is yet to be ingested."
            ) from None
    for note in notes:
        say(printable(note))
    if before and before.disabled and before.admin and admin is None:
        say(f"{tutor} is an administrator again. --no-admin ends that.")
    if (before and (before.password or not before.disabled)) or settings_from().oidc_issuer:
        say(f"Saved {tutor}.")
    else:
        invite(context, tutor, data)


@app.command()
def invite(context: typer.Context, login: Login, data: Data = None) -> None:
    """Print a one-time link that sets a password, for a new tutor or one who has lost theirs."""
    from earlybell.store.people.credentials import LINK_DAYS
    from earlybell.store.people.invitations import invite_tutor

    with connected(data or context.obj) as connection:
        tutor = _enabled(connection, login)
        path = invite_tutor(connection, tutor, time.time())
        address = site_address(connection, settings_from())
    say(f"Give {tutor} this link. It works once, within {LINK_DAYS} days.")
    print(address + path)


def site_address(connection: "Connection", settings: "Settings") -> str:
    """Where the pages were last served, unless the settings say where they are."""
    from earlybell.store.engine.database import read_meta

    last_served = read_meta(connection, "site address")
    if last_served and not {"site_url", "host", "port"} & settings.model_fields_set:
        return last_served
    return settings.address(settings.host, settings.port)


@app.command()
def token(
    context: typer.Context,
    login: Login,
    label: Annotated[str, typer.Option(help="What it is for.")] = "Made by the operator",
    data: Data = None,
) -> None:
    """Print a new personal token for the API. It is not shown again."""
    from earlybell.days import DAY_SECONDS
    from earlybell.store.people.credentials import TOKEN_DAYS, Kind, issue

    with connected(data or context.obj) as connection:
        tutor = _enabled(connection, login)
        secret = issue(connection, Kind.TOKEN, tutor, time.time(), TOKEN_DAYS * DAY_SECONDS, label)
    print(secret)


@app.command()
def withdraw(
    context: typer.Context,
    login: Login,
    course: Taught = None,
    tutee: Tutees = None,
    department: Departments = None,
    programme: Programmes = None,
    year: Years = None,
    group: Groups = None,
    data: Data = None,
) -> None:
    """Take courses, students, departments, programmes, years or groups from a tutor."""
    from earlybell.intake.by_hand import withdraw_asked
    from earlybell.store.people.accounts import login_of

    asked = _asked(course, tutee, department, programme, year, group)
    with connected(data or context.obj) as connection:
        taken = withdraw_asked(connection, login_of(login), asked)
    say(f"Withdrawn: {taken}.")


@app.command()
def disable(context: typer.Context, login: Login, data: Data = None) -> None:
    """End a person's access, sessions, tokens and e-mail at once. `add` lets them back."""
    from earlybell.store.people.accounts import disable_account

    with connected(data or context.obj) as connection:
        disable_account(connection, _tutor(connection, login, or_former=True))
    say(printable(f"Disabled {login}."))
    say(KEEP_ERASURES.format("them"))


@app.command()
def confirm(
    context: typer.Context,
    logins: Annotated[list[str] | None, typer.Argument(metavar="[LOGIN]...")] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="May be repeated.")
    ] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Every person and source that a restore has left off.")
    ] = False,
    data: Data = None,
) -> None:
    """Turn on access that a restore has left off, or accept a tutor's uncertain grants."""
    from earlybell.store.people import unconfirmed
    from earlybell.store.people.grants import vouch_for

    if not (logins or source or everyone):
        raise EarlybellError("Name a login or a --source, or give --all.")
    with connected(data or context.obj) as connection:
        named = [_tutor(connection, login) for login in logins or ()]
        people, sources = unconfirmed.waiting_for_confirmation(connection)
        if strays := set(source or ()) - set(sources):
            raise EarlybellError(printable(f"No source {min(strays)} is waiting to be confirmed."))
        if not everyone:
            people, sources = [each for each in named if each in people], source or []
        unconfirmed.confirm(connection, people, sources)
        grants = sum(vouch_for(connection, tutor) for tutor in named)
    say(f"Confirmed. People: {len(people):,}. Sources: {len(sources):,}. Grants: {grants:,}.")


def _asked(
    courses: list[str] | None, tutees: list[str] | None, *units: list[str] | None
) -> "Asked":
    from earlybell.intake.by_hand import Asked

    named = {kind: names for kind, names in zip(KINDS, units, strict=True) if names}
    return Asked(courses or (), tutees or (), named)


def _tutor(connection: "Connection", login: str, or_former: bool = False) -> str:
    from earlybell.store.people.invitations import named_tutor

    return named_tutor(connection, printable(login), or_former)


def _enabled(connection: "Connection", login: str) -> str:
    from earlybell.store.people.invitations import enabled_tutor

    return enabled_tutor(connection, printable(login))
