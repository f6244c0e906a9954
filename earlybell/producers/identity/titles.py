"""One id for each assessment, though some files know it only by its title."""

import re

from earlybell.events import AnyEvent, Assessment, Mark, Submission, Title
from earlybell.producers.identity.directory import OUTSET
from earlybell.producers.memory import Memory, Topic
from earlybell.producers.parsing.ids import digest
from earlybell.producers.parsing.sheets import plain

_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")
# Beside the titles, memory holds these under a prefix and an id:
_KIND = "#"  # Moodle's word for its kind, such as "Quiz".
_STANDS_FOR = "@"  # The assessment that this id was joined to.
_JOINED_BY = "="  # The id that was joined to this assessment.
_SEVERAL = ""


def title_key(title: str) -> str:
    """The same for "Week 1: quiz" and "week 1 Quiz", but not for "Lab 1.1" and "Lab 11"."""
    return ".".join(map(plain, _BETWEEN_DIGITS.split(title)))


class Titles:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._untold: dict[tuple[str, str], str] = {}  # By course and id; "" once told.

    def of_platform(self, course: str, id_: str | None, title: str, has_kind: bool = False) -> str:
        """With `has_kind` the title is like "Quiz: Week 1", which a table may call "Week 1"."""
        kind, _, name = title.partition(": ") if has_kind else ("", "", "")
        known = self._held(course, title_key(title))
        if not known and name and (short := self._held(course, title_key(name))):
            known = short if self._held(course, _KIND + short) in (None, kind) else None
        chosen = self._join(course, id_, known) if id_ else known or title
        self._remember(course, chosen, title, name)
        if name:
            self._put(course, _KIND + chosen, kind)
        return chosen

    def of_table(self, course: str, name: str, title: str) -> str:
        """`name` is an id if there is a `title`, and may be either if there is none."""
        if not title:
            if joined := self._held(course, _STANDS_FOR + name):
                return joined
            if name.isdecimal():
                return name
            if self.is_shared(course, name):
                raise ValueError(f'several assessments are called "{name[:40]}": give its id')
            return self.of_platform(course, None, name)
        known = self._held(course, title_key(title))
        # Another id from a table is another assessment. Only a bare title is waiting for its id.
        is_bare = known and title_key(title) in map(title_key, (known, known.partition(": ")[2]))
        chosen = self._join(course, name, known if is_bare else None)
        self._remember(course, chosen, title, "")
        return chosen

    def is_shared(self, course: str, title: str) -> bool:
        key = title_key(title)
        is_listed = ("", title) in self._memory.shelf(Topic.DUE, course)
        return self._held(course, key) == _SEVERAL and not is_listed

    def events_for(self, events: list[AnyEvent]) -> list[Title]:
        """For the assessments that these events are the first to name."""
        if not self._untold:
            return []
        work = (each for each in events if isinstance(each, Submission | Mark | Assessment))
        titles = []
        for course, id_ in dict.fromkeys((each.course, each.assessment) for each in work):
            if title := self._untold.get((course, id_)):
                self._untold[course, id_] = ""
                key = digest(f"title {id_} {title}")
                titles.append(
                    Title(id=key, time=OUTSET, course=course, assessment=id_, title=title)
                )
        return titles

    def _join(self, course: str, id_: str, known: str | None) -> str:
        """An id stands for the assessment that is known by its title, unless another id does."""
        if joined := self._held(course, _STANDS_FOR + id_):
            return joined
        chosen = id_
        if known and not known.isdecimal() and not self._held(course, _JOINED_BY + known):
            chosen = known
            self._put(course, _JOINED_BY + known, id_)
        self._put(course, _STANDS_FOR + id_, chosen)
        return chosen

    def _remember(self, course: str, chosen: str, title: str, name: str) -> None:
        keys = {title_key(title), title_key(name)} - {""}
        if keys and title_key(chosen) not in keys:
            self._untold.setdefault((course, chosen), name or title)
        for key in keys:
            self._put(
                course, key, chosen if self._held(course, key) in (None, chosen) else _SEVERAL
            )

    def _held(self, course: str, key: str) -> str | None:
        return self._memory.value(Topic.TITLE, course, "", key)

    def _put(self, course: str, key: str, value: str) -> None:
        self._memory.put(Topic.TITLE, course, "", key, value)
