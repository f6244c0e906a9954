"""What a cross or a blank means in a teacher's register, which only its other cells can show."""

from collections import Counter
from datetime import datetime

from earlybell.errors import EarlybellError
from earlybell.events import Presence
from earlybell.producers.formats.tables.presences import CROSS, is_mark, is_word, presence_in, tidy
from earlybell.producers.formats.tables.table import Table

_MOST = 0.6  # Of the cells. Two groups that meet in turn fill up to half.


class Conventions:
    def __init__(self, table: Table, times: dict[int, datetime]) -> None:
        self._table = table
        self._taken = {at for at in times if any(_is_recorded(row[at]) for row in table.rows)}
        self._cells = Counter(tidy(row.cells[at]) for row in table.rows for at in self._taken)
        self._said = Counter[Presence | None]()
        for cell, count in self._cells.items():
            self._said[presence_in(cell) if cell != CROSS and is_mark(cell) else None] += count
        self._cross = self._meaning_of_crosses() if self._cells[CROSS] else None
        self._said[self._cross] += self._cells[CROSS]
        self._blank = self._meaning_of_blanks() if self._cells[""] else None
        if self._blank == "present":  # Then a class that nobody missed has no mark at all.
            last = max(times[at] for at in self._taken)
            self._taken |= {at for at, time in times.items() if time < last}

    def read(self, cell: str, at: int) -> Presence | None:
        if not cell.strip():
            return self._blank if at in self._taken else None
        return self._cross if self._cross and tidy(cell) == CROSS else presence_in(cell)

    def _meaning_of_crosses(self) -> Presence | None:
        said, cells = self._said, self._cells
        if said["present"] and said["absent"]:
            return None
        if not (said["present"] or said["absent"] or cells[CROSS] > _MOST * cells.total()):
            raise EarlybellError(
                f"{self._table.sheet.name} is a register in which x could mean present or absent. "
                "Replace it with P or A."
            )
        meaning: Presence = "absent" if said["present"] else "present"
        self._table.note(f"x is taken to mean {meaning}.")
        return meaning

    def _meaning_of_blanks(self) -> Presence | None:
        said, cells, note = self._said, self._cells, self._table.note
        if said["absent"] and not said["present"] and cells[""] > _MOST * cells.total():
            note("it marks only absences, so a blank is taken to mean present.")
            return "present"
        has_words = any(is_word(cell) and presence_in(cell) == "present" for cell in cells)
        if not (said["absent"] or has_words) and said["present"] > _MOST * cells.total():
            note("it ticks only those who came, so a blank is taken to mean absent.")
            return "absent"
        note("a blank counts as neither present nor absent.")
        return None


def _is_recorded(cell: str) -> bool:
    return tidy(cell) == CROSS or (is_mark(cell) and presence_in(cell) not in (None, "cancelled"))
