"""Access that a restore could not vouch for. It is off, and loses nothing, until confirmed."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, func, select, update

from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.schema.intake import sources
from earlybell.store.schema.site import accounts, unconfirmed

# Put before a source's token hash, which no token then matches. Revoking it works as ever.
HELD = "unconfirmed "
_IS_HELD = sources.c.token_hash.startswith(HELD)
_IS_LIVE = sources.c.revoked.is_(None)


def hold(connection: Connection, logins: Collection[str], source_names: Collection[str]) -> None:
    put(connection, accounts, [(each, False, False, None, None) for each in logins], replace=False)
    enabled = update(accounts).where(among(accounts.c.tutor, logins), ~accounts.c.disabled)
    held = connection.scalars(enabled.values(disabled=True).returning(accounts.c.tutor))
    put(connection, unconfirmed, [(each,) for each in held], replace=False)
    live = update(sources).where(among(sources.c.name, source_names), _IS_LIVE, ~_IS_HELD)
    connection.execute(live.values(token_hash=HELD + sources.c.token_hash))


def confirm(connection: Connection, logins: Collection[str], source_names: Collection[str]) -> None:
    chosen = delete(unconfirmed).where(among(unconfirmed.c.tutor, logins))
    held = list(connection.scalars(chosen.returning(unconfirmed.c.tutor)))
    connection.execute(update(accounts).where(among(accounts.c.tutor, held)).values(disabled=False))
    named = update(sources).where(among(sources.c.name, source_names), _IS_HELD)
    connection.execute(named.values(token_hash=func.substr(sources.c.token_hash, len(HELD) + 1)))


def waiting_for_confirmation(connection: Connection) -> tuple[list[str], list[str]]:
    """Logins, and the names of sources."""
    names = select(sources.c.name).where(_IS_HELD, _IS_LIVE)
    return sorted(connection.scalars(select(unconfirmed))), sorted(connection.scalars(names))
