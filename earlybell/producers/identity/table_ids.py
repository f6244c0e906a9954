"""Joins the numbers by which tables name students, where no platform uses them as user ids."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import force_setattr

from earlybell.producers.chunks import Chunk
from earlybell.producers.identity.directory import LOG, STAFF_IN_LOG, Directory
from earlybell.producers.memory import Topic

_OF_TABLES = Topic.ENROLMENT, Topic.MARK, Topic.DUE, Topic.OUTCOME, Topic.TOTAL, Topic.ATTENDANCE


class TableIds:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._met: defaultdict[str, set[str]] = defaultdict(set)  # By course.
        self._of_platform: set[str] = set()  # A platform's own ids have lost nothing.
        self._apart: set[str] = set()  # Numbers that one file has with and without zeros.
        self._restored: dict[tuple[str, str], str] = {}  # By course and the id without its zeros.

    def observe(self, chunk: Chunk) -> set[str]:
        """Gives a chunk's ids their lost zeros back. Returns the courses that it is about."""
        met = {
            (each.course, getattr(each, "student", None), getattr(each, "feed", None))
            for each in chunk.events
        }
        numbers: defaultdict[str, set[str]] = defaultdict(set)
        for course, id_, feed in met:
            if id_ and id_.isdecimal():
                numbers[course].add(id_)
                if feed:
                    self._of_platform.add(id_)
        every = set[str]().union(*numbers.values())
        self._apart |= every & _by_bare(every).keys()
        self._directory.memory.expect(numbers)
        for course, own in sorted(numbers.items()):
            new = own - self._met[course] - self._of_platform
            self._met[course] |= own
            if new:
                self._join_padded(course, new, chunk)
        if self._restored:
            for event in chunk.events:
                student = getattr(event, "student", "")
                if student not in self._of_platform and (
                    full := self._restored.get((event.course, student))
                ):
                    force_setattr(event, "student", full)
        return {course for course, _, _ in met if course}

    def join_id_numbers(self, course: str) -> None:
        """A short ID number in Moodle's downloads joins nothing until a table uses it."""
        directory = self._directory
        named = {id_ for id_, _ in directory.memory.shelf(Topic.NAME, course)}
        linked = {id_ for id_ in directory.linked_to(named) - named if id_.isdecimal()}
        for number in sorted(linked and linked & self._numbers(course, self._ids(course))):
            for owner in directory.only_owner(number) & named:
                directory.join(owner, number)

    def _ids(self, course: str) -> set[str]:
        memory = self._directory.memory
        return self._met[course].union(*(memory.students(topic, course) for topic in _OF_TABLES))

    def _numbers(self, course: str, ids: set[str]) -> set[str]:
        """Those that only tables use."""
        names = self._directory.memory.shelf(Topic.NAME, course)
        in_log = {id_ for id_, side in names if side in (LOG, STAFF_IN_LOG)}
        return set(filter(str.isdecimal, ids)) - self._of_platform - in_log

    def _join_padded(self, course: str, new: set[str], chunk: Chunk) -> None:
        """A spreadsheet saves 00429 as 429. `new` are the ids that this chunk first brings."""
        directory, ids = self._directory, self._ids(course)
        padded, numbers = _by_bare(ids), self._numbers(course, ids) - self._apart
        joined, unsure = list[str](), list[str]()
        for bare in sorted(numbers & (padded.keys() | self._listed_padded.keys())):
            padded[bare] |= self._listed_padded.get(bare, set())
            people = {directory.student(id_) for id_ in padded[bare]}
            if directory.student(bare) in people or not (people | padded[bare]) & ids:
                continue
            if bare in new or padded[bare] & new:
                full = min(padded[bare])
                is_joined = len(people) == 1 and self._join(course, bare, full, bare in new)
                (joined if is_joined else unsure).append(f"{bare} and {full}")
        for pairs, what in (joined, "are taken for one person"), (unsure, "are left apart"):
            if pairs:
                chunk.notes.append(
                    f"In course {course}, ids that differ only in leading zeros {what}: "
                    f"{pairs[0]}" + f", and {len(pairs) - 1:,} more pairs" * (len(pairs) > 1) + "."
                )

    def _join(self, course: str, bare: str, full: str, is_new: bool) -> bool:
        """An alias holds in every course, so it is only for events that are already out."""
        directory = self._directory
        if directory.is_rostered(bare):
            directory.join(bare, full)
            return not directory.is_rostered(full) or directory.student(full) == bare
        self._restored[course, bare] = full
        stored = directory.memory.courses_by_student
        is_out = course in stored.get(bare, ()) or (not is_new and bare in self._met[course])
        if not is_out:
            return True
        elsewhere = stored.get(bare, set()) - {course} - stored.get(full, set())
        if all(full in self._met[other] for other in elsewhere):
            directory.join_without_zeros(full, bare)
        return directory.student(bare) == directory.student(full)

    @cached_property
    def _listed_padded(self) -> dict[str, set[str]]:
        """The campus's known ids that begin with a zero, by what would be left of them."""
        return _by_bare(id_ for id_, _ in self._directory.memory.shelf(Topic.LISTED))


def _by_bare(ids: Iterable[str]) -> defaultdict[str, set[str]]:
    found = defaultdict(set)
    for id_ in ids:
        if id_.startswith("0"):
            found[id_.lstrip("0")].add(id_)
    return found
