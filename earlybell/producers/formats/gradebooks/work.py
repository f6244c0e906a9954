"""One assessment's columns in a gradebook."""

import math
import re
from contextlib import suppress
from datetime import datetime
from functools import cache

from earlybell.events import Assessment
from earlybell.producers.formats.gradebooks.layout import Format, Item, Part
from earlybell.producers.formats.gradebooks.margins import Margins
from earlybell.producers.formats.gradebooks.totals import maximum_behind
from earlybell.producers.formats.tables.cells import (
    Amount,
    Cell,
    Word,
    are_shares,
    bare_numbers,
    read_cell,
    word_in,
)
from earlybell.producers.formats.tables.marking import EXTRA_CREDIT, Marking, score_of
from earlybell.producers.formats.tables.table import Row, Table
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.sheets import plain

_IN_PERCENT = Part.PERCENT, Part.FINAL, Part.OVERRIDE, Part.UNPOSTED
_UNMARKED = Word.AWAITED, Word.MISSED
_EXTRA = re.compile(r"\b(?:extra.credit|bonus|optional|re-?sit|retake|make-?up)\b", re.IGNORECASE)


def cells_of(table: Table, item: Item, part: Part) -> dict[int, Cell]:
    """By line. A cell that cannot be read counts as work done, so that it accuses nobody."""
    if part not in item.at:
        return dict.fromkeys((row.line for row in table.rows), Word.BLANK)
    at = item.at[part]
    meanings: dict[str, Cell] = {}
    for text, row in {row.cells[at]: row for row in table.rows}.items():
        try:
            meanings[text] = read_cell(row[at], table.number)
        except ValueError as problem:
            meanings[text] = Word.OTHER
            if part is not Part.WORDS:
                table.note(f'in "{table.sheet.header[at][:80]}", {problem}, so it has no score.')
    if part in _IN_PERCENT:
        # A spreadsheet holds 56% as 0.56.
        bare = bare_numbers(meanings.values())
        is_held = are_shares(bare) or (not table.sheet.separator and max(bare, default=0) <= 1)
        for text, cell in meanings.items():
            if isinstance(cell, Amount) and cell.most is None:
                meanings[text] = Amount(cell.points, 1 if is_held else 100)
    elif part is Part.WORDS:  # A letter may be a digit, and 1 may be the best.
        for text, cell in meanings.items():
            if isinstance(cell, Amount) and cell.most is None:
                meanings[text] = Word.OTHER
    return {row.line: meanings[row.cells[at]] for row in table.rows}


def stated_maximum(table: Table, margins: Margins, item: Item) -> float | None:
    """By the heading, or by a row of points possible."""
    written = item.most
    if not written and margins.maxima and Part.POINTS in item.at:
        written = margins.maxima[item.at[Part.POINTS]]
    with suppress(ValueError):
        return table.number(written.rstrip(".,"))
    return None


class Work:
    def __init__(
        self, table: Table, format_: Format, margins: Margins, course: str, item: Item, name: str
    ) -> None:
        self._table, self._item = table, item
        self.marking = marking = Marking(table, course, name)
        points, percent, words, own_most = (
            cells_of(table, item, part)
            for part in (Part.POINTS, Part.PERCENT, Part.WORDS, Part.MAXIMUM)
        )
        best = cache(_best)  # Marks repeat.
        self._cells = {
            line: best(percent[line], points[line], own_most[line], words[line]) for line in points
        }
        most = stated_maximum(table, margins, item)
        if most and format_.is_plain and _are_far_above(most, bare_numbers(points.values())):
            table.note_about(item.title, "most marks are above the maximum that the sheet gives.")
            most = None
        if most is None:
            most = _shared_maximum(points, percent, own_most)
        if most is not None:
            marking.learn_maximum(most)
        marking.survey([*self._cells.values()], item.title, may_be_shares=format_.is_plain)
        if most == 0 or _EXTRA.search(item.title):
            self._make_optional()
        at = min(item.at.values())
        if marking.has_numbers and Word.OTHER in self._cells.values():
            table.note_about(item.title, "words among the marks count as done, with no mark.")
        self._policy = "".join(plain(row[at]) for row in margins.unlabelled)
        if format_.not_assigned:
            lines = [
                row.line for row in table.rows if row.cells[at].strip() == format_.not_assigned
            ]
            # Canvas writes the same for everyone while anonymous marks are not posted.
            if len(lines) < len(table.rows):
                self._cells |= dict.fromkeys(lines, Word.EXCUSED)

    def score(self, line: int) -> float:
        cell = self._cells[line]
        score = score_of(cell, self.marking.most) if isinstance(cell, Amount) else None
        return math.nan if score is None else score

    def is_owed(self, line: int) -> bool:
        return self._cells[line] in (Word.BLANK, Word.MISSED)

    def state(self, row: Row, student: str, as_of: datetime | None, is_posted: bool | None) -> None:
        """`is_posted` is whether the student can see all their marks; None if it cannot be told."""
        table, marking, at = self._table, self.marking, self._item.at
        cell = self._cells[row.line]
        if Part.SUBMITTED in at and (handed := table.moment(row[at[Part.SUBMITTED]])):
            table.add_submission(marking.course, student, marking.name, handed)
        if cell is not Word.EXCUSED:
            marking.end_excusal(student)
        if Part.STATUS in at and (status := word_in(row[at[Part.STATUS]])) in _UNMARKED:
            cell = status
        is_unconfirmed = False
        if self._policy and isinstance(cell, Amount):
            if self._policy == "muted":
                cell = Word.AWAITED
            elif self._policy == "manualposting" and is_posted is None:
                is_unconfirmed = True
                table.note(
                    "marks under Manual Posting are not used, since without the column Unposted "
                    "Current Score it cannot be told whether students can see them."
                )
            elif self._policy == "manualposting" and not is_posted:
                cell = cell if marking.is_known(student, cell) else Word.AWAITED
        if cell is Word.BLANK:
            marking.take_back_if_newer(student, as_of)
        marking.state(student, cell, as_of, is_unconfirmed)

    def _make_optional(self) -> None:
        """Extra credit is never missed work, unless a table of assessments says so."""
        snapshots, course, name = self._table.snapshots, self.marking.course, self.marking.name
        if snapshots.memory.value(Topic.DUE, course, "", name) is None:
            head = snapshots.state(Topic.DUE, course, "", name, "extra", snapshots.outset(course))
            self._table.add(Assessment(**head, assessment=name, optional=True))


def _are_far_above(most: float, marks: list[float]) -> bool:
    """Then the number is a weight, say, and would give nearly everyone full marks."""
    return 2 * sum(mark > most * EXTRA_CREDIT for mark in marks) > len(marks)


def _best(percent: Cell, points: Cell, most: Cell, words: Cell) -> Cell:
    """The first form that is a number, or else the first that says anything."""
    if isinstance(points, Amount) and isinstance(most, Amount):
        points = Amount(points.points, most.points)
    said = [cell for cell in (percent, points, words) if cell is not Word.BLANK]
    return next(
        (cell for cell in said if isinstance(cell, Amount)), said[0] if said else Word.BLANK
    )


def _shared_maximum(
    points: dict[int, Cell], percent: dict[int, Cell], own: dict[int, Cell]
) -> float | None:
    """The maximum that a column of maxima, or points beside percentages, give for everyone."""
    if given := {cell.points for cell in own.values() if isinstance(cell, Amount)}:
        return given.pop() if len(given) == 1 else None
    pairs = [
        (got, part)
        for got, part in {(points[line], percent[line]) for line in points}
        if isinstance(got, Amount) and isinstance(part, Amount)
    ]
    if not pairs or not (most := maximum_behind(*max(pairs, key=lambda pair: pair[0].points))):
        return None
    fits = (abs(got.points / most - part.points / (part.most or 1)) < 0.006 for got, part in pairs)
    return most if all(fits) else None
