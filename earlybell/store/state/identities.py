"""Who is who: other ids, voided events, and the people who have been forgotten.

Their own tables hold the latest that any partition has read, which is what readers want.
`in_flight` holds each partition's version of a fact, for as long as any differs from the latest.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, exists, select

from earlybell.identities import ANY_SOURCE, FORGOTTEN, VOID, Forgotten, SharedFacts
from earlybell.knowledge import Knowledge
from earlybell.store.engine.database import put, read_meta
from earlybell.store.engine.portable import among
from earlybell.store.schema.core import aliases, forgotten, in_flight, source_voids, voids
from earlybell.store.state.records import Checkpoint

_SIGN = 1 << 63  # Keys are unsigned, and SQL's integers are not.
_KEYS_A_STATEMENT = 10_000
_ANY_IN_FLIGHT = select(exists().select_from(in_flight))
_VERSIONS = msgspec.msgpack.Decoder(list[tuple[tuple[str, float] | bool, bytes]])

InFlight = list[tuple[str, str, bytes]]  # Rows of the table.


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


def announce_forgotten(connection: Connection, hashes: Collection[str]) -> None:
    """Readers drop these people from now on, and each partition once it reads so in its log."""
    new = {*hashes}.difference(read_forgotten(connection).hashes)
    put(connection, in_flight, [(FORGOTTEN, each, _packed({})) for each in new])
    add_forgotten(connection, new)


def is_forgotten_everywhere(connection: Connection, hashes: Collection[str]) -> bool:
    return not _versions_of(connection, FORGOTTEN, hashes)


def read_latest(connection: Connection, everyone: int) -> SharedFacts:
    """As if all these partitions had read as far as any."""
    gone = read_forgotten(connection)
    facts = SharedFacts(everyone, gone.key)
    facts.kinds[FORGOTTEN].agreed.update(dict.fromkeys(gone.hashes, True))
    for of, id_, name, time in connection.execute(select(aliases)).all():
        facts.kinds[of].agreed[id_] = name, time
    for key in connection.scalars(select(voids)):
        facts.kinds[VOID + ANY_SOURCE].agreed[key + _SIGN] = True
    for source, key in connection.execute(select(source_voids)):
        facts.kinds[VOID + source].agreed[key + _SIGN] = True
    return facts


def read_facts(connection: Connection, partitions: int) -> SharedFacts:
    """As each of a log's partitions knows them at its stored offset."""
    facts = read_latest(connection, (1 << partitions) - 1)
    for kind, key, versions in read_in_flight(connection):
        facts.kinds[kind].replace(_key_from(kind, key), _unpacked(versions))
    return facts


def read_in_flight(connection: Connection) -> InFlight:
    return [(kind, key, versions) for kind, key, versions in connection.execute(select(in_flight))]


def restore_in_flight(connection: Connection, rows: InFlight) -> None:
    """Leaves out the forgotten, whom a restore has erased from every partition."""
    gone = read_forgotten(connection)

    def is_erased(kind: str, key: str, versions: bytes) -> bool:
        if kind != "student":
            return kind == FORGOTTEN
        return key in gone or any(name in gone for name, _ in _unpacked(versions))

    put(connection, in_flight, [row for row in rows if not is_erased(*row)])


def save_identities(
    connection: Connection, checkpoint: Checkpoint, partition: int, partitions: int
) -> None:
    learned: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
    for each in checkpoint.forgotten:  # First, as aliases are checked against them.
        learned[FORGOTTEN][each] = True
    for source, key in checkpoint.voids:
        learned[VOID + source][key] = True
    for of, id_, name, time in checkpoint.aliases:
        learned[of][id_] = name, time
    for id_ in checkpoint.unaliased:
        learned["student"][id_] = None
    for kind, values in learned.items():
        knowledge: Knowledge[Any, Any] = Knowledge((1 << partitions) - 1)
        before, after = _update_latest(connection, kind, values)
        stored = _versions_of(connection, kind, values)
        knowledge.agreed.update(before)
        for key, versions in stored.items():
            knowledge.replace(key, versions)
        differing = []
        for key, value in values.items():
            if partitions == 1 and key not in stored and value == after.get(key):
                continue  # No other partition can lag behind it.
            knowledge.tell(1 << partition, key, value)
            if key in knowledge.in_flight or knowledge.agreed.get(key) != after.get(key):
                differing.append((kind, str(key), _packed(knowledge.versions(key))))
                stored.pop(key, None)
        put(connection, in_flight, differing)
        if stored:
            connection.execute(delete(in_flight).where(*_rows_of(kind, stored)))


def _update_latest(
    connection: Connection, kind: str, values: Mapping[Any, Any]
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """Returns what the kind's own table held for these keys before, and what it holds now."""
    if kind == FORGOTTEN:
        before = {*read_forgotten(connection).hashes} & values.keys()
        add_forgotten(connection, values)
    elif kind.startswith(VOID):
        before = _add_voids(connection, kind.removeprefix(VOID), values)
    else:
        return _update_aliases(connection, kind, values)
    return dict.fromkeys(before, True), dict(values)


def _add_voids(connection: Connection, source: str, keys: Iterable[int]) -> set[Any]:
    """Returns those that were there already."""
    table, scope = (voids, ()) if source == ANY_SOURCE else (source_voids, (source,))
    query = select(table.c.target).where(*(table.c.source == each for each in scope))
    signed, found = [key - _SIGN for key in keys], set[int]()
    for at in range(0, len(signed), _KEYS_A_STATEMENT):
        some = signed[at : at + _KEYS_A_STATEMENT]
        found.update(connection.scalars(query.where(table.c.target.in_(some))))
    put(connection, table, [(*scope, key) for key in signed if key not in found], replace=False)
    return {key + _SIGN for key in found}


def _update_aliases(
    connection: Connection, of: str, claims: Mapping[str, tuple[str, float] | None]
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    rows = connection.execute(
        select(aliases).where(aliases.c.of == of, among(aliases.c.id, claims))
    )
    before = {id_: (name, time) for _, id_, name, time in rows.all()}
    # A partition that lags must not bring back what another has erased or overruled.
    gone = read_forgotten(connection) if of == "student" else Forgotten(b"", ())
    later = {
        id_: claim
        for id_, claim in claims.items()
        if claim and claim != before.get(id_) and claim[1] >= before.get(id_, claim)[1]
        if not (gone.hashes and (id_ in gone or claim[0] in gone))
    }
    put(connection, aliases, [(of, id_, *later[id_]) for id_ in sorted(later)])
    if dropped := [id_ for id_, claim in claims.items() if not claim]:
        connection.execute(delete(aliases).where(aliases.c.of == of, among(aliases.c.id, dropped)))
    return before, before | later | dict.fromkeys(dropped)


def _versions_of(connection: Connection, kind: str, keys: Iterable[Any]) -> dict[Any, Any]:
    if not connection.scalar(_ANY_IN_FLIGHT):  # As is usual, and then the keys need not be sent.
        return {}
    rows = connection.execute(select(in_flight).where(*_rows_of(kind, keys)))
    return {_key_from(kind, key): _unpacked(versions) for _, key, versions in rows}


def _rows_of(kind: str, keys: Iterable[Any]) -> tuple[Any, ...]:
    return in_flight.c.kind == kind, among(in_flight.c.key, map(str, keys))


def _key_from(kind: str, text: str) -> str | int:
    return int(text) if kind.startswith(VOID) else text


def _packed(versions: Mapping[Any, int]) -> bytes:
    return msgspec.msgpack.encode(
        [(value, bits.to_bytes(bits.bit_length() // 8 + 1)) for value, bits in versions.items()]
    )


def _unpacked(blob: bytes) -> dict[Any, int]:
    return {value: int.from_bytes(bits) for value, bits in _VERSIONS.decode(blob)}
