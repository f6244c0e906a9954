"""Teams, such as wellbeing or finance, to which cases are referred."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from earlybell.errors import EarlybellError, FieldError
from earlybell.store.engine.database import put
from earlybell.store.people.accounts import account, add_account, login_of
from earlybell.store.schema.people import tutors
from earlybell.store.schema.referrals import referrals, team_members, teams
from earlybell.store.schema.site import accounts
from earlybell.store.state.editions import mark_ended

LONGEST_NAME = 60


class Member(NamedTuple):
    login: str
    name: str
    leads: bool
    disabled: bool


class Team(NamedTuple):
    name: str
    members: list[Member]
    open_referrals: int

    @property
    def active(self) -> list[str]:
        return [member.login for member in self.members if not member.disabled]


def list_teams(connection: Connection) -> list[Team]:
    own = team_members.c
    waiting = select(referrals.c.team, func.count()).where(referrals.c.closed.is_(None))
    counts = dict(connection.execute(waiting.group_by(referrals.c.team)).all())
    names = sorted(connection.scalars(select(teams)), key=str.casefold)
    found = {name: Team(name, [], counts.get(name, 0)) for name in names}
    members = (
        select(own.team, own.tutor, func.coalesce(tutors.c.name, own.tutor), own.leads)
        .add_columns(accounts.c.disabled)
        .join_from(team_members, accounts, accounts.c.tutor == own.tutor)
        .outerjoin(tutors, tutors.c.tutor == own.tutor)
    )
    for team, *member in connection.execute(members.order_by(own.tutor)):
        found[team].members.append(Member._make(member))
    return [*found.values()]


def find_team(connection: Connection, name: str) -> Team:
    if not (team := _named(connection, name)):
        raise FieldError("team", f"There is no team called {name!r}.")
    return team


def teams_of(connection: Connection, login: str) -> list[str]:
    own = select(team_members.c.team).where(team_members.c.tutor == login)
    return list(connection.scalars(own.order_by(team_members.c.team)))


def add_team(connection: Connection, name: str) -> str:
    """Returns its name, which is spelt as before if the team exists."""
    if team := _named(connection, name):
        return team.name
    name = " ".join(name.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise FieldError("team", f"A team's name has 1 to {LONGEST_NAME} printable characters.")
    put(connection, teams, [(name,)], replace=False)
    return name


def remove_team(connection: Connection, name: str) -> None:
    """Its closed referrals and its notes stay with their cases."""
    team = find_team(connection, name)
    if team.open_referrals:
        raise FieldError("team", f"{team.name} has open referrals. Close or withdraw them first.")
    for table in team_members, teams:
        connection.execute(delete(table).where(table.c.team == team.name))
    mark_ended(connection, "sight")


def add_member(connection: Connection, team: str, login: str, leads: bool = False) -> str:
    """Makes an account for someone who has none. A disabled one stays so."""
    name, tutor = find_team(connection, team).name, login_of(login)
    if not account(connection, tutor):
        try:
            add_account(connection, tutor)
        except EarlybellError as error:
            raise FieldError("login", str(error)) from None
    put(connection, team_members, [(tutor, name, leads)])
    return tutor


def remove_member(connection: Connection, team: str, login: str) -> None:
    name, own = find_team(connection, team).name, team_members.c
    leaving = delete(team_members).where(own.team == name, own.tutor == login_of(login))
    if not connection.execute(leaving).rowcount:
        raise FieldError("login", f"{login!r} is not in {name}.")
    mark_ended(connection, "sight")


def _named(connection: Connection, name: str) -> Team | None:
    wanted = " ".join(name.split()).casefold()
    return next((team for team in list_teams(connection) if team.name.casefold() == wanted), None)
