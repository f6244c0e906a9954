"""lti: the platforms from which earlybell may be opened."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated
from urllib.parse import parse_qsl, urlsplit

import typer

from earlybell.cli.accounts import site_address
from earlybell.cli.options import Data, Format, Formatted, settings_from
from earlybell.cli.output import printable, say, show
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.settings import Settings
    from earlybell.store.engine.database import Database

app = typer.Typer(rich_markup_mode=None)
_FIELDS = (
    *("name", "kind", "issuer", "client_id", "deployments"),
    *("prefix", "student_view", "refused_deployment"),
)
_PREFIX = typer.Option(metavar="TEXT", help="As the platform's source or connector has it.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="Such as moodle.")]
Deployments = Annotated[
    list[str] | None,
    typer.Option("--deployment", metavar="ID", help="Allow this one. May be repeated."),
]


@app.callback(invoke_without_command=True)
def lti(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List, register and remove the Moodle and Canvas sites that may open earlybell."""
    context.obj = data
    if context.invoked_subcommand:
        return
    from earlybell.store.people.lti_platforms import all_platforms

    with _store(context, data)[0].reading() as connection:
        found = all_platforms(connection)
    rows = [asdict(each) | {"deployments": " ".join(each.deployments)} for each in found]
    show(rows, _FIELDS, form, if_empty="No platform is registered. See `earlybell lti addresses`.")


@app.command()
def addresses(context: typer.Context, data: Data = None) -> None:
    """Print the addresses that a platform asks for."""
    from earlybell.web.lti import registration

    for label, address in registration.addresses(_home(*_store(context, data))).items():
        print(f"{label}: {address}")


@app.command()
def add(
    context: typer.Context,
    name: Name,
    kind: Annotated[str, typer.Option("--platform", metavar="KIND", help="moodle or canvas.")],
    client_id: Annotated[str, typer.Option(metavar="ID", help="As the platform shows it.")],
    address: Annotated[
        str, typer.Option(metavar="URL", help="Not needed for a Canvas that Instructure hosts.")
    ] = "",
    deployment: Deployments = None,
    issuer: Annotated[str, typer.Option(metavar="URL", help="If not the usual one.")] = "",
    prefix: Annotated[str, _PREFIX] = "",
    data: Data = None,
) -> None:
    """Register a platform by hand."""
    from earlybell.web.lti.registration import described, register

    platform = described(
        name, kind, address, client_id, issuer, deployments=deployment or [], prefix=prefix
    )
    register(*_store(context, data), platform)
    say(f"{name} is registered.")


@app.command()
def approve(
    context: typer.Context,
    name: Name,
    link: Annotated[str, typer.Argument(help='That of the button "Approve it in earlybell".')],
    prefix: Annotated[str, _PREFIX] = "",
    data: Data = None,
) -> None:
    """Approve a dynamic registration that was started on the platform."""
    from earlybell.web.lti.registration import register_dynamically

    given = dict(parse_qsl(urlsplit(link).query))
    if "offer" not in given:
        raise EarlybellError('Give the link of the button "Approve it in earlybell".')
    store = _store(context, data)
    offer = given["offer"], given.get("token", "")
    platform = register_dynamically(*store, _home(*store), *offer, name, prefix)
    say(f"{printable(platform.issuer)} is registered. Turn the tool on there.")


@app.command()
def change(
    context: typer.Context,
    name: Name,
    deployment: Deployments = None,
    prefix: Annotated[str | None, _PREFIX] = None,
    student_view: Annotated[
        bool | None, typer.Option(help="Whether students see their own record.", show_default=False)
    ] = None,
    data: Data = None,
) -> None:
    """Change what is given. --deployment replaces the list."""
    from earlybell.store.people.lti_platforms import change_platform

    given = {"deployments": deployment or None, "prefix": prefix, "student_view": student_view}
    with _store(context, data)[0].writing() as connection:
        change_platform(connection, name, **{k: own for k, own in given.items() if own is not None})
    say(f"{name} is changed.")


@app.command()
def remove(context: typer.Context, name: Name, data: Data = None) -> None:
    """Refuse a platform's launches, and sign out those who came from it."""
    from earlybell.store.people.lti_platforms import remove_platform

    with _store(context, data)[0].writing() as connection:
        remove_platform(connection, name)
    say(f"{name} is removed.")


@app.command("new-key")
def replace_key(context: typer.Context, data: Data = None) -> None:
    """Replace earlybell's signing key. Platforms fetch the new one by themselves."""
    from earlybell.web.lti.keys import new_key

    say(f"The key is now {new_key(*_store(context, data), retire_others=True).kid}.")


def _store(context: typer.Context, data: Data) -> tuple["Database", "Settings"]:
    from earlybell.store.engine.database import Database

    settings = settings_from(data=data or context.obj)
    return Database(settings.store), settings


def _home(database: "Database", settings: "Settings") -> str:
    with database.reading() as connection:
        return site_address(connection, settings)
