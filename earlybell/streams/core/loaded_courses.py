"""The courses of one partition that are in memory, and what each is waiting for."""

from collections.abc import Callable, Iterable
from itertools import islice

from earlybell.days import Days
from earlybell.events import Event, encoder
from earlybell.store.state.records import Archive, Checkpoint, HeldEvent
from earlybell.streams.core.blame import Blame
from earlybell.streams.core.course import Course

READ_TOGETHER = 16


class LoadedCourses:
    def __init__(self, days: Days, archive: Archive, is_home: Callable[[str], bool]) -> None:
        self.days, self.archive, self.is_home = days, archive, is_home
        self.courses: dict[str, Course] = {}
        # These are never in memory.
        self.set_aside = {
            name: failed for name, failed in archive.set_aside_courses().items() if is_home(name)
        }
        self._unstored: set[str] = set()  # Those that the last read did not find.
        self.unscored: set[Course] = set()
        self.unsaved: set[Course] = set()
        # Courses to read back, or to score with a new model, when time allows.
        self.to_refresh: set[str] = set()
        self.pending = Checkpoint()
        self.has_unsaved_marks = False  # New ones, or voids, which pages show only once saved.
        self.received = 0  # When the events last gathered reached the log, in milliseconds.

    def open(self, name: str, beside: Iterable[str] = ()) -> Course:
        """A course, read back or begun if need be. Those `beside` it share the read."""
        if name not in self.courses and name not in self._unstored:
            wanted = (each for each in self.to_refresh if each not in self.courses)
            self.read_back({name, *filter(self.is_home, {*beside}), *islice(wanted, READ_TOGETHER)})
        if name not in self.courses:
            self._unstored.discard(name)
            self.courses[name] = Course(name, self.days, self.archive, {})
        return self.courses[name]

    def read_back(self, names: Iterable[str]) -> None:
        """Those that are stored and not in memory, in one go."""
        if wanted := self._only_stored(names):
            read = self.archive.courses(wanted)
            self._unstored = {*wanted} - read.keys()
            with Blame() as blame:
                for name in read:
                    with blame.on(name):
                        self.courses[name] = Course(name, self.days, self.archive, read)

    def stored_names(self) -> list[str]:
        """Of the courses that are neither in memory nor set aside."""
        return self._only_stored(filter(self.is_home, self.archive.course_names()))

    def changed(self, *courses: Course) -> None:
        for course in courses:
            course.calm_until = 0
            self.took_events(course)

    def took_events(self, course: Course) -> None:
        self.unscored.add(course)
        self.unsaved.add(course)

    def hold(self, course: str, source: str, received: float, event: Event) -> None:
        """Keep an event of a course that is set aside."""
        student = getattr(event, "student", None)
        if not (student and student in self.archive.identities.forgotten):
            text = encoder.encode(event).decode()
            self.pending.held.append(HeldEvent(course, student, source, received, text))

    def take_held(self, course: str) -> list[HeldEvent]:
        """Those of a course's held events that are not stored yet."""
        held = self.pending.held
        self.pending.held = [each for each in held if each.course != course]
        return [each for each in held if each.course == course]

    def remove(self, name: str, heir: str | None = None) -> None:
        if course := self.courses.pop(name, None):
            self.unscored.discard(course)
            self.unsaved.discard(course)
        if self.set_aside.pop(name, None):
            self.take_held(name)
        self.pending.remove_course(name, heir)

    def _only_stored(self, names: Iterable[str]) -> list[str]:
        absent = {removal.course for removal in self.pending.removals} | self.set_aside.keys()
        return [name for name in names if name not in self.courses and name not in absent]
