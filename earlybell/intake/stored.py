"""The readers' memory, kept in the store; and what else reading leaves there."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import TypeVar

from sqlalchemy import Connection, func, select

from earlybell.days import Days
from earlybell.events import Rejection
from earlybell.identities import Forgotten
from earlybell.producers.memory import Changes, Contacts, Memory, Shelf, Topic
from earlybell.producers.parsing.ids import person_id
from earlybell.store.engine.database import Database, put
from earlybell.store.engine.portable import among
from earlybell.store.intake import remembered
from earlybell.store.intake.rejections import keep_aside
from earlybell.store.people.contacts import move_contacts, save_contacts
from earlybell.store.schema import people
from earlybell.store.schema.core import aliases, standings
from earlybell.store.state.identities import read_forgotten
from earlybell.uploaded import is_uploaded

_WORDS = re.compile(r"[\w.+@-]+")
_QUOTED = re.compile(r'"([^"]{1,400})"')
_TOPICS = tuple(map(str, Topic))
_STANDING = standings.c
T = TypeVar("T")


class StoredMemory(Memory):
    def __init__(self, database: Database, days: Days) -> None:
        super().__init__()
        self._database, self._days = database, days
        self._topics: dict[str, set[str]] = {}  # By course. Most of its shelves are empty.
        self._expected: set[str] = set()
        self._recalled: defaultdict[Topic, dict[str, Shelf]] = defaultdict(dict)
        self._students: defaultdict[Topic, dict[str, set[str]]] = defaultdict(dict)
        self._enrolled: dict[str, set[str]] = {}
        self._last_active: dict[str, int | None] = {}

    def expect(self, courses: Iterable[str]) -> None:
        self._expected = set(courses) - {""}

    def stored(self, topic: Topic, course: str) -> Shelf:
        if course in self._expected:
            recall = partial(remembered.recall_each, topic=topic)
            return self._read_once(self._recalled[topic], course, recall)
        if course and topic not in self._topics_of(course):
            return {}
        with self._database.reading() as connection:
            shelf = remembered.recall(connection, topic, course)
            if topic in (Topic.LISTED, Topic.COURSE_ID) and not course:
                _add_aliases(connection, topic, shelf)
            return shelf

    def students(self, topic: Topic, course: str) -> set[str]:
        """Without reading a term's marks or registers, if nothing else has needed them."""
        if (topic, course) in self._shelves:
            return super().students(topic, course)
        read = partial(remembered.students_in, topic=topic)
        return self._read_once(self._students[topic], course, read)

    def _read_once(
        self, known: dict[str, T], course: str, read: Callable[[Connection, set[str]], dict[str, T]]
    ) -> T:
        """Reads what is asked for this course, and for those that are expected with it."""
        if course not in known:
            courses = self._expected.difference(known) if course in self._expected else {course}
            with self._database.reading() as connection:
                known |= read(connection, courses)
        return known[course]

    def _topics_of(self, course: str) -> set[str]:
        if course not in self._topics:
            with self._database.reading() as connection:
                self._topics[course] = remembered.topics_of(connection, course, _TOPICS)
        return self._topics[course]

    def courses_with(self, topic: Topic) -> set[str]:
        """Only its own uploads can judge an uploaded course's people. Breaks reach every course."""
        with self._database.reading() as connection:
            stored = remembered.courses_with(connection, topic)
        ours = (course for course in stored if topic is Topic.DATES or not is_uploaded(course))
        return super().courses_with(topic).union(ours)

    def is_forgotten(self, student: str) -> bool:
        return student in self._forgotten

    def enrolled(self, course: str) -> set[str]:
        return self._read_once(self._enrolled, course, _enrolled_in)

    @cached_property
    def courses_by_student(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        query = select(standings.c.student, standings.c.course)
        with self._database.reading() as connection:
            for student, course in connection.execute(query):
                found.setdefault(student, set()).add(course)
        return found

    def last_click(self, course: str) -> float | None:
        day = self._read_once(self._last_active, course, _last_active_in)
        return self._days.start(day) if day else None

    @property
    def has_unsaved(self) -> bool:
        return bool(self.changes) or self.contacts != Contacts()

    def save(self, connection: Connection) -> None:
        """Call this once the events are in the log: what is remembered is not published again."""
        gone, contacts = read_forgotten(connection), self.contacts  # Someone may just have gone.
        changes: Mapping[tuple[Topic, str], Changes] = self.changes
        if gone.hashes:
            is_gone = cache(gone.__contains__)
            changes = {
                shelf: {
                    key: held
                    for key, held in own.items()
                    if not (held and any(map(is_gone, (*key, held[0]))))
                }
                for shelf, own in changes.items()
            }
        remembered.remember(connection, changes)

        def known_as(id_: str) -> str:
            return self.value(Topic.LISTED, "", id_) or id_

        listed = {id_: own for id_, own in contacts.people.items() if id_ not in gone}
        save_contacts(connection, people.people, listed)
        # An upload keeps its ids under its course.
        listings = (own for (topic, _), own in changes.items() if topic is Topic.LISTED)
        relisted = ((id_, held[0]) for own in listings for (id_, _), held in own.items() if held)
        move_contacts(connection, {id_: name for id_, name in relisted if name != id_})
        sighted = {
            known_as(id_): own
            for id_, own in contacts.sighted.items()
            if id_ not in gone and known_as(id_) not in gone
        }
        save_contacts(connection, people.people, sighted, overrule=False)
        save_contacts(connection, people.tutors, contacts.tutors)
        put(connection, people.course_titles, list(contacts.titles.items()))
        self.changes, self.contacts = defaultdict(dict), Contacts()

    @cached_property
    def _forgotten(self) -> Forgotten:
        with self._database.reading() as connection:
            return read_forgotten(connection)


def _enrolled_in(connection: Connection, courses: set[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {course: set() for course in courses}
    query = select(_STANDING.course, _STANDING.student).where(
        among(_STANDING.course, courses), _STANDING.enrolled, _STANDING.rostered
    )
    for course, student in connection.execute(query).all():
        found[course].add(student)
    return found


def _last_active_in(connection: Connection, courses: set[str]) -> dict[str, int | None]:
    query = select(_STANDING.course, func.max(_STANDING.last_active)).group_by(_STANDING.course)
    rows = connection.execute(query.where(among(_STANDING.course, courses)))
    return dict.fromkeys(courses) | dict(rows.all())


def _add_aliases(connection: Connection, topic: Topic, shelf: Shelf) -> None:
    """Those that came as events, and not through a reader."""
    of = "student" if topic is Topic.LISTED else "course"
    for _, id_, name, time in connection.execute(select(aliases).filter_by(of=of)).all():
        key = (id_, "") if topic is Topic.LISTED else ("", id_)
        known, since = shelf.get(key, (id_, 0.0))
        if name != known and time > since + 1e-4:
            shelf[key] = name, time


def keep_rejections(connection: Connection, rejections: Sequence[Rejection], now: float) -> None:
    """Input that names a forgotten person leaves only its place and the fact of its rejection."""
    gone = read_forgotten(connection)
    erased = {"reason": "it could not be used, and names someone who was forgotten", "text": b""}
    keep_aside(
        connection,
        [each._replace(**erased) if _names(each.text, gone) else each for each in rejections],  # type: ignore[arg-type]
        now,
    )


def _names(text: bytes, gone: Forgotten) -> bool:
    if not gone.hashes:
        return False
    written = text.decode(errors="replace")
    words = {word[:400] for word in (*_WORDS.findall(written), *_QUOTED.findall(written))}
    return any(word in gone or person_id(word) in gone for word in words)
