"""Makes Faust hand its agents whole fetches, from the offsets that the store holds.

This is the one module that leans on the internals of Faust and aiokafka, which is why both are
pinned. Stock Faust spends about 130 µs on each thing it hands an agent, and resumes from offsets
committed to Kafka, which need not match any saved state.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.consumer.fetcher import FetchResult
from aiokafka.errors import IllegalStateError, KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP

from earlybell.errors import EarlybellError
from earlybell.log.messages import Batch
from earlybell.streams.worker import Worker

FETCH_BYTES = 8_000_000  # Of all partitions together, which bounds memory in a backlog.
FETCH_SECONDS = 0.02  # At least this long apart: a fetch costs as much as 500 events.
LAG_SECONDS = 5

logger = logging.getLogger(__name__)


class _WholeResults(OrderedDict[TopicPartition, Any]):
    """Makes a partition's result one list of raw records. Wrapping each would cost 2 µs."""

    def __setitem__(self, tp: TopicPartition, result: Any) -> None:
        if isinstance(result, FetchResult):
            records = result._partition_records
            records._consumer_record = lambda _, record: record
            records._records_iterator = map(list, [records._records_iterator])
        super().__setitem__(tp, result)


class _Thread(driver.AIOKafkaConsumerThread):
    logger = logging.getLogger("faust.consumer")
    _fetched_at = 0.0

    def _create_worker_consumer(self, transport: Any) -> Any:
        client = super()._create_worker_consumer(transport)
        client._isolation_level, client._fetch_max_bytes = "read_committed", FETCH_BYTES
        client._consumer_timeout = 1
        return client

    async def _fetch_records(self, consumer: Any, *args: Any, **kwargs: Any) -> Any:
        fetcher = consumer._fetcher
        if not isinstance(fetcher._records, _WholeResults):
            fetcher._records = _WholeResults(fetcher._records)
            # Or it would ask for the quiet partitions alone, and the rest would wait on them.
            fetcher._prefetch_backoff = 2
        await asyncio.sleep(self._fetched_at + FETCH_SECONDS - time.monotonic())
        fetched = await super()._fetch_records(consumer, *args, **kwargs)
        self._fetched_at = time.monotonic()
        return fetched


class WholeFetches(DefaultSchedulingStrategy):
    """Yields one stand-in record for a fetch, whose value is a Batch for each partition."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.positions: dict[int, int] = {}

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        # Built at once, so that a fetch that Faust then drops leaves gaps that the worker sees.
        batches = {}
        for tp, (messages,) in records.items():
            if messages:
                follows = self.positions.get(tp.partition, messages[0].offset)
                self.positions[tp.partition] = messages[-1].offset + 1
                end = self._consumer.highwater(tp) or 0
                batches[tp] = Batch(tp.partition, follows, messages, end)
        if not batches:
            return iter(())
        tp, value = next(iter(batches)), list(batches.values())
        offset = value[0].messages[-1].offset
        return iter([(tp, ConsumerRecord(*tp, offset, 0, 0, None, value, None, 0, 0, ()))])


class Consumer(driver.Consumer):
    logger = _Thread.logger
    transport: "Transport"
    scheduler: WholeFetches

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.scheduler = WholeFetches(self)

    async def on_started(self) -> None:
        await super().on_started()
        self.add_future(self._watch_lag())

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust calls this as each rebalance ends, and would overwrite a seek made sooner."""
        assigned = {tp.partition: tp for tp in self.assignment()}
        saved = self.transport.worker.assign(assigned)
        offsets = {assigned[number]: offset for number, offset in saved.items()}
        await self._thread.call_thread(self._seek_all, offsets)
        self.scheduler.positions = saved
        return offsets

    async def show_progress(self, offsets: Mapping[TP, int]) -> None:
        """Commit to Kafka, only so that its tools can show the lag."""
        await self._thread.call_thread(self._commit_if_possible, offsets)

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _watch_lag(self) -> None:
        """Asks the broker, since a worker whose fetches have stopped would never hear of lag."""
        worker = self.transport.worker
        while not self.should_stop:
            await self.sleep(LAG_SECONDS)
            if self.should_stop or not self.flow_active:
                continue
            # Not by call_thread, whose queue a broker that is down would hold up.
            asking = asyncio.run_coroutine_threadsafe(self._unfetched(), self._thread.thread_loop)
            with suppress(TimeoutError, KafkaError, IllegalStateError):
                unfetched = await asyncio.wait_for(asyncio.wrap_future(asking), LAG_SECONDS)
                fetched = self.scheduler.positions
                worker.note_lag(
                    {
                        number: lag + max(0, fetched.get(number, 0) - claim.partition.offset)
                        for number, lag in unfetched.items()
                        if (claim := worker.claims.get(number))
                    }
                )

    async def _unfetched(self) -> dict[int, int]:
        client = self._thread._ensure_consumer()
        ends = await client.end_offsets(list(assigned)) if (assigned := client.assignment()) else {}
        return {tp.partition: max(0, end - await client.position(tp)) for tp, end in ends.items()}

    async def _seek_all(self, offsets: Mapping[TP, int]) -> None:
        client = self._thread._ensure_consumer()
        wanted = {TopicPartition(*tp): offset for tp, offset in offsets.items()}
        earliest = await client.beginning_offsets(list(wanted)) if wanted else {}
        for tp, offset in wanted.items():
            if 0 < offset < earliest[tp]:
                raise EarlybellError(
                    f"Kafka has deleted offsets {offset} to {earliest[tp] - 1} of partition "
                    f"{tp.partition} before they were read. To go on without them, start the "
                    "worker once with --adopt-log, and ingest the lost days again."
                )
            if offset < earliest[tp]:
                logger.warning(
                    "Partition %d begins at offset %d: Kafka deleted what came before, unread by "
                    "this store. Ingest those days again if they matter.",
                    tp.partition,
                    earliest[tp],
                )
            if tp in client.assignment():
                client.seek(tp, max(offset, earliest[tp]))

    async def _commit_if_possible(self, offsets: Mapping[TP, int]) -> None:
        with suppress(KafkaError):
            client = self._thread._ensure_consumer()
            await client.commit({TopicPartition(*tp): offset for tp, offset in offsets.items()})


class Transport(driver.Transport):
    Consumer = Consumer
    worker: Worker
