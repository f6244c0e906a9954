"""Dates what undated files say, so that the latest word wins and a repeat changes nothing."""

from datetime import UTC, date, datetime, time
from typing import Any

from earlybell.days import DAY_SECONDS
from earlybell.events import Activity, AnyEvent, Assessment, Mark, Submission, Title
from earlybell.producers.directory import OUTSET, TICK, Directory
from earlybell.producers.ids import digest
from earlybell.producers.memory import Topic
from earlybell.producers.reading import ReadOptions
from earlybell.producers.sheets import plain

ENDED_AFTER_DAYS = 14


class Snapshots:
    def __init__(self, options: ReadOptions, directory: Directory) -> None:
        self.options, self.directory, self.memory = options, directory, directory.memory
        self.courses: set[str] = set()  # Those that this reading has met.
        self.renewed: set[str] = set()  # Those that it has given a new run.
        self._titles: dict[tuple[str, str], str] = {}  # By course and id; "" once told.
        self._last_click: dict[str, datetime] = {}
        self._present: dict[str, float] = {}

    def observe(self, events: list[AnyEvent]) -> None:
        last = self._last_click
        for event in events:
            if type(event) is Activity and event.time > last.get(event.course, OUTSET):
                last[event.course] = event.time
        self.courses |= {event.course for event in events} - {""}
        self._present.clear()

    def present(self, course: str) -> float:
        """Now, unless the course's clicks ended long ago: a file of today would revive it."""
        if self.options.as_of:
            return self.options.as_of.timestamp()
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
        as_of, days = as_of or self.options.as_of, self.options.days
        present = as_of.timestamp() if as_of else self.present(course)
        before, since = self.memory.shelf(topic, course).get((student, item), (None, 0.0))
        is_older = as_of is not None and present < since - 1 and at is None
        if is_older or (before == value and topic is Topic.MARK and as_of and present > since):
            when = present  # Dated gradebooks may come in any order, so each one has its say.
        elif before == value:
            when = since
        elif at and at.timestamp() > since:
            when = at.timestamp()
        elif before is None and present == self.options.now:
            when = days.start(days.of(present))
        else:
            when = max(present, since + TICK)
        if not is_older:
            self.memory.put(topic, course, student, item, value, when)
        id_ = digest(topic, student, item, value, f"{when:.3f}")
        return {"id": id_, "time": datetime.fromtimestamp(when, UTC), "course": course}

    def assessment(self, course: str, id_: str | None, title: str, has_kind: bool = False) -> str:
        """One id for an assessment, though some files know it by its title alone.

        With `has_kind` the title is Moodle's, such as "Quiz: Week 1"; a table may say "Week 1".
        """
        kind, _, name = title.partition(": ") if has_kind else ("", "", "")
        known = self._titled(course, plain(title))
        if not known and name and (short := self._titled(course, plain(name))):
            known = short if self._titled(course, f"#{short}") in (None, kind) else None
        chosen = id_ if id_ and (not known or known.isdecimal()) else known or title
        if title and plain(chosen) not in (plain(title), plain(name)):
            self._titles.setdefault((course, chosen), name or title)
        for key in {plain(title), plain(name)} - {""}:
            is_shared = self._titled(course, key) not in (None, chosen)
            self.memory.put(Topic.TITLE, course, "", key, "" if is_shared else chosen)
        if name:
            self.memory.put(Topic.TITLE, course, "", f"#{chosen}", kind)
        return chosen

    def titles_for(self, events: list[AnyEvent]) -> list[Title]:
        """For the assessments that these events are the first to name."""
        work = (each for each in events if isinstance(each, Submission | Mark | Assessment))
        titles = []
        for course, id_ in (
            dict.fromkeys((each.course, each.assessment) for each in work) if self._titles else ()
        ):
            if title := self._titles.get((course, id_)):
                self._titles[course, id_] = ""
                titles.append(
                    Title(
                        id=digest(f"title {id_} {title}"),
                        time=OUTSET,
                        course=course,
                        assessment=id_,
                        title=title,
                    )
                )
        return titles

    def _titled(self, course: str, key: str) -> str | None:
        """The assessment with this title; empty if there are several."""
        return self.memory.value(Topic.TITLE, course, "", key)
