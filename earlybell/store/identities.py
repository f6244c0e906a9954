"""Who is who: other ids, voided events, and the people who have been forgotten."""

import hashlib
from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, delete, select

from earlybell.identities import ANY_SOURCE, AliasClaim, Forgotten, Identities
from earlybell.store.database import put, read_meta
from earlybell.store.portable import insert_into
from earlybell.store.records import Checkpoint
from earlybell.store.schema.core import aliases, forgotten, source_voids, voids

_SIGN = 1 << 63  # Keys are unsigned, and SQL's integers are not.


def alias_names(connection: Connection, of: str = "student") -> dict[str, str]:
    """The listed name that each other id stands for."""
    rows = connection.execute(select(aliases.c.id, aliases.c.name).where(aliases.c.of == of))
    return {id_: name for id_, name in rows if id_ != name}


def forgetting_key(secret: str) -> bytes:
    return hashlib.sha256(f"forget {secret}".encode()).digest()


def read_forgotten(connection: Connection) -> Forgotten:
    key = forgetting_key(read_meta(connection, "secret") or "")
    return Forgotten(key, set(connection.scalars(select(forgotten.c.hash))))


def add_forgotten(connection: Connection, hashes: Iterable[str]) -> None:
    put(connection, forgotten, [(each,) for each in hashes], replace=False)


def load_identities(connection: Connection, into: Identities) -> None:
    stored = read_forgotten(connection)
    into.forgotten = Forgotten(stored.key, stored.hashes | into.forgotten.hashes)
    into.accept(AliasClaim(*row) for row in connection.execute(select(aliases)))
    into.voided[ANY_SOURCE].update(key + _SIGN for key in connection.scalars(select(voids)))
    for source, key in connection.execute(select(source_voids)):
        into.voided[source].add(key + _SIGN)


def save_identities(connection: Connection, checkpoint: Checkpoint) -> None:
    signed = [(source, key - _SIGN) for source, key in checkpoint.voids]
    put(connection, voids, [row[1:] for row in signed if row[0] == ANY_SOURCE], replace=False)
    put(connection, source_voids, [row for row in signed if row[0] != ANY_SOURCE], replace=False)
    add_forgotten(connection, checkpoint.forgotten)
    if not checkpoint.aliases and not checkpoint.forgotten:
        return
    # A partition that lags must not bring back what another has erased.
    gone = read_forgotten(connection)
    claims = [claim._asdict() for claim in checkpoint.aliases if not _is_forgotten(claim, gone)]
    if claims:
        new = insert_into(connection, aliases)
        later = {"name": new.excluded.name, "time": new.excluded.time}
        latest = new.on_conflict_do_update(
            index_elements=["of", "id"], set_=later, where=new.excluded.time >= aliases.c.time
        )
        connection.execute(latest, claims)
    stored = (
        [AliasClaim(*row) for row in connection.execute(select(aliases))]
        if checkpoint.forgotten
        else []
    )
    if ids := [{"gone": claim.id} for claim in stored if _is_forgotten(claim, gone)]:
        connection.execute(
            delete(aliases).where(aliases.c.of == "student", aliases.c.id == bindparam("gone")), ids
        )


def _is_forgotten(claim: AliasClaim, gone: Forgotten) -> bool:
    return claim.of == "student" and (claim.id in gone or claim.name in gone)
