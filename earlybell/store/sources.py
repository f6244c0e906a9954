"""The platforms that may post events, and their tokens. Only a token's hash is kept."""

import hashlib
import secrets
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from earlybell.errors import EarlybellError
from earlybell.store.database import put
from earlybell.store.portable import insert_into
from earlybell.store.schema.intake import skips, sources

MAX_SKIP_REASONS = 300  # For one source. Kinds of event are its own words, and have no bound.
OTHER_REASONS = "for other reasons"
_REASON_LENGTH = 500  # It is part of a key, and PostgreSQL limits those.


class Source(NamedTuple):
    name: str
    prefix: str
    created: float
    revoked: float | None


_SOURCES = select(*(sources.c[name] for name in Source._fields)).order_by(sources.c.name)


def add_source(connection: Connection, name: str, prefix: str, now: float) -> str:
    """Returns its token. A revoked source may be added again, with a new one."""
    if any(each.name == name and not each.revoked for each in all_sources(connection)):
        raise EarlybellError(f"There is a source {name} already. For a new token, revoke it first.")
    token = f"eb_{secrets.token_hex(24)}"
    put(connection, sources, [(name, _hash(token), prefix, now, None, "[]", "[]")])
    return token


def revoke_source(connection: Connection, name: str, now: float) -> None:
    revoke = update(sources).where(sources.c.name == name)
    if not connection.execute(
        revoke.values(revoked=func.coalesce(sources.c.revoked, now))
    ).rowcount:
        raise EarlybellError(f"There is no source {name}. `earlybell sources` lists them.")


def all_sources(connection: Connection) -> list[Source]:
    return [Source(*row) for row in connection.execute(_SOURCES)]


def source_with(connection: Connection, token: str) -> Source | None:
    """The source whose token this is, unless it has been revoked."""
    valid = _SOURCES.where(sources.c.token_hash == _hash(token), sources.c.revoked.is_(None))
    row = connection.execute(valid).first()
    return Source(*row) if row else None


def count_skips(connection: Connection, source: str, counts: Mapping[str, int], now: float) -> None:
    known = set(connection.scalars(select(skips.c.reason).where(skips.c.source == source)))
    for words, events in counts.items():
        reason = words[:_REASON_LENGTH]
        if reason not in known and len(known) >= MAX_SKIP_REASONS:
            reason = OTHER_REASONS
        known.add(reason)
        first = insert_into(connection, skips).values(
            source=source, reason=reason, events=events, last_received=now
        )
        more = {"events": skips.c.events + events, "last_received": now}
        connection.execute(
            first.on_conflict_do_update(index_elements=["source", "reason"], set_=more)
        )


def _hash(token: str) -> str:
    # A token is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
