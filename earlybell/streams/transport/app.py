"""The Faust app. Its agent only wires; the worker does the work, on either transport."""

import asyncio
import logging
import time
from typing import Any

import faust
import mode
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError
from faust.app.base import BootStrategy as Boot
from faust.auth import Credentials, OAuthCredentials
from faust.serializers import codecs

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.log.brokers import IDLE_SECONDS, Brokers
from earlybell.log.journal import Journal
from earlybell.log.messages import Batch
from earlybell.log.tokens import Tokens
from earlybell.log.topics import Topics
from earlybell.oauth import NoTokenError
from earlybell.settings import Settings
from earlybell.streams.runtime.worker import Worker
from earlybell.streams.transport.faust_internals import Transport
from earlybell.streams.transport.partition_queues import PartitionQueues

POLL_SECONDS, IDLE_POLL_SECONDS = 0.02, 0.1  # Of the journal.
SESSION_SECONDS = 6  # The least that a broker allows by default. A dead worker is missed so long.

# A new cluster says this until it has made its offsets topic, and the client asks again.
logging.getLogger("aiokafka.consumer.group_coordinator").addFilter(
    lambda record: "GroupCoordinatorNotAvailable" not in record.getMessage()
)


class _Untouched(codecs.Codec):
    def loads(self, s: bytes) -> Any:
        return s


class _App(faust.App):
    logger = logging.getLogger("faust.app")

    def _create_directories(self) -> None:
        """Faust keeps nothing on disk here."""


class _BrokerlessApp(_App):
    logger = _App.logger

    class BootStrategy(Boot):
        enable_kafka = False
        enable_web = False


class _KafkaApp(_App):
    logger = _App.logger

    class BootStrategy(Boot):
        enable_kafka_producer = False
        enable_web = False


class _AsyncTokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def token(self) -> str:
        try:
            return await asyncio.to_thread(self._tokens.token)
        except NoTokenError as error:  # aiokafka tries again only after errors of its own.
            raise KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions()


def _wire(app: faust.App, batches: Any, worker: Worker) -> None:
    queues = PartitionQueues(worker.consume, app.add_future)

    @app.agent(batches, supervisor_strategy=mode.CrashingSupervisor)
    async def track_students(stream: faust.StreamT[list[Batch]]) -> None:
        # Any error stops the app. Stock Faust would skip the batch and go on with damaged state.
        async for fetched in stream:
            await queues.take(fetched)


def journal_app(worker: Worker, journal: Journal) -> faust.App:
    """With no broker, the same agent reads a channel that a task feeds from the journal."""
    app = _BrokerlessApp("earlybell", web_enabled=False, stream_buffer_maxsize=2)
    channel, start = app.channel(), worker.assign([0])[0]
    _wire(app, channel, worker)

    async def feed() -> None:
        app.flow_control.resume()  # Faust resumes it after a rebalance, and here there is none.
        offset, trimmed, heard = start, 0, time.monotonic()
        while owned := worker.partitions.get(0):
            if trimmed < owned.saved_offset:
                journal.trim(trimmed := owned.saved_offset)
            batch = journal.read(offset)
            if messages := [*batch.messages]:
                offset, heard = messages[-1].offset + 1, time.monotonic()
                await channel.send(value=[batch])
            pause = POLL_SECONDS if time.monotonic() - heard < 1 else IDLE_POLL_SECONDS
            await asyncio.sleep(0 if offset < batch.end else pause)
        if not app.should_stop and worker.assigned_at is not None:
            raise EarlybellError("Another process has taken over this data folder.")

    app.task(feed, traced=False)
    return app


def kafka_app(worker: Worker, topics: Topics, settings: Settings) -> faust.App:
    app = _KafkaApp(
        settings.kafka_prefix,
        broker=[f"kafka://{server}" for server in topics.brokers.addresses],
        broker_credentials=_credentials(settings, topics.brokers),
        # After a seek that takes longer, Faust never reads again. The transport has the real limit.
        broker_request_timeout=DAY_SECONDS,
        broker_session_timeout=SESSION_SECONDS,
        broker_heartbeat_interval=1,
        consumer_auto_offset_reset="none",  # Any other value hides events lost to retention.
        consumer_connections_max_idle_ms=IDLE_SECONDS * 1000,
        consumer_metadata_max_age_ms=IDLE_SECONDS * 1000,
        consumer_max_fetch_size=4_000_000,  # Of a partition. The closes in it are scored together.
        stream_buffer_maxsize=1,  # It counts whole fetches.
        stream_wait_empty=False,
        stream_recovery_delay=0,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    transport = Transport(app.conf.broker_consumer, app, loop=app.loop)
    transport.worker, transport.timeout_seconds = worker, settings.kafka_timeout_seconds
    app.transport = transport
    _wire(
        app,
        app.topic(topics.events, key_serializer="raw", value_serializer=_Untouched(), acks=False),
        worker,
    )
    return app


def _credentials(settings: Settings, brokers: Brokers) -> Credentials | None:
    context = brokers.tls
    if brokers.tokens:
        return OAuthCredentials(oauth_cb=_AsyncTokens(brokers.tokens), ssl_context=context)
    if settings.kafka_password and settings.kafka_username:
        return faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password.get_secret_value(),
            mechanism=settings.kafka_sasl_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None
