"""Packs events by course and appends them to the log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from earlybell.days import Days
from earlybell.events import (
    EVERY_COURSE,
    HAPPENINGS,
    AnyEvent,
    Attendance,
    Close,
    Event,
    close,
    encoder,
)
from earlybell.log.messages import CLOCK_SOURCE, Log

PACK_BYTES = 500_000  # Half of Kafka's default limit on a message.
STRAY_GAP_DAYS = 28
STRAY_EVENTS = 3


def publish(log: Log, source: str, events: Iterable[Event]) -> None:
    """Append events, in order within each course. Returns once they are durable."""
    by_course: defaultdict[str, list[Event]] = defaultdict(list)
    by_course[EVERY_COURSE] = []  # First, so that an alias is known before the events under it.
    for event in events:
        by_course[event.course].append(event)
    packs = [(course, pack) for course, own in by_course.items() for pack in _packs(own)]
    if packs:
        log.append(source, packs)


def _packs(events: list[Event]) -> Iterator[bytes]:
    lines, start = encoder.encode_lines(events), 0
    while start < len(lines):
        end = lines.find(b"\n", start + PACK_BYTES) + 1 or len(lines)
        yield lines[start:end]
        start = end


class Backfill:
    """Publishes past events in any order, then the clock records that close their days."""

    def __init__(self, log: Log, source: str, days: Days) -> None:
        self._log, self._source, self._days = log, source, days
        self._happenings: defaultdict[str, Counter[int]] = defaultdict(Counter)

    def publish(self, events: list[AnyEvent]) -> None:
        publish(self._log, self._source, events)
        zone = self._days.zone
        moments: Counter[tuple[str, datetime, bool]] = Counter(
            (event.course, event.time, type(event) is Attendance)
            for event in events
            if isinstance(event, HAPPENINGS)
        )
        for (course, moment, is_register), count in moments.items():
            # A register is whole for its day, where a log may stop at any hour.
            self._happenings[course][moment.astimezone(zone).toordinal() + is_register] += count

    def close(self, now: float, grace: float) -> list[Close]:
        """Close each course through its last whole day."""
        limit = self._days.of(now - grace) - 1
        closes = [
            close(course, min(limit, _last_day(counts) - 1), now)
            for course, counts in self._happenings.items()
        ]
        publish(self._log, CLOCK_SOURCE, closes)
        return closes


def _last_day(counts: Counter[int]) -> int:
    """The last day with events, passing over a few strays long after the rest."""
    days, after = sorted(counts), 0
    last = days[-1]
    for earlier, later in zip(days[-2::-1], days[::-1], strict=False):
        after += counts[later]
        if after > STRAY_EVENTS:
            break
        if later - earlier > STRAY_GAP_DAYS:
            last = earlier
    return last
