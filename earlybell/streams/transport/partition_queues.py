"""Keeps each partition's batches in order, and lets the others pass one that is closing days."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from earlybell.log.messages import Batch

PATIENCE_SECONDS = 0.003
MOST_AT_ONCE = 3
HELD_BYTES = 16_000_000  # With more than this held up, no more is fetched.


class PartitionQueues:
    def __init__(
        self,
        consume: Callable[[Batch], Awaitable[None]],
        start: Callable[[Coroutine[Any, Any, None]], "asyncio.Future[None]"],
    ) -> None:
        """`start` runs a task, and must stop everything if it fails."""
        self._consume, self._start = consume, start
        self._waiting: defaultdict[int, deque[Batch]] = defaultdict(deque)
        self._taken: set[int] = set()
        self._held_bytes: Counter[int] = Counter()

    async def take(self, fetched: list[Batch]) -> None:
        """Empties the list, since Faust holds on to it until the next comes."""
        while fetched:
            batch = fetched.pop()
            self._waiting[batch.partition].append(batch)
            if self._taken:
                self._held_bytes[batch.partition] += batch.size
        while any(queue and number not in self._taken for number, queue in self._waiting.items()):
            if len(self._taken) < MOST_AT_ONCE:
                self._start(self._drain())
                await asyncio.sleep(0)  # It runs until it is done, or one partition pauses.
            else:
                await asyncio.sleep(PATIENCE_SECONDS)
        while self._held_bytes.total() > HELD_BYTES:
            await asyncio.sleep(PATIENCE_SECONDS)

    async def _drain(self) -> None:
        for number, queue in list(self._waiting.items()):
            if queue and number not in self._taken:
                self._taken.add(number)  # For good, if a batch fails.
                while queue:
                    await self._consume(queue.popleft())
                self._taken.remove(number)
                del self._held_bytes[number]
