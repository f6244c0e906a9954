"""A running worker: the Faust app, its feed, and the timers around it."""

import asyncio
import gc
import logging
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import faust
import msgspec
from aiokafka.errors import KafkaError, OffsetOutOfRangeError
from faust.types import TP

from earlybell.days import Days
from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.log.journal import Journal
from earlybell.log.messages import Log
from earlybell.log.topics import ADOPT, KafkaUnavailable, Topics
from earlybell.settings import Settings
from earlybell.store import listings
from earlybell.store.checkpoints import Checkpoints
from earlybell.store.database import Database
from earlybell.store.registry import Registry
from earlybell.streams.agents import embedded_app, kafka_app
from earlybell.streams.alerts.caseload import Policy
from earlybell.streams.blame import CoursesFailed
from earlybell.streams.closing import Rules
from earlybell.streams.fetches import Consumer
from earlybell.streams.outages import OUTAGES, outlasting_outages
from earlybell.streams.retraining.champion import load_champion, load_serving
from earlybell.streams.retraining.schedule import retrain_when_due
from earlybell.streams.worker import Worker

TICK_SECONDS = 0.04
POLL_SECONDS, IDLE_POLL_SECONDS = 0.02, 0.1  # Of the journal.
WATCH_SECONDS = 5
STOP_SECONDS = 10
ALERTS_TOPIC = "kafka"  # Its name in the outbox.

logger = logging.getLogger(__name__)
Job = Coroutine[Any, Any, None]


class Service:
    def __init__(self, settings: Settings, database: Database, log: Log) -> None:
        self._settings, self._database, self._log = settings, database, log
        self._registry = Registry(database)
        self._champion = self._registry.champion()
        rules = Rules(
            Days(settings.timezone),
            load_serving(self._registry),
            Policy(settings.alert_floor, settings.alert_budget),
            settings.grace_minutes * 60,
        )
        destinations = settings.destinations() + ([ALERTS_TOPIC] if isinstance(log, Topics) else [])
        self.worker = Worker(log, Checkpoints(database), rules, destinations)

    async def run(self, *others: Job) -> None:
        """Run everything, until one of the other jobs returns."""
        retrain = partial(retrain_when_due, self._settings, self._registry, self.worker.metrics)

        async def until_stopped() -> None:
            await _first_to_end(outlasting_outages(retrain), *others)
            self.worker.save_all()

        await _first_to_end(outlasting_outages(self._work), until_stopped())

    async def drain(self, on_progress: Callable[[int], None] = lambda offset: None) -> None:
        """Process what the journal holds, and return once its results are stored."""
        assert isinstance(self._log, Journal)
        end = self._log.end()

        async def reach_end() -> None:
            while (claim := self.worker.claims[0]).busy or claim.partition.offset < end:
                on_progress(claim.partition.offset)
                await asyncio.sleep(0.005)
            self.worker.settle()

        while True:
            with suppress(CoursesFailed):  # The next try sets them aside, or goes past them.
                self._start_afresh()
                async with self._agents() as jobs:
                    await _first_to_end(*jobs, reach_end())
                break
        self._log.trim(self.worker.claims[0].saved_offset)

    async def _work(self) -> None:
        """Run the agents, from the stored offsets, until something fails."""
        self._start_afresh()
        self.worker.passes.is_live = True
        self.worker.rules.quality.prepare()
        async with self._agents() as jobs:
            await _first_to_end(*jobs, self._keep_time(), self._follow_champion())

    def _start_afresh(self) -> None:
        self._drop_claims()
        self.worker.checkpoints.offset(
            0
        )  # While the store is down, this keeps us out of the group.

    @asynccontextmanager
    async def _agents(self) -> AsyncIterator[list[Job]]:
        """Yields the jobs that keep the agents going."""
        if isinstance(self._log, Topics):
            app = kafka_app(self.worker, self._log, self._settings)
            jobs = [
                self._relay_alerts(self._log),
                self._show_progress(app, self._log),
                _watch_topic(self._log),
                _run_kafka_app(app, self._log),
            ]
        else:
            assert isinstance(self._log, Journal)
            app, channel = embedded_app(self.worker)
            offset = self.worker.assign([0])[0]
            jobs = [self._feed(app, channel, self._log, offset), _run_app(app)]
        # The libraries' objects live for ever, and events hold no cycles.
        gc.freeze()
        gc.set_threshold(10_000, 100, 100)
        # The threads that fetch, write and serve pages wait this long after each call that blocks.
        sys.setswitchinterval(0.0002)
        failure = None
        try:
            yield [*jobs, self.worker.keep_ticking()]
        except Exception as error:
            failure = error
            self._drop_claims()
            raise
        finally:
            gc.unfreeze()  # Or some libraries report leaks as the process ends.
            try:
                await asyncio.wait_for(app.stop(), STOP_SECONDS)
            except TimeoutError:
                # Were others started beside them, these might hold partitions and read none.
                if isinstance(failure, OUTAGES):
                    message = f"{failure} The agents would not stop, so start the worker again."
                    raise EarlybellError(message) from None

    def _drop_claims(self) -> None:
        """What a failure has left in memory must never be saved."""
        with suppress(StoreUnavailable):
            self.worker.assign([])
        self.worker.assigned_at = None

    async def _feed(self, app: faust.App, channel: Any, journal: Journal, offset: int) -> None:
        while not app.started or not app.agents.started:
            await asyncio.sleep(0.005)
        app.flow_control.resume()  # Faust resumes it after a rebalance, and here there is none.
        trimmed, heard = 0, time.monotonic()
        while True:
            batch = journal.read(offset)
            if batch.messages:
                offset, heard = batch.messages[-1].offset + 1, time.monotonic()
                await channel.send(value=[batch])
            pause = POLL_SECONDS if time.monotonic() - heard < 1 else IDLE_POLL_SECONDS
            await asyncio.sleep(0 if offset < batch.end else pause)
            if 0 not in self.worker.claims:
                raise EarlybellError("Another process has taken over this data folder.")
            if trimmed < (saved := self.worker.claims[0].saved_offset):
                journal.trim(trimmed := saved)

    async def _keep_time(self) -> None:
        while True:
            closing = await _logging_failure(self.worker.midnight.advance())
            await asyncio.sleep(TICK_SECONDS if closing else 1)

    async def _follow_champion(self) -> None:
        while True:
            await asyncio.sleep(1)
            if (champion := self._registry.champion()) != self._champion:
                blend = await _logging_failure(asyncio.to_thread(load_champion, self._registry))
                self._champion = champion
                if blend is None:
                    self.worker.metrics.model_failures.inc()
                    continue
                while any(claim.busy for claim in self.worker.claims.values()):
                    await asyncio.sleep(
                        0
                    )  # No day is closed half by one model and half by another.
                self.worker.serve(blend)
                logger.info("Model %s now serves.", blend.version)

    async def _relay_alerts(self, topics: Topics) -> None:
        """At least once: an alert leaves the outbox only after Kafka has it."""

        def relay(wait_seconds: float) -> bool:
            """Waits here, so that an alert does not also wait for the agents' turn."""
            self.worker.announced.wait(wait_seconds)
            self.worker.announced.clear()
            days, partitions = self.worker.rules.days, list(self.worker.claims)
            with self._database.reading() as connection:
                due = listings.unsent(connection, days, ALERTS_TOPIC, partitions)
            if due:
                topics.announce([(alert["id"], msgspec.json.encode(alert)) for alert in due])
                with self._database.writing(durable=False) as connection:
                    listings.mark_sent(connection, ALERTS_TOPIC, [alert["id"] for alert in due])
            return len(due) == listings.UNSENT_AT_ONCE

        has_more = True
        try:
            while True:
                has_more = await _logging_failure(asyncio.to_thread(relay, 0 if has_more else 2))
        finally:
            self.worker.announced.set()  # Or the process would wait for that thread to end.

    async def _show_progress(self, app: faust.App, topics: Topics) -> None:
        shown: dict[TP, int] = {}
        while True:
            await asyncio.sleep(2)
            saved = {
                TP(topics.events, number): claim.saved_offset
                for number, claim in self.worker.claims.items()
            }
            if saved and saved != shown and isinstance(app.consumer, Consumer):
                app.consumer.show_progress(shown := saved)


async def _run_app(app: faust.App) -> None:
    await app.start()
    await app.wait_until_stopped()
    raise app.crash_reason or EarlybellError("The agents stopped.")


async def _run_kafka_app(app: faust.App, topics: Topics) -> None:
    try:
        await _run_app(app)
    except OffsetOutOfRangeError as error:
        await asyncio.to_thread(topics.verify)
        places = (f"offset {at} of partition {tp.partition}" for tp, at in error.args[0].items())
        raise EarlybellError(
            f"Kafka no longer has {', '.join(places)}, which is the next to read: retention has "
            f"deleted it, or the broker has lost data. {ADOPT}"
        ) from None
    except KafkaError as error:
        await asyncio.to_thread(topics.verify)  # A deleted topic shows as any of several errors.
        raise topics.explain(error) from error


async def _watch_topic(topics: Topics) -> None:
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        try:
            await asyncio.to_thread(topics.verify)
        except KafkaUnavailable as error:
            logger.error("%s", error)


async def _logging_failure(step: Awaitable[Any]) -> Any:
    """For steps that are tried again: a broker that is down must not stop the scoring."""
    try:
        return await step
    except StoreUnavailable:
        raise
    except EarlybellError as error:
        logger.error("%s", error)
        return None


async def _first_to_end(*jobs: Job) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
