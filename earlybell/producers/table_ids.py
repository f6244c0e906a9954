"""Joins the numbers by which tables name students, where no platform uses them as user ids."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from earlybell.events import AnyEvent
from earlybell.producers.directory import LOG, STAFF_IN_LOG, Directory
from earlybell.producers.memory import Topic
from earlybell.producers.reading import Chunk

_OF_TABLES = Topic.ENROLMENT, Topic.MARK, Topic.DUE, Topic.OUTCOME, Topic.TOTAL


class TableIds:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._met: defaultdict[str, set[str]] = defaultdict(set)  # By course.
        self._of_platform: set[str] = set()  # A platform's own ids have lost nothing.
        self._apart: set[str] = set()  # Numbers that one file has with and without zeros.

    def observe(self, events: list[AnyEvent]) -> set[str]:
        """Returns the courses that the events are of."""
        met = {
            (each.course, getattr(each, "student", None), getattr(each, "feed", None))
            for each in events
        }
        numbers = set()
        for course, id_, feed in met:
            if id_ and id_.isdecimal():
                numbers.add(id_)
                self._met[course].add(id_)
                if feed:
                    self._of_platform.add(id_)
        self._apart |= numbers & {id_.lstrip("0") for id_ in numbers if id_.startswith("0")}
        return {course for course, _, _ in met if course}

    def join(self, course: str, chunk: Chunk) -> None:
        memory = self._directory.memory
        ids = self._met[course].union(
            id_ for topic in _OF_TABLES for id_, _ in memory.shelf(topic, course)
        )
        in_log = {
            id_ for id_, side in memory.shelf(Topic.NAME, course) if side in (LOG, STAFF_IN_LOG)
        }
        if numbers := set(filter(str.isdecimal, ids)) - self._of_platform - in_log:
            self._join_id_numbers(course, numbers)
            self._join_padded(course, numbers - self._apart, ids, chunk)

    def _join_id_numbers(self, course: str, numbers: set[str]) -> None:
        """A short ID number in Moodle's downloads joins nothing until a table uses it."""
        directory = self._directory
        named = {id_ for id_, _ in directory.memory.shelf(Topic.NAME, course)}
        for number in sorted(numbers - named):
            for owner in directory.only_owner(number) & named:
                directory.join(owner, number)

    def _join_padded(self, course: str, numbers: set[str], ids: set[str], chunk: Chunk) -> None:
        """A spreadsheet saves 00429 as 429."""
        directory, padded = self._directory, _by_bare(ids)
        joined, unsure = [], []
        for bare in sorted(numbers & (padded.keys() | self._listed_padded.keys())):
            padded[bare] |= self._listed_padded.get(bare, set())
            people = {directory.student(id_) for id_ in padded[bare]}
            if directory.student(bare) in people or not (people | padded[bare]) & ids:
                continue
            full = min(padded[bare])
            if len(people) > 1 or (directory.is_rostered(bare) and directory.is_rostered(full)):
                unsure.append(f"{bare} and {full}")
                continue
            directory.join(*((bare, full) if directory.is_rostered(bare) else (full, bare)))
            joined.append(f"{bare} and {full}")
        for pairs, what in (joined, "are taken for one person"), (unsure, "are left apart"):
            if pairs:
                chunk.notes.append(
                    f"In course {course}, ids that differ only in leading zeros {what}: "
                    f"{pairs[0]}" + f", and {len(pairs) - 1:,} more pairs" * (len(pairs) > 1) + "."
                )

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
