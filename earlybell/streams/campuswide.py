"""Applies the records that are about no one course: aliases, voids and erasures."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from earlybell.events import Alias, AnyEvent, Campuswide, Forget, Void, close
from earlybell.identities import event_key
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE
from earlybell.store.blobs import unpack
from earlybell.store.records import Closure, Erasure, StoredCourse
from earlybell.streams.alerts.review import JOINED
from earlybell.streams.course import Course, Head
from earlybell.streams.history.amending import erase, retell, void
from earlybell.streams.history.course import stored_students
from earlybell.streams.history.ledger import holds_any
from earlybell.streams.shelf import Shelf

JOINED_SOURCE = "joined-course"


class Amendments:
    """Takes records one by one, and changes the courses once for all of them."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._identities = shelf, shelf.archive.identities
        self._voids: set[int] = set()
        self._followed = -1  # The version of the identities that the courses follow.
        self.are_waiting = False

    def take(self, record: Campuswide) -> None:
        identities, pending = self._identities, self._shelf.pending
        self.are_waiting = True
        if isinstance(record, Void):
            self._voids.add(key := event_key(record.target))
            identities.voided.add(key)
            pending.voids.append(key)
        elif isinstance(record, Forget):
            pending.forgotten += identities.forget(record.hashes)
        elif isinstance(record, Alias):
            if record.of == "student" and record.name in identities.forgotten:
                new = [id_ for id_ in record.ids if id_ not in identities.forgotten]
                pending.forgotten += (
                    identities.forget(map(identities.forgotten.hash, new)) if new else []
                )
            else:
                pending.aliases += identities.accept(identities.claims_in(record))

    def settle(self, now: float) -> Iterator[tuple[str, list[AnyEvent]]]:
        """Yields (source, events) that carry a course into the one that it has joined."""
        self.are_waiting = False
        if self._voids:
            self._void()
        if self._followed == self._identities.version:
            return
        self._followed, shelf = self._identities.version, self._shelf
        stored = shelf.archive.without_clicks(shelf.stored_names())
        for name in [*shelf.courses, *(name for name, own in stored if self._is_behind(name, own))]:
            course = shelf.open(name)
            self._follow_students(course)
            if (listed := self._identities.name_of("course", name)) != name:
                yield from self._join(course, listed, now)

    def _void(self) -> None:
        shelf, wanted = self._shelf, self._voids
        self._voids, keys = set(), np.array(list(wanted), np.uint64)
        places: defaultdict[str, set[int]] = defaultdict(set)
        unfound = set(wanted)
        for course in shelf.courses.values():
            for day, page in course.history.ledger.pages.items():
                if not page.seen.isdisjoint(wanted):
                    places[course.name].add(day)
                    unfound -= page.seen
        for name in [*shelf.courses, *shelf.stored_names()] if unfound else ():
            for day, chunk in shelf.archive.ledgers(name):
                if holds_any(chunk, keys):
                    places[name].add(day)
        for name, days in places.items():
            void(shelf.open(name).history, days, keys)
            shelf.changed(shelf.open(name))

    def _is_behind(self, name: str, stored: StoredCourse) -> bool:
        people = self._identities.digest(stored_students(stored.facts))
        has_joined_another = name in self._identities.names["course"]
        return has_joined_another or unpack(stored.head, Head).people != people

    def _follow_students(self, course: Course) -> None:
        history, names = course.history, course.history.students.names
        rows = [row for row, name in enumerate(names) if name in self._identities.forgotten]
        if rows:
            self._shelf.pending.erasures.append(
                Erasure(course.name, rows, [names[row] for row in rows])
            )
            course.head.caseload.drop(rows)
            erase(history, rows)
        elif history.students.remerge():
            history.amended()
        self._move_cases(course)
        people = self._identities.digest(names)
        if rows or people != course.head.people:
            course.head.people, course.all_changed = people, True
            self._shelf.changed(course)

    def _move_cases(self, course: Course) -> None:
        """A case stays open when its student's ids are joined."""
        students, caseload, pending = (
            course.history.students,
            course.head.caseload,
            self._shelf.pending,
        )
        for row, listed in students.merges.items():
            if row in caseload.resting:
                caseload.resting.setdefault(listed, caseload.resting.pop(row))
            if case := caseload.cases.pop(row, None):
                if caseload.adopt(listed, case):
                    pending.renamed.append((case.id, students.names[listed]))
                else:
                    pending.closures.append(Closure(case.id, course.history.latest, JOINED))

    def _join(
        self, course: Course, listed: str, now: float
    ) -> Iterator[tuple[str, list[AnyEvent]]]:
        events, names = list(retell(course.history, listed)), course.history.students.names
        self._shelf.remove(course.name, heir=listed)
        yield JOINED_SOURCE if course.head.live else FILE_SOURCE, events
        if course.head.closed:
            record, cases = close(listed, course.head.closed, now), course.head.caseload.cases
            record.cases = tuple(
                (case.id, names[row], case.announced) for row, case in cases.items()
            )
            yield CLOCK_SOURCE, [record]
