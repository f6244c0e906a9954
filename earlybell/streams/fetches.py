"""Makes Faust hand its agents whole fetches, from the offsets that the store holds.

This is the one module that leans on Faust's internals, which is why Faust is pinned. Stock Faust
spends about 130 µs on each thing it hands an agent, and resumes from offsets committed to Kafka,
which need not match any saved state.
"""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP

from earlybell.errors import EarlybellError
from earlybell.log.messages import Batch
from earlybell.streams.worker import Worker


class WholeFetches(DefaultSchedulingStrategy):
    """Yields one stand-in record for each partition, whose value is the Batch."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.positions: dict[int, int] = {}

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        # Built at once, so that a batch that Faust then drops leaves a gap that the worker sees.
        stand_ins = []
        for tp, fetched in records.items():
            if fetched:
                follows = self.positions.get(tp.partition, fetched[0].offset)
                self.positions[tp.partition] = fetched[-1].offset + 1
                batch = Batch(tp.partition, follows, fetched, self._consumer.highwater(tp) or 0)
                stand_ins.append(
                    (tp, dataclasses.replace(fetched[-1], key=None, value=[batch], headers=()))
                )
        return iter(stand_ins)


class Consumer(driver.Consumer):
    logger = logging.getLogger("faust.consumer")
    transport: "Transport"
    scheduler: WholeFetches

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.scheduler = WholeFetches(self)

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
            if tp in client.assignment():
                client.seek(tp, max(offset, earliest[tp]))

    async def _commit_if_possible(self, offsets: Mapping[TP, int]) -> None:
        with suppress(KafkaError):
            client = self._thread._ensure_consumer()
            await client.commit({TopicPartition(*tp): offset for tp, offset in offsets.items()})


class Transport(driver.Transport):
    Consumer = Consumer
    worker: Worker
