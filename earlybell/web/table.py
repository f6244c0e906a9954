"""The site's one table. Columns are declared once, and give the page, its order and its CSV.

    table = Table("feeds", "Feeds", "/system", [Column("source", "Source", attrgetter("name"))])
    return page(request, "system.html", feeds=table.listing(request.query_params, feeds))

templates/table.html draws a listing, and `page` answers a request for its CSV.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import urlencode

from fastapi import HTTPException

from earlybell.days import Days, iso
from earlybell.folding import folded, words_of

PAGE_ROWS = 40
MAX_TYPED = 300
_MAX_PAGE = 1_000_000
_FOR_ONE_REQUEST = "csv", "done"  # Parameters that a table's links do not pass on.
Row = TypeVar("Row")
# A day is an ordinal, a moment is in seconds since 1970, and a share is from 0 to 1.
Kind = Literal["text", "number", "share", "day", "moment"]


@dataclass(frozen=True)
class Column(Generic[Row]):
    key: str  # Its name in the CSV and in the address.
    label: str
    value: Callable[[Row], Any] | None  # None for buttons or a chart: no order, and no CSV.
    kind: Kind = "text"
    _: KW_ONLY
    field: str = ""  # Its name in the CSV, if not its key.
    order: Callable[[Row], Any] | None = None  # What it is sorted by, if not its value.
    sortable: bool = True
    high_first: bool | None = None  # At the first click. By default, all but text is.
    also: Mapping[str, Callable[[Row], Any]] = dataclasses.field(
        default_factory=dict
    )  # Further CSV fields.
    due: int | None = None  # A day, to stand under the heading.
    wide: bool = False  # It holds sentences, so on a phone it gets a line of its own.

    @property
    def sorts(self) -> bool:
        return self.sortable and bool(self.order or self.value)

    @property
    def starts_high(self) -> bool:
        return self.kind != "text" if self.high_first is None else self.high_first

    def place(self, row: Row) -> Any:
        read = self.order or self.value
        own = read(row) if read else None
        own = " ".join(own) if isinstance(own, list) else own
        return (folded(own) or None) if isinstance(own, str) else own

    def sorted(self, rows: Iterable[Row], descending: bool) -> list[Row]:
        """Blanks come last either way, and equal rows keep their order."""
        placed = [(self.place(row), row) for row in rows]
        known = [pair for pair in placed if pair[0] is not None]
        known.sort(key=lambda pair: pair[0], reverse=descending)
        return [row for _, row in known] + [row for place, row in placed if place is None]

    def csv_readers(self, days: Days) -> dict[str, Callable[[Row], Any]]:
        """By field."""
        writers: dict[Kind, Callable[[Any], Any]] = {
            "day": iso,
            "moment": lambda instant: days.moment(int(instant)).isoformat(),
            "share": lambda share: round(share, 4),
        }
        read, write = self.value, writers.get(self.kind)
        if not read:
            return {**self.also}

        def written(row: Row) -> Any:
            value = read(row)
            return write(value) if write and value is not None else value

        return {self.field or self.key: written, **self.also}


@dataclass(frozen=True)
class Filter(Generic[Row]):
    key: str
    label: str
    options: Mapping[str, str] | None  # Each value's words. None gives a box to type in.
    has: Callable[[Row, str], bool] | None = None  # None if the page's own query applies it.


@dataclass(frozen=True)
class Ticks(Generic[Row]):
    """A box in each row, which is sent with a form elsewhere on the page."""

    form: str  # The form's id.
    name: str
    value: Callable[[Row], str | None]  # None leaves the row without a box.
    label: Callable[[Row], str]
    ticked: Sequence[str] = ()


@dataclass(frozen=True)
class Table(Generic[Row]):
    id: str  # Unique in its page.
    label: str
    path: str  # Of its page.
    columns: Sequence[Column[Row]]  # The first names the row.
    filters: Sequence[Filter[Row]] = ()
    _: KW_ONLY
    text: Callable[[Row], str] | None = None  # What is searched, if not every column of text.
    search_label: str = "Search"
    search_key: str = "q"
    prefix: str = ""  # Of its parameters, where a page has several tables.
    ticks: Ticks[Row] | None = None
    key: Callable[[Row], str] | None = None  # A live page marks a row whose key is new.
    csv_path: str = ""  # If its CSV has an address of its own.
    csv_name: str = ""  # Of the file, if not the id.
    csv_first: Sequence[str] = ()  # Fields whose places programs rely on.
    folds: bool = True  # On a phone, each row folds into a block. If not, it scrolls sideways.

    def listing(
        self, query: Mapping[str, str], rows: Iterable[Row], whole: bool = False
    ) -> "Listing[Row]":
        """Of `rows`, in their usual order, those that the address asks for."""
        listing = Listing(self, query, whole)
        found = listing.arranged(rows)
        return listing.showing(found[listing.part(len(found))])

    def searched_text(self, row: Row) -> str:
        if self.text:
            return folded(self.text(row))
        texts = (each for each in self.columns if each.kind == "text" and each.value)
        return folded(" ".join(str(each.value(row) or "") for each in texts if each.value))


class Listing(Generic[Row]):
    """A table as one request asks for it.

    A list too long to read whole is filtered and sorted by its page, from `q`, `chosen`, `order`
    and `descending`. The page then calls `part` and `showing`.
    """

    def __init__(self, table: Table[Row], query: Mapping[str, str], whole: bool = False) -> None:
        """`whole` asks for every page at once, as for a CSV."""
        self.table = table
        self._query = {name: query[name] for name in query if name not in _FOR_ONE_REQUEST}
        self.is_export = whole or query.get("csv") == table.id
        self.q = self._given(table.search_key)
        self.chosen = {each.key: own for each in table.filters if (own := self._given(each.key))}
        order = self._given("order")
        columns = {each.key: each for each in table.columns if each.sorts}
        self.order = columns.get(order.removeprefix("-"))
        self.descending = order.startswith("-")
        at = self._given("at") or "1"
        if not (at.isdecimal() and 1 <= int(at) <= _MAX_PAGE):
            raise HTTPException(422, f"{table.prefix}at: A page is a number from 1.")
        self.at = self._asked_at = int(at)
        self.rows: Sequence[Row] = ()
        self.found = 0
        self.is_counted = True  # If not, `found` only tells whether there is a further page.

    def arranged(self, rows: Iterable[Row]) -> list[Row]:
        return self.ordered(self.searched(self.filtered(rows)))

    def filtered(self, rows: Iterable[Row]) -> list[Row]:
        found = list(rows)
        for each in self.table.filters:
            if each.has and each.key in self.chosen:
                found = [row for row in found if each.has(row, self.chosen[each.key])]
        return found

    def searched(self, rows: list[Row]) -> list[Row]:
        if not self.q:
            return rows
        words = words_of(self.q) or [self.q]
        texts = zip(rows, map(self.table.searched_text, rows), strict=True)
        return [row for row, text in texts if all(word in text for word in words)]

    def ordered(self, rows: list[Row]) -> list[Row]:
        return self.order.sorted(rows, self.descending) if self.order else rows

    def part(self, found: int) -> slice:
        """Which of so many rows to show: a page of them, or all for the CSV."""
        self.found = found
        self.at = min(self.at, self.pages)
        first = (self.at - 1) * PAGE_ROWS
        return slice(0, found) if self.is_export else slice(first, first + PAGE_ROWS)

    def showing(self, rows: Sequence[Row]) -> "Listing[Row]":
        self.rows = rows
        return self

    @property
    def pages(self) -> int:
        return max(1, -(-self.found // PAGE_ROWS))

    @property
    def is_past_the_end(self) -> bool:
        return self._asked_at > self.at

    @property
    def is_narrowed(self) -> bool:
        return bool(self.q or self.chosen)

    def offered_filters(self) -> list[Filter[Row]]:
        """Without the menus that have nothing to choose from."""
        return [
            each
            for each in self.table.filters
            if each.key in self.chosen or each.options is None or each.options
        ]

    def is_ordered_by(self, key: str) -> bool:
        return self.order is not None and self.order.key == key

    def link(self, **changes: object) -> str:
        """The same page, with some of this table's parameters changed."""
        return _address(self.table.path, self._changed(changes))

    def sort_link(self, column: Column[Row]) -> str:
        descending = not self.descending if column is self.order else column.starts_high
        return self.link(order="-" * descending + column.key, at=None)

    def show_all_link(self) -> str:
        return _address(self.table.path, self.kept_by_filters())

    def csv_link(self) -> str:
        query = self._changed({"at": None})
        if self.table.csv_path:
            return _address(self.table.csv_path, query)
        return _address(self.table.path, query | {"csv": self.table.id})

    def kept_by_filters(self) -> dict[str, object]:
        """The parameters that the form of filters has no field for."""
        own = self.table.search_key, "at", *(each.key for each in self.table.filters)
        return self._changed(dict.fromkeys(own))

    def csv_fields(self) -> list[str]:
        own = self.table.columns
        names = (
            name
            for each in own
            for name in [each.field or each.key] * bool(each.value) + [*each.also]
        )
        return [*dict.fromkeys([*self.table.csv_first, *names])]

    def csv_records(self, days: Days) -> Iterator[dict[str, Any]]:
        readers = [pair for each in self.table.columns for pair in each.csv_readers(days).items()]
        return ({name: read(row) for name, read in readers} for row in self.rows)

    def places(self, column: Column[Row]) -> list[int | None]:
        """Each row's place in a column's order, by which a report's script sorts with no server."""
        own = [column.place(row) for row in self.rows]
        ranks = {place: rank for rank, place in enumerate(sorted(set(own) - {None}))}
        return [ranks.get(place) for place in own]

    def passes(self, row: Row) -> list[str]:
        """The filters that would keep a row, for a report's script."""
        return [
            f"{self.table.prefix}{each.key}={value}"
            for each in self.table.filters
            for value in each.options or ()
            if each.has and each.has(row, value)
        ]

    def _given(self, name: str) -> str:
        return given(self._query, self.table.prefix + name)

    def _changed(self, changes: Mapping[str, object]) -> dict[str, object]:
        own = {self.table.prefix + name: value for name, value in changes.items()}
        return {name: value for name, value in {**self._query, **own}.items() if value}


def given(query: Mapping[str, str], name: str) -> str:
    text = query.get(name, "")
    if len(text) > MAX_TYPED or "\0" in text:
        raise HTTPException(422, f"{name}: Give plain text of {MAX_TYPED} characters at most.")
    return text.strip()


def _address(path: str, query: Mapping[str, object]) -> str:
    return f"{path}?{urlencode(query)}" if query else path
