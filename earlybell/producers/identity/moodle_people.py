"""Finds the id for a row of a Moodle download that has no user ids."""

from datetime import datetime

from earlybell.producers.chunks import Skip
from earlybell.producers.formats.tables.table import FORGOTTEN
from earlybell.producers.identity.directory import NAMED_ONLY, Directory, name_key
from earlybell.producers.parsing.ids import digest, person_id

ID_NUMBER_HEADINGS = (
    *("idnumber", "idnummer", "matrikelnummer", "numerodidentification", "numerodeid"),
    *("codiceidentificativo", "numerodeidentificacao", "numeroid"),
)
_SAFE_DIGITS = 7  # A shorter ID number could be another person's Moodle user id.


def named_id(course: str, name: str, *more: str) -> str:
    """For someone known by name. It holds in one course: another may have a namesake."""
    return NAMED_ONLY + digest(course, name_key(name), *more)


def identify(
    directory: Directory,
    course: str,
    side: str,
    name: str,
    email: str,
    number: str,
    login: str,
    at: datetime | None = None,
) -> tuple[str, str]:
    """The row's own id and its name's key. Call `join_namesakes` once all rows are identified."""
    ids = [person_id(text) for text in (email, number, login) if text]
    if not (ids or name_key(name)):
        raise ValueError("it names no student")
    safe = [id_ for id_ in ids if not id_.isdecimal() or len(id_) >= _SAFE_DIGITS]
    safe.sort(key=lambda id_: id_ != number)  # People know an ID number when they see it.
    return claim(directory, course, side, name, ids, safe or [named_id(course, name, *ids)], at)


def claim(
    directory: Directory,
    course: str,
    side: str,
    name: str,
    ids: list[str],
    safe: list[str],
    at: datetime | None = None,
) -> tuple[str, str]:
    """The same for a row's `ids`, of which the `safe` ones can be nobody else's."""
    if any(map(directory.memory.is_forgotten, safe)):
        raise Skip(FORGOTTEN)
    own = next(filter(directory.is_rostered, ids), safe[0])
    if not directory.is_rostered(own):
        directory.link(own, safe, used=True)
        directory.link(own, ids)
    return own, directory.note_name(course, own, side, name, at)
