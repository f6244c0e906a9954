"""Finds the course of each event that reaches a partition, or sees to those that have none here."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from earlybell.days import DAY_SECONDS, epoch_in
from earlybell.events import EARLIEST, Event, Rejection, encoder, why_unstorable, why_untimely
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE, MOVED_FROM, Message
from earlybell.streams.core.course import Course
from earlybell.streams.core.decoding import Decoded
from earlybell.streams.core.gathering import Arrival, Sender
from earlybell.streams.core.loaded_courses import LoadedCourses

MAX_SOURCES = 50


class Admission:
    def __init__(self, partition: int, loaded: LoadedCourses) -> None:
        self._partition, self._loaded = partition, loaded
        self._sources: set[str] = set()
        # (source, event) to be published again, because they belong in another partition.
        self.strays: list[tuple[str, Event]] = []

    def admit(self, decoded: Decoded, places: slice, source: str) -> Arrival:
        """Those of the events in these places that can be recorded here and now."""
        events, courses = decoded.events[places], self._loaded.courses
        epoch = epoch_in(events[0].time.tzinfo)
        instants = [(event.time - epoch).total_seconds() for event in events]
        ids = [event.came_as or event.course for event in events]
        homes: dict[str, Any] = {id_: courses.get(id_) for id_ in dict.fromkeys(ids)}
        arrival = Arrival(homes, events, instants, ids)
        # No time up to this is in the future. Any other is checked against its own message.
        timely = decoded.messages[0].timestamp / 1000 + DAY_SECONDS / 2
        if None not in homes.values() and min(instants) >= EARLIEST and max(instants) <= timely:
            return arrival
        is_kept = [True] * len(events)
        for at, (event, instant, id_) in enumerate(zip(events, instants, ids, strict=True)):
            if not homes[id_] or not EARLIEST <= instant <= timely:
                message = decoded.message_of(places.start + at)
                is_kept[at] = not self.is_untimely(event, source, message)
                if is_kept[at] and not homes[id_]:
                    homes[id_] = self._course_for(event, homes, source, message)
                    is_kept[at] = bool(homes[id_])
        return arrival.only(is_kept)

    def sender(self, source: str) -> Sender:
        """What a join moves was tallied when it first came."""
        given = source.removeprefix(MOVED_FROM)
        return Sender(self._loaded, given, self.label(source) if given == source else None)

    def divert(self, name: str, event: Event, source: str, message: Message) -> bool:
        """True if the event is passed on, rejected or held, as its course cannot take it here."""
        if not self._loaded.is_home(name):
            given = event.came_as or event.course
            moved = replace(event, course=name, came_as=None if given == name else given)
            self.strays.append((source, moved))
        elif reason := why_unstorable(name):
            self.reject(source, message, reason, encoder.encode(event))
        elif name in self._loaded.set_aside:
            self._loaded.hold(name, source, message.timestamp / 1000, event)
        else:
            return False
        return True

    def is_untimely(self, event: Event, source: str, message: Message) -> bool:
        """If so, it is rejected."""
        if reason := why_untimely(event, message.timestamp / 1000):
            self.reject(source, message, reason, encoder.encode(event))
        return bool(reason)

    def reject(self, source: str, message: Message, reason: str, text: bytes) -> None:
        label, place = self.label(source), f"partition {self._partition}, offset {message.offset}"
        self._loaded.pending.rejections.append(Rejection(label, place, reason, text))
        self._loaded.pending.tallies[label, "rejected"] += 1

    def label(self, source: str) -> str:
        """Sources become metric labels, so their number is bounded."""
        source = source.removeprefix(MOVED_FROM)
        if len(self._sources) < MAX_SOURCES or source in (FILE_SOURCE, CLOCK_SOURCE):
            self._sources.add(source)
        return source if source in self._sources else "other"

    def _course_for(
        self, event: Event, fellows: Collection[str], source: str, message: Message
    ) -> Course | None:
        loaded, name_of = self._loaded, self._loaded.archive.identities.name_of
        name = name_of("course", event.came_as or event.course)
        if course := loaded.courses.get(name):
            return course
        if self.divert(name, event, source, message):
            return None
        # One read for the courses of all the events is far quicker than one for each.
        return loaded.open(name, beside=(name_of("course", id_) for id_ in fellows))
