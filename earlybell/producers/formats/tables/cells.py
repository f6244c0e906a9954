"""What a cell of marks says: a number, a share, or one of the words that markers write."""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from earlybell.producers.parsing.sheets import plain

ReadNumber = Callable[[str], float | None]
LARGEST_MARK = 1e9


class Word(Enum):
    BLANK = auto()
    MISSED = auto()
    EXCUSED = auto()
    AWAITED = auto()  # Handed in, and not yet marked.
    PASSED = auto()
    FAILED = auto()
    OTHER = auto()  # A letter, or a step of a scale.


_WORDS = {
    written: word
    for word, spellings in {
        Word.BLANK: "na null none nan tbc tbd inprogress draft",
        Word.MISSED: "incomplete notcomplete notcompleted absent abs missing missed dns ns "
        "notsubmitted nosubmission didnotsubmit noshow dna nothandedin notdone no abwesend "
        "nichtabgegeben nichterschienen absente ausente assente afwezig np nopresentado",
        Word.EXCUSED: "ex exc excused exempt exempted waived entschuldigt befreit dispense excuse "
        "exento vrijstelling",
        Word.AWAITED: "needsgrading needsmarking needsreconciliation ungraded unmarked notgraded "
        "submitted handedin pending awaitingmarking readytopost late",
        Word.PASSED: "complete completed done yes pass passed competent satisfactory bestanden "
        "reussi apto aprobado voldoende",
        Word.FAILED: "fail failed notyetcompetent notcompetent unsatisfactory notsatisfactory "
        "nichtbestanden echec noapto suspenso onvoldoende",
    }.items()
    for written in spellings.split()
}
# In a heading. After a number, as in "Essay 20%", it is a weight.
PERCENT = re.compile(r"(?<!\d)(?<!\d )(?:%|percent(?:age)?(?![a-z]))", re.IGNORECASE)
MARK = re.compile(r"[+-]?\d{0,4}(?:[.,]\d+)?(?:[eE][+-]0[01])?\s*(?:%|/\s*\d+)?")
_FRACTION = re.compile(r"([\d.,]+)\s*(?:/|out of)\s*([\d.,]+)")
_REMARK = re.compile(r"\s*(?:\(.*\)|\*+)$")  # "Needs Grading(8.00)", "72.00 (C)", "55*"
_LETTER = re.compile(r"[A-F][+*\u2212-]?")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]{3,}[!?]")


class Amount(NamedTuple):
    points: float
    most: float | None = None  # If the cell itself tells, as "80%" and "8/10" do.


Cell = Amount | Word


def read_cell(text: str, number: ReadNumber) -> Cell:
    """A ValueError for a cell with digits that is no mark, such as a date or a typing error."""
    text = _REMARK.sub("", text[:200].strip()) or text
    if not any(map(str.isdigit, text)) or _SPREADSHEET_ERROR.fullmatch(text):
        return word_in(text)
    if fraction := _FRACTION.fullmatch(text):
        points, most = number(fraction[1]), number(fraction[2])
    else:
        points, most = number(text), 100.0 if "%" in text else None
    if points is None or abs(points) > LARGEST_MARK:
        raise ValueError(f'"{text[:40]}" is not a mark')
    return Amount(points, most)


def word_in(text: str) -> Word:
    if text.strip() in ("\u2713", "\u2714"):
        return Word.PASSED
    if not (written := plain(text)) or _SPREADSHEET_ERROR.fullmatch(text):
        return Word.BLANK
    return _WORDS.get(written, Word.OTHER)


def is_letter(text: str) -> bool:
    return bool(_LETTER.fullmatch(text.strip()))


def bare_numbers(cells: Iterable[Cell]) -> list[float]:
    """The marks that do not say what they are out of."""
    return [cell.points for cell in cells if isinstance(cell, Amount) and cell.most is None]


def are_shares(marks: list[float]) -> bool:
    """A spreadsheet holds 56% as 0.56."""
    return any(0 < mark < 1 for mark in marks) and max(marks) <= 1
