"""Turns events into numbers as they come, while they are still in the processor's cache."""

from array import array
from itertools import compress
from typing import Any, NamedTuple

from earlybell.events import Activity
from earlybell.identities import ANY_SOURCE, keys_of
from earlybell.streams.core.course import Course
from earlybell.streams.core.history.entries import NOT_A_CLICK, rowless_entries
from earlybell.streams.core.history.ledger import Origin
from earlybell.streams.core.history.names import Students
from earlybell.streams.core.loaded_courses import LoadedCourses

RESULTS = "applied", "duplicate", "skipped"  # What can become of an event.


class Sender(NamedTuple):
    """A source, as one partition hears from it."""

    loaded: LoadedCourses
    source: str
    label: str | None  # Under which its events are tallied, if they are.

    def tally(self, result: str, count: int) -> None:
        if count and self.label is not None:
            self.loaded.pending.tallies[self.label, result] += count


class Arrival(NamedTuple):
    """Events that came one after another."""

    homes: dict[str, Course]  # By the id that the events give it.
    # These run side by side.
    events: list[Any]
    instants: list[float]
    course_ids: list[str]

    def only(self, is_kept: list[bool]) -> "Arrival":
        ids = [*compress(self.course_ids, is_kept)]
        homes = {id_: self.homes[id_] for id_ in dict.fromkeys(ids)}
        return Arrival(
            homes, [*compress(self.events, is_kept)], [*compress(self.instants, is_kept)], ids
        )


class Gathered:
    """Events that wait to be recorded. A *route* is a sender together with a course id."""

    def __init__(self) -> None:
        self.senders: dict[Sender, dict[str, int]] = {}  # The number of each one's routes, by id.
        self.routes: list[tuple[Course, Origin, Sender]] = []
        self.students: list[Students] = []  # By route.
        # By event.
        self.route_of, self.rows, self.entries = array("Q"), array("Q"), array("Q")
        self.instants, self.keys, self.resources = array("d"), array("Q"), array("Q")
        # For a few events, by their place.
        self.rowless: dict[int, str | None] = {}  # Its student, who is new, if it has one.
        self.not_clicks: dict[int, Any] = {}

    def add(self, sender: Sender, arrival: Arrival) -> None:
        """What is voided, or of a forgotten person, is skipped."""
        (homes, events, instants, ids), students = arrival, self.students
        routes, identities = self._routes_of(sender, homes), sender.loaded.archive.identities
        keys, route_of = keys_of([event.id for event in events]), [routes[id_] for id_ in ids]
        names: list[Any] = [getattr(event, "student", None) for event in events]
        rows: list[Any] = [
            students[route].get(name) for route, name in zip(route_of, names, strict=True)
        ]
        unknown = [at for at, row in enumerate(rows) if row is None] if None in rows else []
        skipped = {at for at in unknown if names[at] and names[at] in identities.forgotten}
        for source in ANY_SOURCE, sender.source:
            if voided := identities.voided[source]:
                skipped.update(at for at, key in enumerate(keys) if key in voided)
        if skipped:
            sender.tally("skipped", len(skipped))
            self.add(sender, arrival.only([at not in skipped for at in range(len(events))]))
            return

        start, entries = len(self.keys), rowless_entries(events)
        for at in unknown:
            rows[at], self.rowless[start + at] = 0, names[at]
        for at, entry in enumerate(entries if NOT_A_CLICK in entries else ()):
            if entry == NOT_A_CLICK:
                self.not_clicks[start + at] = events[at]
        named = [(event.resource or "") if type(event) is Activity else "" for event in events]
        self.resources.fromlist(keys_of(named))
        self.route_of.fromlist(route_of)
        self.instants.fromlist(instants)
        self.keys.fromlist(keys)
        self.rows.fromlist(rows)
        self.entries.fromlist(entries)

    def _routes_of(self, sender: Sender, homes: dict[str, Course]) -> dict[str, int]:
        routes, usual = self.senders.setdefault(sender, {}), Origin(sender.source)
        for id_, course in homes.items():
            if id_ not in routes:
                routes[id_] = len(self.routes)
                origin = usual if id_ == course.name else Origin(sender.source, id_)
                self.routes.append((course, origin, sender))
                self.students.append(course.history.students)
        return routes
