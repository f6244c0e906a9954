"""Makes aiokafka's fetcher give record batches unopened, and fetch ahead only when told to.

This leans on aiokafka's internals, which is why it is pinned. Its checks of CRCs and of aborted
transactions still run. Left alone, it spends 2 µs on wrapping each record.
"""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from itertools import chain
from typing import Any

from aiokafka.consumer.fetcher import FetchResult

from earlybell.log.messages import Message

_ROUND_TRIP_SECONDS = 0.002


class Unopened:
    """A record batch that passes for one with a single record: itself."""

    is_control_batch = False

    def __init__(self, batch: Any, fetched_bytes: int) -> None:
        self.fetched_bytes = fetched_bytes  # Of all the batches that came with it.
        self.batch, self.validate_crc = batch, batch.validate_crc
        self.base_offset, self.next_offset = batch.base_offset, batch.next_offset
        self.producer_id, self.is_transactional = batch.producer_id, batch.is_transactional
        self.offset = self.next_offset - 1

    def __iter__(self) -> Iterator["Unopened"]:
        yield self


def opened(unopened: list[Unopened]) -> Iterator[Message]:
    return chain.from_iterable(each.batch for each in unopened)


class _Batches:
    def __init__(self, batches: Any) -> None:
        self._batches, self.has_next = batches, batches.has_next

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        return batch if batch.is_control_batch else Unopened(batch, self._batches.size_in_bytes())


class _Results(OrderedDict[Any, Any]):
    def __setitem__(self, partition: Any, result: Any) -> None:
        if isinstance(result, FetchResult):
            records = result._partition_records
            records._records = _Batches(records._records)
            records._consumer_record = lambda _, unopened: unopened
        super().__setitem__(partition, result)


class Prefetching:
    """Takes over a fetcher. All but `is_eager` belongs to the fetcher's thread."""

    def __init__(self, fetcher: Any) -> None:
        self.is_eager = self._is_asked = False
        self._fetcher, self._plan = fetcher, fetcher._get_actions_per_node
        fetcher._records, fetcher._get_actions_per_node = _Results(fetcher._records), self._actions
        # Or it would ask for the quiet partitions alone, and the rest would wait on them.
        fetcher._prefetch_backoff = 2

    @asynccontextmanager
    async def asking(self) -> AsyncIterator[None]:
        self._is_asked = True
        try:
            # Even if eager: it may have planned no fetch, just before it was told to be.
            self._fetcher._notify(self._fetcher._wait_consume_future)
            if not self.is_eager:
                await asyncio.sleep(_ROUND_TRIP_SECONDS)  # So that every broker is asked.
            yield
        finally:
            self._is_asked = False

    def _actions(self, assignment: Any) -> tuple[Any, ...]:
        """aiokafka's plan of fetches and offset resets, or an empty one that waits for `asking`."""
        if self.is_eager or self._is_asked:
            return tuple(self._plan(assignment))
        return [], {}, None, False, []
