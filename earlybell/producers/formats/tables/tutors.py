"""Whom a roster names as tutors: of a course, of one student in it, or of a person."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from email.utils import parseaddr
from functools import cache, lru_cache

from earlybell.producers.formats.tables.members import TUTOR, UNSTATED, Member
from earlybell.producers.formats.tables.table import several_people
from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Contact, Topic
from earlybell.producers.parsing.ids import LONGEST_ID, email_in

_ONE_WITH_NAME = re.compile(r"[^;|\n<>@]*<[^<>]*>|[^;,|\n]+")

# By the course's id as written, and the student.
Named = defaultdict[tuple[str, str], tuple[str, ...]]


class Tutors:
    def __init__(self, directory: Directory, people: Mapping[str, Contact]) -> None:
        self._directory, self._memory, self._people = directory, directory.memory, people
        self.in_course: Named = defaultdict(tuple)
        self.personal: Named = defaultdict(tuple)
        self.refused: set[str] = set()  # Ids in a tutor's column that are a student's.
        self.former: set[str] = set()  # Logins in a tutor's column of staff who have left.
        self._students: Collection[str] = ()
        self._logins_before: dict[str, str] = {}

    def note_members(self, course: str, members: Mapping[str, Member]) -> None:
        for person, member in members.items():
            if member.role != UNSTATED or member.has_left:
                self._note_member(member.came_as or course, person, member)

    def _note_member(self, course: str, person: str, member: Member) -> None:
        """`course` is the id as written, so that the grant goes back if a join is undone."""
        memory, said, login = self._memory, self._memory.listing.tutoring, self.login(person)
        known = memory.value(Topic.LOGIN, "", person)
        before = self._logins_before.setdefault(person, known or login)
        if member.is_staff and "@" in login:
            memory.put(Topic.LOGIN, "", person, "", login)
        said.given_role[course] |= {person, person.lower(), login, before}
        place = Topic.FORMER_STAFF, self._directory.course(course), person, ""
        if member.has_left:
            said.left[course] |= {person, person.lower(), login}
            if member.is_staff or known:
                memory.put(*place, login)
        elif member.is_staff and memory.value(*place):
            memory.drop(*place)
        if member.role == TUTOR and not member.has_left:
            self._save(login, self._people[person][0])
            if member.only_groups:
                said.grouped[course, login].update(member.units.get("group", ()))
            else:
                said.teaching[course].add(login)

    def finish(self, places: Mapping[str, Collection[str]], only_students: Collection[str]) -> None:
        """`places` are the students that count, by course; with no course, by ""."""
        said, self._students = self._memory.listing.tutoring, only_students
        course_of = cache(self._directory.course)
        logins_of = cache(lambda texts: frozenset(filter(None, map(self._named, texts))))
        for named, into in (self.in_course, said.assigned), (self.personal, said.advising):
            for place, texts in named.items():
                if place[1] in places.get(course_of(place[0]), ()):
                    into[place] = logins_of(texts)
        for place, logins in said.assigned.items():
            left = self._memory.shelf(Topic.FORMER_STAFF, course_of(place[0]))
            if gone := logins.intersection(login for login, _ in left.values()):
                self.former |= gone
                said.assigned[place] = logins - gone

    def tutees(self) -> set[str]:
        """Whoever has a personal tutor is a student, though their table gives no course."""
        return {student for (_, student), texts in self.personal.items() if texts}

    def login(self, person: str) -> str:
        """Their e-mail address, from this roster or an earlier one, or else their id."""
        _, email = self._people.get(person, (None, None))
        return email or self._memory.value(Topic.LOGIN, "", person) or person.lower()

    def _named(self, text: str) -> str | None:
        """A tutor is named by their id in a roster, an address, or "Name <address>"."""
        text = text[:LONGEST_ID]
        if "@" in text:
            return self._save(*_login_and_name(text))
        person = self._directory.student(text)
        if person in self._students and not self._memory.value(Topic.LOGIN, "", person):
            self.refused.add(text)  # Staff and students are often numbered apart.
            return None
        return self._save(self.login(person), self._people.get(person, (None,))[0])

    def _save(self, login: str, name: str | None) -> str:
        tutors = self._memory.contacts.tutors
        if name or login not in tutors:
            tutors[login] = name or None, email_in(login)
        return login


@lru_cache(4096)  # A tutor has many students.
def _login_and_name(text: str) -> tuple[str, str]:
    name, _, address = text.rpartition("<")
    return email_in(parseaddr(address.rstrip(">"))[1]) or text.lower(), name.strip(' ,"')


@lru_cache(4096)
def tutors_in(cell: str) -> tuple[str, ...]:
    """The comma in "Able, Anne <a@example.edu>" does not make a tutor of "Able"."""
    if "<" not in cell:
        return tuple(several_people(cell))
    return tuple(filter(None, (each.strip(" ,") for each in _ONE_WITH_NAME.findall(cell))))
