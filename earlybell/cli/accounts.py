"""accounts: who may sign in, and whom they see."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import Data, Format, Formatted, settings_from
from earlybell.cli.output import printable, say, show
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from sqlalchemy import Connection

app = typer.Typer(rich_markup_mode=None)
Login = Annotated[str, typer.Argument(metavar="LOGIN", help="Their e-mail, as the roster has it.")]
Taught = Annotated[
    list[str] | None, typer.Option("--course", metavar="ID", help="May be repeated.")
]
Tutees = Annotated[
    list[str] | None, typer.Option("--tutee", metavar="STUDENT", help="May be repeated.")
]


@app.callback(invoke_without_command=True)
def accounts(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List and manage the accounts of tutors and administrators."""
    context.obj = data
    if context.invoked_subcommand:
        return
    from earlybell.store.accounts import list_accounts

    with _store(context, data) as connection:
        rows = list_accounts(connection)
    fields = "login", "name", "admin", "disabled", "courses", "tutees"
    show(
        rows,
        fields,
        form,
        if_empty="No accounts yet. Use `accounts add`, or `accounts invite` for a roster's tutor.",
    )


@app.command()
def add(
    context: typer.Context,
    login: Login,
    name: Annotated[str | None, typer.Option(help="As colleagues and students know them.")] = None,
    admin: Annotated[bool | None, typer.Option(help="An administrator sees everyone.")] = None,
    course: Taught = None,
    tutee: Tutees = None,
    data: Data = None,
) -> None:
    """Make or change an account. For a new one, print a link that sets its password."""
    from earlybell.store.accounts import account, add_account, grant, login_of

    with _store(context, data, create=True) as connection:
        before = account(connection, login_of(login))
        tutor = add_account(connection, login, name, admin)
        grant(connection, tutor, course or (), tutee or ())
    if (before and not before.disabled) or settings_from().oidc_issuer:
        say(f"Saved {tutor}.")
    else:
        invite(context, tutor, data)


@app.command()
def invite(context: typer.Context, login: Login, data: Data = None) -> None:
    """Print a one-time link that sets a password, for a new tutor or one who has lost theirs."""
    from earlybell.days import DAY_SECONDS
    from earlybell.store.credentials import LINK_DAYS, Kind, issue, revoke_all

    with _store(context, data) as connection:
        tutor = _enabled(connection, login)
        revoke_all(connection, tutor, Kind.INVITATION)
        key = issue(connection, Kind.INVITATION, tutor, time.time(), LINK_DAYS * DAY_SECONDS)
    settings = settings_from()
    say(f"Give {tutor} this link. It works once, within {LINK_DAYS} days.")
    print(f"{settings.address(settings.host, settings.port)}/welcome?key={key}")


@app.command()
def token(
    context: typer.Context,
    login: Login,
    label: Annotated[str, typer.Option(help="What it is for.")] = "Made by the operator",
    data: Data = None,
) -> None:
    """Print a new personal token for the API. It is not shown again."""
    from earlybell.days import DAY_SECONDS
    from earlybell.store.credentials import TOKEN_DAYS, Kind, issue

    with _store(context, data) as connection:
        tutor = _enabled(connection, login)
        secret = issue(connection, Kind.TOKEN, tutor, time.time(), TOKEN_DAYS * DAY_SECONDS, label)
    print(secret)


@app.command()
def withdraw(
    context: typer.Context,
    login: Login,
    course: Taught = None,
    tutee: Tutees = None,
    data: Data = None,
) -> None:
    """Take courses or personal tutees from a tutor."""
    from earlybell.store import accounts as store

    with _store(context, data) as connection:
        taken = store.withdraw(connection, store.login_of(login), course or (), tutee or ())
        if not taken or taken < len({*(course or ())}) + len({*(tutee or ())}):
            raise EarlybellError(printable(f"Name only a --course or --tutee that {login} has."))
    say(f"Withdrawn: {taken}.")


@app.command()
def disable(context: typer.Context, login: Login, data: Data = None) -> None:
    """End a person's access, sessions, tokens and e-mail at once. `add` lets them back."""
    from earlybell.store.accounts import disable_account, login_of

    with _store(context, data) as connection:
        disable_account(connection, login_of(login))
    say(printable(f"Disabled {login}."))


@contextmanager
def _store(context: typer.Context, data: Data, create: bool = False) -> Iterator["Connection"]:
    from earlybell.store.database import Database

    place = settings_from(data=data or context.obj).store
    with closing(Database(place, create)) as database, database.writing() as connection:
        yield connection


def _enabled(connection: "Connection", login: str) -> str:
    """A tutor whom the roster knows gets an account now."""
    from earlybell.store.accounts import account, add_account, is_tutor, login_of

    found = account(connection, login_of(login))
    if not is_tutor(connection, login_of(login)) or (found and found.disabled):
        raise EarlybellError(printable(f"{login} has no access. Use `earlybell accounts add`."))
    return add_account(connection, login)
