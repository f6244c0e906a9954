"""A row for each course whose page a viewer has, counting only the students whom they see."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, func, select

from earlybell.store.cases.bands import read_bands
from earlybell.store.cases.casework import AWAITS_CONTACT, HANDLED_CASES
from earlybell.store.cases.census import Census, most
from earlybell.store.engine.portable import gathered
from earlybell.store.people.scope import Viewer
from earlybell.store.people.unit_filters import in_units
from earlybell.store.schema.core import cases
from earlybell.store.schema.people import course_titles
from earlybell.units import Kind

_SMALL_CLASS = 10


class CourseSummary(NamedTuple):
    course: str
    title: str
    enrolled: int
    high: int
    raised: int
    active: int  # In its last seven days.
    as_of: int
    open: int
    waiting: int  # Open cases with no contact yet.

    @property
    def need(self) -> float:
        """The share at high risk, a raised risk counting half. One of two is not yet a pattern."""
        return (self.high + self.raised / 2) / (self.enrolled + _SMALL_CLASS)


def course_summaries(
    connection: Connection, viewer: Viewer, census: Census, units: Mapping[Kind, str]
) -> list[CourseSummary]:
    """Those in most need come first."""
    chosen, size = census.chosen(connection, viewer, units), len(census.courses)
    course, bands = census.course[chosen], read_bands(connection)
    risk, as_of, last = (census.columns[name][chosen] for name in ("risk", "as_of", "last_active"))
    is_enrolled = ~np.isnan(risk)
    kinds = (
        *(is_enrolled, risk >= bands.high, (risk >= bands.raised) & (risk < bands.high)),
        is_enrolled & (last > as_of - 7),
    )
    counts = np.array([np.bincount(course[kind], minlength=size) for kind in kinds]).T.tolist()
    days = most(course, as_of, size)

    seen = {census.courses[at]: at for at in np.unique(course).tolist()}
    opened = census.opened(connection, viewer)
    titles = {row[0]: row[1] for row in gathered(connection, select(course_titles))}
    place = cases.c.course, cases.c.student
    query = select(cases.c.course, func.count(), func.count().filter(AWAITS_CONTACT))
    query = query.select_from(HANDLED_CASES).group_by(cases.c.course)
    query = query.where(cases.c.closed.is_(None), viewer.sees(*place), *in_units(units, *place))
    open_cases = {row[0]: row[1:] for row in gathered(connection, query)}
    rows = (
        CourseSummary._make(
            (id_, titles.get(id_, id_), *counts[at], int(days[at]), *open_cases.get(id_, (0, 0)))
        )
        for id_, at in seen.items()
        if opened[at]
    )
    return sorted(rows, key=lambda row: (-row.need, -row.waiting, row.course))
