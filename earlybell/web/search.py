"""Finds people by name, address or id, and puts them in order of name."""

from bisect import bisect
from collections.abc import Collection, Iterable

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

_ALWAYS_CHECKED = 500  # So few matches are checked against the store as it is now.


def _searched(student: str, name: str | None = None, email: str | None = None) -> tuple[str, str]:
    """Without an address's domain, which everyone shares, and with it."""
    own, (before, at, domain) = f"{name or ''} {shown_id(student)} ", (email or "").partition("@")
    words = folded(own + before)
    return words, words + folded(at + domain)


def _with_words(texts: Iterable[tuple[str, str]], words: list[str]) -> set[str]:
    """Of pairs of a student and their text."""
    for word in words:
        texts = [pair for pair in texts if word in pair[1]]
    return {student for student, _ in texts} if words else set()


class Directory:
    """The whole campus's. It is asked only about students whom the viewer is known to see."""

    def __init__(self, connection: Connection) -> None:
        rows = [*directory(connection)]
        self._texts = {row[0]: _searched(*row) for row in rows}
        in_order = sorted((folded(called(*row)), row[0]) for row in rows)
        self._names = [name for name, _ in in_order]
        self._ranks = {student: rank for rank, (_, student) in enumerate(in_order)}
        self._maybe_unnamed = maybe_unnamed(connection)

    def __len__(self) -> int:
        return len(self._texts)

    def matching(
        self, connection: Connection, viewer: Viewer, students: Collection[str], text: str
    ) -> set[str]:
        """Those who have each word in their name, address or id, or the whole as another id."""
        words, part, among = words_of(text), "@" in text, set(students)
        named = _with_words(((id_, own[part]) for id_, own in self._texts.items()), words)
        # Another id may be an address, so it is hidden along with the name.
        found = (named | ids_joined_to(connection, text)) & among
        doubtful = found if len(found) <= _ALWAYS_CHECKED else found & self._maybe_unnamed
        hidden = unnamed(connection, viewer, doubtful)
        by_id_alone = ((id_, _searched(id_)[0]) for id_ in hidden | among.difference(self._texts))
        return (found - hidden) | _with_words(by_id_alone, words) | ({text} & among)

    def meant_by(self, connection: Connection, text: str) -> set[str]:
        """Every id of whoever has just this id or address or, failing that, of those who match."""
        exact = ids_joined_to(connection, text) | with_address(connection, text)
        if not exact and text not in self._texts:
            exact = self.matching(connection, OPERATOR, self._texts, text)
        return every_id_of(connection, exact | {text})

    def ranks(
        self, connection: Connection, viewer: Viewer, students: Collection[str]
    ) -> list[float]:
        """Their places in the order of what the viewer's pages call them."""
        doubtful = set() if viewer.admin else self._maybe_unnamed.intersection(students)
        hidden = unnamed(connection, viewer, doubtful)
        return [
            bisect(self._names, folded(called(id_))) - 0.5
            if rank is None or id_ in hidden
            else rank
            for id_, rank in zip(students, map(self._ranks.get, students), strict=True)
        ]
