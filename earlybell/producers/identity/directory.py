"""Who is who: joins the ids under which one person, or one course, comes.

A roster has the last word. What a platform says only joins ids that no rostered person holds,
and is remembered as inferred, so that a later roster can part them again.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache
from typing import Literal

from earlybell.events import Activity, Alias, AnyEvent, Enrolment, Submission, Withdrawal
from earlybell.producers.chunks import Chunk
from earlybell.producers.memory import Held, Memory, Shelf, Topic
from earlybell.producers.parsing.ids import digest

OUTSET = datetime(2000, 1, 1, tzinfo=UTC)  # The time of what has held all along.
TICK = 0.001
_OUTSET_INSTANT = OUTSET.timestamp()
# Where a name was seen. When names join ids, that of the first of these is kept.
SIDES = "roster", "log", "log without ids", "gradebook", "participants"
ROSTER, LOG, LOG_WITHOUT_IDS, GRADEBOOK, PARTICIPANTS = SIDES
STAFF_IN_LOG = "staff"  # Their names are noted too, but join nothing.
NAMED_ONLY = "name-"  # Begins the id of someone whom a file gives no usable id.
_USED, _BY_NAME, _BY_PLATFORM = "used", "by name", "by platform"
_LAST_NAMED = "last named"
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
        self._spellings: dict[str, str] = {}  # By key, the names as this reading met them.
        self._claimants: set[str] = set()  # Platform ids that name someone just enlisted.
        self.log_courses: dict[str, str] = {}  # The Moodle course that each --course has renamed.

    def student(self, id_: str) -> str:
        """The id that this one stands for. Alias events may have made a chain."""
        listed, passed = self._listed, {id_}
        while (held := listed.get((id_, ""))) and held[0] not in passed:
            passed.add(id_ := held[0])
        return id_

    def listed_as(self, address: str) -> str:
        """Whom a roster means by an e-mail address alone. A platform's word does not decide it."""
        return address if self._is_inferred(address) else self.student(address)

    def course(self, id_: str) -> str:
        """A course may have been renamed more than once."""
        joined, passed = self.joined_courses, {id_}
        while (held := joined.get(("", id_))) and held[0] not in passed:
            passed.add(id_ := held[0])
        return id_

    def is_rostered(self, id_: str) -> bool:
        name = self.student(id_)
        return self._listed.get((name, ""), (None,))[0] == name

    def enlist(self, student: str, ids: set[str]) -> None:
        """A roster lists a person with these other ids."""
        given, zeros = {student} | ids, self.memory.shelf(Topic.ZEROS)
        # An id that had been joined to someone else takes its own logins back with it.
        logins = {
            other
            for id_ in given & self._links.keys()
            if self.student(id_) not in given
            for other in self._links[id_]
            if self._is_inferred(other)
            and self.student(other) == self.student(id_)
            and self.only_owner(other)
            and self.memory.value(Topic.LINK, "", id_, other) == _USED
        }
        self._claim(student, given | logins)
        for id_ in given:
            if (key := (id_, "")) in self._inferred:
                self.memory.drop(Topic.INFERRED, "", *key)
            if key in zeros and zeros[key][0]:
                self.memory.drop(Topic.ZEROS, "", *key)
            if id_ in self._owners:
                self._claimants |= self.only_owner(id_)

    def join(self, student: str, other: str) -> None:
        """Two ids are one person's, unless a roster lists the second."""
        student, other = self.student(student), self.student(other)
        if student != other and not self.is_rostered(other):
            self._claim(student, {other})

    def join_without_zeros(self, student: str, bare: str) -> None:
        """Take 429 for 00429, until a platform turns out to have a user 429."""
        if self.memory.value(Topic.ZEROS, "", bare) != "":
            self.memory.put(Topic.ZEROS, "", bare, "", student)
            self.join(student, bare)

    def _part_platform_users(self, chunk: Chunk) -> None:
        """A platform's own ids have lost no zeros."""
        if not (joined := self.memory.shelf(Topic.ZEROS)):
            return
        users = {each.student for each in chunk.events if type(each) is Activity and each.feed}
        users.update(each.student for each in chunk.sightings)
        for bare in sorted(id_ for id_ in users if joined.get((id_, ""), ("",))[0]):
            self._claim(bare, {bare})
            self.memory.drop(Topic.LISTED, "", bare, "")  # No roster lists them.
            self.memory.put(Topic.ZEROS, "", bare, "", "")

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
        """A file gave a person other ids. Unless events `used` them, only a roster joins them."""
        for other in self._note_links(student, others, used):
            if used and not self.is_rostered(other):
                if self.only_owner(other) and self.student(other) != other:
                    self.join(other, student)  # Another file has said whose it is.
                self._claim_free(student, other)
        self._follow_links(student)

    def note_name(
        self, course: str, student: str, side: str, name: str, at: datetime | None = None
    ) -> str:
        """`at` is the date of a file that lists the whole class. The latest is remembered."""
        self.note_names(course, side, {student: name}, at)
        return name_key(name)

    def note_names(
        self, course: str, side: str, names: Mapping[str, str], at: datetime | None = None
    ) -> set[str]:
        """Returns their keys."""
        shelf, seen = self.memory.shelf(Topic.NAME, course), self.namesakes(course)
        dated, noted = at.timestamp() if at else 0.0, {}
        for student, name in names.items():
            if key := name_key(name):
                self._spellings.setdefault(key, name)
                old, since = shelf.get((student, side), (key, 0.0))
                if old != key:
                    seen[old].discard((side, student))
                seen[key].add((side, student))
                noted[student, side] = key, max(since, dated)
        self.memory.put_each(Topic.NAME, course, noted)
        return {key for key, _ in noted.values()}

    def spelling(self, key: str) -> str:
        """A name to show. Only its key is remembered from one reading to the next."""
        return self._spellings.get(key) or key.title()

    def namesakes(self, course: str) -> defaultdict[str, Namesakes]:
        if course not in self._names:
            self._names[course] = defaultdict(set)
            for (student, side), (key, _) in self.memory.shelf(Topic.NAME, course).items():
                self._names[course][key].add((side, student))
        return self._names[course]

    def join_namesakes(self, course: str, keys: Iterable[str]) -> None:
        """Those with one name in a course are one person, if no source knows two of that name."""
        self._follow_claimants()
        roster_has_ids = cache(lambda: self._roster_has_ids(course))
        seen = self.namesakes(course)
        for key in sorted(key for key in keys if len(seen.get(key, ())) > 1):
            sides = self.by_side(course, key)
            if len(sides.get(PARTICIPANTS, ())) > 1:
                del sides[PARTICIPANTS]  # One may be a teacher, whom the others do not list.
            if len(sides) < 2 or any(len(ids) > 1 for ids in sides.values()):
                continue
            ids = [id_ for own in sides.values() for id_ in own]
            kept = min(ids, key=lambda id_: id_.startswith(NAMED_ONLY))
            for other in ids:
                if self.student(other) == kept or self.is_rostered(other):
                    continue
                is_from_log = other in sides.get(LOG, ())
                if other == kept.lstrip("0") and not is_from_log:
                    self.join_without_zeros(kept, other)
                    continue
                if self.is_rostered(kept) and is_from_log:
                    if roster_has_ids():  # Then whoever it does not list is someone else.
                        continue
                    for id_ in (id_ for side, id_ in seen[key] if side == LOG):
                        self.memory.put(Topic.LINK, "", id_, kept, _BY_NAME)
                self._claim(kept, {other})
                if self.is_rostered(kept) and (is_from_log or ROSTER not in sides):
                    self._infer({other})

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
        sides = list(self.by_side(course, key).values())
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

    def settle(self, chunk: Chunk, prefix: str = "") -> None:
        """Learn from a chunk, and give it the aliases and the waiting events that follow."""
        self._part_platform_users(chunk)
        self._follow_claimants()
        self._meet(chunk)
        if chunk.assignments or chunk.courseless:
            self._place_submissions(chunk, prefix)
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
            self._note_links(student, roster_ids, used=False)
            if login and self._note_links(student, [login], used=True):
                self._infer(self._claim_free(student, login))
            self._infer(self._follow_links(student))
            if name or email:
                memory.contacts.sighted[student] = name, email
            if name and course:
                course = self.course(course)
                named[course].add(self.note_name(course, student, LOG, name))
        for course, keys in named.items():
            self.join_namesakes(course, keys)
        chunk.sightings = set()

    def course_of_assignment(self, assignment: str, prefix: str) -> str | None:
        """Each prefix is a platform with numbers of its own. Version 0.1.0 kept them together."""
        shared = self.memory.value(Topic.ASSIGNMENT, "", "", assignment)
        own = self.memory.value(Topic.ASSIGNMENT, prefix, "", assignment)
        return own or (shared if shared and shared.startswith(prefix) else None)

    def _place_submissions(self, chunk: Chunk, prefix: str) -> None:
        memory = self.memory
        for assignment, course in chunk.assignments.items():
            memory.put(Topic.ASSIGNMENT, prefix, "", assignment, course)
        for work in chunk.courseless:
            when = work.time.timestamp()
            memory.put(Topic.WAITING, prefix, work.student, work.id, work.assessment, when)
        waiting = [
            (own, *row) for own in {"", prefix} for row in memory.shelf(Topic.WAITING, own).items()
        ]
        for shelf, (student, id_), (assignment, when) in waiting:
            if student.startswith(prefix) and (
                home := self.course_of_assignment(assignment, prefix)
            ):
                time = datetime.fromtimestamp(when, UTC)
                chunk.events.append(
                    Submission(
                        id=id_, time=time, course=home, student=student, assessment=assignment
                    )
                )
                memory.drop(Topic.WAITING, shelf, student, id_)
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

    def by_side(self, course: str, key: str) -> dict[str, set[str]]:
        """The people of one name whom each kind of source knows, the surest kind first."""
        seen = self.namesakes(course).get(key, ())
        sides = {side: {self.student(id_) for own, id_ in seen if own == side} for side in SIDES}
        return {side: ids for side, ids in sides.items() if ids}

    def _note_links(self, student: str, others: Iterable[str], used: bool) -> list[str]:
        noted = sorted(set(others) - {student})
        for other in noted:
            if used or self.memory.value(Topic.LINK, "", student, other) is None:
                self.memory.put(Topic.LINK, "", student, other, _USED if used else "")
            self._owners[other].add(student)
            self._links[student].add(other)
        return noted

    def _follow_links(self, student: str) -> set[str]:
        """Join an id to the rostered person whom its other ids name, if they name only one."""
        named = {
            self.student(other)
            for other in self._links.get(student, ())
            if self.is_rostered(other) and self.only_owner(other)
        }
        return self._claim_free(named.pop(), student) if len(named) == 1 else set()

    def _follow_claimants(self) -> None:
        """This waits for the whole roster, since a later row may list the claimant too."""
        for student in sorted(self._claimants):
            self._infer(self._follow_links(student))
        self._claimants.clear()

    def _claim_free(self, student: str, id_: str) -> set[str]:
        """Give a person an id that no rostered person holds. Returns the ids that moved."""
        name = self.student(student)
        if self.is_rostered(id_) or self.student(id_) == name:
            return set()
        return self._claim(name, {id_})

    def _infer(self, ids: set[str]) -> None:
        for id_ in ids:
            self.memory.put(Topic.INFERRED, "", id_, "", _BY_PLATFORM)

    def _is_inferred(self, id_: str) -> bool:
        return (id_, "") in self._inferred

    def _claim(self, name: str, ids: set[str]) -> set[str]:
        """Whatever stood for one of the ids moves with it, so that one hop always finds a name."""
        for id_ in ids - {name}:
            if under := self._under.pop(id_, None):
                ids = ids | {
                    own for own in under if self.memory.value(Topic.LISTED, "", own) == id_
                }
        self._under[name] |= ids
        self._announce("student", name, ids)
        return ids

    def _announce(self, of: Literal["student", "course"], name: str, ids: set[str]) -> None:
        is_person = of == "student"
        topic = Topic.LISTED if is_person else Topic.COURSE_ID
        shelf, named = self.memory.shelf(topic), self._inferred if is_person else {}
        new, told, earlier = [], [], list[Held]()
        for id_ in sorted(ids):
            held = shelf.get(key := (id_, "") if is_person else ("", id_))
            if held and held[0] == name:
                continue
            new.append(key)
            if held or id_ != name:
                told.append(id_)
            # The latest alias wins, and each also says that its `name` stands for itself.
            earlier += filter(None, (held, named.get((id_, _LAST_NAMED))))
        when = _OUTSET_INSTANT
        if earlier:
            when = max(self.now, *(since + TICK for _, since in earlier))
            if is_person:
                _, since = named.get((name, _LAST_NAMED), ("", when))
                self.memory.put(Topic.INFERRED, "", name, _LAST_NAMED, "", max(when, since))
        self.memory.put_each(topic, "", dict.fromkeys(new, (name, when)))
        for at in range(0, len(told), _IDS_IN_AN_ALIAS):
            some = tuple(told[at : at + _IDS_IN_AN_ALIAS])
            time = datetime.fromtimestamp(when, UTC)
            self._aliases.append(
                Alias(id=digest(of, name, some, when), time=time, of=of, name=name, ids=some)
            )

    def linked_to(self, students: set[str]) -> set[str]:
        """The other ids that platforms have given any of these."""
        return set[str]().union(*(self._links[id_] for id_ in students & self._links.keys()))

    def only_owner(self, other: str) -> set[str]:
        """The id that was given this other id, unless several were."""
        owners = self._owners.get(other, set())
        return owners if len(owners) == 1 else set()

    @cached_property
    def _listed(self) -> Shelf:
        return self.memory.shelf(Topic.LISTED)

    @cached_property
    def joined_courses(self) -> Shelf:
        return self.memory.shelf(Topic.COURSE_ID)

    @cached_property
    def _inferred(self) -> Shelf:
        return self.memory.shelf(Topic.INFERRED)

    @cached_property
    def _owners(self) -> defaultdict[str, set[str]]:
        owners = defaultdict(set)
        for student, other in self.memory.shelf(Topic.LINK):
            owners[other].add(student)
        return owners

    @cached_property
    def _links(self) -> defaultdict[str, set[str]]:
        links = defaultdict(set)
        for student, other in self.memory.shelf(Topic.LINK):
            links[student].add(other)
        return links

    @cached_property
    def _under(self) -> defaultdict[str, set[str]]:
        under = defaultdict(set)
        for (id_, _), (name, _) in self.memory.shelf(Topic.LISTED).items():
            under[name].add(id_)
        return under
