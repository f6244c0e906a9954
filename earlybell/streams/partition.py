"""The core: one partition's courses, moved forward by messages. Time is passed in.

Failure contract: a message that cannot be used is kept aside and the rest go on. Any other error
leaves this object half-updated; throw it away and start again from the last checkpoint, which
holds state, cases and the offset together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from earlybell.events import AnyEvent, Campuswide, Close, Event, Rejection, encoder, why_unstorable
from earlybell.identities import Identities
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE, Message, is_everywhere, source_of
from earlybell.store.records import Archive, Checkpoint
from earlybell.streams.campuswide import Amendments
from earlybell.streams.closing import Rules, close_days
from earlybell.streams.course import Course
from earlybell.streams.history.course import Results
from earlybell.streams.reading import ORDERS, read, reject
from earlybell.streams.scoring import Pause
from earlybell.streams.shelf import Shelf

PRESENT_DAYS = 7  # A course whose clock is older than this is history, and its alerts are not sent.
BACKFILL_SETTLES_SECONDS = 10
MAX_SOURCES = 50
QUICK_EVENTS = 16  # More than this are cheaper to count with arrays.
PIECE_BYTES = 500_000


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
        self.strays: list[tuple[str, Event]] = []
        self._amendments = Amendments(self.shelf)
        self._closes: list[tuple[Course, int]] = []
        self._sources: set[str] = set()
        self._saved_offset = offset

    def apply(self, messages: Sequence[Message]) -> Iterator[Pause]:
        """Take messages in order. Yields while closing days; save only once it has ended."""
        if messages[0].offset < self.offset:
            messages = [message for message in messages if message.offset >= self.offset]
        for (source, everywhere), run in _by_source(messages):
            source = self._name_source(source)
            for piece in _cache_sized(run):
                decoded = read(piece, source, self.number, self.shelf.pending)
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
        return bool(due.scores or due.alerts or due.closures or due.erasures or due.removals)

    def take_checkpoint(self, now: float) -> Checkpoint:
        shelf = self.shelf
        checkpoint, shelf.pending = shelf.pending, Checkpoint()
        checkpoint.offset = self._saved_offset = self.offset
        present = self._rules.days.of(now) - PRESENT_DAYS
        for course in shelf.unsaved:
            if (course.head.scored or 0) >= present:
                checkpoint.announcements += course.head.caseload.announce()
            is_stale = course in shelf.unscored or course in shelf.quick
            course.save(checkpoint, is_stale)
            if not is_stale and course.has_ended():
                del shelf.courses[course.name]
        shelf.unsaved = set()
        return checkpoint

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
                by_course[event.course].append(event)
        self._record(by_course, source, message)
        if is_waiting:
            yield from self._carry_out(message)

    def _record(self, by_course: "_ByCourse", source: str, latest: Message) -> None:
        shelf, results, is_live = self.shelf, Results(), source not in (FILE_SOURCE, CLOCK_SOURCE)
        listed = by_course.take()
        if not listed.keys() <= shelf.courses.keys():
            shelf.read_back(filter(shelf.is_home, listed))
        for name, events in listed.items():
            course = shelf.courses.get(name)
            if course is None and not shelf.is_home(name):
                self.strays += [(source, replace(event, course=name)) for event in events]
                continue
            if course is None and (reason := why_unstorable(name)):
                place = f"partition {self.number}, up to offset {latest.offset}"
                for event in events:
                    reject(Rejection(source, place, reason, encoder.encode(event)), shelf.pending)
                continue
            course = course or shelf.begin(name)
            page, before = course.history.page, results.applied
            known = len(page.entries)
            course.history.record(events, results)
            if applied := results.applied - before:
                is_quick = (
                    applied == len(page.entries) - known <= QUICK_EVENTS
                    and course not in shelf.unscored
                    and course.take_quickly(page, known)
                )
                (shelf.quick if is_quick else shelf.unscored).add(course)
                shelf.unsaved.add(course)
                course.head.unreviewed, course.received = True, latest.timestamp
                course.head.live |= is_live
        for result in Results.__slots__:
            if count := getattr(results, result):
                shelf.pending.tallies[source, result] += count
                shelf.pending.last_received[source] = latest.timestamp / 1000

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
            self.shelf.pending.tallies[source, "applied"] += self.number == 0
            return
        order.course = self.shelf.archive.identities.name_of("course", order.course)
        if not self.shelf.is_home(order.course):
            self.strays.append((source, order))
        elif not isinstance(order, Close):
            self.shelf.remove(order.course)
        elif self._rules.model:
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
        yield from close_days(closes, self._rules, self.shelf.pending)
        self.shelf.changed(*(course for course, _ in closes))
        if self._amendments.are_waiting:
            for source, events in list(self._amendments.settle(message.timestamp / 1000)):
                yield from self._apply([(message, events)], source)

    def _name_source(self, source: str) -> str:
        """Sources become metric labels, so their number is bounded."""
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
