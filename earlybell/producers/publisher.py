"""Packs events by course and appends them to the log."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from earlybell.days import Days
from earlybell.events import (
    EVERY_COURSE,
    HAPPENINGS,
    Activity,
    AnyEvent,
    Attendance,
    Close,
    Event,
    Mark,
    Submission,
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
        self._happenings: defaultdict[str, Counter[tuple[int, type]]] = defaultdict(Counter)

    def publish(self, events: list[AnyEvent]) -> None:
        publish(self._log, self._source, events)
        zone = self._days.zone
        moments: Counter[tuple[str, datetime, type]] = Counter(
            (event.course, event.time, type(event))
            for event in events
            if isinstance(event, HAPPENINGS)
        )
        for (course, moment, kind), count in moments.items():
            self._happenings[course][moment.astimezone(zone).toordinal(), kind] += count

    def close(
        self, now: float, grace: float, last_click: Callable[[str], float | None] = lambda _: None
    ) -> list[Close]:
        """Close each course through its last whole day. `last_click` is of earlier files."""
        limit, yesterday = self._days.of(now - grace) - 1, self._days.of(now) - 1
        closes = []
        for course in self._happenings:
            last = _last_day(self._days_reached(course, yesterday, last_click))
            closes.append(close(course, min(limit, last - 1), now))
        publish(self._log, CLOCK_SOURCE, closes)
        return closes

    def _days_reached(
        self, course: str, yesterday: int, last_click: Callable[[str], float | None]
    ) -> Counter[int]:
        """A log may stop at any hour, but a register or a mark completes its day.

        The exception is a mark on the log's last day, if that is yesterday or today. It raises its
        alert without a close, so the day can wait for the rest of its clicks.
        """
        own, reached = self._happenings[course], Counter[int]()
        logged = max((day for day, kind in own if kind in (Activity, Submission)), default=0)
        has_later_marks = any(kind is Mark and day >= logged for day, kind in own)
        if has_later_marks and (last := last_click(course)):
            logged = max(logged, self._days.of(last))
        for (day, kind), count in own.items():
            is_last_word = kind is Mark and (day > logged or day == logged < yesterday)
            reached[day + (kind is Attendance or is_last_word)] += count
        return reached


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
