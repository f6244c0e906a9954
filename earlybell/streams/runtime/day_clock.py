"""Appends the records that close live courses' days, a slice at a time between live events."""

import asyncio
from collections.abc import Callable, Iterator, Mapping

from earlybell.events import close
from earlybell.log.messages import CLOCK_SOURCE, Log
from earlybell.producers.publisher import publish
from earlybell.streams.core.course import Course
from earlybell.streams.runtime.ownership import OwnedPartition

SLICE_ROWS, ROWS_A_COURSE = 1_500, 10
SLICES_AT_ONCE = 2
PATIENCE_SECONDS = 60


class DayClock:
    def __init__(
        self, log: Log, partitions: Mapping[int, OwnedPartition], clock: Callable[[], float]
    ) -> None:
        self._log, self._partitions, self._clock = log, partitions, clock
        self._sent: list[tuple[Course, int]] = []
        self._sent_at, self._last_partition = 0.0, -1

    def forget(self) -> None:
        self._sent = []

    async def advance(self) -> bool:
        """True while a day may be closing."""
        now = self._clock()
        if now - self._sent_at < PATIENCE_SECONDS and any(
            (course.head.closed or 0) < through and not course.has_ended()
            for course, through in self._sent
        ):
            return True
        busy = sum(owned.busy for owned in self._partitions.values())
        if busy >= SLICES_AT_ONCE:
            return True
        self._sent, self._sent_at, rows = [], now, 0
        for due in self._due(now):
            self._sent.append(due)
            if (rows := rows + ROWS_A_COURSE + len(due[0].history.students)) >= SLICE_ROWS:
                break
        if self._sent:
            records = [close(course.name, through, now) for course, through in self._sent]
            await asyncio.to_thread(publish, self._log, CLOCK_SOURCE, records)
        return bool(self._sent or busy)

    def _due(self, now: float) -> Iterator[tuple[Course, int]]:
        """From the partition after the last, so that none is held up by slice upon slice."""
        for number in sorted(
            self._partitions, key=lambda each: (each <= self._last_partition, each)
        ):
            if not (owned := self._partitions[number]).busy and not owned.backlog:
                self._last_partition = number
                yield from owned.partition.due_to_close(now)
