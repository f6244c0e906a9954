"""Compares what people type with what is stored, whatever the accents, case or order of words."""

import re
import unicodedata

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


def words_of(text: str) -> list[str]:
    return [word for word in _BETWEEN_WORDS.split(folded(text)) if word]
