"""Makes Faust hand its agents whole fetches, from the offsets that the store holds.

This is the one module that leans on Faust's internals, which is why Faust is pinned. Stock Faust
spends about 130 µs on each thing it hands an agent, and resumes from offsets committed to Kafka,
which need not match any saved state.
"""

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError, NoOffsetForPartitionError
from faust.tables.recovery import RebalanceAgain
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP

from earlybell.errors import EarlybellError
from earlybell.log.brokers import KafkaUnavailable
from earlybell.log.messages import Batch
from earlybell.streams.runtime.worker import Worker
from earlybell.streams.transport.aiokafka_internals import Prefetching, opened

FETCH_BYTES = 8_000_000  # Of all partitions together, which bounds memory in a backlog.
FETCH_SECONDS = 0.017  # The least between two requests: a fetch costs as much as 500 events.
LAG_SECONDS = 5
LEAVE_SECONDS = 2
SEEK_TRIES = 3

logger = logging.getLogger(__name__)


class _Thread(driver.AIOKafkaConsumerThread):
    logger = logging.getLogger("faust.consumer")
    prefetching: Prefetching | None = None

    def _create_worker_consumer(self, transport: Any) -> Any:
        client = super()._create_worker_consumer(transport)
        client._isolation_level, client._fetch_max_bytes = "read_committed", FETCH_BYTES
        client._consumer_timeout = 1
        client._client._request_timeout_ms = transport.timeout_seconds * 1000
        return client

    async def on_thread_stop(self) -> None:
        """The main thread is blocked until this ends, so a silent broker is not waited for."""
        # aiokafka lets out its own cancelling of a fetch that was waiting to try again.
        with suppress(TimeoutError, KafkaError, asyncio.CancelledError):
            await asyncio.wait_for(super().on_thread_stop(), LEAVE_SECONDS)
        if self._consumer:
            await self._consumer._client.close()

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None:
        """The app raises the error too, and the service explains it."""

    async def _keepalive2(self) -> None:
        """It would log that this thread is stuck, whenever a backlog keeps the main one busy."""

    def _start_thread(self) -> None:
        with suppress(KafkaError):  # Likewise.
            super()._start_thread()

    async def _fetch_records(self, consumer: Any, *args: Any, **kwargs: Any) -> Any:
        self.prefetching = self.prefetching or Prefetching(consumer._fetcher)
        # A fetch that spans a rebalance may ask before the seek to the stored offsets is made.
        with suppress(NoOffsetForPartitionError):
            async with self.prefetching.asking():
                return await super()._fetch_records(consumer, *args, **kwargs)
        return {}


class WholeFetches(DefaultSchedulingStrategy):
    """Yields one stand-in record for a fetch, whose value is a Batch for each partition."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.positions: dict[int, int] = {}
        self.live_at = 0.0  # When the last fetch came, if it held something and left nothing.

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        # Built at once, so that a fetch that Faust then drops leaves gaps that the worker sees.
        batches, is_all = {}, True
        for tp, unopened in records.items():
            follows = self.positions.get(tp.partition, unopened[0].base_offset)
            self.positions[tp.partition] = reached = unopened[-1].next_offset
            end = self._consumer.highwater(tp) or 0
            batches[tp] = Batch(
                tp.partition, follows, opened(unopened), end, unopened[0].fetched_bytes
            )
            is_all &= reached + 1 >= end  # A transaction's marker takes an offset.
        self.live_at = time.time() if batches and is_all else 0.0
        if not batches:
            return iter(())
        tp, value = next(iter(batches)), list(batches.values())
        offset = self.positions[tp.partition] - 1
        return iter([(tp, ConsumerRecord(*tp, offset, 0, 0, None, value, None, 0, 0, ()))])


class Consumer(driver.Consumer):
    logger = _Thread.logger
    transport: "Transport"
    scheduler: WholeFetches

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.scheduler = WholeFetches(self)
        self._owned: set[TP] | None = None  # None during a rebalance.
        self._has_dropped_a_fetch, self._asked_at = False, 0.0

    async def on_started(self) -> None:
        await super().on_started()
        self.add_future(self._watch_lag())

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue blocks the next fetch. Pausing a partition would stall all for 1 s."""

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self._owned = None
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._owned = set(assigned)
        await super().on_partitions_assigned(assigned, generation_id)
        if not assigned:  # Faust will make no seek.
            try:
                self.transport.worker.assign([])
            except Exception as error:  # aiokafka would log it and go on.
                await self.crash(error)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust calls this as each rebalance ends, and would overwrite a seek made sooner.

        The group waits for each member to give up its partitions, which happens on this thread.
        So leases that are taken before that are taken before the next owner's.
        """
        if self._owned is None:
            raise RebalanceAgain
        assigned = {tp.partition: tp for tp in self._owned}
        saved = self.transport.worker.assign(assigned)
        offsets = {assigned[number]: offset for number, offset in saved.items()}
        await self._go_to(offsets)
        self.scheduler.positions = saved
        return offsets

    def show_progress(self, offsets: Mapping[TP, int]) -> None:
        """Commit to Kafka, only so that its tools can show the lag. Nothing waits on it."""
        if not self.should_stop:
            asyncio.run_coroutine_threadsafe(
                self._commit_if_possible(offsets), self._thread.thread_loop
            )

    async def _wait_next_records(self, timeout: float) -> Any:
        """Given a fetch that ends in a rebalance, Faust would seek before the rebalance ends."""
        fetched = await super()._wait_next_records(timeout)
        return fetched if self.flow_active else (None, None)

    async def _getmany(self, *args: Any, **kwargs: Any) -> Any:
        """In a backlog the next fetch is on its way already. Live, it is as fresh as can be."""
        assert isinstance(self._thread, _Thread)
        if self._thread.prefetching:
            self._thread.prefetching.is_eager = not self.scheduler.live_at
        if live_at := self.scheduler.live_at:
            await self.transport.worker.wait_for_tick(live_at)
            await asyncio.sleep(self._asked_at + FETCH_SECONDS - time.monotonic())
        self._asked_at = time.monotonic()
        positions = self.scheduler.positions  # A rebalance's seek replaces them.
        if self._has_dropped_a_fetch:
            own = [tp for tp in self._owned or () if tp.partition in positions]
            await self._go_to({tp: positions[tp.partition] for tp in own})
        fetched = await super()._getmany(*args, **kwargs)
        # If it met a rebalance, it may be from either side of the seek. So it is fetched again.
        is_settled = self._owned and self.flow_active and positions is self.scheduler.positions
        self._has_dropped_a_fetch = not is_settled
        return fetched if is_settled else {}

    async def _go_to(self, offsets: Mapping[TP, int]) -> None:
        try:
            async with asyncio.timeout(SEEK_TRIES * self.transport.timeout_seconds):
                await self._thread.call_thread(self._seek_all, offsets)
        except TimeoutError:
            raise KafkaUnavailable("Kafka did not say where the partitions begin.") from None

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _watch_lag(self) -> None:
        """Asks the broker, since a worker whose fetches have stopped would never hear of lag."""
        worker = self.transport.worker
        while not self.should_stop:
            await self.sleep(LAG_SECONDS)
            if self.should_stop:
                return
            if self._owned is None:  # Only a fetch would hear that the group has refused us.
                await self._thread.call_thread(self._check_group)
            if not self.flow_active:
                continue
            # Not by call_thread, whose queue a broker that is down would hold up.
            asking = asyncio.run_coroutine_threadsafe(self._unfetched(), self._thread.thread_loop)
            with suppress(TimeoutError, KafkaError, IllegalStateError):
                unfetched = await asyncio.wait_for(asyncio.wrap_future(asking), LAG_SECONDS)
                fetched = self.scheduler.positions
                worker.note_lag(
                    {
                        number: lag + max(0, fetched.get(number, 0) - owned.partition.offset)
                        for number, lag in unfetched.items()
                        if (owned := worker.partitions.get(number))
                    }
                )

    async def _check_group(self) -> None:
        self._thread._ensure_consumer()._coordinator.check_errors()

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
    timeout_seconds: int
