"""The core: one partition's courses, moved forward by messages. Time is passed in.

Failure contract: a message that cannot be used is kept aside and the rest go on. Any other error
leaves this object half-updated; throw it away and start again from the last checkpoint, which
holds state, cases and the offset together. `CoursesFailed` says which courses were in hand.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from operator import attrgetter

from earlybell.events import (
    Alias,
    AnyEvent,
    Campuswide,
    Clear,
    Close,
    Forget,
    Resume,
    Void,
    decoder,
)
from earlybell.log.messages import (
    Message,
    is_everywhere,
    source_of,
)
from earlybell.store.state.records import Archive, Checkpoint, Parting
from earlybell.streams.core.admission import Admission
from earlybell.streams.core.amendments import Amendments, erase_forgotten
from earlybell.streams.core.blame import Blame, describe, is_a_courses_fault
from earlybell.streams.core.course import Course
from earlybell.streams.core.decoding import Decoded, decode
from earlybell.streams.core.gathering import Arrival
from earlybell.streams.core.joining import Moves
from earlybell.streams.core.loaded_courses import LoadedCourses
from earlybell.streams.core.recorder import Recorder
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.full_blend import Pause
from earlybell.streams.core.waiting_closes import WaitingCloses

PRESENT_DAYS = 7  # A course whose clock is older than this is history, and its alerts are not sent.
BACKFILL_SETTLES_SECONDS = 10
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
        self._admission = Admission(number, self.loaded)
        self.strays = self._admission.strays
        self._amendments = Amendments(self.loaded)
        self._closes = WaitingCloses(self.loaded, rules, self._recorder.table, suspects)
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
                decoded = decode(run, partial(self._admission.reject, source))
                yield from self._apply(decoded, source, everywhere)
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
                if (course.head.closed or 0) >= through:
                    continue
                is_complete = course.last_day > through or course.received < settled
                try:
                    if is_complete and course.is_watched():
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
        loaded.unsaved, loaded.has_unsaved_marks = set(), False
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
        events, amendments, admission, start = decoded.events, self._amendments, self._admission, 0
        controls = [at for at, event in enumerate(events) if type(event) in CONTROL_RECORDS]
        for at in *controls, len(events):
            if start < at:
                if amendments.are_waiting:
                    yield from self._carry_out(decoded.message_of(start))
                if (arrival := admission.admit(decoded, slice(start, at), source)).events:
                    yield from self._gather(arrival, source, decoded.messages[-1].timestamp)
            if (start := at + 1) <= len(events):
                message = decoded.message_of(at)
                if amendments.are_waiting and amendments.must_settle_before(decoded.begun_by(at)):
                    yield from self._carry_out(message)
                if not admission.is_untimely(events[at], source, message):
                    self._recorder.record()
                    yield from self._obey(events[at], message, source, everywhere)
        if amendments.are_waiting:
            yield from self._carry_out(decoded.messages[-1])

    def _gather(self, arrival: Arrival, source: str, received: int) -> Iterator[Pause]:
        """Leave events with the recorder."""
        if self._closes.courses and self._closes.must_precede(arrival):
            yield from self._close_days()
        recorder, sender = self._recorder, self._admission.sender(source)
        self.loaded.received = received
        if sender.label is not None:
            self.loaded.pending.last_received[sender.label] = received / 1000
        for id_, course in arrival.homes.items() if self._suspects else ():
            if course.name in self._suspects:  # Its events are recorded alone.
                is_own = [each == id_ for each in arrival.course_ids]
                recorder.record()
                recorder.gather(sender, arrival.only(is_own))
                recorder.record()
                arrival = arrival.only([not each for each in is_own])
        recorder.gather(sender, arrival)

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
            self.loaded.pending.tallies[self._admission.label(source), "applied"] += (
                self.number == 0
            )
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
        elif self._rules.model and not self._admission.divert(
            control.course, control, source, message
        ):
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


def _by_source(messages: list[Message]) -> list[tuple[tuple[str, bool], list[Message]]]:
    """Runs of one source. Other headers, such as a trace's, may differ from message to message."""
    runs: list[tuple[tuple[str, bool], list[Message]]] = []
    for headers, run in groupby(messages, attrgetter("headers")):
        origin = source_of(headers), is_everywhere(headers)
        if not runs or runs[-1][0] != origin:
            runs.append((origin, []))
        runs[-1][1].extend(run)
    return runs
