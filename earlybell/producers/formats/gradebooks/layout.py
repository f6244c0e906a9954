"""The terms in which a gradebook's format is declared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from earlybell.producers.chunks import ReadOptions
from earlybell.producers.parsing.ids import LONGEST_ID
from earlybell.producers.parsing.sheets import Sheet, plain

TOTAL = ""  # The title of the course total's columns.


class Part(Enum):
    """What a column tells of its assessment, or of the course total."""

    POINTS = auto()
    PERCENT = auto()
    WORDS = auto()  # A letter, or a step of a scale.
    MAXIMUM = auto()  # Each student's own.
    SUBMITTED = auto()  # When.
    STATUS = auto()  # Whether the marking is finished.
    FINAL = auto()  # Of the total: a percentage in which missing work counts as nothing.
    OVERRIDE = auto()  # Of the total: a final percentage that the teacher has put in.
    UNPOSTED = auto()  # Of the total: the percentage with the marks that students cannot see.


class Column(NamedTuple):
    at: int
    part: Part
    title: str
    id: str | None = None
    most: str = ""  # The maximum, as the heading writes it.


@dataclass
class Item:
    """An assessment, or the course total, with the place of each of its columns."""

    title: str
    id: str | None = None
    most: str = ""
    at: dict[Part, int] = field(default_factory=dict)


class Grid:
    """A sheet's headings and some or all of its rows, to find the columns by."""

    def __init__(
        self, sheet: Sheet, fields: dict[str, int], rows: list[list[str]], options: ReadOptions
    ) -> None:
        self.sheet, self.fields, self.rows, self.options = sheet, fields, rows, options
        self.headings, self.names = [tidy(heading) for heading in sheet.header], sheet.names

    def cells(self, at: int) -> list[str]:
        """Those of a column that are not empty."""
        cells = (row[at].strip() for row in self.rows if at < len(row))
        return [cell for cell in cells if cell not in ("", "-")]


def tidy(heading: str) -> str:
    """With single spaces, and ASCII brackets and colons for those of East Asian scripts."""
    return " ".join(unicodedata.normalize("NFKC", heading[:LONGEST_ID]).split())[:LONGEST_ID]


@dataclass(frozen=True)
class Format:
    name: str
    fits: Callable[[Grid], bool]
    columns: Callable[[Grid], Iterable[Column]]
    # The headings of a student's ids, without case or punctuation; the one to show them by first.
    ids: tuple[str, ...] = ()
    id_prefix: str = ""
    feed_id: str | None = None  # The heading of the id that Canvas's events use.
    has_short_ids: bool = True  # False if a short number could be another person's id in the log.
    has_kinds: bool = False  # Titles are like "Quiz: Week 1".
    is_plain: bool = False  # It may have any column of a plain table, such as `course`.
    not_assigned: str | None = None  # The cell of a student who was not set the work.


def headings(
    *patterns: tuple[Part | None, str], totals: str = "(?!)"
) -> Callable[[Grid], Iterator[Column]]:
    """Finds columns by the first pattern that each heading matches. A part of None leaves it out.

    A pattern may have the groups `title`, `id` and `most`. Without `title`, or with one that
    `totals` matches, the column is of the course total.
    """
    compiled = [(part, re.compile(pattern, re.IGNORECASE)) for part, pattern in patterns]

    def columns(grid: Grid) -> Iterator[Column]:
        for at, heading in enumerate(grid.headings):
            matches = ((part, pattern.fullmatch(heading)) for part, pattern in compiled)
            part, found = next((each for each in matches if each[1]), (None, None))
            if part and found:
                groups = found.groupdict("")
                title = groups.get("title", TOTAL).strip()
                title = TOTAL if re.fullmatch(totals, plain(title)) else title
                yield Column(at, part, title, groups.get("id") or None, groups.get("most", ""))

    return columns


def items_in(columns: Iterable[Column]) -> list[Item]:
    """A title that comes again with the same part is another assessment."""
    items: dict[tuple[str, str | None, int], Item] = {}
    seen: Counter[tuple[str, str | None, Part]] = Counter()
    for at, part, title, id_, most in columns:
        seen[title, id_, part] += 1
        item = items.setdefault((title, id_, seen[title, id_, part]), Item(title, id_))
        item.at[part], item.most = at, item.most or most
    return list(items.values())
