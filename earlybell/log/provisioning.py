"""Makes a topic that is missing, as far as the broker allows, and checks one that is there."""

import logging
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.settings.kafka import KafkaSettings

_REFUSALS = (
    errors.InvalidConfigurationError,
    errors.InvalidReplicationFactorError,
    errors.InvalidRequestError,
    errors.PolicyViolationError,
)
_BROKERS_CHOICE = -1

logger = logging.getLogger(__name__)
Layout = dict[str, Any]


def provide(
    admin: KafkaAdminClient, settings: KafkaSettings, topic: str, partitions: int
) -> dict[str, Any]:
    """The topic's description. A user who may not create topics can use one that is there."""
    try:
        return _describe(admin, topic)
    except errors.UnknownTopicOrPartitionError:
        _create(admin, settings, topic, partitions)
    # Each broker hears of a new topic in its own time, and any of them may be the one asked.
    patiently = Retrying(
        retry=retry_if_exception_type(errors.InvalidMetadataError),
        wait=wait_fixed(0.1),
        stop=stop_after_delay(settings.kafka_timeout_seconds),
        reraise=True,
    )
    return patiently(_describe, admin, topic)


def refuse_compaction(admin: KafkaAdminClient, topic: str) -> None:
    """A user without DescribeConfigs is told of no policy, and is not stopped."""
    asked = ConfigResource("TOPIC", topic, ["cleanup.policy"])
    try:
        configs = admin.describe_configs([asked], config_filter="all")["topic"][topic]
    except errors.IncompatibleBrokerVersion:  # A service that does not offer this request.
        return
    if "compact" in (configs.get("cleanup.policy", {}).get("value") or ""):
        raise EarlybellError(
            f"The topic {topic} is compacted, so Kafka would delete all but the last message of "
            "each course. Set its cleanup.policy to delete."
        )


def _describe(admin: KafkaAdminClient, topic: str) -> dict[str, Any]:
    (described,) = admin.describe_topics([topic])
    if described["error_code"]:
        raise errors.for_code(described["error_code"])(topic)
    return dict(described)


def _create(admin: KafkaAdminClient, settings: KafkaSettings, topic: str, partitions: int) -> None:
    replicas = settings.kafka_replication or min(3, len(admin.describe_cluster()["brokers"]))
    wanted: Layout = {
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
        try:
            admin.create_topics({topic: wanted})
        except _REFUSALS:
            allowed = _allowed(admin, topic, wanted, settings.kafka_replication is None)
            admin.create_topics({topic: allowed})
            refused = [name for name in wanted["configs"] if name not in allowed["configs"]]
            refused += ["replication"] * (allowed["replication_factor"] != replicas)
            logger.warning(
                "Kafka refused %s for %s, so its own default applies.", ", ".join(refused), topic
            )
    except errors.TopicAlreadyExistsError:
        pass  # Another process made it first.
    except (
        *_REFUSALS,
        errors.InvalidPartitionsError,
        errors.AuthorizationError,
        errors.IncompatibleBrokerVersion,
    ) as error:
        raise EarlybellError(
            f"The topic {topic} does not exist, and Kafka would not make it with {partitions} "
            f"partitions and {replicas} replicas ({type(error).__name__}). Have it made, or check "
            "kafka_partitions, kafka_replication, and that the user has Create on it."
        ) from error


def _allowed(admin: KafkaAdminClient, topic: str, wanted: Layout, any_replicas: bool) -> Layout:
    """What is left of a layout without the parts that the broker refuses, found by dry runs."""

    def passes(layout: Layout) -> bool:
        try:
            admin.create_topics({topic: layout}, validate_only=True)
        except _REFUSALS:
            return False
        return True

    bare: Layout = wanted | {"configs": {}}
    configs = dict(wanted["configs"])
    if any_replicas and not passes(bare):
        bare["replication_factor"] = _BROKERS_CHOICE
        del configs["min.insync.replicas"]  # It might be more than the broker chooses.
    kept = {
        name: value for name, value in configs.items() if passes(bare | {"configs": {name: value}})
    }
    return bare | {"configs": kept}
