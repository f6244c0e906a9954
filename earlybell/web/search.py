"""Finds people by name, address or id, whatever the accents, case or order of the words."""

from collections.abc import Iterable

from sqlalchemy import Connection

from earlybell.folding import folded, words_of
from earlybell.store.people.directory import Listing, ids_joined_to
from earlybell.web.rendering import shown_id


def matching(connection: Connection, listings: Iterable[Listing], text: str) -> set[str]:
    """Those who have each word in their name, address or id, or the whole as another id."""
    words = words_of(text)
    joined = ids_joined_to(connection, text)

    def matches(own: Listing) -> bool:
        # Another id may be an address, so it is hidden along with the name.
        if own.student == text or (own.is_named and own.student in joined):
            return True
        # Everyone shares the domain, so it counts only in a search for an address.
        address = (own.email or "") if "@" in text else (own.email or "").partition("@")[0]
        whole = folded(f"{own.name or ''} {address} {shown_id(own.student)}")
        return bool(words) and all(word in whole for word in words)

    return {own.student for own in listings if matches(own)}
