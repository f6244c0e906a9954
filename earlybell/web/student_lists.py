"""What the lists of students share: their ticks, their filters by unit and band, and some words."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from sqlalchemy import Connection

from earlybell.store.people.scope import Viewer
from earlybell.store.people.unit_filters import Names
from earlybell.units import KINDS, WITHIN, Kind
from earlybell.web.context import Site
from earlybell.web.table import Filter, Listing, Ticks, given

BANDS = {"high": "High", "raised": "Raised", "low": "Low"}
STATUSES = {"alert": "Open case", "watch": "Watch list", "ok": "No case", "withdrawn": "Withdrawn"}


class OfAStudent(Protocol):
    @property
    def student(self) -> str: ...


Row = TypeVar("Row", bound=OfAStudent)
AnyRow = TypeVar("AnyRow")


def ticks(name: Callable[[Row], str]) -> Ticks[Row]:
    """For the bar of templates/many.html."""
    return Ticks("many", "student", lambda row: row.student, name)


class ByName:
    """Searches and sorts one request's lists by name, before their rows' names have been read."""

    def __init__(self, site: Site, connection: Connection, viewer: Viewer) -> None:
        self._directory, self._asking = site.directory, (connection, viewer)
        self._ranks: dict[str, float] = {}

    def rank(self, row: OfAStudent) -> float:
        """The order of the column "name"."""
        return self._ranks[row.student]

    def arranged(self, listing: Listing[Row], rows: Iterable[Row]) -> list[Row]:
        """A row is also found by its table's `text`, if that has one."""
        kept = listing.filtered(rows)
        students = [row.student for row in kept]
        if listing.q:
            found = self._directory().matching(*self._asking, students, listing.q)
            by_text = set(listing.searched(kept) if listing.table.text else ())
            kept = [row for row in kept if row.student in found or row in by_text]
        if listing.is_ordered_by("name"):
            ranks = self._directory().ranks(*self._asking, students)
            self._ranks |= zip(students, ranks, strict=True)
        return listing.ordered(kept)


def unit_filters(
    choices: Names, units_of: Callable[[AnyRow], Names] | None = None
) -> list[Filter[AnyRow]]:
    """A kind that the viewer has none of is not drawn. With no `units_of`, the page filters."""

    def has(kind: Kind) -> Callable[[AnyRow, str], bool] | None:
        return (lambda row, name: name in units_of(row).get(kind, ())) if units_of else None

    return [
        Filter(kind, kind.title(), {name: name for name in choices.get(kind, ())}, has(kind))
        for kind in KINDS
    ]


def chosen_units(query: Mapping[str, str], prefix: str = "") -> dict[Kind, str]:
    return {kind: name for kind in KINDS if (name := given(query, prefix + kind))}


def unit_fields(
    choices: Names, units_of: Callable[[AnyRow], Names]
) -> dict[str, Callable[[AnyRow], list[str]]]:
    """For a CSV."""

    def field(kind: Kind) -> Callable[[AnyRow], list[str]]:
        return lambda row: units_of(row).get(kind, [])

    return {kind: field(kind) for kind in choices}


def units_in_words(units: Names, *kinds: Kind) -> str:
    """As "Arts / Law, LLB, year 2, group A". "Arts" is not named beside "Arts / Law"."""
    return ", ".join(
        name if kind in ("department", "programme") or kind in name.lower() else f"{kind} {name}"
        for kind in kinds
        for name in units.get(kind, ())
        if not any(other.startswith(name + WITHIN) for other in units[kind])
    )


def together(each: Sequence[Names]) -> Names:
    """The units of a person's enrolments."""
    found = {kind: sorted({name for own in each for name in own.get(kind, ())}) for kind in KINDS}
    return {kind: names for kind, names in found.items() if names}
