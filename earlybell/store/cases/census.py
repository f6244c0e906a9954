"""Every enrolment as arrays, from which the long lists are counted, filtered and ordered.

It is the same for all viewers, and may be a minute old. Who sees what is asked of the store at each
request (`chosen`), and the rows of a page are read afresh.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise, repeat
from typing import Any

import numpy as np
from sqlalchemy import CTE, Connection, case, func, or_, select

from earlybell.store.engine.portable import gathered
from earlybell.store.people.reach import Reach
from earlybell.store.people.scope import Viewer
from earlybell.store.people.unit_filters import unit_reaches
from earlybell.store.schema.core import standings
from earlybell.store.state.records import LIKELY_TO_MISS, SILENCES
from earlybell.units import Kind

# The agents wait while one read is decoded, so no read may be large.
_ROWS_A_READ = 4000
_own = standings.c
_NUMBERS = {
    "enrolled": _own.enrolled,
    "risk": _own.risk,
    "activity": _own.activity,
    "last_active": _own.last_active,
    "as_of": _own.as_of,
    "is_silent": or_(*(_own.reasons.contains(f'"{kind}":') for kind in SILENCES)),
    "attendance": _own.attendance,
    "missed": _own.missed,
    "deadline": case((_own.next_deadline >= LIKELY_TO_MISS, _own.next_due)),
}
_PLACE: np.dtype[Any] = np.dtype(np.intp)
_ROW: np.dtype[Any] = np.dtype(
    [(name, "f8") for name in (*_NUMBERS, "earlier")]
)  # NaN where nothing is known.
# Given each course's last scored day and model: by course and student, the risk a week before.
EarlierRisks = Callable[[Mapping[str, tuple[int, str]]], Mapping[str, Mapping[str, float]]]


class Census:
    def __init__(self, connection: Connection, earlier_risks: EarlierRisks) -> None:
        query = select(_own.course, func.count(), func.max(_own.as_of), func.min(_own.model))
        classes = sorted(map(tuple, gathered(connection, query.group_by(_own.course))))
        earlier = earlier_risks({course: (day, model) for course, _, day, model in classes})
        self.courses: list[str] = [course for course, *_ in classes]
        self._course_places = {course: at for at, course in enumerate(self.courses)}
        self._places: dict[str, int] = {}
        reads = np.cumsum([size for _, size, *_ in classes]) // _ROWS_A_READ
        bounds = [*np.unique(reads, return_index=True)[1].tolist(), len(classes)]
        pieces = [
            self._read(connection, self.courses[first], self.courses[stop - 1], earlier)
            for first, stop in pairwise(bounds)
        ]
        # Three arrays, side by side: each enrolment's course, its student, and its numbers.
        self.course, self.person, rows = (
            np.concatenate([np.empty(0, kind), *(piece[at] for piece in pieces)])
            for at, kind in enumerate((_PLACE, _PLACE, _ROW))
        )
        self.columns = {name: rows[name].copy() for name in _ROW.names or ()}
        self.students = np.array([*self._places], object)
        self.id_order = np.argsort(sorted(range(len(self.students)), key=self.students.__getitem__))

        # A course known only from its roster gives everyone one risk, which says nothing of anyone.
        risk, size = self.columns["risk"], len(self.courses)
        differ = most(self.course, risk, size) > -most(self.course, -risk, size)
        self.is_informed = differ | (most(self.course, self.columns["activity"], size) > 0)

    def __len__(self) -> int:
        return len(self.course)

    def chosen(
        self, connection: Connection, viewer: Viewer, units: Mapping[Kind, str]
    ) -> np.ndarray:
        """A mask of the enrolments that the viewer sees, and that are in these units."""
        mask = np.ones(len(self), bool)
        for reach in [viewer.reach] * (not viewer.admin) + unit_reaches(units):
            mask &= self._within(connection, reach)
        return mask

    def opened(self, connection: Connection, viewer: Viewer) -> np.ndarray:
        """A mask of the courses whose page the viewer has, as `Viewer.opens` says."""
        if viewer.admin:
            return np.ones(len(self.courses), bool)
        whole = _places_in(self._course_places, connection.scalars(select(viewer.reach.courses)))
        in_part = self.course[self._within(connection, viewer.reach_of_units)]
        return _marked(np.append(whole, in_part), len(self.courses))

    def mask_of(self, students: Iterable[str]) -> np.ndarray:
        return _marked(self.places_of(students), len(self.students))

    def places_of(self, students: Iterable[str]) -> np.ndarray:
        """-1 for a student who has come since it was read."""
        return _places_in(self._places, students)

    def _within(self, connection: Connection, reach: Reach) -> np.ndarray:
        def read(rows: CTE, *places: Mapping[str, int]) -> list[np.ndarray]:
            found = gathered(connection, select(rows))
            return [_places_in(own, (row[at] for row in found)) for at, own in enumerate(places)]

        (courses,) = read(reach.courses, self._course_places)
        (students,) = read(reach.students, self._places)
        course, person = read(reach.enrolments, self._course_places, self._places)
        size = len(self.students)
        pairs = (course * size + person)[(course >= 0) & (person >= 0)]
        mask = (
            _marked(courses, len(self.courses))[self.course] | _marked(students, size)[self.person]
        )
        in_part = _marked(course, len(self.courses))[self.course]
        mask[in_part] |= np.isin(self.course[in_part] * size + self.person[in_part], pairs)
        return np.asarray(mask)

    def _read(
        self,
        connection: Connection,
        first: str,
        last: str,
        earlier: Mapping[str, Mapping[str, float]],
    ) -> tuple[np.ndarray, ...]:
        query = select(_own.course, _own.student, *_NUMBERS.values())
        query = query.where(_own.course >= first, _own.course <= last)
        # A course may have come since they were listed.
        found = [row for row in gathered(connection, query) if row[0] in self._course_places]
        numbers = [(*row[2:], earlier[row[0]].get(row[1])) for row in found]
        places = [self._places.setdefault(row[1], len(self._places)) for row in found]
        return (
            _places_in(self._course_places, (row[0] for row in found)),
            np.array(places, np.intp),
            np.array(numbers, float).reshape(-1).view(_ROW),
        )


def most(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Each group's greatest value, or NaN if it has none."""
    found = np.full(size, np.nan)
    np.fmax.at(found, groups, values)
    return found


def _marked(places: np.ndarray, size: int) -> np.ndarray:
    mask = np.zeros(size + 1, bool)  # The last takes each -1.
    mask[places] = True
    return mask[:-1]


def _places_in(places: Mapping[str, int], ids: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(places.get, ids, repeat(-1)), np.intp)
