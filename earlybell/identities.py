"""What holds across all courses: who is who, which events are void, who has been forgotten."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from earlybell.events import Alias

ANY_SOURCE = ""
_KEY_MARK, _KEY_LENGTH = "#", 17


def event_key(event_id: str) -> int:
    """The hash by which an event is known. An id made by `id_for_key` gives that key back."""
    if event_id[0] == _KEY_MARK and len(event_id) == _KEY_LENGTH:
        with suppress(ValueError):
            return int.from_bytes(bytes.fromhex(event_id[1:]))
    return xxh3_64_intdigest(event_id.encode())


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
    hashes: set[str]

    def hash(self, student: str) -> str:
        return hashlib.blake2b(student.encode(), key=self.key, digest_size=16).hexdigest()

    def __contains__(self, student: str) -> bool:
        return bool(self.hashes) and self.hash(student) in self.hashes


class Identities:
    def __init__(self, forgotten: Forgotten | None = None) -> None:
        self.names: dict[str, dict[str, str]] = {"student": {}, "course": {}}
        # Events' keys, by the source whose events a void may take back.
        self.voided: defaultdict[str, set[int]] = defaultdict(set)
        self.forgotten = forgotten or Forgotten(b"", set())
        self.version = 0  # Rises with each change to names or the forgotten.
        self._claimed: dict[tuple[str, str], float] = {}

    def claims_in(self, alias: Alias) -> list[AliasClaim]:
        ids = [id_ for id_ in alias.ids if alias.of == "course" or id_ not in self.forgotten]
        # The name claims itself, so that two ids never stand for each other.
        time = alias.time.timestamp()
        return [AliasClaim(alias.of, id_, alias.name, time) for id_ in (*ids, alias.name)]

    def accept(self, claims: Iterable[AliasClaim]) -> list[AliasClaim]:
        """Returns those that no later claim overrules."""
        accepted = []
        for claim in claims:
            if claim.time >= self._claimed.get((claim.of, claim.id), claim.time):
                self._claimed[claim.of, claim.id] = claim.time
                accepted.append(claim)
                self.version += self.names[claim.of].pop(claim.id, claim.id) != claim.name
                if claim.id != claim.name:
                    self.names[claim.of][claim.id] = claim.name
        return accepted

    def name_of(self, of: str, id_: str) -> str:
        """Follows a chain of aliases to its end. Later claims free names, so there is no loop."""
        names, passed = self.names[of], {id_}
        while (name := names.get(id_, id_)) not in passed:
            passed.add(id_ := name)
        return id_

    def forget(self, hashes: Iterable[str]) -> list[str]:
        """Forget these people under all their ids, and return the hashes of those."""
        forgotten, wanted = self.forgotten, set(hashes)
        people = {id_: self.name_of("student", id_) for of, id_ in self._claimed if of == "student"}
        names = {name for id_, name in people.items() if forgotten.hash(id_) in wanted}
        for id_ in [id_ for id_, name in people.items() if name in names]:
            wanted.add(forgotten.hash(id_))
            self.names["student"].pop(id_, None)
            del self._claimed["student", id_]
        forgotten.hashes |= wanted
        self.version += 1
        return sorted(wanted)

    def digest(self, students: Iterable[str]) -> int:
        """Changes when any of these students is merged, parted or forgotten. 0 if none is."""
        merged, digest = self.names["student"], 0
        for student in students:
            if student in merged or student in self.forgotten:
                digest ^= xxh3_64_intdigest(
                    f"{student}\0{self.name_of('student', student)}".encode()
                )
        return digest
