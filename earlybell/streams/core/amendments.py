"""Applies the records that are about no one course: aliases, voids and erasures."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from earlybell.events import Alias, AnyEvent, Campuswide, Forget, Void
from earlybell.identities import ANY_SOURCE, event_key
from earlybell.store.state.blobs import is_intact, unpack
from earlybell.store.state.records import JOINED, Checkpoint, Closure, Erasure, StoredCourse
from earlybell.streams.core.blame import Blame
from earlybell.streams.core.course import Course, Head
from earlybell.streams.core.history.amending import erase, void
from earlybell.streams.core.history.history import stored_students
from earlybell.streams.core.history.ledger import holds_any
from earlybell.streams.core.joining import Moves, follow_aliases, must_move
from earlybell.streams.core.loaded_courses import LoadedCourses


class Amendments:
    """Takes records one by one, and changes the courses once for all of them."""

    def __init__(self, loaded: LoadedCourses) -> None:
        self._loaded, self._identities = loaded, loaded.archive.identities
        self._voids: defaultdict[str, set[int]] = defaultdict(set)
        self._followed = -1  # The version of the identities that the courses follow.
        self._may_rename = False  # Whether any record that waits is an alias or an erasure.
        self._renamed: dict[str, set[str]] = {"student": set(), "course": set()}  # By those.
        self.are_waiting = False

    def must_settle_before(self, events: Iterable[AnyEvent]) -> bool:
        """Whether taking a message along with those that wait could change the outcome.

        It must not matter which messages are fetched together. But a join moves cases, and its
        undoing does not move them all back.
        """
        for event in events:
            if isinstance(event, Alias) and self._renamed[event.of] & self._ids_touched_by(event):
                return True
            if self._renamed["course"] and not (isinstance(event, Alias) and event.of == "course"):
                return True
        return False

    def take(self, record: Campuswide) -> None:
        identities, pending = self._identities, self._loaded.pending
        self.are_waiting = True
        self._may_rename |= not isinstance(record, Void)
        if isinstance(record, Void):
            source, key = record.source or ANY_SOURCE, event_key(record.target)
            self._voids[source].add(key)
            identities.void(source, key)
            pending.voids.append((source, key))
        elif isinstance(record, Forget):
            self._forget(record.hashes)
        elif isinstance(record, Alias):
            if record.of == "student" and record.name in identities.forgotten:
                if new := [id_ for id_ in record.ids if id_ not in identities.forgotten]:
                    self._forget(map(identities.forgotten.hash, new))
            else:
                version, ids = identities.version, self._ids_touched_by(record)
                pending.aliases += identities.accept(identities.claims_in(record))
                if identities.version != version:
                    self._renamed[record.of] |= ids

    def settle(self, now: float) -> Moves:
        self.are_waiting, loaded = False, self._loaded
        self._renamed = {of: set() for of in self._renamed}
        if self._voids:
            voids, self._voids = self._voids, defaultdict(set)
            self._void(voids)
        may_rename, self._may_rename = self._may_rename, False
        if not may_rename or self._followed == self._identities.version:
            return
        self._followed, names = self._identities.version, [*loaded.courses]
        with Blame() as blame:
            for name, stored in loaded.archive.without_clicks(loaded.stored_names()):
                with blame.on(name):
                    names += [name] * self._is_behind(name, stored)
            for name in names:
                with blame.on(name):
                    yield from self._follow(loaded.open(name), now)

    def catch_up(self, name: str, now: float) -> Moves:
        """Apply to one course all that it missed while it was set aside."""
        course, voids = self._loaded.open(name), _as_arrays(self._identities.every_void())
        void(course.history, self._stored_days_with(name, voids), voids)
        course.all_changed = True
        self._loaded.changed(course)
        yield from self._follow(course, now)

    def _ids_touched_by(self, alias: Alias) -> set[str]:
        ids = {alias.name, *alias.ids}
        return ids | {self._identities.name_of(alias.of, id_) for id_ in ids}

    def _forget(self, hashes: Iterable[str]) -> None:
        every_hash, unaliased = self._identities.forget(hashes)
        self._loaded.pending.forgotten += every_hash
        self._loaded.pending.unaliased += unaliased

    def _void(self, by_source: Mapping[str, set[int]]) -> None:
        loaded, voids = self._loaded, _as_arrays(by_source)
        wanted = set[int]().union(*by_source.values())
        places: defaultdict[str, set[int]] = defaultdict(set)
        unsaved = [  # The index has only what is stored.
            (course.name, day, ledger_day.records(max(ledger_day.saved, 0))["key"])
            for course in loaded.unsaved
            for day, ledger_day in course.history.ledger.in_memory.items()
        ]
        if unsaved:
            keys = [own for *_, own in unsaved]
            found = np.isin(np.concatenate(keys), np.array([*wanted], np.uint64)).nonzero()[0]
            for at in np.cumsum([*map(len, keys)]).searchsorted(found, "right").tolist():
                places[unsaved[at][0]].add(unsaved[at][1])
        for name, day in loaded.archive.places_of(wanted):
            if loaded.is_home(name):
                places[name].add(day)
        loaded.read_back(places)
        with Blame() as blame:
            for name in sorted(places.keys() & loaded.courses.keys()):
                with blame.on(name):
                    void(loaded.courses[name].history, places[name], voids)
                    loaded.changed(loaded.courses[name])
                    loaded.has_unsaved_marks = True

    def _stored_days_with(self, name: str, voids: Mapping[str, np.ndarray]) -> set[int]:
        ledgers = self._loaded.archive.ledgers(name) if voids else []
        return {day for day, chunk in ledgers for keys in voids.values() if holds_any(chunk, keys)}

    def _is_behind(self, name: str, stored: StoredCourse) -> bool:
        head, identities = unpack(stored.head, Head), self._identities
        people = identities.digest(stored_students(stored.facts))
        is_sound = all(map(is_intact, stored.facts))  # If not, opening it sets it aside.
        return not is_sound or head.people != people or must_move(name, head.other_ids, identities)

    def _follow(self, course: Course, now: float) -> Moves:
        history = course.history
        has_erased = erase_forgotten(course, self._loaded.pending)
        if has_remerged := history.students.remerge():
            history.amended()
        self._move_cases(course)
        people = self._identities.digest(history.students.names)
        if has_erased or has_remerged or people != history.students.digest:
            history.students.digest, course.all_changed = people, True
            self._loaded.changed(course)
        yield from follow_aliases(course, self._loaded, now)

    def _move_cases(self, course: Course) -> None:
        """A case stays open when its student's ids are joined."""
        students, caseload, pending = (
            course.history.students,
            course.head.caseload,
            self._loaded.pending,
        )
        for row, listed in students.merges.items():
            if row in caseload.resting:
                caseload.resting.setdefault(listed, caseload.resting.pop(row))
            if case := caseload.cases.pop(row, None):
                if caseload.adopt(listed, case):
                    pending.renamed.append((case.id, students.names[listed]))
                else:
                    pending.closures.append(Closure(case.id, course.history.latest, JOINED))


def erase_forgotten(course: Course, out: Checkpoint) -> bool:
    """True if the course held anyone who has been forgotten."""
    history, names = course.history, course.history.students.names
    if rows := [row for row, name in enumerate(names) if name in history.identities.forgotten]:
        out.erasures.append(Erasure(course.name, rows, [names[row] for row in rows], course.name))
        course.head.caseload.drop(rows)
        erase(history, rows)
    return bool(rows)


def _as_arrays(voids: Mapping[str, Collection[int]]) -> dict[str, np.ndarray]:
    return {source: np.array([*keys], np.uint64) for source, keys in voids.items() if keys}
