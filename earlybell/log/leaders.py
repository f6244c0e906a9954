"""Asks Kafka whether each partition of the events topic can be used."""

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec

from earlybell.log.topics import Topics


class Leaders:
    def __init__(self, topics: Topics) -> None:
        self._brokers = topics.brokers
        self._wanted = {
            TopicPartition(topics.events, number): OffsetSpec.LATEST
            for number in range(topics.partitions)
        }
        self._admin: KafkaAdminClient | None = None

    def check(self) -> None:
        """Raises unless the leader of each partition answers."""
        self._admin = self._admin or self._brokers.connect(KafkaAdminClient)
        self._admin.list_partition_offsets(self._wanted)
