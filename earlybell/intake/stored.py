"""The readers' memory, kept in the store; and what else reading leaves there."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from sqlalchemy import Connection, bindparam, func, select

from earlybell.days import Days
from earlybell.events import Rejection
from earlybell.identities import Forgotten
from earlybell.producers.memory import Contacts, Memory, Shelf, Topic
from earlybell.producers.parsing.ids import person_id
from earlybell.store.engine.database import Database, put
from earlybell.store.intake import remembered
from earlybell.store.intake.rejections import keep_aside
from earlybell.store.people.contacts import move_contacts, save_contacts
from earlybell.store.schema import people
from earlybell.store.schema.core import aliases, standings
from earlybell.store.state.identities import read_forgotten
from earlybell.uploaded import is_uploaded

_WORDS = re.compile(r"[\w.+@-]+")
_QUOTED = re.compile(r'"([^"]{1,400})"')
_TOPICS, _LISTED = tuple(map(str, Topic)), str(Topic.LISTED)
_OF_COURSE = standings.c.course == bindparam("course")
_LAST_ACTIVE = select(func.max(standings.c.last_active)).where(_OF_COURSE)
_ENROLLED = select(standings.c.student).where(
    _OF_COURSE, standings.c.enrolled, standings.c.rostered
)


class StoredMemory(Memory):
    def __init__(self, database: Database, days: Days) -> None:
        super().__init__()
        self._database, self._days = database, days
        self._topics: dict[str, set[str]] = {}  # By course. Most of its shelves are empty.

    def stored(self, topic: Topic, course: str) -> Shelf:
        if course and topic not in self._topics_of(course):
            return {}
        with self._database.reading() as connection:
            shelf = remembered.recall(connection, topic, course)
            if topic in (Topic.LISTED, Topic.COURSE_ID) and not course:
                _add_aliases(connection, topic, shelf)
            return shelf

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
        with self._database.reading() as connection:
            return set(connection.scalars(_ENROLLED, {"course": course}))

    @cached_property
    def courses_by_student(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        query = select(standings.c.student, standings.c.course)
        with self._database.reading() as connection:
            for student, course in connection.execute(query):
                found.setdefault(student, set()).add(course)
        return found

    def last_click(self, course: str) -> float | None:
        with self._database.reading() as connection:
            day = connection.scalar(_LAST_ACTIVE, {"course": course})
        return self._days.start(day) if day else None

    @property
    def has_unsaved(self) -> bool:
        return bool(self.changes) or self.contacts != Contacts()

    def save(self, connection: Connection) -> None:
        """Call this once the events are in the log: what is remembered is not published again."""
        gone, contacts = read_forgotten(connection), self.contacts  # Someone may just have gone.
        changes = self.changes
        if gone.hashes:
            is_gone = cache(gone.__contains__)
            changes = {
                key: held
                for key, held in changes.items()
                if not (held and any(map(is_gone, (key[2], key[3], held[0]))))
            }
        remembered.remember(connection, changes)

        def known_as(id_: str) -> str:
            return self.value(Topic.LISTED, "", id_) or id_

        listed = {id_: own for id_, own in contacts.people.items() if id_ not in gone}
        save_contacts(connection, people.people, listed)
        relisted = (
            (id_, held[0])
            for (topic, _, id_, _), held in changes.items()
            if held and topic == _LISTED
        )
        move_contacts(connection, {id_: name for id_, name in relisted if name != id_})
        sighted = {
            known_as(id_): own
            for id_, own in contacts.sighted.items()
            if id_ not in gone and known_as(id_) not in gone
        }
        save_contacts(connection, people.people, sighted, overrule=False)
        save_contacts(connection, people.tutors, contacts.tutors)
        put(connection, people.course_titles, list(contacts.titles.items()))
        self.changes, self.contacts = {}, Contacts()

    @cached_property
    def _forgotten(self) -> Forgotten:
        with self._database.reading() as connection:
            return read_forgotten(connection)


def _add_aliases(connection: Connection, topic: Topic, shelf: Shelf) -> None:
    """Those that came as events, and not through a reader."""
    of = "student" if topic is Topic.LISTED else "course"
    for _, id_, name, time in connection.execute(select(aliases).where(aliases.c.of == of)):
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
