"""Joins ids that a spreadsheet has stripped of their leading zeros: 429 and 00429."""

from collections import defaultdict

from earlybell.events import AnyEvent
from earlybell.producers.directory import LOG, STAFF_IN_LOG, Directory
from earlybell.producers.memory import Topic
from earlybell.producers.reading import Chunk

_OF_TABLES = Topic.ENROLMENT, Topic.MARK, Topic.DUE, Topic.OUTCOME, Topic.TOTAL


class PaddedIds:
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
        directory, memory = self._directory, self._directory.memory
        ids = self._met[course].union(
            id_ for topic in _OF_TABLES for id_, _ in memory.shelf(topic, course)
        )
        if not any(map(str.isdecimal, ids)):
            return
        padded: defaultdict[str, set[str]] = defaultdict(set)
        for id_ in ids.union(id_ for id_, _ in memory.shelf(Topic.LISTED)):
            if id_.startswith("0") and id_.isdecimal():
                padded[id_.lstrip("0")].add(id_)
        in_log = {
            id_ for id_, side in memory.shelf(Topic.NAME, course) if side in (LOG, STAFF_IN_LOG)
        }
        joined, unsure = [], []
        for bare in sorted(padded.keys() & ids - self._of_platform - in_log - self._apart):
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
