"""What earlier input said that later input needs. With no store, it lasts for one reading."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

Held = tuple[str, float]  # A value, and since when it has held.
Shelf = dict[tuple[str, str], Held]  # By (student, item).


class Topic(StrEnum):
    """Stored by value: never rename."""

    LISTED = "listed"  # The id that this one stands for; itself, if a roster lists it.
    LINK = "link"  # item: another id that a platform gave them.
    COURSE_ID = "course id"  # item: another id of the course that is the value.
    NAME = "name"  # item: where the name was seen.
    ASSIGNMENT = "assignment"  # item: a Canvas assignment; value: its course.
    WAITING = "waiting"  # item: a submission's id; value: its assignment.
    SECTION = "section"  # value: the ids of their current Canvas enrolments.
    TITLE = "title"  # item: an assessment's title; value: its id.
    OUT_OF = "out of"  # item: an assessment; value: its greatest mark.
    # The last thing that an undated file said:
    ENROLMENT = "enrolment"
    MARK = "mark"
    TOTAL = "total"
    DUE = "due"
    OUTCOME = "outcome"
    DATES = "dates"
    BREAKS = "breaks"  # With no course, the campus's.


@dataclass
class Contacts:
    """Rows for the tables of people. They never go into the log."""

    people: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    sighted: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # Less sure.
    tutors: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    course_tutors: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    personal_tutors: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    full_courses: set[str] = field(default_factory=set)  # Their former tutors go.
    titles: dict[str, str] = field(default_factory=dict)


class Memory:
    def __init__(self) -> None:
        self.contacts = Contacts()
        self.changes: dict[tuple[str, str, str, str], Held | None] = {}
        self._shelves: dict[tuple[Topic, str], Shelf] = {}

    def shelf(self, topic: Topic, course: str = "") -> Shelf:
        if (shelf := self._shelves.get((topic, course))) is None:
            shelf = self._shelves[topic, course] = self.stored(topic, course)
        return shelf

    def value(self, topic: Topic, course: str, student: str = "", item: str = "") -> str | None:
        held = self.shelf(topic, course).get((student, item))
        return held[0] if held else None

    def put(
        self, topic: Topic, course: str, student: str, item: str, value: str, time: float = 0.0
    ) -> None:
        shelf, held = self.shelf(topic, course), (value, time)
        if shelf.get((student, item)) != held:
            shelf[student, item] = self.changes[str(topic), course, student, item] = held

    def drop(self, topic: Topic, course: str, student: str, item: str) -> None:
        del self.shelf(topic, course)[student, item]
        self.changes[str(topic), course, student, item] = None

    def courses_with(self, topic: Topic) -> set[str]:
        return {course for (own, course), shelf in self._shelves.items() if own is topic and shelf}

    # What only a store can tell.

    def stored(self, topic: Topic, course: str) -> Shelf:
        return {}

    def is_forgotten(self, student: str) -> bool:
        return False

    def enrolled(self, course: str) -> set[str]:
        """The students whom events of any source have enrolled."""
        return set()

    def last_click(self, course: str) -> float | None:
        return None
