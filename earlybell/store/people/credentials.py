"""Sessions, one-time links and personal tokens. Only their hashes are stored."""

import secrets
from enum import StrEnum
from hashlib import sha256
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, select

from earlybell.store.engine.database import put
from earlybell.store.people.accounts import NAMED_ACCOUNTS, VIEWER
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.site import accounts, credentials
from earlybell.store.state.editions import mark_ended

TOKEN_DAYS, LINK_DAYS = 365, 3


class Kind(StrEnum):
    SESSION = "session"
    VISIT = "visit"  # A student's, to their own view. It has no account.
    TOKEN = "token"
    SETUP = "setup"  # A link that makes the first administrator.
    INVITATION = "invitation"  # A link that sets an account's password.
    DEMO = "demo"  # A link that signs in.


_SPENT_FORM = "spent form"  # Kept with the credentials, to expire like them. It opens nothing.


class Spent(NamedTuple):
    """A form that has been acted on."""

    tutor: str
    led_to: str


def issue(
    connection: Connection,
    kind: Kind,
    tutor: str,
    now: float,
    seconds: float,
    label: str = "",
    secret: str | None = None,
) -> str:
    connection.execute(delete(credentials).where(credentials.c.expires <= now))
    secret = secret or f"eb_{kind}_{secrets.token_urlsafe(32)}"
    put(connection, credentials, [(_hash(secret), kind.value, tutor, label, now, now + seconds)])
    return secret


def spend(connection: Connection, key: str, form: Spent, now: float, seconds: float) -> None:
    put(connection, credentials, [(_hash(key), _SPENT_FORM, *form, now, now + seconds)])


def spent(connection: Connection, key: str, now: float) -> Spent | None:
    query = select(credentials.c.tutor, credentials.c.label).where(_live(key, now))
    row = connection.execute(query.where(credentials.c.kind == _SPENT_FORM)).first()
    return Spent(*row) if row else None


def holder(connection: Connection, kind: Kind, secret: str, now: float) -> Viewer | None:
    held = NAMED_ACCOUNTS.join(credentials, credentials.c.tutor == accounts.c.tutor)
    query = select(*VIEWER).select_from(held).where(_live(secret, now), ~accounts.c.disabled)
    row = connection.execute(query.where(credentials.c.kind == kind)).first()
    return Viewer(*row) if row else None


def is_held(connection: Connection, kind: Kind, secret: str, now: float) -> bool:
    query = select(credentials.c.hash).where(_live(secret, now), credentials.c.kind == kind)
    return connection.scalar(query) is not None


def link(connection: Connection, secret: str, now: float) -> Row[Any] | None:
    is_link = credentials.c.kind.in_([Kind.SETUP, Kind.INVITATION, Kind.DEMO])
    return connection.execute(select(credentials).where(_live(secret, now), is_link)).first()


def revoke(connection: Connection, secret: str) -> None:
    _end(connection, credentials.c.hash == _hash(secret))


def revoke_all(connection: Connection, tutor: str, *kinds: Kind, only: str | None = None) -> None:
    """`only` is one credential's hash."""
    own = (credentials.c.tutor == tutor) & credentials.c.kind.in_(kinds)
    _end(connection, own if only is None else own & (credentials.c.hash == only))


def tokens_of(connection: Connection, tutor: str, now: float) -> list[Row[Any]]:
    own = credentials.c
    query = select(credentials).where(own.tutor == tutor, own.kind == Kind.TOKEN, own.expires > now)
    return list(connection.execute(query.order_by(own.created)))


def _end(connection: Connection, which: Condition) -> None:
    if connection.execute(delete(credentials).where(which)).rowcount:
        mark_ended(connection, "sessions")


def _live(secret: str, now: float) -> Condition:
    return (credentials.c.hash == _hash(secret)) & (credentials.c.expires > now)


def _hash(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()
