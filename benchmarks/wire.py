"""Messages encoded beforehand as Kafka stores them, so that sending them costs almost nothing."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, suppress
from functools import cache

from aiokafka.client import AIOKafkaClient
from aiokafka.errors import KafkaConnectionError, for_code
from aiokafka.partitioner import murmur2
from aiokafka.protocol.admin import DeleteTopicsRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from earlybell.events import AnyEvent, encoder
from earlybell.log.messages import Headers
from earlybell.settings import Settings

PARTITIONS = Settings.model_fields["kafka_partitions"].default
NODE = 1
TIMEOUT_MS = 60_000

Request = list[tuple[int, bytes]]  # A batch of records for each of some partitions.


@cache
def partition_of(course: str) -> int:
    return (murmur2(course.encode()) & 0x7FFFFFFF) % PARTITIONS


def encode_singly(events: Iterable[AnyEvent], headers: Headers = ()) -> Request:
    """One event to a message, keyed by course and uncompressed, as a platform's client sends."""
    by_partition, request, headers = defaultdict(list), [], list(headers)
    for event in events:
        by_partition[partition_of(event.course)].append(event)
    for partition, own in by_partition.items():
        batch = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**30)
        for offset, event in enumerate(own):
            batch.append(offset, None, event.course.encode(), encoder.encode(event), headers)
        request.append((partition, bytes(batch.build())))
    return request


class Sender(AbstractContextManager):
    """Writes to one topic of the local broker, and deletes it at the end to spare the disk."""

    def __init__(self, address: str, topic: str) -> None:
        self._topic, self._loop = topic, asyncio.new_event_loop()
        self._client = AIOKafkaClient(loop=self._loop, bootstrap_servers=address)
        self._loop.run_until_complete(self._client.bootstrap())

    def send(self, request: Request) -> float:
        """Returns the time at which the broker received it."""
        answer = self._ask(ProduceRequest(None, 1, TIMEOUT_MS, [(self._topic, request)]))
        _, errors, _, receipts, *_ = zip(*answer.topics[0][1], strict=True)
        if any(errors):
            raise for_code(max(errors))
        return min(receipts) / 1000

    def __exit__(self, *_: object) -> None:
        with closing(self._loop), suppress(KafkaConnectionError):  # Ctrl-C stops the broker too.
            self._ask(DeleteTopicsRequest([self._topic], TIMEOUT_MS))
            self._loop.run_until_complete(self._client.close())

    def _ask(self, request: object):
        return self._loop.run_until_complete(self._client.send(NODE, request))
