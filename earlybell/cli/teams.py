"""teams: those to whom tutors can refer a case."""

from typing import Annotated

import typer

from earlybell.cli.options import Data, Format, Formatted, connected
from earlybell.cli.output import printable, say, show
from earlybell.errors import EarlybellError

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, typer.Argument(metavar="TEAM", help="Such as Wellbeing.")]
Members = Annotated[
    list[str] | None, typer.Option("--member", metavar="LOGIN", help="May be repeated.")
]


@app.callback(invoke_without_command=True)
def teams(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List and manage the teams to which cases can be referred."""
    context.obj = data
    if context.invoked_subcommand:
        return
    from earlybell.store.people.teams import list_teams

    with connected(data or context.obj, read_only=True) as connection:
        rows = [
            {
                "team": team.name,
                "members": team.active,
                "leads": [each.login for each in team.members if each.leads and not each.disabled],
                "open_referrals": team.open_referrals,
            }
            for team in list_teams(connection)
        ]
    fields = "team", "members", "leads", "open_referrals"
    show(rows, fields, form, if_empty="There is no team yet. Use `teams add`.")


@app.command()
def add(
    context: typer.Context,
    team: Name,
    member: Members = None,
    lead: Annotated[
        list[str] | None,
        typer.Option(metavar="LOGIN", help="A member who is shown referrals that wait too long."),
    ] = None,
    data: Data = None,
) -> None:
    """Make a team, or add members to one."""
    from earlybell.store.people.accounts import account, login_of
    from earlybell.store.people.teams import add_member, add_team

    joining = dict.fromkeys(member or (), False) | dict.fromkeys(lead or (), True)
    with connected(data or context.obj, create=True) as connection:
        name = add_team(connection, team)
        new = [login for login in joining if not account(connection, login_of(login))]
        for login, leads in joining.items():
            add_member(connection, name, login, leads)
    say(printable(f"Saved {name}."))
    for login in new:
        say(printable(f"{login} has a new account. `accounts invite` prints a password link."))


@app.command()
def remove(
    context: typer.Context,
    team: Name,
    member: Members = None,
    whole: Annotated[bool, typer.Option("--all", help="Remove the team itself.")] = False,
    data: Data = None,
) -> None:
    """Take members out of a team, or remove the team."""
    from earlybell.store.people.teams import remove_member, remove_team

    if bool(member) == whole:
        raise EarlybellError("Name a --member, or give --all to remove the team itself.")
    with connected(data or context.obj) as connection:
        for login in member or ():
            remove_member(connection, team, login)
        if whole:
            remove_team(connection, team)
    say("Removed.")
