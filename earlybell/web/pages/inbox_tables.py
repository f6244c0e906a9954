"""The inbox's two lists: students with open cases, and the watch list."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection

from earlybell.days import iso
from earlybell.store.cases import inbox
from earlybell.store.cases.bands import read_bands
from earlybell.store.cases.casework import Case
from earlybell.store.cases.enrolments import Enrolment, known_day
from earlybell.store.cases.inbox import Listed
from earlybell.store.people.scope import Viewer
from earlybell.web import student_lists as lists
from earlybell.web.context import Site
from earlybell.web.table import Column, Filter, Listing, Table
from earlybell.words import called

_CONTACT = {"waiting": "Not yet contacted", "made": "Contacted"}


class InboxTables:
    """Everyone is ordered from a few numbers. Cases and enrolments are read for one page only."""

    def __init__(
        self, site: Site, connection: Connection, viewer: Viewer, query: Mapping[str, str]
    ) -> None:
        self._site, self._connection, self._viewer, self._query = site, connection, viewer, query
        self._bands, self._choices = read_bands(connection), site.unit_choices(connection, viewer)
        self._by_name = lists.ByName(site, connection, viewer)
        self.cases: dict[str, list[Case]] = {}
        self.watched: dict[str, list[Enrolment]] = {}

    def with_cases(self, tray: inbox.Tray) -> Listing[Listed]:
        def each(read: Callable[[Case], object]) -> Callable[[Listed], list[str]]:
            return lambda row: [str(read(case) or "") for case in self.cases[row.student]]

        def day(instant: float | None) -> str | None:
            return iso(self._site.days.of(instant)) if instant else None

        columns: list[Column[Listed]] = [
            self._student_column(self.cases),
            Column(
                *("cases", "Cases", each(attrgetter("title"))),
                field="courses",
                order=attrgetter("since"),
                wide=True,
                also={
                    "reasons": each(lambda case: "; ".join(case.reasons)),
                    "raised": each(lambda case: day(case.time)),
                    "got_worse": each(lambda case: case.came_back and day(case.worsened)),
                    "last_active": each(lambda case: self._active(case.last_active)),
                    "contacted": each(lambda case: day(case.contacted or case.contacted_before)),
                    "assignee": each(attrgetter("assignee_name")),
                    "snoozed_until": each(self._snoozed_until),
                },
            ),
            self._band_column(),
        ]
        contact: Filter[Listed] = Filter(
            "contact", "Contact", _CONTACT, lambda row, wanted: wanted == _contact_of(row)
        )
        table = Table(
            *("cases", "Students with cases", "/inbox", columns, self._filters(contact)),
            search_label="Name, address or id",
            ticks=lists.ticks(lambda row: called(row.student, self.cases[row.student][0].name)),
            key=lambda row: " ".join(sorted(case.id for case in self.cases[row.student])),
        )
        asking = self._connection, self._viewer, tray, self._site.today
        units = lists.chosen_units(self._query)
        listing = self._listing(table, inbox.people_with_cases(*asking, units))
        self.cases |= inbox.cases_of(*asking, units, [row.student for row in listing.rows])
        return listing.showing([row for row in listing.rows if row.student in self.cases])

    def watch_list(self) -> Listing[Listed]:
        def each(read: Callable[[Enrolment], object]) -> Callable[[Listed], list[str]]:
            return lambda row: [str(read(own) or "") for own in self.watched[row.student]]

        columns: list[Column[Listed]] = [
            self._student_column(self.watched),
            Column(
                *("courses", "Courses", each(attrgetter("title"))),
                order=lambda row: row.since or 0,
                wide=True,
                also={
                    "reasons": each(lambda own: "; ".join(own.reasons)),
                    "last_active": each(lambda own: self._active(own.last_active)),
                },
            ),
            self._band_column(),
        ]
        table = Table(
            *("watched", "The watch list", "/inbox", columns, self._filters()),
            search_label="Name, address or id",
            prefix="watch_",
            ticks=lists.ticks(lambda row: called(row.student, self.watched[row.student][0].name)),
        )
        asking = self._connection, self._viewer, lists.chosen_units(self._query, table.prefix)
        listing = self._listing(table, inbox.watch_list(*asking))
        self.watched |= inbox.watched_enrolments(*asking, [row.student for row in listing.rows])
        return listing.showing([row for row in listing.rows if row.student in self.watched])

    def _listing(self, table: Table[Listed], rows: list[Listed]) -> Listing[Listed]:
        listing = Listing(table, self._query)
        found = self._by_name.arranged(listing, rows)
        return listing.showing(found[listing.part(len(found))])

    def _student_column(self, details: Mapping[str, list[Any]]) -> Column[Listed]:
        return Column(
            *("name", "Student", lambda row: details[row.student][0].name),
            order=self._by_name.rank,
            also={"student": attrgetter("student")},
        )

    def _band_column(self) -> Column[Listed]:
        return Column(
            *("band", "Risk", lambda row: self._bands.of(row.risk)),
            order=attrgetter("risk"),
            high_first=True,
        )

    def _filters(self, *own: Filter[Listed]) -> list[Filter[Listed]]:
        return [
            Filter("band", "Risk", lists.BANDS, lambda row, band: self._bands.of(row.risk) == band),
            *own,
            *lists.unit_filters(self._choices),
        ]

    def _active(self, last_active: int | None) -> str | None:
        day = known_day(last_active, self._site.today)
        return iso(day) if day else None

    def _snoozed_until(self, case: Case) -> str | None:
        until = case.snoozed_until or 0
        return iso(until) if until > self._site.today else None


def _contact_of(row: Listed) -> str:
    return "waiting" if row.awaits_contact else "made"
