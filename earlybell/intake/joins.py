"""Works out whose access changes when files join or part ids.

Give `note` the events before they are published, while the store still has the ids as they were.
"""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection, select

from earlybell.events import Alias, AnyEvent
from earlybell.identities import AliasClaim, Identities
from earlybell.intake.access_changes import Change, changes_between
from earlybell.store.engine.database import Database
from earlybell.store.people.grants import Grant, read_grants
from earlybell.store.people.other_ids import ids_of
from earlybell.store.people.units import given_by_units
from earlybell.store.schema.core import aliases, standings


class Joins:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._course_parts: defaultdict[str, set[frozenset[str]]] = defaultdict(set)
        self._student_aliases: list[Alias] = []
        self._before: _Tutees | None = None

    def note(self, events: list[AnyEvent]) -> None:
        for join in [each for each in events if type(each) is Alias]:
            if join.of == "student":
                self._before = self._before or _Tutees(self._database)
                self._student_aliases.append(join)
                continue
            with self._database.reading() as connection:
                for id_ in join.name, *join.ids:
                    part = frozenset(connection.scalars(ids_of(id_, "course")))
                    self._course_parts[join.name].add(part)

    def changes(self, connection: Connection) -> list[Change]:
        changes = self._by_courses(connection)
        if self._before:
            changes += self._before.changes(connection, self._student_aliases)
        return changes

    def _by_courses(self, connection: Connection) -> list[Change]:
        """When two ids are joined, the tutors of each have the whole of the one course."""
        changes, tutors = [], defaultdict(set)
        for course, student, tutor in _every_grant(connection) if self._course_parts else ():
            if not student:
                tutors[course].add(tutor)
        for name, parts in sorted(self._course_parts.items()):
            ids, held = frozenset.union(*parts), defaultdict(set)
            for course, tutor in ((id_, tutor) for id_ in ids for tutor in tutors[id_]):
                held[tutor].add(course)
            for tutor, own in sorted(held.items()):
                if new := sorted(id_ for part in parts if part.isdisjoint(own) for id_ in part):
                    words = f"gains course {', '.join(new)}, as {', '.join(sorted(ids))} are now"
                    changes.append(Change(tutor, f"{words} one course, {name}"))
        return changes


def _every_grant(connection: Connection) -> set[Grant]:
    return read_grants(connection) | given_by_units(connection)


class _Tutees:
    """The grants of single students, and the enrolments and ids by which they give sight."""

    def __init__(self, database: Database) -> None:
        self._identities = Identities()
        self._courses_of: defaultdict[str, list[str]] = defaultdict(list)
        with database.reading() as connection:
            self._grants = {grant for grant in _every_grant(connection) if grant.student}
            if self._grants:
                self._identities.accept(map(AliasClaim._make, connection.execute(select(aliases))))
                places = select(standings.c.student, standings.c.course)
                for student, course in connection.execute(places):
                    self._courses_of[student].append(course)

    def changes(self, connection: Connection, joins: Iterable[Alias]) -> list[Change]:
        # The others are reported as the roster's.
        grants = self._grants and self._grants & _every_grant(connection)
        if not grants:
            return []
        before = self._sight(grants)
        for join in joins:
            self._identities.accept(self._identities.claims_in(join))
        changes = changes_between(before, self._sight(grants))
        return [Change(tutor, f"{words}, by a change of ids") for tutor, words in changes]

    def _sight(self, grants: set[Grant]) -> set[Grant]:
        name_of = self._identities.name_of
        enrolments: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for id_, courses in self._courses_of.items():
            enrolments[name_of("student", id_)] += [(course, id_) for course in courses]
        return {
            Grant(course, id_, grant.tutor)
            for grant in grants
            for course, id_ in enrolments[name_of("student", grant.student)]
            if not grant.course or name_of("course", grant.course) == name_of("course", course)
        }
