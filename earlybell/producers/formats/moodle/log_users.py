"""Who the people of Moodle's log report are, and which of them are staff."""

import re
from collections import defaultdict
from typing import NamedTuple

from earlybell.producers.chunks import Sighting, Skip
from earlybell.producers.formats.clicks import Span
from earlybell.producers.formats.moodle.log_wording import Change, Kind
from earlybell.producers.formats.moodle.names import GUESTS, STAFF_ROLES, STUDENT_ROLE
from earlybell.producers.formats.translation import NOBODY, Translation
from earlybell.producers.identity.directory import (
    LOG,
    LOG_WITHOUT_IDS,
    STAFF_IN_LOG,
    Directory,
    name_key,
)
from earlybell.producers.identity.moodle_groups import Groups
from earlybell.producers.identity.moodle_people import named_id
from earlybell.producers.identity.moodle_places import Places, Sign
from earlybell.producers.parsing.ids import LONGEST_ID, person_id

_CODE = re.compile(r".*\d.*|[!-~]+")  # What stands for a name in a log that has been masked.
_SIGNS = {"submission": Sign.HANDED_IN, "enrolment": Sign.ENROLLED, "withdrawal": Sign.LEFT}

Place = tuple[str, str]  # A course and a person.


class Act(NamedTuple):
    """All the rows in which one user did one thing, or had it done to them by `marker`."""

    course: str
    kind: Kind
    is_own: bool
    marker: int | None
    detail: str
    resource: str | None
    span: Span


class LogUsers:
    def __init__(self, file: str, directory: Directory, out: Translation) -> None:
        self._file, self._directory, self._out = file, directory, out
        self._by_id: dict[str, int] = {}
        self._by_name: dict[str, int] = {}  # Those of rows that give no id.
        self.names: dict[str, str] = {}  # By id.

    def index(self, id_: str, name: str) -> int:
        """A number for the user of a row. Either of `id_` and `name` may be empty."""
        if id_ in self.names:
            return self._by_id[id_]
        is_named = bool(name.strip("- "))
        if name.strip().lower() in GUESTS:
            raise Skip(NOBODY)
        free = len(self._by_id) + len(self._by_name)
        if id_[:1] in ("", "0", "-"):
            if not is_named:
                raise Skip(NOBODY)
            return self._by_name.setdefault(name.strip()[:LONGEST_ID], free)
        if is_named:
            self.names[id_] = name
        return self._by_id.setdefault(id_, free)

    def actor(self, id_: str, name: str) -> int | None:
        """The same for one who acted on another, which Moodle itself may have done."""
        try:
            return self.index(id_, name)
        except Skip:
            return None

    def place(self, acts: list[Act]) -> tuple[list[str], set[Place]]:
        """Remember what the log shows of its people. Returns each one's id, and the staff."""
        people, names = self._identify(acts)
        places = {course: Places(self._directory, course) for course in {a.course for a in acts}}
        present, teaching = set(), set()
        for act in acts:
            if person := people[act.span.student]:
                present.add((act.course, person))
                facts = act.kind.meaning.facts
                for sign in _signs(act):
                    places[act.course].note(person, sign, act.span.last)
                if act.kind.change is Change.EXTENSION and act.resource:
                    places[act.course].note_extension(person, act.resource, act.span.first)
                if "staff" in facts:
                    teaching.add((act.course, person))
                elif "marker" in facts and act.marker is not None and people[act.marker]:
                    teaching.add((act.course, people[act.marker]))
        staff = {
            (course, person)
            for course, person in present | teaching
            if places[course].holds_staff_role(person)
            or ((course, person) in teaching and not places[course].is_peer(person))
        }
        self._note_groups(acts, people)
        self._note_names(present | staff, staff, names)
        return people, staff

    def _identify(self, acts: list[Act]) -> tuple[list[str], dict[str, tuple[str, str]]]:
        """Each user's id, empty if their name fits several; and each id's side and name."""
        prefix = self._out.prefix
        people = [""] * (len(self._by_id) + len(self._by_name))
        names: dict[str, tuple[str, str]] = {}
        for id_, at in self._by_id.items():
            people[at] = prefix + id_
            names[people[at]] = LOG, self.names.get(id_, "").strip()[:LONGEST_ID]
        if not self._by_name:
            return people, names
        courses: defaultdict[int | None, set[str]] = defaultdict(set)
        for act in acts:
            courses[act.span.student].add(act.course)
            courses[act.marker].add(act.course)
        namesakes: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for at in self._by_id.values():
            for course in courses[at]:
                namesakes[course, name_key(names[people[at]][1])].add(people[at])
        for name, at in self._by_name.items():
            key, ids = name_key(name), set()
            for course in courses[at]:
                seen = self._directory.namesakes(course).get(key, ())
                ids |= namesakes[course, key] | {id_ for side, id_ in seen if side == LOG}
            if ids:
                people[at] = ids.pop() if len(ids) == 1 else ""
                continue
            # Beside real ids, a code of digits could be someone else's.
            is_code = _CODE.fullmatch(name) and not (self._by_id and name.isdecimal())
            course = min(courses[at], default="")
            people[at] = person_id(name, prefix) if is_code else named_id(course, name)
            names[people[at]] = LOG_WITHOUT_IDS, name
        if not self._by_id:
            self._out.chunk.notes.append(
                f"{self._file} shows no user ids, so people are known by the name column. "
                "Two of one name count as one."
            )
        return people, names

    def _note_groups(self, acts: list[Act], people: list[str]) -> None:
        submissions = defaultdict(list)
        for course, kind, _, _, group, resource, span in acts:
            if not (person := people[span.student]):
                continue
            if "submission" in kind.meaning.facts and resource:
                submissions[course].append((person, resource, span.first))
            elif group and kind.change in (Change.JOINED_GROUP, Change.LEFT_GROUP):
                is_added = kind.change is Change.JOINED_GROUP
                Groups(self._directory, course).note_member(person, group, span.last, is_added)
            elif group and resource and kind.change is Change.GROUP_DRAFT and kind.meaning.channel:
                Groups(self._directory, course).note_draft(person, resource, group, span.last)
        for course, own in submissions.items():
            Groups(self._directory, course).note_submissions(own)

    def _note_names(
        self, present: set[Place], staff: set[Place], names: dict[str, tuple[str, str]]
    ) -> None:
        directory, keys = self._directory, defaultdict(set)
        for course, person in sorted(present):
            side, name = names.get(person, (LOG, ""))
            if directory.memory.is_forgotten(person):
                continue
            if (course, person) in staff:
                directory.note_name(course, person, STAFF_IN_LOG, name)
            elif side == LOG:
                self._out.chunk.sightings.add(Sighting(course, person, name or None))
            else:
                keys[course].add(directory.note_name(course, person, side, name))
                if not _CODE.fullmatch(name):
                    directory.memory.contacts.sighted[person] = name, None
        for course, own in keys.items():
            directory.join_namesakes(course, own)


def _signs(act: Act) -> list[Sign]:
    meaning, change = act.kind.meaning, act.kind.change
    signs = [_SIGNS[fact] for fact in meaning.facts if fact in _SIGNS]
    if meaning.channel and act.is_own and act.marker is None:
        signs.append(Sign.ACTED)
    if "marker" in meaning.facts and act.marker is not None:
        signs.append(Sign.GRADED)
    if change is Change.ENROLMENT_UPDATED:
        signs.append(Sign.UPDATED)
    elif change is Change.ROLE_TAKEN and act.detail in STAFF_ROLES:
        signs.append(Sign.STAFF_ROLE_ENDED)
    elif change is Change.ROLE_GIVEN and act.detail:
        is_staff, is_student = act.detail in STAFF_ROLES, act.detail == STUDENT_ROLE
        signs.append(
            Sign.STAFF_ROLE if is_staff else Sign.STUDENT_ROLE if is_student else Sign.OTHER_ROLE
        )
    return signs
