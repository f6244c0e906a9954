"""Reads a table's numbers in any locale, and never guesses what 1,234 is."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.sheets import Sheet

_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]{0,30}(?:[eE][+-]?\d\d?)?")
_UNSURE = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:[.,]\d{3})+")
_PADDING = re.compile(r"[\s%'\u2019]")


class Numbers:
    def __init__(
        self, sheet: Sheet, cells: Callable[[], Iterable[str]], decimal: str | None = None
    ) -> None:
        """`cells` gives all the table's numbers. They are looked at only if one is in doubt."""
        self._sheet, self._cells, self._decimal = sheet, cells, decimal
        self.read = lru_cache(16_384)(self._read)  # Marks repeat.

    def _read(self, text: str) -> float | None:
        """None for a blank; a ValueError for what is not a number."""
        digits = _PADDING.sub("", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
        if not digits:
            return None
        with suppress(ValueError):
            if _NUMBER.fullmatch(digits):
                mark = self._mark_of(digits) if _UNSURE.fullmatch(digits) else _mark_in(digits)
                return float(digits.replace("." if mark == "," else ",", "").replace(",", "."))
        raise ValueError(f'"{text[:40]}" is not a number')

    def _mark_of(self, unsure: str) -> str:
        if mark := self._decimal or self._shown:
            return mark
        if self._sheet.separator in (",", "") and "." in unsure:
            return "."
        raise EarlybellError(
            f"In {self._sheet.name}, {unsure} could have a decimal mark or a thousands mark. "
            "Give --decimal . or --decimal ,"
        )

    @cached_property
    def _shown(self) -> str | None:
        cells = (_PADDING.sub("", cell) for cell in self._cells())
        sure = (cell for cell in cells if _NUMBER.fullmatch(cell) and not _UNSURE.fullmatch(cell))
        marks = set(filter(None, map(_mark_in, sure)))
        return marks.pop() if len(marks) == 1 else None


def _mark_in(digits: str) -> str | None:
    """The decimal mark that a number shows: its last mark, unless that groups thousands."""
    marks = [character for character in digits if character in ".,"]
    if len(marks) > 1 and len(set(marks)) == 1 and _GROUPED.fullmatch(digits):
        return "." if marks[0] == "," else ","
    return marks[-1] if marks else None
