"""The core: one partition's courses, moved forward by messages. Time is passed in.

Failure contract: a message that cannot be used is kept aside and the rest go on. Any other error
leaves this object half-updated; throw it away and start again from the last checkpoint, which
holds state, cases and the offset together. `CoursesFailed` says which courses were in hand.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from earlybell.events import (
    AnyEvent,
    Campuswide,
    Close,
    Event,
    Rejection,
    Resume,
    decoder,
    encoder,
    why_unstorable,
)
from earlybell.identities import Identities
from earlybell.log.messages import (
    CLOCK_SOURCE,
    FILE_SOURCE,
    MOVED_FROM,
    Message,
    is_everywhere,
    source_of,
)
from earlybell.store.records import Archive, Checkpoint
from earlybell.streams.blame import Blame, describe, is_a_courses_fault, suspects_apart
from earlybell.streams.campuswide import Amendments, erase_forgotten
from earlybell.streams.closing import Rules, close_days
from earlybell.streams.course import Course
from earlybell.streams.history.course import Results
from earlybell.streams.joining import Moves
from earlybell.streams.reading import ORDERS, read, reject
from earlybell.streams.scoring import Pause
from earlybell.streams.shelf import Shelf

PRESENT_DAYS = 7  # A course whose clock is older than this is history, and its alerts are not sent.
BACKFILL_SETTLES_SECONDS = 10
MAX_SOURCES = 50
QUICK_EVENTS = 16  # More than this are cheaper to count with arrays.
PIECE_BYTES = 500_000

logger = logging.getLogger(__name__)


class Partition:
    def __init__(
        self,
        number: int,
        offset: int,
        rules: Rules,
        archive: Archive,
        is_home: Callable[[str], bool] = lambda course: True,
        suspects: Collection[str] = (),
    ) -> None:
        self.number, self.offset, self._rules = number, offset, rules
        self.shelf = Shelf(rules.days, archive, is_home)
        # (source, event) to be published again, because they belong in another partition.
        self.strays: list[tuple[str, Event]] = []
        self._suspects = suspects
        self._amendments = Amendments(self.shelf)
        self._closes: list[tuple[Course, int]] = []
        self._sources: set[str] = set()
        self._saved_offset = offset

    def apply(self, messages: Sequence[Message]) -> Iterator[Pause]:
        """Take messages in order. Yields while closing days; save only once it has ended."""
        if messages[0].offset < self.offset:
            messages = [message for message in messages if message.offset >= self.offset]
        for (source, everywhere), run in _by_source(messages):
            for piece in _cache_sized(run):
                decoded = read(piece, self._label(source), self.number, self.shelf.pending)
                yield from self._apply(zip(piece, decoded, strict=True), source, everywhere)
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

    @property
    def has_unsaved(self) -> bool:
        return bool(self.shelf.unsaved) or self.offset != self._saved_offset

    @property
    def has_decisions(self) -> bool:
        """Whether someone is waiting on what the next checkpoint holds."""
        due = self.shelf.pending
        about_cases = due.scores or due.alerts or due.closures or due.partings
        return bool(about_cases or due.forgotten or due.erasures or due.removals or due.resumed)

    def take_checkpoint(self, now: float) -> Checkpoint:
        shelf = self.shelf
        checkpoint, shelf.pending = shelf.pending, Checkpoint()
        checkpoint.offset = self._saved_offset = self.offset
        present = self._rules.days.of(now) - PRESENT_DAYS
        with Blame() as blame:
            for course in shelf.unsaved:
                with blame.on(course.name):
                    if (course.head.scored or 0) >= present:
                        checkpoint.announcements += course.head.caseload.announce()
                    is_stale = course in shelf.unscored or course in shelf.quick
                    course.save(checkpoint, is_stale)
                    if not is_stale and course.has_ended():
                        del shelf.courses[course.name]
        shelf.unsaved = set()
        for name in shelf.set_aside if checkpoint.forgotten else ():
            self._erase_from_set_aside(name, checkpoint)
        return checkpoint

    def _erase_from_set_aside(self, name: str, checkpoint: Checkpoint) -> None:
        """An erasure does not wait for the course to be taken up, if its state can be read."""
        erased = Checkpoint()
        try:
            course = Course(name, self._rules.days, self.shelf.archive)
            if erase_forgotten(course, erased):
                course.save(erased, stale=True)
        except Exception as error:
            if not is_a_courses_fault(error):
                raise
            logger.error(
                "Erasure in course %r waits until it is resumed. %s", name, describe(error)
            )
            return
        checkpoint.heads += erased.heads
        checkpoint.facts += erased.facts
        checkpoint.days += erased.days
        checkpoint.erasures += erased.erasures

    def _apply(
        self,
        decoded: Iterable[tuple[Message, list[AnyEvent]]],
        source: str,
        everywhere: bool = False,
    ) -> Iterator[Pause]:
        """Courses do not touch, so events are sorted by course up to each order."""
        by_course = _ByCourse(self.shelf.archive.identities)
        is_waiting = False  # Whether closes or amendments must be carried out before an event.
        for message, events in decoded:
            for event in events:
                if type(event) in ORDERS:
                    self._record(by_course, source, message)
                    yield from self._obey(event, message, source, everywhere)
                    is_waiting = bool(self._closes) or self._amendments.are_waiting
                    continue
                if is_waiting:
                    yield from self._carry_out(message)
                    is_waiting = False
                by_course[event.came_as or event.course].append(event)
        self._record(by_course, source, message)
        if is_waiting:
            yield from self._carry_out(message)

    def _record(self, by_course: "_ByCourse", source: str, latest: Message) -> None:
        shelf, results, listed = self.shelf, Results(), by_course.take()
        sender, label = source.removeprefix(MOVED_FROM), self._label(source)
        if not listed.keys() <= shelf.courses.keys():
            shelf.read_back(filter(shelf.is_home, listed))
        with Blame() as blame:
            for name, events in listed.items():
                course = shelf.courses.get(name)
                if course is None and self._divert(name, events, source, latest):
                    continue
                try:  # Not `blame.on`, which would cost a live event a microsecond.
                    self._record_in(course or shelf.begin(name), events, sender, latest, results)
                except Exception as error:
                    blame.note([name], error)
        for result in Results.__slots__ if sender == source else ():  # What moves was counted once.
            if count := getattr(results, result):
                shelf.pending.tallies[label, result] += count
                shelf.pending.last_received[label] = latest.timestamp / 1000

    def _divert(self, name: str, events: list[Event], source: str, latest: Message) -> bool:
        """True if these events cannot be recorded here and now, and have been seen to."""
        shelf = self.shelf
        if not shelf.is_home(name):
            self.strays += [(source, _addressed_to(name, event)) for event in events]
        elif reason := why_unstorable(name):
            place = f"partition {self.number}, up to offset {latest.offset}"
            for text in map(encoder.encode, events):
                reject(Rejection(self._label(source), place, reason, text), shelf.pending)
        elif name in shelf.set_aside:
            shelf.hold(name, source, latest.timestamp / 1000, events)
        else:
            return False
        return True

    def _record_in(
        self, course: Course, events: list[Event], source: str, latest: Message, results: Results
    ) -> None:
        shelf, page, before = self.shelf, course.history.page, results.applied
        known = len(page.entries)
        course.history.record(events, results, source)
        if applied := results.applied - before:
            is_quick = (
                applied == len(page.entries) - known <= QUICK_EVENTS
                and course not in shelf.unscored
                and course.take_quickly(page, known)
            )
            (shelf.quick if is_quick else shelf.unscored).add(course)
            shelf.unsaved.add(course)
            course.head.unreviewed, course.received = True, latest.timestamp
            course.head.live |= source not in (FILE_SOURCE, CLOCK_SOURCE)

    def _obey(
        self, order: AnyEvent, message: Message, source: str, everywhere: bool
    ) -> Iterator[Pause]:
        if (self._closes and not isinstance(order, Close)) or (
            self._amendments.are_waiting and not isinstance(order, Campuswide)
        ):
            yield from self._carry_out(message)
        if isinstance(order, Campuswide):
            if not everywhere:  # A client put it in one partition only.
                self.strays.append((source, order))
                return
            self._amendments.take(order)
            self.shelf.pending.tallies[self._label(source), "applied"] += self.number == 0
            return
        if not isinstance(order, Resume):  # A course that is set aside has joined no other yet.
            order.course = self.shelf.archive.identities.name_of("course", order.course)
        if not self.shelf.is_home(order.course):
            self.strays.append((source, order))
        elif isinstance(order, Resume):
            yield from self._resume(order, message)
        elif not isinstance(order, Close):
            self.shelf.remove(order.course)
        elif self._rules.model and not self._divert(order.course, [order], source, message):
            # No day ends before it is over, whatever a record says.
            through = min(
                order.through.toordinal(), self._rules.days.of(message.timestamp / 1000) - 1
            )
            self._closes.append((course := self.shelf.open(order.course), through))
            if order.cases is not None:
                course.inherit(order.cases, through, self.shelf.pending)
                self.shelf.changed(course)

    def _carry_out(self, message: Message) -> Iterator[Pause]:
        """Closes and amendments that come together are done together, which is far quicker."""
        closes = [
            (course, through)
            for course, through in self._closes
            if through > (course.head.closed or 0) or course.head.unreviewed
        ]
        self._closes = []
        cases = [case.id for course, _ in closes for case in course.head.caseload.cases.values()]
        if cases and (resolved := self.shelf.archive.resolved(cases)):
            for course, through in closes:
                course.head.caseload.release(resolved, through)
        with Blame() as blame:
            for together in suspects_apart(closes, lambda each: each[0].name, self._suspects):
                with blame.on(*{course.name for course, _ in together}):
                    yield from close_days(together, self._rules, self.shelf.pending)
        self.shelf.changed(*(course for course, _ in closes))
        if self._amendments.are_waiting:
            yield from self._move(self._amendments.settle(message.timestamp / 1000), message)

    def _move(self, moves: Moves, message: Message) -> Iterator[Pause]:
        for source, events in list(moves):
            yield from self._apply([(message, events)], source)

    def _resume(self, order: Resume, message: Message) -> Iterator[Pause]:
        """The order names the failure that it answers, so a replay cannot try it again."""
        shelf, name = self.shelf, order.course
        if name not in shelf.set_aside or shelf.set_aside[name].failure != order.id:
            return
        del shelf.set_aside[name]
        shelf.pending.resumed.append(name)
        held = chain(shelf.archive.held_events(name), shelf.take_held(name))
        with Blame() as blame, blame.on(name):
            yield from self._move(
                self._amendments.catch_up(name, message.timestamp / 1000), message
            )
            for (source, received), run in groupby(held, attrgetter("source", "time")):
                events = [decoder.decode(each.event) for each in run]
                as_it_came = Message(message.offset, int(received * 1000), (), None)
                yield from self._apply([(as_it_came, events)], source)

    def _label(self, source: str) -> str:
        """Sources become metric labels, so their number is bounded."""
        source = source.removeprefix(MOVED_FROM)
        if len(self._sources) < MAX_SOURCES or source in (FILE_SOURCE, CLOCK_SOURCE):
            self._sources.add(source)
        return source if source in self._sources else "other"


class _ByCourse(dict[str, list[Event]]):
    """A course's ids all lead to one list, so that its events keep their order."""

    def __init__(self, identities: Identities) -> None:
        self._identities, self._aliased = identities, identities.names["course"]
        self._listed: dict[str, list[Event]] = {}

    def __missing__(self, id_: str) -> list[Event]:
        name = self._identities.name_of("course", id_) if id_ in self._aliased else id_
        self[id_] = events = self._listed.setdefault(name, [])
        return events

    def take(self) -> dict[str, list[Event]]:
        listed, self._listed = self._listed, {}
        self.clear()
        return listed


def _addressed_to(name: str, event: Event) -> Event:
    given = event.came_as or event.course
    return replace(event, course=name, came_as=None if given == name else given)


def _by_source(messages: Sequence[Message]) -> Iterator[tuple[tuple[str, bool], list[Message]]]:
    """Runs of one source. Other headers, such as a trace's, may differ from message to message."""
    alike = (
        ((source_of(headers), is_everywhere(headers)), list(run))
        for headers, run in groupby(messages, attrgetter("headers"))
    )
    for origin, runs in groupby(alike, itemgetter(0)):
        yield origin, list(chain.from_iterable(run for _, run in runs))


def _cache_sized(messages: list[Message]) -> Iterator[list[Message]]:
    """Events are a third quicker to take while they are still in the processor's cache."""
    sample = messages[:: 1 + len(messages) // 8]
    step = 1 + PIECE_BYTES * len(sample) // (1 + sum(len(each.value or b"") for each in sample))
    return (messages[start : start + step] for start in range(0, len(messages), step))
