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
_LEAST_AT_ONCE = 300  # A live fetch has only a few events for each partition.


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


class _Waiting(NamedTuple):
    """Events that `Gathered.finish` has yet to turn into numbers."""

    senders: list[tuple[Sender, range]]  # Each with the places of its events.
    # These run side by side.
    events: list[Any]
    instants: list[float]
    route_of: list[int]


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
        self._waiting = _Waiting([], [], [], [])

    def add(self, sender: Sender, arrival: Arrival) -> None:
        """The latest events are missing from the arrays until `finish` is called."""
        senders, events, instants, route_of = self._waiting
        senders.append((sender, range(len(events), len(events) + len(arrival.events))))
        events += arrival.events
        instants += arrival.instants
        route_of += map(self._routes_of(sender, arrival.homes).__getitem__, arrival.course_ids)
        if len(events) >= _LEAST_AT_ONCE:
            self.finish()

    def finish(self) -> None:
        waiting, self._waiting = self._waiting, _Waiting([], [], [], [])
        (senders, events, instants, route_of), students = waiting, self.students
        keys = keys_of([event.id for event in events])
        names: list[Any] = [getattr(event, "student", None) for event in events]
        rows: list[Any] = [
            students[route].get(name) for route, name in zip(route_of, names, strict=True)
        ]
        unknown = {
            at: names[at] for at, row in enumerate(rows if None in rows else ()) if row is None
        }
        if skipped := {at for own in senders for at in _skipped(*own, keys, unknown)}:
            is_kept = [at not in skipped for at in range(len(events))]
            columns: list[list[Any]] = [events, instants, route_of, keys, names, rows]
            for column in columns:
                column[:] = compress(column, is_kept)
            unknown = {at: names[at] for at, row in enumerate(rows) if row is None}

        start, entries = len(self.keys), rowless_entries(events)
        for at, name in unknown.items():
            rows[at], self.rowless[start + at] = 0, name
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


def _skipped(
    sender: Sender, places: range, keys: list[int], unknown: dict[int, str | None]
) -> set[int]:
    """Finds and tallies the sender's events that are voided, or of a forgotten person.

    `unknown` has, by an event's place, the id of its student if they have no row.
    """
    identities, skipped = sender.loaded.archive.identities, set[int]()
    if unknown and (forgotten := identities.forgotten).hashes:
        skipped.update(at for at in places if (name := unknown.get(at)) and name in forgotten)
    for source in ANY_SOURCE, sender.source:
        if voided := identities.voided[source]:
            skipped.update(at for at in places if keys[at] in voided)
    sender.tally("skipped", len(skipped))
    return skipped
