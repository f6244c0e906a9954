"""One spelling for each person and course, whichever feed or table names them."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

from xxhash import xxh3_64_hexdigest

LONGEST_ID = 400
_CANVAS_SHARD = 10**13
_EMAIL = re.compile(r"(?:mailto:)?([^\s@:/]+@[^\s@:/]+)", re.IGNORECASE)
_USER_ADDRESS = re.compile(r"https?://.*/users?/([^/?#]+)/?")
_COURSE_ADDRESS = re.compile(
    r"https?://.*/course(?:/view)?\.php\?id=(\d+)(?:[&#].*)?"  # Moodle
    r"|https?://.*/courses?/((?:course|ccx)-v1:[^/?#]+).*"  # Open edX
    r"|https?://[^/]*/course/([^/?#]+/[^/?#]+/[^/?#]+)"  # Open edX, before 2015
)
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
# Joiners are part of the spelling inside Persian and Indic words, so they stay there.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x7f\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
    r"|(?<![\u0600-\U0010ffff])[\u200c\u200d]|[\u200c\u200d](?![\u0600-\U0010ffff])"
)
_ODD_SPACES = dict.fromkeys((0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F), " ")
_KEPT_AS_TEXT = re.compile(r"'(\d+)|=\"([^\"]+)\"")  # How spreadsheets keep leading zeros.
_GROUPED = re.compile(r"[1-9]\d{0,2}([ ,.'\u2019])\d{3}(?:\1\d{3})*")
_CANVAS_URN = re.compile(r"urn:instructure:canvas:\w+:(\d+)(?::.*)?")


def visible(text: str) -> str:
    """Text without its padding, or the invisible characters that come with copying and pasting."""
    text = text.strip()
    if text.isascii() and text.isprintable():
        return text
    text = _INVISIBLE.sub("", text).translate(_ODD_SPACES).strip()
    return unicodedata.normalize("NFC", text)  # Some systems store an accent apart from its letter.


def text_of(value: object) -> str:
    """An id as text. Platforms send the same one as a number or a string."""
    if isinstance(value, str):
        return visible(value)
    if type(value) is float and value.is_integer():
        value = int(value)
    return str(value) if type(value) is int else ""


def whole(cell: str) -> str:
    """A cell as its writer meant it: visible, unpadded, and without a spreadsheet's quoting."""
    cell = visible(cell)
    if cell.startswith(("'", '="')) and (quoted := _KEPT_AS_TEXT.fullmatch(cell)):
        return quoted[1] or quoted[2]
    return unpadded(cell)


def unpadded(cell: str) -> str:
    """A cell without its padding, or the ".0" that pandas gives ids in a column with gaps."""
    cell = cell.strip()
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def without_thousands_marks(text: str) -> str:
    """1001 for a whole number that a spreadsheet shows as 1,001, 1.001 or 1 001."""
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped[1], "") if grouped else text


def email_in(text: str) -> str | None:
    found = _EMAIL.fullmatch(visible(text[:LONGEST_ID]))
    return found[1].lower() if found else None


def canvas_id(value: object) -> str:
    """Canvas mixes local ids with global ones, which have the shard in front."""
    text = text_of(value)[:LONGEST_ID].rpartition("~")[2]
    return str(int(text) % _CANVAS_SHARD) if text.isdecimal() else text


@lru_cache(65_536)
def person_id(text: str, prefix: str = "") -> str:
    return person_of(without_thousands_marks(_checked(text, "student")), prefix)


def person_of(text: str, prefix: str) -> str:
    """An e-mail address becomes its xAPI mbox_sha1sum, so that no event holds the address."""
    if email := _EMAIL.fullmatch(text[:LONGEST_ID]):
        mailbox = f"mailto:{email[1].lower()}".encode()
        return hashlib.sha1(mailbox, usedforsecurity=False).hexdigest()
    if address := _USER_ADDRESS.fullmatch(text):
        return person_id(unquote(address[1]).strip(), prefix)
    return prefix + local_id(text)


@lru_cache(16_384)
def course_id(text: str, prefix: str = "") -> str:
    text = _checked(text, "course")
    # 101.001 is a course and its section.
    return course_of(text if "." in text else without_thousands_marks(text), prefix)


def course_of(text: str, prefix: str) -> str:
    if address := _COURSE_ADDRESS.fullmatch(text):
        return prefix + unquote(address[address.lastindex or 0])
    return prefix + local_id(text)


def local_id(text: str) -> str:
    urn = _CANVAS_URN.fullmatch(text)
    return canvas_id(urn[1]) if urn else text


def digest(*parts: object) -> str:
    return digest_of_texts(map(str, parts))


def digest_of_texts(parts: Iterable[str]) -> str:
    return xxh3_64_hexdigest("\x1f".join(parts).encode())


def _checked(text: str, what: str) -> str:
    text = visible(text)
    if not text:
        raise ValueError(f"it names no {what}")
    if len(text) > LONGEST_ID:
        raise ValueError(f"the {what}'s id is longer than {LONGEST_ID} characters")
    if _ROUNDED.fullmatch(text):
        raise ValueError(f"a spreadsheet has rounded the {what}'s id to {text}")
    return text
