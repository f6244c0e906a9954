"""Asks Kafka whether each partition of the events topic can be used."""

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec

from earlybell.log.topics import Topics, client_options
from earlybell.settings import Settings

_TIMEOUT_MS = 5_000


class Leaders:
    def __init__(self, settings: Settings, topics: Topics) -> None:
        self._options = client_options(settings)
        self._wanted = {
            TopicPartition(topics.events, number): OffsetSpec.LATEST
            for number in range(topics.partitions)
        }
        self._admin: KafkaAdminClient | None = None

    def check(self) -> None:
        """Raises unless the leader of each partition answers."""
        self._admin = self._admin or KafkaAdminClient(
            **self._options, request_timeout_ms=_TIMEOUT_MS, reconnect_backoff_max_ms=_TIMEOUT_MS
        )
        self._admin.list_partition_offsets(self._wanted)
