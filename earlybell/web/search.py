"""Finds people by name, address or id, and puts them in order of name."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection

from earlybell.folding import folded, words_of
from earlybell.store.people.directory import (
    directory,
    every_id_of,
    ids_joined_to,
    maybe_unnamed,
    unnamed,
    with_address,
)
from earlybell.store.people.scope import OPERATOR, Viewer
from earlybell.words import called, shown_id


class _Entry(NamedTuple):
    """All are folded."""

    called: str
    words: str  # Everyone shares an address's domain, so it is left out here.
    with_domain: str


def _entry(student: str, name: str | None = None, email: str | None = None) -> _Entry:
    own, (before, at, domain) = f"{name or ''} {shown_id(student)} ", (email or "").partition("@")
    words = folded(own + before)
    return _Entry(folded(called(student, name, email)), words, words + folded(at + domain))


class Directory:
    """The whole campus's. It is asked only about students whom the viewer is known to see."""

    def __init__(self, connection: Connection) -> None:
        self._entries = {row[0]: _entry(*row) for row in directory(connection)}
        self._maybe_unnamed = maybe_unnamed(connection)

    def __len__(self) -> int:
        return len(self._entries)

    def matching(
        self, connection: Connection, viewer: Viewer, students: Collection[str], text: str
    ) -> set[str]:
        """Those who have each word in their name, address or id, or the whole as another id."""
        hidden, words = self._hidden(connection, viewer, students), words_of(text)
        entries, has_domain = self._entries_of(students, hidden), "@" in text
        texts = (each.with_domain if has_domain else each.words for each in entries)
        found: Iterable[tuple[str, str]] = zip(students, texts, strict=True) if words else ()
        for word in words:
            found = [pair for pair in found if word in pair[1]]
        # Another id may be an address, so it is hidden along with the name.
        by_id = {text} | (ids_joined_to(connection, text) - hidden)
        return {student for student, _ in found} | by_id.intersection(students)

    def meant_by(self, connection: Connection, text: str) -> set[str]:
        """Every id of whoever has just this id or address or, failing that, of those who match."""
        exact = ids_joined_to(connection, text) | with_address(connection, text)
        if not exact and text not in self._entries:
            exact = self.matching(connection, OPERATOR, self._entries, text)
        return every_id_of(connection, exact | {text})

    def names(self, connection: Connection, viewer: Viewer, students: Collection[str]) -> list[str]:
        """To sort by: what the viewer's pages call each of them, folded."""
        hidden = self._hidden(connection, viewer, students)
        return [each.called for each in self._entries_of(students, hidden)]

    def _hidden(
        self, connection: Connection, viewer: Viewer, students: Collection[str]
    ) -> set[str]:
        return unnamed(connection, viewer, self._maybe_unnamed.intersection(students))

    def _entries_of(self, students: Iterable[str], hidden: set[str]) -> list[_Entry]:
        known = self._entries.get
        return [(id_ not in hidden and known(id_)) or _entry(id_) for id_ in students]
