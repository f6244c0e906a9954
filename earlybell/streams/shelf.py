"""The courses of one partition that are in memory, and what each is waiting for."""

from collections.abc import Callable, Iterable

from earlybell.days import Days
from earlybell.store.records import Archive, Checkpoint, Removal
from earlybell.streams.course import Course


class Shelf:
    def __init__(self, days: Days, archive: Archive, is_home: Callable[[str], bool]) -> None:
        self._days, self.archive, self.is_home = days, archive, is_home
        self.courses: dict[str, Course] = {}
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
        self.courses[name] = course = Course(name, self._days, self.archive, {})
        return course

    def read_back(self, names: Iterable[str]) -> None:
        """Those that are stored and not in memory, in one go."""
        removed = {removal.course for removal in self.pending.removals}
        if wanted := [name for name in names if name not in self.courses and name not in removed]:
            read = self.archive.courses(wanted)
            self.courses.update(
                {name: Course(name, self._days, self.archive, read) for name in read}
            )

    def stored_names(self) -> list[str]:
        """Of the courses that are not in memory."""
        removed = {removal.course for removal in self.pending.removals}
        names = (name for name in self.archive.course_names() if self.is_home(name))
        return [name for name in names if name not in self.courses and name not in removed]

    @property
    def is_scored(self) -> bool:
        return not (self.unscored or self.quick)

    def changed(self, *courses: Course) -> None:
        self.unscored.update(courses)
        self.unsaved.update(courses)

    def remove(self, name: str, heir: str | None = None) -> None:
        if course := self.courses.pop(name, None):
            self.unscored.discard(course)
            self.quick.discard(course)
            self.unsaved.discard(course)
        pending = self.pending
        pending.scores = [scores for scores in pending.scores if scores.course != name]
        pending.alerts = [
            alert._replace(course=heir) if heir and alert.course == name else alert
            for alert in pending.alerts
            if heir or alert.course != name
        ]
        pending.removals.append(Removal(name, heir))
