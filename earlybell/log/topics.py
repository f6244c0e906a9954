"""The log on Apache Kafka: its topics, security settings and kafka-python's producer."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError, TopicAlreadyExistsError, UnknownTopicOrPartitionError
from kafka.partitioner import murmur2

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.events import EVERY_COURSE
from earlybell.log.messages import EVERYWHERE_HEADER, Headers, source_headers
from earlybell.settings import Settings

_Send = tuple[bytes, bytes | None, Headers, int | None]  # Value, key, headers, partition.

ADOPT = "To go on, start one worker with --adopt-log, and ingest any lost days again."


class KafkaUnavailable(EarlybellError):
    """Kafka did not answer, and may later."""


def ssl_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.kafka_security_protocol.endswith("SSL"):
        return None
    context = ssl.create_default_context(cafile=settings.kafka_ca_file)
    if settings.kafka_cert_file:
        context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    return context


def client_options(settings: Settings) -> dict[str, Any]:
    options = {
        "bootstrap_servers": settings.kafka,
        "security_protocol": settings.kafka_security_protocol,
        "ssl_context": ssl_context(settings),
        "bootstrap_timeout_ms": 10_000,
    }
    if settings.kafka_password and settings.kafka_username:
        options |= {
            "sasl_mechanism": settings.kafka_sasl_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": settings.kafka_password.get_secret_value(),
        }
    return options


@lru_cache(100_000)
def _key_hash(key: str) -> int:
    return int(murmur2(key.encode()) & 0x7FFFFFFF)


class Topics:
    """The events topic and the alerts topic, created here if they are missing."""

    def __init__(self, settings: Settings) -> None:
        self.events = f"{settings.kafka_prefix}.events"
        self.alerts = f"{settings.kafka_prefix}.alerts"
        self._settings = settings
        # By default, a broker that is back could go unused for 30 s.
        options = client_options(settings) | {"reconnect_backoff_max_ms": 1000}
        with self._explained(), ExitStack() as opening:
            self._admin = KafkaAdminClient(**options, request_timeout_ms=10_000)
            opening.enter_context(closing(self._admin))
            self._create_missing(self._admin)
            (described,) = self._admin.describe_topics([self.events])
            self._producer = KafkaProducer(
                **options,
                compression_type="zstd",
                batch_size=262_144,
                linger_ms=2,
                allow_auto_create_topics=False,
            )
            opening.pop_all()
        self._topic_id, self.partitions = described["topic_id"], len(described["partitions"])
        self.identity = f"topic {self.events} {self._topic_id}"

    def verify(self) -> None:
        """Raise if the events topic is no longer the one that was opened."""
        with self._explained():
            (described,) = self._admin.describe_topics([self.events])
        if described["error_code"] == UnknownTopicOrPartitionError.errno:
            change = "has been deleted"
        elif described["error_code"]:
            return
        elif described["topic_id"] != self._topic_id:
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

    def explain(self, error: KafkaError) -> EarlybellError:
        """Takes either client's errors."""
        return (KafkaUnavailable if error.retriable else EarlybellError)(
            f"Kafka at {self._settings.kafka} failed: {error}. "
            "Check that it is running, and the kafka_* settings."
        )

    def close(self) -> None:
        self._admin.close()
        with suppress(KafkaError):  # Whoever waits on an unsent message hears of it.
            self._producer.close(timeout=5)

    def _send(self, topic: str, sends: Sequence[_Send]) -> None:
        with self._explained():
            sent = [self._producer.send(topic, *send) for send in sends]
            self._producer.flush()
            for acknowledgement in sent:
                acknowledgement.get()

    def _create_missing(self, admin: KafkaAdminClient) -> None:
        settings, existing = self._settings, set(admin.list_topics())
        for topic, partitions in (self.events, settings.kafka_partitions), (self.alerts, 1):
            if topic in existing:
                continue
            brokers = len(admin.describe_cluster()["brokers"])
            replicas = settings.kafka_replication or min(3, brokers)
            layout = {
                "num_partitions": partitions,
                "replication_factor": replicas,
                "configs": {
                    "retention.ms": str(settings.kafka_retention_days * DAY_SECONDS * 1000),
                    "min.insync.replicas": str(max(1, replicas - 1)),
                    "cleanup.policy": "delete",
                    # Retention and latency then go by receipt, whatever time a client claims.
                    "message.timestamp.type": "LogAppendTime",
                },
            }
            try:
                admin.create_topics({topic: layout}, wait_for_metadata=True)
            except TopicAlreadyExistsError:  # Another process made it first.
                admin.wait_for_topics([topic])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise self.explain(error) from error
