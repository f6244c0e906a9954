"""Finds the tutor whom an administrator names, and makes the link that sets their password."""

from sqlalchemy import Connection

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.store.people.accounts import account, add_account, is_tutor, login_of, was_named
from earlybell.store.people.credentials import LINK_DAYS, Kind, issue, revoke_all
from earlybell.store.people.launched import is_launched


def named_tutor(connection: Connection, login: str, or_former: bool = False) -> str:
    tutor = login_of(login)
    if not (is_tutor(connection, tutor) or (or_former and was_named(connection, tutor))):
        raise EarlybellError(f"There is no tutor {tutor}. `earlybell accounts` lists them.")
    return tutor


def enabled_tutor(connection: Connection, login: str) -> str:
    """A tutor whom the roster knows gets an account now."""
    found = account(connection, login_of(login))
    if not is_tutor(connection, login_of(login)) or (found and found.disabled):
        raise EarlybellError(f"{login} has no access. Use `earlybell accounts add`.")
    return add_account(connection, login)


def invite_tutor(connection: Connection, tutor: str, now: float, key: str | None = None) -> str:
    """Returns the link's path. Any earlier link of theirs stops working."""
    if is_launched(tutor):
        raise EarlybellError("Only a launch from the platform opens that account. Make another.")
    revoke_all(connection, tutor, Kind.INVITATION)
    key = issue(connection, Kind.INVITATION, tutor, now, LINK_DAYS * DAY_SECONDS, secret=key)
    return f"/welcome?key={key}"
