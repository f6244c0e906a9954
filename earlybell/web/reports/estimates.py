"""Figures with intervals, in sentences and in tables."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple

from earlybell.evaluation.intervals import Estimate
from earlybell.web.table import Column, Listing, Row, Table

Form = Callable[[float], str]
percent: Form = "{:.0%}".format
decimals: Form = "{:.3f}".format
whole: Form = "{:,.0f}".format


def signed(value: float) -> str:
    return f"{value:+z.3f}"


def points(value: float) -> str:
    return f"{value * 100:+z.0f}"


def with_interval(found: Estimate, form: Form, unit: str = "") -> str:
    return f"{form(found.value)}{unit} (95% interval {form(found.low)} to {form(found.high)})"


class Figure(NamedTuple, Generic[Row]):
    """A column of numbers, each with or without an interval."""

    key: str
    label: str
    read: Callable[[Row], Estimate | float | None]
    form: Form = decimals
    has_interval: bool = False

    def part(self, row: Row, at: int = 0) -> float | None:
        found = self.read(row)
        value = found[at] if isinstance(found, Estimate) else found
        return None if value is None or math.isnan(value) else round(float(value), 6)

    def column(self) -> Column[Row]:
        ends = {
            f"{self.key}_low": lambda row: self.part(row, 1),
            f"{self.key}_high": lambda row: self.part(row, 2),
        }
        return Column(
            self.key, self.label, self.part, "number", also=ends if self.has_interval else {}
        )


class Figures(NamedTuple):
    """What `figures` in templates/reports/parts.html draws."""

    listing: Listing[Any]
    by_key: dict[str, Figure[Any]]


def figures_table(
    id_: str,
    label: str,
    names: list[Column[Row]],
    figures: list[Figure[Row]],
    rows: list[Row],
    query: Mapping[str, str] | None = None,
    path: str = "",
) -> Figures:
    """With no query it is for a file. A column with no figure in it is left out."""
    figures = [each for each in figures if any(each.part(row) is not None for row in rows)]
    columns = names + [each.column() for each in figures]
    table = Table(id_, label, path, columns, prefix=f"{id_}_")
    listing = table.listing(query or {}, rows, whole=query is None)
    return Figures(listing, {each.key: each for each in figures})
