"""What holds across all courses: who is who, which events are void, who has been forgotten."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakSet

from xxhash import xxh3_64_intdigest

from earlybell.events import Alias
from earlybell.knowledge import Knowledge, Known

ANY_SOURCE = ""
# The kinds of fact. "student" and "course" map an id to its (name, time); the others map to True.
FORGOTTEN = "forgotten"  # Keyed by hashes.
VOID = "void:"  # Goes before the source whose events a void may take back. Keyed by events' keys.
_KEY_MARK, _KEY_LENGTH = "#", 17


def keys_of(event_ids: list[str]) -> list[int]:
    """The hashes by which events are known. An id made by `id_for_key` gives that key back."""
    keys = [*map(xxh3_64_intdigest, map(str.encode, event_ids))]
    for at, id_ in enumerate(event_ids if _KEY_MARK in "".join(event_ids) else ()):
        if len(id_) == _KEY_LENGTH and id_[0] == _KEY_MARK:
            with suppress(ValueError):
                keys[at] = int.from_bytes(bytes.fromhex(id_[1:]))
    return keys


def event_key(event_id: str) -> int:
    return keys_of([event_id])[0]


def id_for_key(key: int) -> str:
    return f"{_KEY_MARK}{key:016x}"


class AliasClaim(NamedTuple):
    of: str
    id: str
    name: str
    time: float


@dataclass
class Forgotten:
    """Tells whether an id is a forgotten person's, without holding their ids."""

    key: bytes
    hashes: Collection[str]

    def hash(self, student: str) -> str:
        return hashlib.blake2b(student.encode(), key=self.key, digest_size=16).hexdigest()

    def __contains__(self, student: str) -> bool:
        return bool(self.hashes) and self.hash(student) in self.hashes


class SharedFacts:
    """What some partitions know, by the kind of fact."""

    def __init__(self, everyone: int = 1, forgetting_key: bytes = b"") -> None:
        self.forgetting_key = forgetting_key
        self.kinds: dict[str, Knowledge[Any, Any]] = defaultdict(partial(Knowledge, everyone))
        self.views: WeakSet[Identities] = WeakSet()


class _Voided(dict[str, Collection[int]]):
    """Events' keys, by the source whose events a void may take back."""

    def __init__(self, facts: SharedFacts, partition: int) -> None:
        self._facts, self._partition = facts, partition

    def __missing__(self, source: str) -> Collection[int]:
        voids = self._facts.kinds[VOID + source]
        # Every event is looked up here, and a dictionary's own keys are quicker to ask.
        self[source] = Known(voids, self._partition) if voids.in_flight else voids.agreed.keys()
        return self[source]


class Identities:
    """As one partition knows them at its offset, so that it cannot see another's future."""

    def __init__(self, facts: SharedFacts | None = None, partition: int = 0) -> None:
        self._partition = partition
        self.version = 0  # Rises with each change to names or the forgotten.
        self.read_from(facts or SharedFacts())

    def read_from(self, facts: SharedFacts) -> None:
        self.facts = facts
        facts.views.add(self)
        self._claims: dict[str, Known[str, tuple[str, float]]] = {
            of: self._known(of) for of in ("student", "course")
        }
        self.forgotten = Forgotten(facts.forgetting_key, self._known(FORGOTTEN))
        self.voided = _Voided(facts, self._partition)

    def void(self, source: str, key: int) -> None:
        voids = self._known(VOID + source)
        were_agreed = not voids.knowledge.in_flight
        voids.learn(key, True)
        if were_agreed != (not voids.knowledge.in_flight):
            for view in self.facts.views:
                view.voided.pop(source, None)

    def every_void(self) -> dict[str, Collection[int]]:
        sources = [kind.removeprefix(VOID) for kind in self.facts.kinds if kind.startswith(VOID)]
        return {source: self.voided[source] for source in sources}

    def claims_in(self, alias: Alias) -> list[AliasClaim]:
        ids: Iterable[str] = alias.ids
        if alias.of == "student" and self.forgotten.hashes:
            ids = [id_ for id_ in ids if id_ not in self.forgotten]
        # The name claims itself, so that two ids never stand for each other.
        time = alias.time.timestamp()
        return [AliasClaim(alias.of, id_, alias.name, time) for id_ in (*ids, alias.name)]

    def accept(self, claims: Iterable[AliasClaim]) -> list[AliasClaim]:
        """Returns those that no later claim overrules."""
        accepted = []
        for claim in claims:
            of, id_, name, time = claim
            known = self._claims[of]
            before, since = known.get(id_) or (id_, time)
            if time >= since:
                known.learn(id_, (name, time))
                accepted.append(claim)
                self.version += before != name
        return accepted

    def name_of(self, of: str, id_: str) -> str:
        """Follows a chain of aliases to its end. Later claims free names, so there is no loop."""
        claim_on, passed = self._claims[of].get, {id_}
        while (claim := claim_on(id_)) and claim[0] not in passed:
            passed.add(id_ := claim[0])
        return id_

    def other_ids(self, of: str) -> list[str]:
        """Those that are listed under another name."""
        return [id_ for id_ in self._claims[of] if self.name_of(of, id_) != id_]

    def forget(self, hashes: Iterable[str]) -> tuple[list[str], list[str]]:
        """Forget these people under all their ids.

        Returns the hashes of those ids, and the ids whose aliases are dropped.
        """
        claims, hash_of, wanted = self._claims["student"], self.forgotten.hash, set(hashes)
        people = {id_: self.name_of("student", id_) for id_ in claims}
        names = {name for id_, name in people.items() if hash_of(id_) in wanted}
        ids = [id_ for id_, name in people.items() if name in names]
        for id_ in ids:
            claims.learn(id_, None)
        wanted.update(map(hash_of, ids))
        for each in wanted:
            self._known(FORGOTTEN).learn(each, True)
        self.version += 1
        return sorted(wanted), ids

    def digest(self, students: Iterable[str]) -> int:
        """Changes when any of these students is merged, parted or forgotten. 0 if none is."""
        digest = 0
        for student in students:
            name = self.name_of("student", student)
            if name != student or student in self.forgotten:
                digest ^= xxh3_64_intdigest(f"{student}\0{name}".encode())
        return digest

    def _known(self, kind: str) -> Known[Any, Any]:
        return Known(self.facts.kinds[kind], self._partition)


def take_on(
    stored: SharedFacts, numbers: Collection[int], kept: Mapping[int, Identities]
) -> dict[int, Identities]:
    """The views of partitions that a worker takes, sharing memory with those that it keeps.

    Those that it keeps may know more than is stored.
    """
    new, old = (sum(1 << number for number in each) for each in (numbers, kept))
    facts = SharedFacts(new | old, stored.forgetting_key)
    sources = {stored: new} | {view.facts: old for view in kept.values()}
    for kind in {kind for source in sources for kind in source.kinds}:
        facts.kinds[kind].gather({source.kinds[kind]: own for source, own in sources.items()})
    for view in kept.values():
        view.read_from(facts)
    return {number: Identities(facts, number) for number in numbers}
