"""The core: one partition's courses, moved forward by messages. Time is passed in.

Failure contract: a message that cannot be used is kept aside and the rest go on. Any other error
leaves this object half-updated; throw it away and start again from the last checkpoint, which
holds state, cases and the offset together.
"""

from collections.abc import Callable, Iterator, Sequence

from earlybell.events import (
    UNREADABLE,
    AnyEvent,
    Close,
    Rejection,
    decoder,
    encoder,
    why_unreadable,
    why_untimely,
)
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE, Message, source_of
from earlybell.store.records import Archive, Checkpoint
from earlybell.streams.closing import Rules, close_days
from earlybell.streams.course import Course
from earlybell.streams.rescoring import Changes, take_changes

PRESENT_DAYS = 7  # A course whose clock is older than this is history, and its alerts are not sent.
BACKFILL_SETTLES_SECONDS = 10
MAX_SOURCES = 50


class Partition:
    def __init__(
        self,
        number: int,
        offset: int,
        rules: Rules,
        archive: Archive,
        is_home: Callable[[str], bool] = lambda course: True,
    ) -> None:
        self.number, self.offset = number, offset
        self._rules, self._archive, self._is_home = rules, archive, is_home
        self.courses: dict[str, Course] = {}
        self.pending = Checkpoint()
        self.strays: list[
            tuple[str, AnyEvent]
        ] = []  # (source, event) of other partitions' courses.
        self.unscored: set[Course] = set()
        self._unsaved: set[Course] = set()
        self._sources: set[str] = set()
        self._saved_offset = offset

    def open(self, name: str) -> Course | None:
        """A course, read back or begun if need be. None if it lives in another partition."""
        if name not in self.courses and self._is_home(name):
            self.courses[name] = Course(name, self._rules.days, self._archive)
        return self.courses.get(name)

    def apply(self, messages: Sequence[Message]) -> Iterator[None]:
        """Take messages in order. Yields while closing days; save only once it has ended."""
        start = 0
        for end in range(1, len(messages) + 1):
            if end == len(messages) or messages[end].headers != messages[start].headers:
                yield from self._apply_from_one_source(messages[start:end])
                start = end

    def _apply_from_one_source(self, messages: Sequence[Message]) -> Iterator[None]:
        source = self._name_source(source_of(messages[0].headers))
        courses, decode = self.courses, decoder.decode_lines
        touched: set[Course] = set()
        closes: list[tuple[Course, int]] = []
        applied = duplicates = 0
        for message in messages:
            if message.offset < self.offset:
                continue
            try:
                events = decode(message.value)  # type: ignore[arg-type]
            except (*UNREADABLE, TypeError):
                events = self._salvage(message, source)
            for event in events:
                course = courses.get(event.course) or self.open(event.course)
                if course is None:
                    self.strays.append((source, event))
                    continue
                if type(event) is Close:
                    # No day ends before it is over, whatever a record says.
                    today = self._rules.days.of(message.timestamp / 1000)
                    closes.append((course, min(event.through.toordinal(), today - 1)))
                    continue
                if closes:
                    yield from self._close(closes)
                history, instant = course.history, event.time.timestamp()
                if (
                    not history.page.start <= instant < history.page.end
                    or instant * 1000 > message.timestamp
                ):
                    if reason := why_untimely(event, message.timestamp / 1000):
                        self._reject(message, source, reason, encoder.encode(event))
                        continue
                    history.turn_to(instant)
                if history.record(event, instant):
                    applied += 1
                    touched.add(course)
                    course.received = message.timestamp
                else:
                    duplicates += 1
        yield from self._close(closes)
        self.offset = max(self.offset, messages[-1].offset + 1)
        self.unscored |= touched
        self._unsaved |= touched
        if applied or duplicates:
            self.pending.tallies.update(
                {(source, "applied"): applied, (source, "duplicate"): duplicates}
            )
            self.pending.last_received[source] = messages[-1].timestamp / 1000
        if source not in (FILE_SOURCE, CLOCK_SOURCE):
            for course in touched:
                course.head.live = True

    def due_to_close(self, now: float) -> list[tuple[Course, int]]:
        """The live courses whose day is over, unless its events are still coming in."""
        through = self._rules.days.of(now - self._rules.grace) - 1
        settled = (now - BACKFILL_SETTLES_SECONDS) * 1000
        return [
            (course, through)
            for course in self.courses.values()
            if (course.head.closed or 0) < through
            and (course.history.page.day > through or course.received < settled)
            and course.is_watched()
        ]

    def take_changes(self, course: Course, now: float) -> Changes:
        self.unscored.discard(course)
        self._unsaved.add(course)
        return take_changes(course, self._rules, now, self.pending)

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved) or self.offset != self._saved_offset

    @property
    def has_decisions(self) -> bool:
        """Whether someone is waiting on what the next checkpoint holds."""
        return bool(self.pending.scores or self.pending.alerts or self.pending.closures)

    def take_checkpoint(self, now: float) -> Checkpoint:
        checkpoint, self.pending = self.pending, Checkpoint()
        checkpoint.offset = self._saved_offset = self.offset
        present = self._rules.days.of(now) - PRESENT_DAYS
        for course in self._unsaved:
            if (course.head.scored or 0) >= present:
                for case in course.head.caseload.cases.values():
                    if not case.announced:
                        case.announced = True
                        checkpoint.announcements.append(case.id)
            course.save(checkpoint, stale=course in self.unscored)
            if course not in self.unscored and course.has_ended():
                del self.courses[course.name]
        self._unsaved = set()
        return checkpoint

    def _close(self, closes: list[tuple[Course, int]]) -> Iterator[None]:
        moved = [
            (course, through) for course, through in closes if through > (course.head.closed or 0)
        ]
        closes.clear()
        yield from close_days(moved, self._rules, self.pending)
        self.unscored.update(course for course, _ in moved)
        self._unsaved.update(course for course, _ in moved)

    def _salvage(self, message: Message, source: str) -> list[AnyEvent]:
        events = []
        for line in (message.value or b"").split(b"\n"):
            try:
                if line.strip() or message.value is None:
                    events.append(decoder.decode(line))
            except UNREADABLE as error:
                reason = why_unreadable(error) if line else "the message has no value"
                self._reject(message, source, reason, line)
        return events

    def _reject(self, message: Message, source: str, reason: str, text: bytes) -> None:
        place = f"partition {self.number}, offset {message.offset}"
        self.pending.rejections.append(Rejection(source, place, reason, text))
        self.pending.tallies[source, "rejected"] += 1

    def _name_source(self, source: str) -> str:
        """Sources become metric labels, so their number is bounded."""
        if len(self._sources) < MAX_SOURCES or source == FILE_SOURCE:
            self._sources.add(source)
        return source if source in self._sources else "other"
