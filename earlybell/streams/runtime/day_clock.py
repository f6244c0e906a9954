"""Appends the records that close live courses' days, a slice at a time between live events."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import chain

from earlybell.events import close
from earlybell.log.messages import CLOCK_SOURCE, Log
from earlybell.producers.publisher import publish
from earlybell.streams.core.course import Course
from earlybell.streams.runtime.ownership import OwnedPartition

# Large slices are quicker, but live events wait for each. So they shrink as more events come.
MOST_ROWS, LEAST_ROWS, ROWS_A_COURSE = 1_700, 600, 10
BUSY_RATE = 10_000  # Events a second, at which a slice would have no rows left.
# Under this rate, the next slice travels while the last is worked on. Over it, live events need
# that time.
LIGHT_RATE = 3_000
PATIENCE_SECONDS = 60


class DayClock:
    def __init__(
        self,
        log: Log,
        partitions: Mapping[int, OwnedPartition],
        clock: Callable[[], float],
        events_taken: Callable[[], int],
    ) -> None:
        self._log, self._partitions = log, partitions
        self._clock, self._events_taken = clock, events_taken
        self._sent: list[tuple[Course, int]] = []
        self.closing: set[int] = set()  # The partitions of the slice that was sent last.
        self.sends_ahead = False  # If so, the worker pauses as a slice begins, to send the next.
        self._sent_at, self._events_by_then, self._last_partition = 0.0, 0, 0

    def forget(self) -> None:
        self._sent, self.closing = [], set()

    def is_waiting(self) -> bool:
        """Whether the last slice's records have yet to come back through the log."""
        return self._clock() - self._sent_at < PATIENCE_SECONDS and any(
            (course.head.closed or 0) < through and not course.has_ended()
            for course, through in self._sent
        )

    async def send_slice(self) -> bool:
        """True while a day may be closing."""
        now, events = self._clock(), self._events_taken()
        rate = (events - self._events_by_then) / max(now - self._sent_at, 1e-3)
        chosen = self._next_slice(max(LEAST_ROWS, MOST_ROWS * (1 - rate / BUSY_RATE)), now)
        self._sent, self.closing = [*chain.from_iterable(chosen.values())], {*chosen}
        self._sent_at, self._events_by_then = now, events
        self.sends_ahead = bool(chosen) and rate < LIGHT_RATE
        if self._sent:
            records = [close(course.name, through, now) for course, through in self._sent]
            await asyncio.to_thread(publish, self._log, CLOCK_SOURCE, records)
        return bool(self._sent) or any(owned.busy for owned in self._partitions.values())

    def _next_slice(self, size: float, now: float) -> dict[int, list[tuple[Course, int]]]:
        """Partition by partition, each cut into equal slices of about this many rows."""
        chosen, rows = defaultdict(list), 0
        for number in sorted(self._partitions, key=lambda n: (n < self._last_partition, n)):
            owned = self._partitions[number]
            if rows < size / 2 and (number in self.closing or not owned.busy) and not owned.backlog:
                self._last_partition, due = number, owned.partition.due_to_close(now)
                sizes = [ROWS_A_COURSE + len(course.history.students) for course, _ in due]
                enough = rows + sum(sizes) / max(1, round(sum(sizes) / size))
                for each, own in zip(due, sizes, strict=True):
                    if rows < enough:
                        chosen[number].append(each)
                        rows += own
        return chosen
