"""Keeps an upload to its one course.

The readers work with the ids that the files give, and with a memory of this course alone. What
they make is then rewritten or dropped here. A file can say anything, so each fence lists what may
pass: a kind of event or of memory that is added later stays out until it is listed.
"""

import hashlib
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property

from msgspec.structs import replace
from sqlalchemy import Connection, select

from earlybell import events as kinds
from earlybell.days import Days
from earlybell.events import Alias, AnyEvent, Outcome, Void
from earlybell.identities import event_key, id_for_key
from earlybell.intake.stored import StoredMemory
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Contact, Held, Memory, Shelf, Topic
from earlybell.store.engine.database import Database
from earlybell.store.intake.connectors import all_connectors
from earlybell.store.intake.sources import all_sources
from earlybell.store.people.other_ids import ids_of, with_other_ids
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import standings
from earlybell.uploaded import is_uploaded

NOT_ON_THE_COURSE = "of people who are not on this course"
FOR_ADMINISTRATORS = "about who is on the course, or its dates, which an administrator sets"
OUTCOMES = "final outcomes, which train everyone's model, and so come from an administrator"

_OF_WORK = (
    *(kinds.Activity, kinds.Submission, kinds.Mark, kinds.Total, kinds.Attendance),
    *(kinds.Assessment, kinds.Title),
)
_OF_THE_CLASS = kinds.Enrolment, kinds.Withdrawal, kinds.Leave, kinds.Staff, kinds.CourseDates
_TOPICS_OF_WORK = Topic.TITLE, Topic.OUT_OF, Topic.MARK, Topic.TOTAL, Topic.DUE, Topic.ATTENDANCE
_TOPICS_OF_IDS = Topic.LISTED, Topic.LINK, Topic.INFERRED, Topic.ZEROS  # Of no one course.
_TOPICS_OF_THE_CLASS = (
    *(Topic.NAME, Topic.ENROLMENT, Topic.SUSPENDED, Topic.LEAVER, Topic.SECTION),
    *(Topic.GROUP, Topic.PLACE, Topic.DATES, Topic.BREAKS),
)
_ADDRESS_ID_LENGTH = 40
Row = tuple[str, str, Held | None]  # A student, an item, and what is held.


class Fence(Memory):
    """The memory of one reading."""

    prefix = ""  # What the course's platform has before its ids.

    def __init__(self, database: Database, days: Days, course: str) -> None:
        super().__init__()
        self.course, self._database = course, database
        self._store = StoredMemory(database, days)
        self._directory = Directory(self, time.time())

    def take_as_the_course(self, ids: Iterable[str]) -> None:
        self.shelf(Topic.COURSE_ID).update({("", id_): (self.course, 0.0) for id_ in ids})

    def last_click(self, course: str) -> float | None:
        return self._store.last_click(course) if course == self.course else None

    @abstractmethod
    def person(self, id_: str) -> str | None:
        """Once all is read: the id under which someone in the files is listed, if they may be."""

    @abstractmethod
    def listed_as(self, student: str) -> str:
        """The same for the student of an event that was let out."""

    @abstractmethod
    def let_out(self, events: list[AnyEvent], skipped: Counter[str]) -> list[AnyEvent]:
        """What may be published, of all that was read."""

    @abstractmethod
    def save(self, connection: Connection) -> None:
        """Call this once what was let out is in the log."""

    @cached_property
    def names(self) -> dict[str, Contact]:
        """What the files call each person. A roster's word beats a platform's."""
        found: dict[str, Contact] = {}
        for id_, (name, email) in (*self.contacts.sighted.items(), *self.contacts.people.items()):
            if person := self.person(id_):
                old_name, old_email = found.get(person, (None, None))
                found[person] = name or old_name, email or old_email
        return found

    def _of_the_course(
        self, events: list[AnyEvent], allowed: tuple[type, ...], skipped: Counter[str]
    ) -> Iterator[AnyEvent]:
        for event in events:
            event.came_as = None  # A worker would follow it to the course of that id.
            if type(event) is Outcome:
                skipped[OUTCOMES] += 1
            elif event.course == self.course and type(event) in allowed:
                yield event

    def _changes_in(self, topics: Iterable[Topic], *courses: str) -> Iterator[tuple[Topic, Row]]:
        wanted = set(topics)
        for (topic, course), own in self.changes.items():
            if topic in wanted and course in courses:
                yield from ((topic, (*key, held)) for key, held in own.items())

    def _save_rows(self, connection: Connection, rows: Iterable[tuple[Topic, Row]]) -> None:
        for topic, (student, item, held) in rows:
            self._store.changes[topic, self.course][student, item] = held
        self._store.save(connection)


def fence_for(database: Database, days: Days, course: str, viewer: Viewer) -> Fence:
    if is_uploaded(course):
        return OwnCourse(database, days, course)
    return InstitutionsCourse(database, days, course, viewer)


class OwnCourse(Fence):
    """A course that an upload made. Its people and its events have ids that no others can have.

    All that is remembered of them is kept under the course, where no other reading looks.
    """

    def __init__(self, database: Database, days: Days, course: str) -> None:
        super().__init__(database, days, course)
        self._lead = f"{course}:"
        self._met: set[str] = set()  # As they are listed.

    def stored(self, topic: Topic, course: str) -> Shelf:
        if (topic, course) == (Topic.BREAKS, ""):
            return self._store.stored(topic, course)
        if course != ("" if topic in _TOPICS_OF_IDS else self.course):
            return {}
        rows = (
            _renamed(topic, (*key, held), self._inside)
            for key, held in self._store.stored(topic, self.course).items()
        )
        return {(student, item): held for student, item, held in rows if held}

    def is_forgotten(self, student: str) -> bool:
        """An id that was made from an address means the same person in every course."""
        is_address = len(student) == _ADDRESS_ID_LENGTH
        return self._store.is_forgotten(self._outside(student)) or (
            is_address and self._store.is_forgotten(student)
        )

    def enrolled(self, course: str) -> set[str]:
        listed = self._store.enrolled(course) if course == self.course else ()
        return set(map(self._inside, listed))

    def person(self, id_: str) -> str:
        return self._outside(self._directory.student(id_))

    def listed_as(self, student: str) -> str:
        return self.person(self._inside(student))

    def let_out(self, events: list[AnyEvent], skipped: Counter[str]) -> list[AnyEvent]:
        aliases = [each for each in events if type(each) is Alias and each.of == "student"]
        passed: list[AnyEvent] = [
            replace(each, target=self._event_id(each.target), source=FILE_SOURCE, came_as=None)
            for each in events
            if type(each) is Void
        ]
        outside, students = cache(self._outside), set()
        for event in self._of_the_course(events, (*_OF_WORK, *_OF_THE_CLASS), skipped):
            if student := getattr(event, "student", None):
                students.add(student)
                event.student = outside(student)  # type: ignore[union-attr]
            passed.append(event)
        # A whole site's log also tells of other courses' people, of whom nothing is kept.
        for topic in _TOPICS_OF_THE_CLASS:
            students.update(id_ for id_, _ in self.shelf(topic, self.course) if id_)
        self._met = set(map(self.person, students))
        passed[:0] = (
            replace(each, name=outside(each.name), ids=tuple(map(outside, each.ids)))
            for each in aliases
            if not self._met.isdisjoint(map(self.person, (each.name, *each.ids)))
        )
        for event in passed:
            event.id = self._event_id(event.id)
        return passed

    def save(self, connection: Connection) -> None:
        self._store.contacts.people = {
            person: contact for person, contact in self.names.items() if person in self._met
        }
        rows = [
            *self._changes_in((*_TOPICS_OF_WORK, *_TOPICS_OF_THE_CLASS), self.course),
            *self._changes_in([Topic.BREAKS], ""),
            *(
                (topic, row)
                for topic, row in self._changes_in(_TOPICS_OF_IDS, "")
                if self.person(row[0]) in self._met
            ),
        ]
        self._save_rows(
            connection, ((topic, _renamed(topic, row, self._outside)) for topic, row in rows)
        )

    def _outside(self, id_: str) -> str:
        """Puts the course before an id. Those in earlybell's own exports have it already."""
        return id_ and self._lead + self._inside(id_)

    def _inside(self, id_: str) -> str:
        return id_.removeprefix(self._lead)

    def _event_id(self, id_: str) -> str:
        """Hashed with the course, so that a void in a file cannot name another course's event."""
        text = f"{self._lead}{event_key(id_)}".encode()
        return id_for_key(int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()))


class InstitutionsCourse(Fence):
    """A course that came from a platform or an administrator.

    An upload adds the work of the students who are on it. It enrols, joins and names nobody.
    """

    def __init__(self, database: Database, days: Days, course: str, viewer: Viewer) -> None:
        super().__init__(database, days, course)
        own = standings.c
        on_it = select(own.student, own.student.label("listed")).where(own.course == course)
        # A student's other ids are as private as their name.
        nameable = on_it.where(viewer.may_name(own.course, own.student))
        with database.reading() as connection:
            self._members: dict[str, str] = dict(
                connection.execute(select(with_other_ids(nameable, "student"))).all()
            ) | dict(connection.execute(on_it).all())
            self.ids = set(connection.scalars(ids_of(course, "course")))
            prefixes = [each.prefix for each in all_sources(connection)]
            prefixes += [each.prefix for each in all_connectors(connection)]
        fitting = (each for each in prefixes if any(id_.startswith(each) for id_ in self.ids))
        self.prefix = max(fitting, key=len, default="")

    def stored(self, topic: Topic, course: str) -> Shelf:
        if course == self.course or (topic, course) == (Topic.BREAKS, ""):
            return self._store.stored(topic, course)
        if course or topic not in _TOPICS_OF_IDS:
            return {}
        found = {}
        for key, held in self._store.stored(topic, course).items():
            with suppress(KeyError):  # Of someone else.
                _renamed(topic, (*key, held), self._members.__getitem__)
                found[key] = held
        return found

    def enrolled(self, course: str) -> set[str]:
        return self._store.enrolled(course) if course == self.course else set()

    def person(self, id_: str) -> str | None:
        return self._members.get(id_) or self._joined_to.get(self._directory.student(id_))

    def listed_as(self, student: str) -> str:
        return self._members[student]

    def let_out(self, events: list[AnyEvent], skipped: Counter[str]) -> list[AnyEvent]:
        passed, person = [], cache(self.person)
        for event in self._of_the_course(events, (*_OF_WORK, *_OF_THE_CLASS), skipped):
            student = getattr(event, "student", None)
            if type(event) in _OF_THE_CLASS:
                skipped[FOR_ADMINISTRATORS] += 1
            elif student and not person(student):
                skipped[NOT_ON_THE_COURSE] += 1
            else:
                if student and student not in self._members:
                    event.student = person(student)  # type: ignore[union-attr]
                passed.append(event)
        return passed

    def save(self, connection: Connection) -> None:
        rows = (
            (topic, (person, item, held))
            for topic, (student, item, held) in self._changes_in(_TOPICS_OF_WORK, self.course)
            if (person := student and self.person(student)) is not None
        )
        self._save_rows(connection, rows)

    @cached_property
    def _joined_to(self) -> dict[str, str]:
        """The one student whom the files have joined to each id, for this reading only."""
        joined: dict[str, set[str]] = {}
        for id_, student in self._members.items():
            joined.setdefault(self._directory.student(id_), set()).add(student)
        return {id_: min(own) for id_, own in joined.items() if len(own) == 1}


def _renamed(topic: Topic, row: Row, rename: Callable[[str], str]) -> Row:
    """With every person's id in it changed."""
    student, item, held = row
    if held and held[0] and topic in (Topic.LISTED, Topic.ZEROS):
        held = rename(held[0]), held[1]
    return student and rename(student), rename(item) if topic is Topic.LINK else item, held
