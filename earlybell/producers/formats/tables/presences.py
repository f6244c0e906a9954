"""What the words and codes in a register say."""

import re
from functools import lru_cache

from earlybell.events import Presence
from earlybell.producers.parsing.sheets import plain

# For each status: words that only a register has, and then those that other tables have too.
_SPELLINGS: dict[Presence | None, tuple[str, str]] = {
    "present": (
        "present attended anwesend presente aanwezig presentonline",
        "p pr here attend attending online remote inperson",
    ),
    "late": (
        "tardy presentlate arrivedlate",
        "late l t leftearly lateexcused excusedlate verspatet retard enretard tarde retraso "
        "ritardo atrasado telaat",
    ),
    "absent": (
        "absent absence noshow notattended didnotattend notpresent abwesend absente ausente "
        "assente afwezig fehlt unexcusedabsence unauthorisedabsence unauthorizedabsence "
        "absentunexcused absentunauthorised absentunauthorized",
        "a ab abs u ua au dna missed unexcused unauthorised unauthorized unentschuldigt falta",
    ),
    "excused": (
        "excusedabsence absentexcused authorisedabsence authorizedabsence absentauthorised "
        "absentauthorized",
        "excused e ex exc ea ae authorised authorized sick ill illness medical leave onleave "
        "exempt entschuldigt krank excuse excusee justifie justificado justificada giustificato "
        "ziek",
    ),
    "cancelled": ("", "cancelled canceled classcancelled noclass holiday notrequired"),
    None: ("", "nottaken notmarked unmarked notrecorded pending unknown na tbc"),
}
_WORDS = {word: status for status, both in _SPELLINGS.items() for word in " ".join(both).split()}
_SURE = frozenset(word for sure, _ in _SPELLINGS.values() for word in sure.split())
_SIGNS: dict[str, Presence | None] = {
    **dict.fromkeys("\u2713\u2714\u2611\u2705/\\", "present"),
    **dict.fromkeys("\u2717\u2718\u2715\u2716\u274c\u00d7", "absent"),
    **dict.fromkeys(("", "-", "\u2013", "\u2014", "?", "."), None),
}
_YES_OR_NO = {
    **dict.fromkeys(("1", "1.0", "y", "yes", "true", "ja", "oui", "si", "sim", "wahr"), True),
    **dict.fromkeys(("0", "0.0", "n", "no", "false", "f", "nein", "non", "nao", "falsch"), False),
}
OF_PRESENCE = (  # Headings.
    *("attendance", "attendancestatus", "attendancecode", "attendancemark", "presence"),
    *("attended", "present", "anwesenheit", "anwesend", "asistencia", "presenza"),
)
CROSS = "x"  # Some mean "came" by it, and some "did not".
_REMARK = re.compile(r"\s*\(.*\)$")


def tidy(cell: str) -> str:
    return cell.strip().rstrip("\ufe0f").casefold()


@lru_cache(4096)
def presence_in(cell: str, yes: Presence = "present") -> Presence | None:
    """None if nothing was recorded. `yes` is what a 1 or a "yes" says."""
    if (text := tidy(cell)) in _SIGNS:
        return _SIGNS[text] and _by_tick(_SIGNS[text] == "present", yes)
    if text in _YES_OR_NO:
        return _by_tick(_YES_OR_NO[text], yes)
    if (word := plain(text)) in _WORDS:
        return _WORDS[word]
    # A remark may be the excuse, as in "Absent (doctor)", so only those who came may have any.
    if (status := _WORDS.get(plain(_REMARK.sub("", text)))) in ("present", "late", "excused"):
        return status
    raise ValueError(f'"{cell[:40]}" is not present, late, absent, excused or cancelled')


def _by_tick(is_ticked: bool, yes: Presence) -> Presence:
    return yes if is_ticked else "absent" if yes == "present" else "present"


def is_mark(cell: str) -> bool:
    try:
        presence_in(cell)
    except ValueError:
        return tidy(cell) == CROSS
    return True


def is_word(cell: str) -> bool:
    """A status in words or letters, which says so under any heading."""
    return plain(cell) in _WORDS


_ABSENCES = frozenset(word for word in _SURE if _WORDS[word] in ("absent", "excused"))
_INITIALS = frozenset(" " + "".join(word[0] + word[0].upper() for word in _ABSENCES))


def are_statuses(words: list[str], cells: list[str]) -> bool:
    """Whether a column is of attendance, given its cells and, plainly, those that are words."""
    has_codes = "p" in words and not {"a", "ab", "abs"}.isdisjoint(words)
    return (has_codes or not _SURE.isdisjoint(words)) and 2 * len(words) > len(cells)


def is_absence(cell: str) -> bool:
    return cell[:1] in _INITIALS and plain(cell) in _ABSENCES
