"""Who is who: joins the ids under which one person, or one course, comes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache
from typing import Literal

from earlybell.events import Alias, AnyEvent, Enrolment, Submission, Withdrawal
from earlybell.producers.ids import digest
from earlybell.producers.memory import Memory, Topic
from earlybell.producers.reading import Chunk

OUTSET = datetime(2000, 1, 1, tzinfo=UTC)  # The time of what has held all along.
TICK = 0.001
# Where a name was seen. When names join ids, that of the first of these is kept.
ROSTER, LOG, GRADEBOOK = SIDES = "roster", "log", "gradebook"
_USED, _BY_NAME = "used", "by name"
_IDS_IN_AN_ALIAS = 100

Namesakes = set[tuple[str, str]]  # (side, id)


@lru_cache(65_536)
def name_key(name: str) -> str:
    """The same for "Able, Anne" and "anne ABLE"."""
    return " ".join(sorted(re.findall(r"\w+", unicodedata.normalize("NFKC", name).casefold())))


class Directory:
    def __init__(self, memory: Memory, now: float) -> None:
        self.memory, self.now = memory, now
        self._aliases: list[AnyEvent] = []
        self._names: dict[str, defaultdict[str, Namesakes]] = {}

    def student(self, id_: str) -> str:
        return self.memory.value(Topic.LISTED, "", id_) or id_

    def course(self, id_: str) -> str:
        return self.memory.value(Topic.COURSE_ID, "", "", id_) or id_

    def is_rostered(self, id_: str) -> bool:
        name = self.memory.value(Topic.LISTED, "", id_)
        return name is not None and self.memory.value(Topic.LISTED, "", name) == name

    def enlist(self, student: str, ids: set[str]) -> None:
        """A roster lists a person with these other ids."""
        linked = {each for id_ in ids | {student} for each in self._only_owner(id_)}
        self._claim(student, {student} | ids | {id_ for id_ in linked if not self.is_rostered(id_)})

    def enlist_course(self, course: str, ids: Collection[str]) -> None:
        """What was remembered under its other ids moves to it."""
        course, memory = self.course(course), self.memory
        for id_ in {id_ for id_ in ids if self.course(id_) != course}:
            self._names.pop(course, None)
            for topic in Topic:
                for key, held in list(memory.shelf(topic, id_).items()):
                    memory.put(topic, course, *key, *memory.shelf(topic, course).get(key, held))
                    memory.drop(topic, id_, *key)
        self._announce("course", course, {course, *ids})

    def link(self, student: str, others: Iterable[str], used: bool = False) -> None:
        """A platform gave a person other ids. Unless events `used` them, only a roster does."""
        for other in set(others) - {student}:
            if used or self.memory.value(Topic.LINK, "", student, other) is None:
                self.memory.put(Topic.LINK, "", student, other, _USED if used else "")
            self._owners[other].add(student)
            if not self.is_rostered(other):
                if used:
                    self._claim(self.student(student), {other})
            elif self._only_owner(other) and not self.is_rostered(student):
                self._claim(self.student(other), {student})

    def note_name(self, course: str, student: str, side: str, name: str) -> str:
        key = name_key(name)
        if key:
            self.namesakes(course)[key].add((side, student))
            self.memory.put(Topic.NAME, course, student, side, key)
        return key

    def namesakes(self, course: str) -> defaultdict[str, Namesakes]:
        if course not in self._names:
            self._names[course] = defaultdict(set)
            for (student, side), (key, _) in self.memory.shelf(Topic.NAME, course).items():
                self._names[course][key].add((side, student))
        return self._names[course]

    def join_namesakes(self, course: str, keys: Iterable[str]) -> None:
        """Those with one name in a course are one person, if no source knows two of that name."""
        roster_has_ids = cache(lambda: self._roster_has_ids(course))
        seen = self.namesakes(course)
        for key in sorted(key for key in keys if len(seen.get(key, ())) > 1):
            sides = self._by_side(course, key)
            if len(sides) < 2 or any(len(ids) > 1 for ids in sides):
                continue
            kept, *others = (id_ for ids in sides for id_ in ids)
            for other in others:
                if other == kept or self.is_rostered(other):
                    continue
                if self.is_rostered(kept) and (LOG, other) in seen[key]:
                    if roster_has_ids():  # Then whoever it does not list is someone else.
                        continue
                    self.memory.put(Topic.LINK, "", other, kept, _BY_NAME)
                self._claim(kept, {other})

    def _roster_has_ids(self, course: str) -> bool:
        """Whether it lists people of this course under the ids that its log has for them."""
        return any(
            side == LOG
            and self.is_rostered(id_)
            and self.memory.value(Topic.LINK, "", id_, self.student(id_)) != _BY_NAME
            for id_, side in self.memory.shelf(Topic.NAME, course)
        )

    def unjoined(self, course: str, key: str) -> set[str]:
        """The ids that could be any of several people of one name."""
        sides = self._by_side(course, key)
        if all(len(ids) == 1 for ids in sides):
            return set()
        return {
            id_
            for at, ids in enumerate(sides[1:], start=1)
            for id_ in ids
            if not self.is_rostered(id_) and not any(id_ in surer for surer in sides[:at])
        }

    def ambiguous(self, course: str) -> list[str]:
        shared = (key for key, seen in self.namesakes(course).items() if len(seen) > 1)
        return sorted(key for key in shared if self.unjoined(course, key))

    def settle(self, chunk: Chunk) -> None:
        """Learn from a chunk, and give it the aliases and the waiting events that follow."""
        self._meet(chunk)
        if chunk.assignments or chunk.courseless:
            self._place_submissions(chunk)
        if chunk.sections:
            self._follow_sections(chunk)
        chunk.events[:0], self._aliases = self._aliases, []
        if self.memory.shelf(Topic.COURSE_ID):
            names = {id_: self.course(id_) for id_ in {event.course for event in chunk.events}}
            for event in chunk.events:
                if (name := names[event.course]) != event.course:
                    event.came_as, event.course = event.came_as or event.course, name

    def _meet(self, chunk: Chunk) -> None:
        named: defaultdict[str, set[str]] = defaultdict(set)
        memory = self.memory
        met = [each for each in chunk.sightings if not memory.is_forgotten(each.student)]
        for sighting in met:  # First, so that an id which two people share joins neither.
            for other in sighting.roster_ids:
                self._owners[other].add(sighting.student)
        for course, student, name, email, roster_ids, login in sorted(met, key=str):
            self.link(student, roster_ids)
            if login:
                self.link(student, [login], used=True)
            if name or email:
                memory.contacts.sighted[student] = name, email
            if name and course:
                course = self.course(course)
                named[course].add(self.note_name(course, student, LOG, name))
        for course, keys in named.items():
            self.join_namesakes(course, keys)
        chunk.sightings = set()

    def _place_submissions(self, chunk: Chunk) -> None:
        memory = self.memory
        for assignment, course in chunk.assignments.items():
            memory.put(Topic.ASSIGNMENT, "", "", assignment, course)
        for work in chunk.courseless:
            when = work.time.timestamp()
            memory.put(Topic.WAITING, "", work.student, work.id, work.assessment, when)
        for (student, id_), (assignment, when) in list(memory.shelf(Topic.WAITING).items()):
            if home := memory.value(Topic.ASSIGNMENT, "", "", assignment):
                time = datetime.fromtimestamp(when, UTC)
                chunk.events.append(
                    Submission(
                        id=id_, time=time, course=home, student=student, assessment=assignment
                    )
                )
                memory.drop(Topic.WAITING, "", student, id_)
        chunk.assignments, chunk.courseless = {}, []

    def _follow_sections(self, chunk: Chunk) -> None:
        """A student who leaves one of their sections has not left the course."""
        memory, needless = self.memory, set()
        for section, event in sorted(chunk.sections, key=lambda each: each[1].time):
            if isinstance(event, Enrolment | Withdrawal):
                place = Topic.SECTION, self.course(event.course), event.student, ""
                own = set((memory.value(*place) or "").split())
                own = own | {section} if isinstance(event, Enrolment) else own - {section}
                memory.put(*place, " ".join(sorted(own)))
                if own and isinstance(event, Withdrawal):
                    needless.add(event.id)
                    chunk.skipped["changes of section"] += 1
        chunk.events, chunk.sections = (
            [each for each in chunk.events if each.id not in needless],
            [],
        )

    def _by_side(self, course: str, key: str) -> list[set[str]]:
        seen = self.namesakes(course).get(key, ())
        sides = ({self.student(id_) for own, id_ in seen if own == side} for side in SIDES)
        return [ids for ids in sides if ids]

    def _claim(self, name: str, ids: set[str]) -> None:
        """Whatever stood for one of the ids moves with it, so that one hop always finds a name."""
        for id_ in ids - {name}:
            ids = ids | {own for own in self._under.pop(id_, ()) if self.student(own) == id_}
        self._under[name] |= ids
        self._announce("student", name, ids)

    def _announce(self, of: Literal["student", "course"], name: str, ids: set[str]) -> None:
        topic = Topic.LISTED if of == "student" else Topic.COURSE_ID
        shelf = self.memory.shelf(topic)
        keys = {id_: (id_, "") if of == "student" else ("", id_) for id_ in sorted(ids)}
        moved = {id_: shelf[key] for id_, key in keys.items() if shelf.get(key, (name,))[0] != name}
        new = [id_ for id_, key in keys.items() if key not in shelf or id_ in moved]
        when = OUTSET.timestamp()
        if moved:  # An id that others stood for is among these, as they move with it.
            when = max(self.now, *(since + TICK for _, since in moved.values()))
        for id_ in new:
            self.memory.put(topic, "", *keys[id_], name, when)
        told = [id_ for id_ in new if id_ != name or id_ in moved]
        for at in range(0, len(told), _IDS_IN_AN_ALIAS):
            some = tuple(told[at : at + _IDS_IN_AN_ALIAS])
            time = datetime.fromtimestamp(when, UTC)
            self._aliases.append(
                Alias(id=digest(of, name, some, when), time=time, of=of, name=name, ids=some)
            )

    def _only_owner(self, other: str) -> set[str]:
        owners = self._owners.get(other, set())
        return owners if len(owners) == 1 else set()

    @cached_property
    def _owners(self) -> defaultdict[str, set[str]]:
        owners = defaultdict(set)
        for student, other in self.memory.shelf(Topic.LINK):
            owners[other].add(student)
        return owners

    @cached_property
    def _under(self) -> defaultdict[str, set[str]]:
        under = defaultdict(set)
        for (id_, _), (name, _) in self.memory.shelf(Topic.LISTED).items():
            under[name].add(id_)
        return under
