"""What a worker on Kafka does besides reading: sends alerts, shows progress, watches its topic."""

import asyncio
import logging
from collections.abc import Awaitable

import faust
import msgspec
from aiokafka.errors import KafkaError, OffsetOutOfRangeError
from faust.types import TP

from earlybell.errors import EarlybellError
from earlybell.log.brokers import KafkaUnavailable
from earlybell.log.topics import ADOPT, Topics
from earlybell.store.cases import listings
from earlybell.store.engine.database import Database
from earlybell.streams.runtime.worker import Worker
from earlybell.streams.transport.faust_internals import Consumer
from earlybell.streams.transport.outages import logging_failure

ALERTS_TOPIC = "kafka"  # Its name in the outbox.
PROGRESS_SECONDS, WATCH_SECONDS = 2, 5

logger = logging.getLogger(__name__)


def add_kafka_jobs(app: faust.App, worker: Worker, topics: Topics, database: Database) -> None:
    shown: dict[TP, int] = {}

    def relay(wait_seconds: float) -> bool:
        """Waits on its thread, so that an alert does not also wait for the agents' turn."""
        worker.announced.wait(wait_seconds)
        worker.announced.clear()
        with database.reading() as connection:
            due = listings.unsent(
                connection, worker.rules.days, ALERTS_TOPIC, list(worker.partitions)
            )
        if due:
            topics.announce([(alert["id"], msgspec.json.encode(alert)) for alert in due])
            with database.writing(durable=False) as connection:
                listings.mark_sent(connection, ALERTS_TOPIC, [alert["id"] for alert in due])
        return len(due) == listings.UNSENT_AT_ONCE

    async def relay_alerts() -> None:
        """At least once: an alert leaves the outbox only after Kafka has it."""
        has_more = True
        try:
            while not app.should_stop:
                has_more = await logging_failure(asyncio.to_thread(relay, 0 if has_more else 2))
        finally:
            worker.announced.set()  # Or the process would wait for that thread to end.

    async def show_progress() -> None:
        nonlocal shown
        saved = {TP(topics.events, n): owned.saved_offset for n, owned in worker.partitions.items()}
        if saved and saved != shown and isinstance(app.consumer, Consumer):
            app.consumer.show_progress(shown := saved)

    async def watch_topic() -> None:
        try:
            await asyncio.to_thread(topics.verify)
        except KafkaUnavailable as error:
            logger.error("%s", error)

    app.task(relay_alerts, traced=False)
    app.timer(PROGRESS_SECONDS)(show_progress)
    app.timer(WATCH_SECONDS)(watch_topic)


async def explaining_kafka(running: Awaitable[None], topics: Topics) -> None:
    """Turns the consumer's errors into messages that name the cause."""
    try:
        await running
    except OffsetOutOfRangeError as error:
        await asyncio.to_thread(topics.verify)
        places = (f"offset {at} of partition {tp.partition}" for tp, at in error.args[0].items())
        raise EarlybellError(
            f"Kafka no longer has {', '.join(places)}, which is the next to read: retention has "
            f"deleted it, or the broker has lost data. {ADOPT}"
        ) from None
    except KafkaError as error:
        await asyncio.to_thread(topics.verify)  # A deleted topic shows as any of several errors.
        raise topics.brokers.explain(error) from error
