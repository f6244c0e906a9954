"""The core: one partition's courses, moved forward by messages. Time is passed in.

Failure contract: a message that cannot be used is kept aside and the rest go on. Any other error
leaves this object half-updated; throw it away and start again from the last checkpoint, which
holds state, cases and the offset together. `CoursesFailed` says which courses were in hand.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import Any

from msgspec.structs import replace

from earlybell.days import DAY_SECONDS, epoch_in
from earlybell.events import (
    EARLIEST,
    Alias,
    AnyEvent,
    Campuswide,
    Clear,
    Close,
    Event,
    Forget,
    Rejection,
    Resume,
    Void,
    decoder,
    encoder,
    why_unstorable,
    why_untimely,
)
from earlybell.log.messages import (
    CLOCK_SOURCE,
    FILE_SOURCE,
    MOVED_FROM,
    Message,
    is_everywhere,
    source_of,
)
from earlybell.store.state.records import Archive, Checkpoint, Parting
from earlybell.streams.core.amendments import Amendments, erase_forgotten
from earlybell.streams.core.blame import Blame, describe, is_a_courses_fault
from earlybell.streams.core.course import Course
from earlybell.streams.core.decoding import Decoded, decode
from earlybell.streams.core.gathering import Arrival, Sender
from earlybell.streams.core.joining import Moves
from earlybell.streams.core.loaded_courses import LoadedCourses
from earlybell.streams.core.recorder import Recorder
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.full_blend import Pause
from earlybell.streams.core.waiting_closes import WaitingCloses

PRESENT_DAYS = 7  # A course whose clock is older than this is history, and its alerts are not sent.
BACKFILL_SETTLES_SECONDS = 10
MAX_SOURCES = 50
EVENTS_AT_ONCE = 5_000  # When so many are gathered, they are recorded.
# These are carried out, not recorded in a course's history.
CONTROL_RECORDS = frozenset({Close, Clear, Resume, Void, Alias, Forget})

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
        recorder: Recorder | None = None,
    ) -> None:
        self._recorder, self._suspects = recorder or Recorder(), suspects
        self.number, self.offset, self._rules = number, offset, rules
        self.loaded = LoadedCourses(rules.days, archive, is_home)
        # (source, event) to be published again, because they belong in another partition.
        self.strays: list[tuple[str, Event]] = []
        self._amendments = Amendments(self.loaded)
        self._closes = WaitingCloses(self.loaded, rules, self._recorder.table, suspects)
        self._sources: set[str] = set()
        self._saved_offset = offset

    def apply(self, pieces: Iterable[list[Message]]) -> Iterator[Pause]:
        """Take messages in order. Yields while closing days; save only once it has ended.

        The last of their events may be left gathered in the recorder.
        """
        offset = self.offset
        for messages in pieces:
            if messages[0].offset < offset:
                messages = [message for message in messages if message.offset >= offset]
            for (source, everywhere), run in _by_source(messages):
                yield from self._apply(
                    decode(run, partial(self._reject, source)), source, everywhere
                )
                offset = run[-1].offset + 1
        yield from self._close_days()
        self.offset = offset

    def due_to_close(self, now: float) -> list[tuple[Course, int]]:
        """The live courses whose day is over, unless its events are still coming in."""
        through = self._rules.days.of(now - self._rules.grace) - 1
        settled = (now - BACKFILL_SETTLES_SECONDS) * 1000
        due = []
        with Blame() as blame:
            for course in self.loaded.courses.values():
                is_complete = course.last_day > through or course.received < settled
                try:
                    if is_complete and (course.head.closed or 0) < through and course.is_watched():
                        due.append((course, through))
                except Exception as error:
                    blame.note([course.name], error)
        return due

    @property
    def has_unsaved(self) -> bool:
        return bool(self.loaded.unsaved) or self.offset != self._saved_offset

    @property
    def has_decisions(self) -> bool:
        """Whether someone is waiting on what the next checkpoint holds."""
        due = self.loaded.pending
        return bool(due.scores or due.alerts or due.closures) or self.has_amendments

    @property
    def has_amendments(self) -> bool:
        """Whether the next checkpoint deletes or moves rows, and so must precede new standings."""
        due = self.loaded.pending
        return bool(due.partings or due.forgotten or due.erasures or due.removals or due.resumed)

    def take_checkpoint(self, now: float) -> Checkpoint:
        self._recorder.record()
        loaded = self.loaded
        checkpoint, loaded.pending = loaded.pending, Checkpoint()
        checkpoint.offset = self._saved_offset = self.offset
        present = self._rules.days.of(now) - PRESENT_DAYS
        with Blame() as blame:
            for course in loaded.unsaved:
                with blame.on(course.name):
                    if (course.head.scored or 0) >= present:
                        checkpoint.announcements += course.head.caseload.announce()
                    is_stale = course in loaded.unscored
                    course.save(checkpoint, is_stale)
                    if not is_stale and course.has_ended():
                        del loaded.courses[course.name]
        loaded.unsaved = set()
        for name in loaded.set_aside if checkpoint.forgotten else ():
            self._erase_from_set_aside(name, checkpoint)
        return checkpoint

    def _erase_from_set_aside(self, name: str, checkpoint: Checkpoint) -> None:
        """An erasure does not wait for the course to be taken up, if its state can be read."""
        erased = Checkpoint()
        try:
            course = Course(name, self._rules.days, self.loaded.archive)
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

    def _apply(self, decoded: Decoded, source: str, everywhere: bool = False) -> Iterator[Pause]:
        """Control records are obeyed in turn. The events between two are taken together."""
        events, amendments, start = decoded.events, self._amendments, 0
        controls = [at for at, event in enumerate(events) if type(event) in CONTROL_RECORDS]
        for at in *controls, len(events):
            if start < at:
                if amendments.are_waiting:
                    yield from self._carry_out(decoded.message_of(start))
                yield from self._gather(decoded, start, at, source)
            if (start := at + 1) <= len(events):
                message = decoded.message_of(at)
                if amendments.are_waiting and amendments.must_settle_before(decoded.begun_by(at)):
                    yield from self._carry_out(message)
                if not self._is_untimely(events[at], source, message):
                    self._recorder.record()
                    yield from self._obey(events[at], message, source, everywhere)
        if amendments.are_waiting:
            yield from self._carry_out(decoded.messages[-1])

    def _gather(self, decoded: Decoded, start: int, stop: int, source: str) -> Iterator[Pause]:
        """Find these events' courses, and leave them to be recorded."""
        events = decoded.events[start:stop]
        epoch = epoch_in(events[0].time.tzinfo)
        instants = [(event.time - epoch).total_seconds() for event in events]
        ids = [event.came_as or event.course for event in events]
        homes: dict[str, Any] = {id_: self.loaded.courses.get(id_) for id_ in dict.fromkeys(ids)}
        arrival = Arrival(events, instants, ids)
        # No time up to this is in the future. Any other is checked against its own message.
        timely = decoded.messages[0].timestamp / 1000 + DAY_SECONDS / 2
        if None in homes.values() or min(instants) < EARLIEST or max(instants) > timely:
            fellows, homes, is_kept = [*homes], {}, [True] * len(events)
            for at, (event, instant, id_) in enumerate(zip(events, instants, ids, strict=True)):
                if id_ not in homes or not EARLIEST <= instant <= timely:
                    message = decoded.message_of(start + at)
                    if not self._is_untimely(event, source, message) and (
                        course := self._course_for(event, fellows, source, message)
                    ):
                        homes[id_] = course
                    else:
                        is_kept[at] = False
            arrival = arrival.only(is_kept)
        if self._closes.courses and self._closes.must_precede(homes, arrival):
            yield from self._close_days()
        if homes:
            self._hand_to_recorder(homes, arrival, source, decoded.messages[-1].timestamp)

    def _hand_to_recorder(
        self, homes: dict[str, Course], arrival: Arrival, source: str, received: int
    ) -> None:
        recorder, given = self._recorder, source.removeprefix(MOVED_FROM)
        # What a join moves was counted when it first came.
        sender = Sender(self.loaded, given, self._label(source) if given == source else None)
        if sender.label is not None:
            self.loaded.pending.last_received[sender.label] = received / 1000
        for course in homes.values():
            course.received = received
        for id_ in (
            [id_ for id_, home in homes.items() if home.name in self._suspects]
            if self._suspects
            else ()
        ):
            recorder.record()  # So that a suspect's events are recorded alone.
            own = [each == id_ for each in arrival.course_ids]
            recorder.gathered.add(sender, {id_: homes.pop(id_)}, arrival.only(own))
            recorder.record()
            arrival = arrival.only([not is_own for is_own in own])
        recorder.gathered.add(sender, homes, arrival)
        if len(recorder.gathered.keys) >= EVENTS_AT_ONCE:
            recorder.record()

    def _course_for(
        self, event: Event, fellows: list[str], source: str, message: Message
    ) -> Course | None:
        """None if the event cannot be recorded here and now, and has been seen to."""
        loaded, name_of = self.loaded, self.loaded.archive.identities.name_of
        name = name_of("course", event.came_as or event.course)
        if course := loaded.courses.get(name):
            return course
        if self._divert(name, event, source, message):
            return None
        # One read for the courses of all the events is far quicker than one for each.
        return loaded.open(name, beside=(name_of("course", id_) for id_ in fellows))

    def _divert(self, name: str, event: Event, source: str, message: Message) -> bool:
        loaded = self.loaded
        if not loaded.is_home(name):
            self.strays.append((source, _addressed_to(name, event)))
        elif reason := why_unstorable(name):
            self._reject(source, message, reason, encoder.encode(event))
        elif name in loaded.set_aside:
            loaded.hold(name, source, message.timestamp / 1000, event)
        else:
            return False
        return True

    def _is_untimely(self, event: Event, source: str, message: Message) -> bool:
        if reason := why_untimely(event, message.timestamp / 1000):
            self._reject(source, message, reason, encoder.encode(event))
        return bool(reason)

    def _reject(self, source: str, message: Message, reason: str, text: bytes) -> None:
        label, place = self._label(source), f"partition {self.number}, offset {message.offset}"
        self.loaded.pending.rejections.append(Rejection(label, place, reason, text))
        self.loaded.pending.tallies[label, "rejected"] += 1

    def _obey(
        self, control: AnyEvent, message: Message, source: str, everywhere: bool
    ) -> Iterator[Pause]:
        if (self._closes.courses and not isinstance(control, Close)) or (
            self._amendments.are_waiting and not isinstance(control, Campuswide)
        ):
            yield from self._carry_out(message)
        if isinstance(control, Campuswide):
            if not everywhere:  # A client put it in one partition only.
                self.strays.append((source, control))
                return
            self._amendments.take(control)
            self.loaded.pending.tallies[self._label(source), "applied"] += self.number == 0
            return
        if not isinstance(control, Resume):  # A course that is set aside has joined no other yet.
            control.course = self.loaded.archive.identities.name_of(
                "course", control.came_as or control.course
            )
        if not self.loaded.is_home(control.course):
            self.strays.append((source, control))
        elif isinstance(control, Resume):
            yield from self._resume(control, message)
        elif not isinstance(control, Close):
            self.loaded.remove(control.course)
        elif self._rules.model and not self._divert(control.course, control, source, message):
            # No day ends before it is over, whatever a record says.
            through = min(
                control.through.toordinal(), self._rules.days.of(message.timestamp / 1000) - 1
            )
            course = self.loaded.open(control.course)
            if control.cases is not None and course in self._closes.courses:
                yield from self._close_days()
            self._closes.add(course, through)
            if control.cases is not None:
                with Blame() as blame, blame.on(course.name):
                    course.inherit(control.cases, through, self.loaded.pending)
                if control.came_as == course.name:  # Its join was undone before these got there.
                    ids = [id_ for id_, _, _ in control.cases]
                    self.loaded.pending.partings.append(Parting(course.name, course.name, ids, []))
                self.loaded.changed(course)

    def _carry_out(self, message: Message) -> Iterator[Pause]:
        """Closes and amendments that come together are done together, which is far quicker."""
        yield from self._close_days()
        if self._amendments.are_waiting:
            yield from self._move(self._amendments.settle(message.timestamp / 1000), message)

    def _close_days(self) -> Iterator[Pause]:
        if self._closes.courses:
            self._recorder.record()
            yield from self._closes.carry_out()

    def _move(self, moves: Moves, message: Message) -> Iterator[Pause]:
        for source, events in list(moves):
            yield from self._apply(Decoded([message], [events]), source)
            self._recorder.record()
            yield from self._close_days()

    def _resume(self, control: Resume, message: Message) -> Iterator[Pause]:
        """The record names the failure that it answers, so a replay cannot try it again."""
        loaded, name = self.loaded, control.course
        if name not in loaded.set_aside or loaded.set_aside[name].failure != control.id:
            return
        del loaded.set_aside[name]
        loaded.pending.resumed.append(name)
        held = chain(loaded.archive.held_events(name), loaded.take_held(name))
        with Blame() as blame, blame.on(name):
            yield from self._move(
                self._amendments.catch_up(name, message.timestamp / 1000), message
            )
            for (source, received), run in groupby(held, attrgetter("source", "time")):
                events = [decoder.decode(each.event) for each in run]
                as_it_came = Message(message.offset, int(received * 1000), (), None)
                yield from self._apply(Decoded([as_it_came], [events]), source)
            self._recorder.record()
            yield from self._close_days()

    def _label(self, source: str) -> str:
        """Sources become metric labels, so their number is bounded."""
        source = source.removeprefix(MOVED_FROM)
        if len(self._sources) < MAX_SOURCES or source in (FILE_SOURCE, CLOCK_SOURCE):
            self._sources.add(source)
        return source if source in self._sources else "other"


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
