"""Everyone whom the viewer may see, a row a person: searched, filtered, sorted and exported."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from earlybell.days import iso
from earlybell.store.cases import persons
from earlybell.store.cases.bands import read_bands
from earlybell.store.cases.enrolments import BY_ID, Enrolment, find_enrolments
from earlybell.store.cases.persons import CURRENT_DAYS, Person, Persons
from earlybell.store.cases.present_reasons import reasons_by_kind
from earlybell.store.engine.portable import among
from earlybell.store.people.scope import Viewer
from earlybell.store.people.unit_filters import Names, in_units, units_of
from earlybell.store.schema.core import standings
from earlybell.store.state.records import SILENCES
from earlybell.web import student_lists as lists
from earlybell.web.context import Site, TheSite
from earlybell.web.guard import Tutor
from earlybell.web.rendering import page
from earlybell.web.table import Column, Filter, Listing, Table
from earlybell.web.trends import CLEAR_CHANGE, trend_of
from earlybell.words import called

router = APIRouter()
_ONLY = {
    "alert": "With an open case",
    "watch": "On the watch list",
    "rising": "Risk is rising",
    "all-silent": "Silent, active nowhere",
    "part-silent": "Silent, active elsewhere",
    "owing": "Owing work",
    "deadline": "Next deadline at risk",
    "uncontacted": "Never contacted",
}


class Row(NamedTuple):
    student: str
    person: Person
    name: str | None
    email: str | None
    band: str | None
    is_flagged: bool
    contacted: int | None  # The last day.
    courses: list[tuple[str, list[str]]]  # Each title, with what stands out there.
    units: Names


@router.get("/students")
@router.get("/students.csv")
def show_students(request: Request, site: TheSite, viewer: Tutor) -> Response:
    with site.database.reading() as connection:
        everyone = _Everyone(site, connection, viewer, request.query_params)
        table = _table(site.unit_choices(connection, viewer), everyone.persons)
        listing = Listing(table, request.query_params, whole=request.url.path.endswith(".csv"))
        found = everyone.ordered(everyone.found(listing), listing)
        listing.showing(everyone.rows(found[listing.part(len(found))]))
    site.log_listing(viewer, "list of students", listing)
    return page(request, "my_students.html", students=listing)


def _table(choices: Names, known: Persons) -> Table[Row]:
    def courses(row: Row) -> list[str]:
        return [title + f" ({', '.join(said)})" * bool(said) for title, said in row.courses]

    attendance, deadline = (
        not np.isnan(each[known.is_listed]).all() for each in (known.attendance, known.deadline)
    )
    columns: list[Column[Row] | bool] = [
        Column(
            *("name", "Student", lambda row: row.name),
            also={"student": lambda row: row.student, "email": lambda row: row.email}
            | lists.unit_fields(choices, attrgetter("units")),
        ),
        Column(
            *("band", "Risk", lambda row: row.band),
            high_first=True,
            also={"as_of": lambda row: row.person.as_of and iso(row.person.as_of)},
        ),
        Column("trend", "Trend", lambda row: trend_of(row.person.change), high_first=True),
        Column(
            *("courses", "Courses", courses),
            wide=True,
            high_first=True,
            also={
                "current_courses": lambda row: row.person.courses,
                "silent_in": lambda row: row.person.silent,
                "active_elsewhere": lambda row: (
                    bool(row.person.active_elsewhere) if row.person.silent else None
                ),
            },
        ),
        Column(
            *("active", "Last active", lambda row: row.person.last_active, "day"),
            field="last_active",
            high_first=False,
        ),
        attendance
        and Column(
            "attendance", "Attendance", lambda row: row.person.attendance, "share", high_first=False
        ),
        Column("owed", "Work owed", lambda row: row.person.missed, "number", field="work_owed"),
        deadline
        and Column(
            *("deadline", "Deadline at risk", lambda row: row.person.deadline, "day"),
            field="deadline_at_risk",
            high_first=False,
        ),
        Column(
            *("contact", "Last contact", lambda row: row.contacted, "day"),
            field="last_contact",
            high_first=False,
        ),
    ]
    return Table(
        *("students", "The list of students", "/students"),
        [each for each in columns if isinstance(each, Column)],
        [
            Filter("band", "Risk", lists.BANDS),
            Filter("only", "Show", _ONLY),
            *lists.unit_filters(choices),
        ],
        search_label="Name, address or id",
        ticks=lists.ticks(lambda row: called(row.student, row.name, row.email)),
        csv_path="/students.csv",
        csv_first=("student", "name", "email"),
    )


class _Everyone:
    """One request's work on the census. People are known by their places in it."""

    def __init__(
        self, site: Site, connection: Connection, viewer: Viewer, query: Mapping[str, str]
    ) -> None:
        self._site, self._connection, self._viewer = site, connection, viewer
        self._census, units = site.census(), lists.chosen_units(query)
        self._in_units, self._bands = in_units(units, *BY_ID), read_bands(connection)
        chosen = self._census.chosen(connection, viewer, units)
        self.persons = Persons(self._census, chosen, site.today)

    def found(self, listing: Listing[Row]) -> np.ndarray:
        own, bands, has = self.persons, self._bands, self._census.mask_of
        asking = self._connection, self._viewer
        masks: dict[tuple[str, str], Callable[[], np.ndarray]] = {
            ("band", "high"): lambda: own.risk >= bands.high,
            ("band", "raised"): lambda: (own.risk >= bands.raised) & (own.risk < bands.high),
            ("band", "low"): lambda: own.risk < bands.raised,
            ("only", "alert"): lambda: has(persons.with_open_cases(*asking, *self._in_units)),
            ("only", "watch"): lambda: has(persons.watched(*asking, *self._in_units)),
            ("only", "rising"): lambda: own.change >= CLEAR_CHANGE,
            ("only", "all-silent"): lambda: (own.silent > 0) & ~own.active_elsewhere,
            ("only", "part-silent"): lambda: own.active_elsewhere,
            ("only", "owing"): lambda: own.missed > 0,
            ("only", "deadline"): lambda: ~np.isnan(own.deadline),
            ("only", "uncontacted"): lambda: self._contacted == 0,
        }
        mask = own.is_listed.copy()
        for choice in listing.chosen.items():
            if choice[0] in ("band", "only"):
                mask &= masks[choice]() if choice in masks else False
        if listing.q:
            students = self._census.students[mask].tolist()
            mask &= has(self._site.directory().matching(*asking, students, listing.q))
        return mask.nonzero()[0]

    def ordered(self, places: np.ndarray, listing: Listing[Row]) -> np.ndarray:
        """Equals come by risk. NaN sorts last, whichever its sign."""
        own = self.persons
        places = places[np.lexsort((self._census.id_order[places], -own.risk[places]))]
        if not listing.order:
            return places
        keys: dict[str, Callable[[], np.ndarray]] = {
            "name": lambda: self._by_name(places),
            "band": lambda: own.risk[places],
            "trend": lambda: own.change[places],
            "courses": lambda: own.silent[places],
            "active": lambda: np.nan_to_num(own.last_active[places]),  # Never is longest ago.
            "attendance": lambda: own.attendance[places],
            "owed": lambda: own.missed[places],
            "deadline": lambda: own.deadline[places],
            "contact": lambda: self._contacted[places],
        }
        key = keys[listing.order.key]()
        return places[np.argsort(-key if listing.descending else key, kind="stable")]

    def rows(self, places: np.ndarray) -> list[Row]:
        """Without anyone who has gone since the census was read."""
        shown, enrolments = [*self.persons.at(places)], defaultdict(list)
        theirs = among(standings.c.student, (each.student for each in shown))
        found = find_enrolments(self._connection, self._viewer, theirs, *self._in_units)
        units = units_of(self._connection, [own[:2] for own in found])
        for enrolment in found:
            enrolments[enrolment.student].append(enrolment)
        days = self._site.days
        return [
            Row(
                *(each.student, each),
                next((one.name for one in own if one.name), None),
                next((one.email for one in own if one.email), None),
                None if each.risk is None else self._bands.of(each.risk),
                any(one.is_flagged for one in own),
                days.of(contacted) if contacted else None,
                [(one.title, _remarks(one, each)) for one in own],
                lists.together([units[one.course, one.student] for one in own]),
            )
            for each, contacted in zip(shown, self._contacted[places].tolist(), strict=True)
            if (own := enrolments[each.student])
        ]

    @cached_property
    def _contacted(self) -> np.ndarray:
        """When each person last was, or 0."""
        contacts = persons.last_contacts(self._connection, self._viewer)
        times = np.zeros(len(self._census.students) + 1)  # The last takes those not in the census.
        times[self._census.places_of(contacts)] = [*contacts.values()]
        return times[:-1]

    def _by_name(self, places: np.ndarray) -> np.ndarray:
        students = self._census.students[places].tolist()
        return np.array(self._site.directory().ranks(self._connection, self._viewer, students))


def _remarks(own: Enrolment, person: Person) -> list[str]:
    status = [lists.STATUSES[own.status].lower()] * (own.status != "ok")
    if not own.enrolled:
        return status
    if own.as_of < (person.as_of or 0) - CURRENT_DAYS:
        return [*status, "past"]
    kinds = reasons_by_kind(own.stored_reasons)
    is_silent = any(kind in kinds for kind in SILENCES)
    is_owing = bool(own.missed) or "missed_work" in kinds
    at_risk = own.is_deadline_at_risk and own.next_due == person.deadline
    return [
        *status,
        *["silent"] * is_silent,
        *["missed work"] * is_owing,
        *["deadline at risk"] * at_risk,
    ]
