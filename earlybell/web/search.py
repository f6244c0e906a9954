"""Finds people by name, address or id, whatever the accents, case or order of the words."""

import re
import unicodedata
from collections.abc import Iterable

from sqlalchemy import Connection

from earlybell.store.people.directory import Listing, ids_joined_to
from earlybell.web.rendering import shown_id

# Accents; Hebrew and Arabic vowel marks; invisible characters; apostrophes.
_IGNORED = re.compile(
    "[\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u00ad\u200b-\u200f\ufeff'`\u2018\u2019\u02bb\u02bc]"
)
_BETWEEN_WORDS = re.compile('[\\s,;.<>()"\u2010-\u2015-]+')
# Letters that Unicode does not take apart into a plain one and an accent.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i"}
    | {"æ": "ae", "œ": "oe", "þ": "th"}
)


def folded(text: str) -> str:
    """ "Søren O'Néill" gives "soren oneill"."""
    plain = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return plain if plain.isascii() else plain.translate(_PLAIN)


def matching(connection: Connection, listings: Iterable[Listing], text: str) -> set[str]:
    """Those who have each word in their name, address or id, or the whole as another id."""
    words = [word for word in _BETWEEN_WORDS.split(folded(text)) if word]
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
