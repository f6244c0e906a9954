"""Brings the grants into line with what rosters say. docs/reference/access.md gives the rules."""

from collections import defaultdict
from contextlib import suppress
from functools import cache, cached_property
from itertools import filterfalse

from sqlalchemy import Connection

from earlybell.intake.access_changes import Change, changes_between
from earlybell.intake.placing import apply_places
from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Memory, Tutoring
from earlybell.producers.parsing.ids import person_id
from earlybell.store.people import grants as store
from earlybell.store.people import units
from earlybell.store.people.grants import Grant, Origin
from earlybell.store.people.launched import is_launched
from earlybell.store.people.units import Spelling, UnitGrant
from earlybell.store.state.identities import read_forgotten
from earlybell.units import Unit, compared


def apply_rosters(connection: Connection, memory: Memory) -> list[Change]:
    moved = apply_places(connection, memory)
    if memory.listing.tutoring == Tutoring():
        return moved
    directory, gone = Directory(memory, 0), read_forgotten(connection)
    before, origins = store.read_grants(connection), store.read_origins(connection)
    said = memory.listing.tutoring
    rosters = _Rosters(directory, said, memory.other_rosters().tutoring, origins)
    named = {
        grant: courses
        for grant, courses in rosters.given.items()
        if grant.student not in gone and not rosters.has_left(grant)
    }
    after = set(filter(rosters.spare, before)).union(named)
    store.remove_grants(connection, before - after)
    store.add_grants(connection, after - before)
    recorded = [
        Origin(grant, course)
        for grant, courses in named.items()
        if not (grant.course and grant.student)
        for course in courses
    ]
    unnamed = origins.difference(recorded) if origins else origins
    replaced = {own for own in unnamed if not (own.grant in after and rosters.leave_standing(own))}
    store.remove_origins(connection, replaced)
    store.add_origins(connection, filterfalse(origins.__contains__, recorded))
    changes = changes_between(set(map(rosters.listed, before)), set(map(rosters.listed, after)))
    return changes + _grant_groups(connection, rosters, said) + moved


def _grant_groups(connection: Connection, rosters: "_Rosters", said: Tutoring) -> list[Change]:
    before = units.read_unit_grants(connection)
    by_roster, spelling = units.read_unit_grants(connection, by_roster=True), Spelling(connection)
    named = {
        UnitGrant(tutor, spelling.of(Unit("group", name, course)))
        for (course, tutor), names in said.grouped.items()
        for name in names
    }
    lost = {own for own in before - named if not rosters.spare_group(own, own in by_roster)}
    units.remove_unit_grants(connection, lost)
    units.add_unit_grants(connection, named - before, by_roster=True)
    return [
        Change(tutor, f"{verb} {unit}")
        for verb, grants in (("loses", lost), ("gains", named - before))
        for tutor, unit in sorted(grants)
    ]


def _grants_in(said: Tutoring) -> dict[Grant, list[str]]:
    """Each with the courses whose rosters give it."""
    found = defaultdict(list)
    for course, teachers in said.teaching.items():
        for tutor in teachers:
            found[course, "", tutor].append(course)
    for (course, student), tutors in said.assigned.items():
        for tutor in tutors:
            found[course, student, tutor].append(course)
    for (course, student), tutors in said.advising.items():
        for tutor in tutors:
            found["", student, tutor].append(course)
    return {Grant._make(grant): courses for grant, courses in found.items()}


class _Rosters:
    """Judges the grants that were there. Everything in it is under the ids as they are listed."""

    def __init__(
        self, directory: Directory, said: Tutoring, others: Tutoring, origins: set[Origin]
    ) -> None:
        self._course, self._student = cache(directory.course), cache(directory.student)
        self._said, self._unread = said, said.unread | others.unread
        self._left, self._given_role = map(self._by_course, (said.left, said.given_role))
        self._naming_tutors = set(map(self._course, said.teaching))
        self._groups_elsewhere = {
            (self._course(course), tutor, compared(name))
            for (course, tutor), names in others.grouped.items()
            for name in names
        }
        self.given = _grants_in(said)  # Under the ids as they were written.
        self._named_elsewhere = set(map(self.listed, _grants_in(others)))
        self._origins: defaultdict[Grant, list[Origin]] = defaultdict(list)
        for origin in origins:
            self._origins[origin.grant].append(origin)

    def listed(self, grant: Grant) -> Grant:
        return Grant(self._course(grant.course), self._student(grant.student), grant.tutor)

    def has_left(self, grant: Grant) -> bool:
        return self._is_among(grant.tutor, self._left[self._course(grant.course)])

    def spare(self, stored: Grant) -> bool:
        grant, origins = self.listed(stored), self._origins[stored]
        if is_launched(grant.tutor):  # Each launch settles its own.
            return True
        if self.has_left(grant):
            return False
        if grant in self._named or grant in self._named_elsewhere:
            return True
        if any(not each.certain for each in origins) and grant in self._inferable:
            return False
        if not grant.student:
            # Their row does not give this grant, so it has another role or another address.
            is_overruled = origins and self._is_among(grant.tutor, self._given_role[grant.course])
            return not (is_overruled or self._is_missing(grant, origins))
        if grant.course:
            return grant[:2] not in self._assigned
        is_blanked = origins and all(
            each.certain and not self.leave_standing(each) for each in origins
        )
        return not (grant.student in self._advised or is_blanked)

    def spare_group(self, stored: UnitGrant, by_roster: bool) -> bool:
        """Of a unit that these rosters do not give."""
        tutor, course = stored.tutor, stored.unit.course and self._course(stored.unit.course)
        if not course:
            return True
        if self._is_among(tutor, self._left[course]):
            return False
        if not by_roster or (course, tutor, compared(stored.unit.name)) in self._groups_elsewhere:
            return True
        is_whole = course in self._said.full and course in self._said.with_roles
        is_missing = is_whole and not self._is_among(tutor, self._unread)
        return not (is_missing or self._is_among(tutor, self._given_role[course]))

    def leave_standing(self, origin: Origin) -> bool:
        """False if these rosters replace that record of where a grant came from."""
        grant, roster, certain = origin
        if not certain:
            return self.listed(grant) not in self._named
        return (self._course(roster), self._student(grant.student)) not in self._advising

    @cached_property
    def _named(self) -> set[Grant]:
        return set(map(self.listed, self.given))

    @cached_property
    def _inferable(self) -> set[Grant]:
        """From what the first release inferred that a tutor had a whole course, or a tutee."""
        per_student = [each for each in self._named if each.course and each.student]
        wholes = {each._replace(student="") for each in per_student}
        return wholes | {each._replace(course="") for each in per_student}

    @cached_property
    def _inferable_courses(self) -> set[str]:
        return {each.course for each in self._inferable} - {""}

    @cached_property
    def _assigned(self) -> set[tuple[str, str]]:
        return {(self._course(course), self._student(id_)) for course, id_ in self._said.assigned}

    @cached_property
    def _advising(self) -> set[tuple[str, str]]:
        return {(self._course(course), self._student(id_)) for course, id_ in self._said.advising}

    @cached_property
    def _advised(self) -> set[str]:
        return {self._student(id_) for (_, id_), own in self._said.advising.items() if own}

    def _is_missing(self, grant: Grant, origins: list[Origin]) -> bool:
        """A full roster that names no tutor takes away only what a roster like it gave."""
        course = grant.course
        if course not in self._said.full or self._is_among(grant.tutor, self._unread):
            return False
        return course in self._naming_tutors or any(
            course in (self._said.with_roles if each.certain else self._inferable_courses)
            for each in origins
        )

    def _is_among(self, login: str, people: set[str]) -> bool:
        """By their login, or by the id of the row that an earlier roster gave their address."""
        if not people:
            return False
        with suppress(ValueError):
            if self._student(person_id(login)) in people:
                return True
        return login in people

    def _by_course(self, people: dict[str, set[str]]) -> defaultdict[str, set[str]]:
        found: defaultdict[str, set[str]] = defaultdict(set)
        for course, own in people.items():
            found[self._course(course)] |= own
        return found
