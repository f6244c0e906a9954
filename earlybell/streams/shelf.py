"""The courses of one partition that are in memory, and what each is waiting for."""

from collections.abc import Callable, Iterable

from earlybell.days import Days
from earlybell.events import Event, encoder
from earlybell.store.records import Archive, Checkpoint, HeldEvent, Removal
from earlybell.streams.blame import Blame
from earlybell.streams.course import Course


class Shelf:
    def __init__(self, days: Days, archive: Archive, is_home: Callable[[str], bool]) -> None:
        self.days, self.archive, self.is_home = days, archive, is_home
        self.courses: dict[str, Course] = {}
        # These are never in memory.
        self.set_aside = {
            name: failed for name, failed in archive.set_aside_courses().items() if is_home(name)
        }
        self.unscored: set[Course] = set()
        self.quick: set[Course] = set()  # Unscored too, but for their quick rows only.
        self.unsaved: set[Course] = set()
        self.pending = Checkpoint()

    def open(self, name: str) -> Course:
        """A course, read back or begun if need be."""
        if name not in self.courses:
            self.read_back([name])
        return self.courses.get(name) or self.begin(name)

    def begin(self, name: str) -> Course:
        self.courses[name] = course = Course(name, self.days, self.archive, {})
        return course

    def read_back(self, names: Iterable[str]) -> None:
        """Those that are stored and not in memory, in one go."""
        if wanted := self._only_stored(names):
            read = self.archive.courses(wanted)
            with Blame() as blame:
                for name in read:
                    with blame.on(name):
                        self.courses[name] = Course(name, self.days, self.archive, read)

    def stored_names(self) -> list[str]:
        """Of the courses that are neither in memory nor set aside."""
        return self._only_stored(filter(self.is_home, self.archive.course_names()))

    @property
    def is_scored(self) -> bool:
        return not (self.unscored or self.quick)

    def changed(self, *courses: Course) -> None:
        self.unscored.update(courses)
        self.unsaved.update(courses)

    def hold(self, course: str, source: str, received: float, events: Iterable[Event]) -> None:
        """Keep the events of a course that is set aside."""
        for event in events:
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
            self.quick.discard(course)
            self.unsaved.discard(course)
        if self.set_aside.pop(name, None):
            self.take_held(name)
        pending = self.pending
        pending.scores = [scores for scores in pending.scores if scores.course != name]
        pending.alerts = [
            alert._replace(course=heir) if heir and alert.course == name else alert
            for alert in pending.alerts
            if heir or alert.course != name
        ]
        pending.removals.append(Removal(name, heir))

    def _only_stored(self, names: Iterable[str]) -> list[str]:
        absent = {removal.course for removal in self.pending.removals} | self.set_aside.keys()
        return [name for name in names if name not in self.courses and name not in absent]
