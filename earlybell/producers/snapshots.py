"""Dates what undated files say, so that the latest word wins and a repeat changes nothing."""

from datetime import UTC, date, datetime, time
from functools import cached_property, lru_cache
from typing import Any

from earlybell.days import DAY_SECONDS
from earlybell.events import Activity, AnyEvent
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.identity.directory import OUTSET, TICK, Directory
from earlybell.producers.identity.titles import Titles
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.ids import digest_of_texts

ENDED_AFTER_DAYS = 14
_GRADES = Topic.MARK, Topic.TOTAL


class Snapshots:
    def __init__(self, options: ReadOptions, directory: Directory) -> None:
        self.options, self.directory, self.memory = options, directory, directory.memory
        self.renewed: set[str] = set()  # Those that it has given a new run.
        self.titles = Titles(self.memory)
        self._last_click: dict[str, datetime] = {}
        self._present: dict[str, float] = {}

    def observe(self, events: list[AnyEvent]) -> None:
        last = self._last_click
        for event in events:
            if type(event) is Activity and event.time > last.get(event.course, OUTSET):
                last[event.course] = event.time
        self._present.clear()

    def present(self, course: str) -> float:
        """Now, unless the course's clicks ended long ago: a file of today would revive it."""
        if self._as_of:
            return self._as_of.timestamp()
        if course not in self._present:
            now, read = self.options.now, self._last_click.get(course)
            last = max(read.timestamp() if read else 0, self.memory.last_click(course) or 0)
            self._present[course] = last if 0 < last < now - ENDED_AFTER_DAYS * DAY_SECONDS else now
        return self._present[course]

    def dates(self, course: str) -> tuple[date | None, date | None]:
        start, end, *_ = (self.memory.value(Topic.DATES, course) or "/").split("/")
        return (
            date.fromisoformat(start) if start else None,
            date.fromisoformat(end) if end else None,
        )

    def outset(self, course: str) -> datetime:
        """When what a course's first roster or timetable says began to hold."""
        start, _ = self.dates(course)
        return datetime.combine(start, time(), self.options.days.zone) if start else OUTSET

    def state(
        self,
        topic: Topic,
        course: str,
        student: str,
        item: str,
        value: str,
        at: datetime | None = None,
        as_of: datetime | None = None,
    ) -> dict[str, Any]:
        """The id, time and course of an event that says `value`.

        It began to hold `at`, if that is after the last word. `as_of` is the file's own date.
        """
        as_of = as_of or self._as_of
        present = as_of.timestamp() if as_of else self.present(course)
        before, since = self.memory.shelf(topic, course).get((student, item), (None, 0.0))
        is_older = as_of is not None and present < since - 1 and at is None
        if is_older or (before == value and topic in _GRADES and as_of and present > since):
            when = present  # Dated gradebooks may come in any order, so each one has its say.
        elif before == value:
            when = since
        elif at and (began := at.timestamp()) > since:
            when = began
        elif before is None and present == self.options.now:
            when = self._start_of_today
        else:
            when = max(present, since + TICK)
        if not is_older:
            self.memory.put(topic, course, student, item, value, when)
        written, moment = _forms_of(when)
        id_ = digest_of_texts((topic, student, item, value, written))
        return {"id": id_, "time": moment, "course": course}

    @cached_property
    def _as_of(self) -> datetime | None:
        return self.options.as_of

    @cached_property
    def _start_of_today(self) -> float:
        days = self.options.days
        return days.start(days.of(self.options.now))


@lru_cache(4096)  # A file's rows share a few times.
def _forms_of(instant: float) -> tuple[str, datetime]:
    return f"{instant:.3f}", datetime.fromtimestamp(instant, UTC)
