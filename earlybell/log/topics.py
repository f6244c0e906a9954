"""The log on Apache Kafka: its two topics, and kafka-python's producer."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import lru_cache

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaTimeoutError, UnknownTopicOrPartitionError
from kafka.partitioner import murmur2

from earlybell.errors import EarlybellError
from earlybell.events import EVERY_COURSE
from earlybell.log.brokers import CHANGE_COMPRESSION, Brokers
from earlybell.log.messages import EVERYWHERE_HEADER, Headers, source_headers
from earlybell.log.provisioning import provide, refuse_compaction
from earlybell.settings.kafka import KafkaSettings

_Send = tuple[bytes, bytes | None, Headers, int | None]  # Value, key, headers, partition.

ADOPT = "To go on, start one worker with --adopt-log, and ingest any lost days again."


class _Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """kafka-python's `close` stops half-way if this raises. Senders ask their own futures."""
        with suppress(KafkaTimeoutError):
            super().flush(timeout)


@lru_cache(100_000)
def _key_hash(key: str) -> int:
    return int(murmur2(key.encode()) & 0x7FFFFFFF)


class Topics:
    """The events topic and the alerts topic, created here if they are missing."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.events = f"{settings.kafka_prefix}.events"
        self.alerts = f"{settings.kafka_prefix}.alerts"
        self.brokers = Brokers(settings)
        self._stopping = threading.Event()
        with self.brokers.explained(), ExitStack() as opening:
            self._admin = opening.enter_context(closing(self.brokers.connect(KafkaAdminClient)))
            described = provide(self._admin, settings, self.events, settings.kafka_partitions)
            provide(self._admin, settings, self.alerts, 1)
            refuse_compaction(self._admin, self.events)
            self._producer = _new_producer(self.brokers, settings)
            opening.pop_all()
        # Brokers before Kafka 2.8, and some managed ones, give no id.
        self._topic_id, self.partitions = described.get("topic_id"), len(described["partitions"])
        self.identity = f"topic {self.events} {self._topic_id}"

    def verify(self) -> None:
        """Raise if the events topic is no longer the one that was opened."""
        with self.brokers.explained():
            (described,) = self._admin.describe_topics([self.events])
        if described["error_code"] == UnknownTopicOrPartitionError.errno:
            change = "has been deleted"
        elif described["error_code"]:
            return
        elif self._topic_id and described.get("topic_id") not in (self._topic_id, None):
            change = "has been deleted and made again"
        elif (partitions := len(described["partitions"])) != self.partitions:
            change = f"has gone from {self.partitions} partitions to {partitions}"
        else:
            return
        raise EarlybellError(f"The topic {self.events} {change}. {ADOPT}")

    def partition_of(self, course: str) -> int:
        """Where Java's and kafka-python's default partitioners put this key."""
        return _key_hash(course) % self.partitions

    def append(self, source: str, packs: Sequence[tuple[str, bytes]]) -> None:
        headers = source_headers(source)
        sends: list[_Send] = []
        for course, lines in packs:
            if course == EVERY_COURSE:
                marked = [*headers, EVERYWHERE_HEADER]
                sends += [(lines, None, marked, number) for number in range(self.partitions)]
            else:
                sends.append((lines, course.encode(), headers, self.partition_of(course)))
        self._send(self.events, sends)

    def announce(self, alerts: Sequence[tuple[str, bytes]]) -> None:
        """Publish (alert id, JSON) on the alerts topic."""
        self._send(self.alerts, [(alert, id_.encode(), [], None) for id_, alert in alerts])

    def stop_waiting(self) -> None:
        """Fail the sends that Kafka has not answered, so that the process can end."""
        self._stopping.set()

    def close(self) -> None:
        self.stop_waiting()
        self._admin.close()
        self._producer.close(timeout=1)

    def _send(self, topic: str, sends: Sequence[_Send]) -> None:
        with self.brokers.explained():
            sent = [self._producer.send(topic, *send) for send in sends]
            for acknowledgement in sent:
                while not acknowledgement.is_done:
                    self._producer.flush(1)
                    if self._stopping.is_set() and not acknowledgement.is_done:
                        raise KafkaTimeoutError("no answer before this process stopped")
                acknowledgement.get()


def _new_producer(brokers: Brokers, settings: KafkaSettings) -> KafkaProducer:
    compression = settings.kafka_compression
    try:
        return brokers.connect(
            _Producer,
            compression_type=None if compression == "none" else compression,
            batch_size=262_144,
            linger_ms=2,
            max_block_ms=settings.kafka_timeout_seconds * 1000,
            allow_auto_create_topics=False,
        )
    except ValueError as error:  # The broker is too old for the codec.
        raise EarlybellError(f"{error}. {CHANGE_COMPRESSION}") from None
