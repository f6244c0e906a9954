"""Who is a student of a Moodle course, from what its downloads show together.

None of them says so alone. The log and the participants list have staff and suspended students;
the gradebook has only active students, but may be of one group.
docs/reference/downloads.md has the rules.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property

from earlybell.days import DAY_SECONDS
from earlybell.events import AnyEvent, Assessment, Staff, Void, Withdrawal
from earlybell.producers.chunks import Chunk, a_few
from earlybell.producers.identity.directory import (
    GRADEBOOK,
    LOG,
    LOG_WITHOUT_IDS,
    PARTICIPANTS,
    STAFF_IN_LOG,
    Directory,
)
from earlybell.producers.memory import OUT, Topic
from earlybell.producers.parsing.ids import digest

# A gradebook that lacks more people than this, for no known reason, is of part of the class.
_MOST_UNLISTED, _MOST_UNLISTED_SHARE = 3, 0.25
_IDLE_SINCE = "did nothing after their enrolment was changed"


class Sign(StrEnum):
    """What a log shows of a person. Its latest time is stored by value: never rename."""

    ACTED = "acted"
    HANDED_IN = "handed in"
    GRADED = "graded"  # By someone else.
    ENROLLED = "enrolled"
    UPDATED = "updated"  # Their enrolment changed. The log does not say how.
    LEFT = "left"
    STUDENT_ROLE = "student role"
    STAFF_ROLE = "staff role"
    STAFF_ROLE_ENDED = "staff role ended"
    OTHER_ROLE = "other role"  # One that the site has made itself.


class _Verdict(StrEnum):
    """Stored by value with its event's id, so that the event can be voided: never rename."""

    SUSPENDED = "suspended"
    NO_STUDENT = "no student"
    DOUBLE = "double"  # A gradebook's row of someone who is in the course under another id.
    EXTENDED = "extended"  # Followed by `_OF` and the assessment.


Signs = dict[str, float]
_STUDYING = {Sign.HANDED_IN, Sign.GRADED, Sign.STUDENT_ROLE}
_SIGNS = frozenset(Sign)
_EXTENSION, _OF, _VOID = "extension", ": ", "void-"


class Places:
    def __init__(self, directory: Directory, course: str) -> None:
        self._directory, self._memory, self._course = directory, directory.memory, course
        self._shelf = self._memory.shelf(Topic.PLACE, course)

    def note(self, person: str, sign: Sign, time: float) -> None:
        if time > self.time_of(person, sign):
            self._memory.put(Topic.PLACE, self._course, person, str(sign), "", time)

    def note_extension(self, person: str, assessment: str, time: float) -> None:
        if (person, item := f"{_EXTENSION}{_OF}{assessment}") not in self._shelf:
            self._memory.put(Topic.PLACE, self._course, person, item, "", time)

    def holds_staff_role(self, person: str) -> bool:
        """A former teacher stays staff; a student who was given the role by mistake does not."""
        given, ended = (self.time_of(person, s) for s in (Sign.STAFF_ROLE, Sign.STAFF_ROLE_ENDED))
        return given > ended or (given > 0 and not self.time_of(person, Sign.STUDENT_ROLE))

    def is_peer(self, person: str) -> bool:
        """A student still, even if they mark others' work or may edit an activity."""
        if self.holds_staff_role(person) or self.time_of(person, Sign.OTHER_ROLE):
            return False
        is_taught = self.time_of(person, Sign.STUDENT_ROLE) or self.time_of(person, Sign.GRADED)
        return bool(is_taught and self.time_of(person, Sign.HANDED_IN))

    def settle(self, chunk: Chunk) -> None:
        """Add the events that the downloads now call for, and void those that they no longer do."""
        wanted = self._doubles() | self._unlisted(chunk)
        if self._shelf:  # These follow from a log's signs.
            wanted |= self._leavers() | self._extensions()
        now = datetime.fromtimestamp(self._directory.now, UTC)
        for (person, verdict), (id_, time) in list(self._shelf.items()):
            stands = id_ and not id_.startswith(_VOID)  # A sign has no id.
            if stands and wanted.get((person, verdict)) != time:
                chunk.events.append(Void(id=_VOID + id_, time=now, target=id_))
                self._memory.put(Topic.PLACE, self._course, person, verdict, _VOID + id_)
        for (person, verdict), time in sorted(wanted.items()):
            id_, _ = self._shelf.get((person, verdict), (_VOID, 0.0))
            if id_.startswith(_VOID):  # A voided id can never be used again.
                id_ = digest(self._course, person, verdict, time, id_)
            self._memory.put(Topic.PLACE, self._course, person, verdict, id_, time)
            chunk.events.append(self._event(id_, person, verdict, time))

    def _event(self, id_: str, person: str, verdict: str, time: float) -> AnyEvent:
        at, course = datetime.fromtimestamp(time or self._directory.now, UTC), self._course
        if verdict == _Verdict.SUSPENDED:
            return Withdrawal(id=id_, time=at, course=course, student=person)
        if work := verdict.partition(_OF)[2]:
            return Assessment(
                id=id_, time=at, course=course, student=person, assessment=work, exempt=True
            )
        unconfirmed = verdict == _Verdict.NO_STUDENT
        return Staff(id=id_, time=at, course=course, student=person, unconfirmed=unconfirmed)

    def _doubles(self) -> dict[tuple[str, str], float]:
        """Ids of people whom the course has under another id, which cannot be joined to it."""
        directory, found = self._directory, {}
        for key, seen in directory.namesakes(self._course).items():
            if len(seen) < 2:
                continue
            sides = directory.by_side(self._course, key)
            participants = sides.pop(PARTICIPANTS, set())
            unjoined = directory.unjoined(self._course, key)
            staff = [id_ for side, id_ in seen if side == STAFF_IN_LOG]
            if not sides and len(participants) <= len(staff):
                unjoined = {id_ for id_ in participants if not directory.is_rostered(id_)}
            for id_ in unjoined:
                if id_ in sides.get(GRADEBOOK, ()) and id_ in self._marked:
                    found[id_, str(_Verdict.DOUBLE)] = 0.0
                elif id_ in participants:
                    found[id_, str(_Verdict.NO_STUDENT)] = 0.0
        return found

    @cached_property
    def _marked(self) -> set[str]:
        ids = (self._memory.students(topic, self._course) for topic in (Topic.MARK, Topic.TOTAL))
        return set(map(self._directory.student, set[str]().union(*ids)))

    def _extensions(self) -> dict[tuple[str, str], float]:
        """The log does not say until when, so the work cannot be missed until a table does."""
        known_as, found = self._directory.student, {}
        dated = {(known_as(id_), work) for id_, work in self._memory.shelf(Topic.DUE, self._course)}
        for (id_, item), (_, time) in self._shelf.items():
            kind, _, work = item.partition(_OF)
            if kind == _EXTENSION and (known_as(id_), work) not in dated:
                found[id_, f"{_Verdict.EXTENDED}{_OF}{work}"] = time
        return found

    def _leavers(self) -> dict[tuple[str, str], float]:
        """A roster may say that someone has left, but only the log shows when."""
        signs, found = self._signs(), {}
        for (id_, _), (state, since) in self._memory.shelf(Topic.ENROLMENT, self._course).items():
            if state == OUT:
                person = self._directory.student(id_)
                if 0 < (updated := _suspended_at(signs.get(person, {}))) < since:
                    found[person, str(_Verdict.SUSPENDED)] = updated
        return found

    def _unlisted(self, chunk: Chunk) -> dict[tuple[str, str], float]:
        """What became of those whom the newest gradebook lacks."""
        directory, names = self._directory, self._memory.shelf(Topic.NAME, self._course)
        rows = [(id_, *held) for (id_, side), held in names.items() if side == GRADEBOOK]
        dated = max((time for _, _, time in rows), default=0.0)
        if not dated:
            self._tell_of_possible_suspensions(chunk)
            return {}
        newest = [row for row in rows if row[2] > dated - DAY_SECONDS]
        listed = {directory.student(id_) for id_, _, _ in newest}
        ever_listed = {directory.student(id_) for id_, _, _ in rows}
        staff = {key for (_, side), (key, _) in names.items() if side == STAFF_IN_LOG}
        skipped_names = staff | {key for _, key, _ in newest}
        signs = self._signs()
        lacking = {}
        for (id_, side), (key, _) in names.items():
            if (person := directory.student(id_)) in listed or key in skipped_names:
                continue
            if side in (LOG, LOG_WITHOUT_IDS) and person not in signs:
                signs[person] = {Sign.ACTED: dated}  # Known from a feed.
            lacking[person] = key

        suspended, unexplained = {}, []
        for person in sorted(lacking):
            own = signs.get(person, {})
            enrolled = own.get(Sign.ENROLLED, 0)
            if enrolled > dated or own.get(Sign.LEFT, 0) > enrolled:
                continue
            if 0 < (updated := _suspended_at(own)) <= dated:
                suspended[person] = updated
            else:
                unexplained.append(person)
        most = min(len(listed), max(_MOST_UNLISTED, _MOST_UNLISTED_SHARE * len(listed)))
        if len(unexplained) > most:
            return {}
        suspended = {id_: at for id_, at in suspended.items() if not directory.is_rostered(id_)}
        strangers = [
            person
            for person in unexplained
            if not (directory.is_rostered(person) or person in ever_listed)
            and not _STUDYING & (own := signs.get(person, {})).keys()
            and (Sign.ACTED not in own or Sign.OTHER_ROLE in own)
        ]
        why = f"are taken to be suspended, as they are not in the gradebook and {_IDLE_SINCE}"
        self._tell(chunk, why, map(lacking.__getitem__, suspended))
        why = "are not counted as students, as they are not in the gradebook"
        self._tell(chunk, why, map(lacking.__getitem__, strangers))
        verdicts = {(person, str(_Verdict.NO_STUDENT)): 0.0 for person in strangers}
        return verdicts | {(id_, str(_Verdict.SUSPENDED)): at for id_, at in suspended.items()}

    def _tell_of_possible_suspensions(self, chunk: Chunk) -> None:
        """The log alone shows a suspension as it shows any other change to an enrolment."""
        directory, signs = self._directory, self._signs()
        unsure = {
            person: key
            for (id_, side), (key, _) in self._memory.shelf(Topic.NAME, self._course).items()
            if side in (LOG, LOG_WITHOUT_IDS)
            and _suspended_at(own := signs.get(person := directory.student(id_), {}))
            and not (Sign.LEFT in own or directory.is_rostered(person))
        }
        why = f"may be suspended (the gradebook would tell), as they {_IDLE_SINCE}"
        self._tell(chunk, why, unsure.values())

    def _tell(self, chunk: Chunk, what: str, name_keys: Iterable[str]) -> None:
        if names := sorted(map(self._directory.spelling, name_keys)):
            chunk.notes.append(f"In course {self._course}, these {what}: {a_few(names)}.")

    def _signs(self) -> dict[str, Signs]:
        signs: defaultdict[str, Signs] = defaultdict(dict)
        for (id_, sign), (_, time) in self._shelf.items():
            if sign in _SIGNS:
                own = signs[self._directory.student(id_)]
                own[sign] = max(time, own.get(sign, 0.0))
        return dict(signs)

    def time_of(self, person: str, sign: Sign) -> float:
        return self._shelf.get((person, sign), ("", 0.0))[1]


def _suspended_at(signs: Signs) -> float:
    """When an enrolment was last changed, if they have done nothing since; otherwise 0."""
    updated = signs.get(Sign.UPDATED, 0.0)
    is_last = updated > signs.get(Sign.ENROLLED, 0) and updated >= signs.get(Sign.ACTED, 0)
    return updated if is_last else 0.0
