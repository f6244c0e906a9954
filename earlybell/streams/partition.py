"""The core: one partition's courses, moved forward by messages. Time is passed in.

Failure contract: a message that cannot be used is kept aside and the rest go on. Any other error
leaves this object half-updated; throw it away and start again from the last checkpoint, which
holds state, cases and the offset together.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from earlybell.events import (
    UNREADABLE,
    AnyEvent,
    Campuswide,
    Clear,
    Close,
    Rejection,
    decoder,
    encoder,
    why_unreadable,
    why_untimely,
)
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE, Message, is_everywhere, source_of
from earlybell.store.records import Archive, Checkpoint
from earlybell.streams.campuswide import Amendments
from earlybell.streams.changes import Changes, take_changes
from earlybell.streams.closing import Rules, close_days
from earlybell.streams.course import Course
from earlybell.streams.history.course import APPLIED
from earlybell.streams.shelf import Shelf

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
        self.number, self.offset, self._rules = number, offset, rules
        self.shelf = Shelf(rules.days, archive, is_home)
        # (source, event) to be published again, because they belong in another partition.
        self.strays: list[tuple[str, AnyEvent]] = []
        self._amendments = Amendments(self.shelf)
        self._closes: list[tuple[Course, int]] = []
        self._sources: set[str] = set()
        self._saved_offset = offset

    def apply(self, messages: Sequence[Message]) -> Iterator[None]:
        """Take messages in order. Yields while closing days; save only once it has ended."""
        if messages[0].offset < self.offset:
            messages = [message for message in messages if message.offset >= self.offset]
        for headers, run in groupby(messages, attrgetter("headers")):
            source = self._name_source(source_of(headers))
            decoded = ((message, self._decode(message, source)) for message in run)
            yield from self._apply(decoded, source, is_everywhere(headers))
        if messages:
            self.offset = messages[-1].offset + 1

    def due_to_close(self, now: float) -> list[tuple[Course, int]]:
        """The live courses whose day is over, unless its events are still coming in."""
        through = self._rules.days.of(now - self._rules.grace) - 1
        settled = (now - BACKFILL_SETTLES_SECONDS) * 1000
        return [
            (course, through)
            for course in self.shelf.courses.values()
            if (course.head.closed or 0) < through
            and (course.history.page.day > through or course.received < settled)
            and course.is_watched()
        ]

    def take_changes(self, course: Course, now: float) -> Changes:
        self.shelf.unscored.discard(course)
        self.shelf.unsaved.add(course)
        return take_changes(course, self._rules, now, self.shelf.pending)

    @property
    def has_unsaved(self) -> bool:
        return bool(self.shelf.unsaved) or self.offset != self._saved_offset

    @property
    def has_decisions(self) -> bool:
        """Whether someone is waiting on what the next checkpoint holds."""
        due = self.shelf.pending
        return bool(due.scores or due.alerts or due.closures or due.erasures or due.removals)

    def take_checkpoint(self, now: float) -> Checkpoint:
        shelf = self.shelf
        checkpoint, shelf.pending = shelf.pending, Checkpoint()
        checkpoint.offset = self._saved_offset = self.offset
        present = self._rules.days.of(now) - PRESENT_DAYS
        for course in shelf.unsaved:
            if (course.head.scored or 0) >= present:
                checkpoint.announcements += course.head.caseload.announce()
            course.save(checkpoint, stale=course in shelf.unscored)
            if course not in shelf.unscored and course.has_ended():
                del shelf.courses[course.name]
        shelf.unsaved = set()
        return checkpoint

    def _apply(
        self,
        decoded: Iterable[tuple[Message, list[AnyEvent]]],
        source: str,
        everywhere: bool = False,
    ) -> Iterator[None]:
        courses, results = self.shelf.courses, []
        touched: set[Course] = set()
        is_waiting = False  # Whether closes or amendments must be carried out before an event.
        for message, events in decoded:
            received = message.timestamp / 1000
            for event in events:
                course = courses.get(event.course)
                if course is None or is_waiting or type(event) is Close or type(event) is Clear:
                    self._note(touched, source)
                    course = yield from self._route(event, message, source, everywhere)
                    is_waiting = bool(self._closes) or self._amendments.are_waiting
                    if course is None:
                        continue
                history, instant = course.history, event.time.timestamp()
                if not history.page.start <= instant < history.page.end or instant > received:
                    if reason := why_untimely(event, received):
                        self._reject(message, source, reason, encoder.encode(event))
                        continue
                    history.turn_to(instant)
                results.append(result := history.record(event, instant))
                if result is APPLIED:
                    touched.add(course)
                    course.received = message.timestamp
        self._note(touched, source)
        if is_waiting:
            yield from self._carry_out(message)
        if results:
            pending = self.shelf.pending
            pending.tallies.update(
                {(source, result): count for result, count in Counter(results).items()}
            )
            pending.last_received[source] = received

    def _route(
        self, event: AnyEvent, message: Message, source: str, everywhere: bool
    ) -> Generator[None, None, Course | None]:
        """The course that should record an event; or None, having dealt with it here."""
        if (self._closes and not isinstance(event, Close)) or (
            self._amendments.are_waiting and not isinstance(event, Campuswide)
        ):
            yield from self._carry_out(message)
        if isinstance(event, Campuswide):
            if not everywhere:  # A client put it in one partition only.
                self.strays.append((source, event))
                return None
            self._amendments.take(event)
            self.shelf.pending.tallies[source, APPLIED] += self.number == 0
            return None
        event.course = self.shelf.archive.identities.name_of("course", event.course)
        if not self.shelf.is_home(event.course):
            self.strays.append((source, event))
        elif isinstance(event, Clear):
            self.shelf.remove(event.course)
        elif isinstance(event, Close):
            # No day ends before it is over, whatever a record says.
            through = min(
                event.through.toordinal(), self._rules.days.of(message.timestamp / 1000) - 1
            )
            if self._rules.model:
                self._closes.append((course := self.shelf.open(event.course), through))
                if event.cases is not None:
                    course.inherit(event.cases, through, self.shelf.pending)
                    self.shelf.changed(course)
        else:
            return self.shelf.open(event.course)
        return None

    def _carry_out(self, message: Message) -> Iterator[None]:
        """Closes and amendments that come together are done together, which is far quicker."""
        closes = [
            (course, through)
            for course, through in self._closes
            if through > (course.head.closed or 0) or course.head.unreviewed
        ]
        self._closes = []
        for course, through in closes:
            if course.head.caseload.cases:
                course.head.caseload.release(
                    self.shelf.archive.resolved_cases(course.name), through
                )
        yield from close_days(closes, self._rules, self.shelf.pending)
        self.shelf.changed(*(course for course, _ in closes))
        if self._amendments.are_waiting:
            for source, events in list(self._amendments.settle(message.timestamp / 1000)):
                yield from self._apply([(message, events)], source)

    def _note(self, touched: set[Course], source: str) -> None:
        self.shelf.changed(*touched)
        for course in touched:
            course.head.unreviewed = True
            course.head.live |= source not in (FILE_SOURCE, CLOCK_SOURCE)
        touched.clear()

    def _decode(self, message: Message, source: str) -> list[AnyEvent]:
        try:
            return decoder.decode_lines(message.value)  # type: ignore[arg-type]
        except (*UNREADABLE, TypeError):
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
        self.shelf.pending.rejections.append(Rejection(source, place, reason, text))
        self.shelf.pending.tallies[source, "rejected"] += 1

    def _name_source(self, source: str) -> str:
        """Sources become metric labels, so their number is bounded."""
        if len(self._sources) < MAX_SOURCES or source in (FILE_SOURCE, CLOCK_SOURCE):
            self._sources.add(source)
        return source if source in self._sources else "other"
