"""What earlier input said that later input needs. With no store, it lasts for one reading."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from earlybell.units import Kind, Place

Held = tuple[str, float]  # A value, and since when it has held.
Contact = tuple[str | None, str | None]  # A name and an e-mail address.
Shelf = dict[tuple[str, str], Held]  # By (student, item).
Changes = dict[tuple[str, str], Held | None]  # To a shelf. None drops.


OUT = "out"  # The value of `Topic.ENROLMENT` for someone who has left.


class Topic(StrEnum):
    """Stored by value: never rename."""

    LISTED = "listed"  # The id that this one stands for; itself, if a roster lists it.
    LINK = "link"  # item: another id that a platform gave them.
    COURSE_ID = "course id"  # item: another id of the course that is the value.
    NAME = "name"  # item: where the name was seen.
    ASSIGNMENT = "assignment"  # course: a prefix; item: a Canvas assignment; value: its course.
    WAITING = "waiting"  # course: a prefix; item: a submission's id; value: its assignment.
    SECTION = "section"  # value: the ids of their current Canvas enrolments.
    TITLE = "title"  # item: an assessment's title; value: its id.
    OUT_OF = "out of"  # item: an assessment; value: its greatest mark.
    INFERRED = "inferred"  # value: why this id stands for another, where no roster says so.
    GROUP = "group"  # item: one of their groups, or work that they handed in for one.
    PLACE = "place"  # item: what Moodle's downloads show of their place in the course.
    LOGIN = "login"  # value: the e-mail address of a member of staff.
    ZEROS = "zeros"  # value: the id with leading zeros that this is taken for; "" once parted.
    FORMER_STAFF = "former staff"  # value: the login of one who has left the course.
    LEAVER = "leaver"  # A roster has a row in which they have left the course.
    GROUPED = "grouped"  # A roster gives the course's groups, so downloads do not.
    SYNCED = "synced"  # item: something that a connector has told of them, or of the course.
    # The last thing that an undated file said:
    ENROLMENT = "enrolment"
    MARK = "mark"
    TOTAL = "total"
    ATTENDANCE = "attendance"  # item: a class or, with no student, a file that has been read.
    DUE = "due"
    SUSPENDED = "suspended"
    OUTCOME = "outcome"
    DATES = "dates"
    BREAKS = "breaks"  # With no course, the campus's.


@dataclass
class Contacts:
    """Rows for the tables of people. They never go into the log."""

    people: dict[str, Contact] = field(default_factory=dict)
    sighted: dict[str, Contact] = field(default_factory=dict)  # Less sure.
    tutors: dict[str, Contact] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)


def _sets() -> defaultdict[Any, set[str]]:
    return defaultdict(set)


@dataclass
class Tutoring:
    """What rosters say of who tutors whom. A course has the id that their rows give it."""

    # By course. All but the first hold both ids and logins.
    teaching: dict[str, set[str]] = field(default_factory=_sets)
    given_role: dict[str, set[str]] = field(default_factory=_sets)  # With their former logins.
    left: dict[str, set[str]] = field(default_factory=_sets)
    unread: set[str] = field(default_factory=set)  # In a row that was rejected.
    # By course and student. An empty set is an empty cell.
    assigned: dict[tuple[str, str], frozenset[str]] = field(default_factory=dict)
    advising: dict[tuple[str, str], frozenset[str]] = field(default_factory=dict)
    # By course and login: the groups of a tutor who has those, and not the course.
    grouped: dict[tuple[str, str], set[str]] = field(default_factory=_sets)
    full: set[str] = field(default_factory=set)  # Courses whose rosters are whole,
    with_roles: set[str] = field(default_factory=set)  # and those whose rosters give roles.


@dataclass
class Listing:
    """Whom some rosters list, by course."""

    present: dict[str, set[str]] = field(default_factory=_sets)
    left: dict[str, set[str]] = field(default_factory=_sets)
    tutoring: Tutoring = field(default_factory=Tutoring)
    files: set[str] = field(default_factory=set)
    doubts: list[str] = field(default_factory=list)  # Why there may be more.


class Memory:
    def __init__(self) -> None:
        self.contacts, self.listing = Contacts(), Listing()
        self.places: dict[Place, tuple[str, ...]] = {}  # The units that these files put each in.
        # The rosters that belong with those being read, but have been read before.
        self.other_rosters: Callable[[], Listing] = Listing
        self.changes: defaultdict[tuple[Topic, str], Changes] = defaultdict(dict)  # By shelf.
        self._shelves: dict[tuple[Topic, str], Shelf] = {}

    def shelf(self, topic: Topic, course: str = "") -> Shelf:
        if (shelf := self._shelves.get((topic, course))) is None:
            shelf = self._shelves[topic, course] = self.stored(topic, course)
        return shelf

    def value(self, topic: Topic, course: str, student: str = "", item: str = "") -> str | None:
        held = self.shelf(topic, course).get((student, item))
        return held[0] if held else None

    def students(self, topic: Topic, course: str) -> set[str]:
        return {student for student, _ in self.shelf(topic, course)}

    def put(
        self, topic: Topic, course: str, student: str, item: str, value: str, time: float = 0.0
    ) -> None:
        shelf, key, held = self.shelf(topic, course), (student, item), (value, time)
        if shelf.get(key) != held:
            shelf[key] = self.changes[topic, course][key] = held

    def put_each(self, topic: Topic, course: str, rows: Shelf) -> None:
        shelf = self.shelf(topic, course)
        if new := {key: held for key, held in rows.items() if shelf.get(key) != held}:
            shelf |= new
            self.changes[topic, course] |= new

    def drop(self, topic: Topic, course: str, student: str, item: str) -> None:
        del self.shelf(topic, course)[student, item]
        self.changes[topic, course][student, item] = None

    def place(self, kind: Kind, course: str, student: str, names: Iterable[str]) -> None:
        """Within one reading, rows add up. Together they replace what earlier readings said."""
        place = Place(kind, course, student)
        self.places[place] = tuple({*self.places.get(place, ()), *names})

    def courses_with(self, topic: Topic) -> set[str]:
        return {course for (own, course), shelf in self._shelves.items() if own is topic and shelf}

    # What only a store can tell.

    def expect(self, courses: Iterable[str]) -> None:
        """What is asked of one of these courses will be asked of all, so they are read together."""

    def stored(self, topic: Topic, course: str) -> Shelf:
        return {}

    def is_forgotten(self, student: str) -> bool:
        return False

    def enrolled(self, course: str) -> set[str]:
        """The students whom events of any source have enrolled."""
        return set()

    @cached_property
    def courses_by_student(self) -> dict[str, set[str]]:
        return {}

    @cached_property
    def courses(self) -> set[str]:
        return set[str]().union(*self.courses_by_student.values())

    def last_click(self, course: str) -> float | None:
        return None
