"""The platforms that may post events, and their tokens. Only a token's hash is kept."""

import hashlib
import json
import secrets
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, case, func, select, update

from earlybell.errors import EarlybellError
from earlybell.store.engine.database import put
from earlybell.store.engine.portable import insert_into
from earlybell.store.schema.intake import feeds, skips, sources

MAX_SKIP_REASONS = 300  # For one source. Kinds of event are its own words, and have no bound.
OTHER_REASONS = "for other reasons"
_REASON_LENGTH = 500  # It is part of a key, and PostgreSQL limits those.


class Right(StrEnum):
    """What the operator may let a source do besides saying what people did."""

    ALIAS = "alias"  # Join ids of people, or of courses.
    VOID = "void"  # Take back other sources' events.
    ROLES = "roles"  # Say who is staff and who is a student, as a roster does.


class Source(NamedTuple):
    name: str
    prefix: str
    created: float
    revoked: float | None
    rights: Sequence[str] = ()
    courses: Sequence[str] = ()  # With none, it may post about any.


_SOURCES = select(*(sources.c[name] for name in Source._fields)).order_by(sources.c.name)


def add_source(
    connection: Connection, name: str, prefix: str, now: float, token: str | None = None
) -> str:
    """Returns its token. A revoked source may be added again, and stays held to its courses."""
    if any(each.name == name and not each.revoked for each in all_sources(connection)):
        raise EarlybellError(f"There is a source {name} already. For a new token, revoke it first.")
    token = token or f"eb_{secrets.token_hex(24)}"
    held_to = connection.scalar(select(sources.c.courses).where(sources.c.name == name))
    put(connection, sources, [(name, _hash(token), prefix, now, None, "[]", held_to or "[]")])
    return token


def limit_source(
    connection: Connection,
    name: str,
    rights: Collection[str] | None = None,
    courses: Collection[str] | None = None,
) -> Source:
    """What is None stays as it was."""
    own = sources.c.name == name
    for column, values in (sources.c.rights, rights), (sources.c.courses, courses):
        if values is not None:
            written = json.dumps(sorted(set(values)))
            connection.execute(update(sources).where(own).values({column: written}))
    if not (row := connection.execute(_SOURCES.where(own)).first()):
        raise EarlybellError(f"There is no source {name}. `earlybell sources` lists them.")
    source = _source(row)
    if source.courses and {Right.ALIAS, Right.VOID}.intersection(source.rights):
        raise EarlybellError(
            "Aliases and voids reach every course, so a source that is held to certain courses "
            "cannot be allowed them."
        )
    return source


def revoke_source(connection: Connection, name: str, now: float) -> None:
    revoke = update(sources).where(sources.c.name == name)
    if not connection.execute(
        revoke.values(revoked=func.coalesce(sources.c.revoked, now))
    ).rowcount:
        raise EarlybellError(f"There is no source {name}. `earlybell sources` lists them.")


def all_sources(connection: Connection) -> list[Source]:
    return [_source(row) for row in connection.execute(_SOURCES)]


def source_with(connection: Connection, token: str) -> Source | None:
    """The source whose token this is, unless it has been revoked."""
    valid = _SOURCES.where(sources.c.token_hash == _hash(token), sources.c.revoked.is_(None))
    row = connection.execute(valid).first()
    return _source(row) if row else None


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


def note_feed(connection: Connection, source: str, newest: float, received: float) -> None:
    first = insert_into(connection, feeds).values(source=source, newest=newest, received=received)
    later = {
        name: case(
            (first.excluded[name] > feeds.c[name], first.excluded[name]), else_=feeds.c[name]
        )
        for name in ("newest", "received")
    }
    connection.execute(first.on_conflict_do_update(index_elements=["source"], set_=later))


def feed_delays(connection: Connection) -> dict[str, float]:
    """How old each source's newest click was when the source last sent one."""
    return {name: received - newest for name, newest, received in connection.execute(select(feeds))}


def _source(row: Row[*tuple[Any, ...]]) -> Source:
    name, prefix, created, revoked, rights, courses = row
    return Source(name, prefix, created, revoked, json.loads(rights), json.loads(courses))


def _hash(token: str) -> str:
    # A token is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
