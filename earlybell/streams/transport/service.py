"""A running worker: the Faust app, with the timers that keep its clock and its model."""

import asyncio
import gc
import logging
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import faust

from earlybell.days import Days
from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.log.journal import Journal
from earlybell.log.messages import Log
from earlybell.log.topics import Topics
from earlybell.settings import Settings
from earlybell.store.engine.database import Database
from earlybell.store.models import Registry
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.streams.core.blame import CoursesFailed
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.runtime.champion import load_champion, load_serving
from earlybell.streams.runtime.retraining import retrain_when_due
from earlybell.streams.runtime.worker import Worker
from earlybell.streams.transport.app import journal_app, kafka_app
from earlybell.streams.transport.kafka_jobs import ALERTS_TOPIC, add_kafka_jobs, explaining_kafka
from earlybell.streams.transport.outages import OUTAGES, logging_failure, outlasting_outages

CLOSING_POLL_SECONDS = 0.003
STOP_SECONDS = 10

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
            Policy.of(settings),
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

        try:
            await _first_to_end(outlasting_outages(self._work), until_stopped())
        finally:
            if isinstance(self._log, Topics):
                self._log.stop_waiting()

    async def drain(
        self,
        advance: Callable[[float], None] = lambda share: None,
        wait: Callable[[], object] = lambda: None,
    ) -> None:
        """Process what the journal holds once `wait` returns, and store the results."""
        assert isinstance(self._log, Journal)
        app, partitions = self._new_app(), self.worker.partitions
        wait()
        await self._follow_champion()  # Another may have been promoted in the meantime.
        start, end = partitions[0].saved_offset, self._log.end()
        self.worker.is_draining = True

        async def reach_end() -> None:
            # A worker that has failed owns nothing, and its app is about to say why.
            while not (owned := partitions.get(0)) or owned.busy or owned.partition.offset < end:
                if owned:
                    advance((owned.partition.offset - start) / max(1, end - start))
                await asyncio.sleep(0.005)
            self.worker.settle()

        while True:
            with suppress(CoursesFailed):  # The next try sets them aside, or goes past them.
                await self._run(app, reach_end())
                break
            app = self._new_app()
        self.worker.is_draining = False
        self._log.trim(partitions[0].saved_offset)

    async def _work(self) -> None:
        """Run the agents and their timers, from the stored offsets, until something fails."""
        self.worker.rescorer.is_live = True
        self.worker.rules.quality.prepare()
        app = self._new_app()
        app.timer(1)(self._close_days)
        app.timer(1)(self._follow_champion)
        await self._run(app)

    def _new_app(self) -> faust.App:
        """Faust supervises its agent, tasks and timers: an error in any of them stops them all."""
        self._drop_partitions()
        # While the store is down, this raises, and keeps us out of the consumer group.
        self.worker.checkpoints.offset(0)
        if isinstance(self._log, Topics):
            app = kafka_app(self.worker, self._log, self._settings)
            add_kafka_jobs(app, self.worker, self._log, self._database)
        else:
            assert isinstance(self._log, Journal)
            app = journal_app(self.worker, self._log)
        app.task(self.worker.keep_ticking, traced=False)
        return app

    async def _run(self, app: faust.App, *beside: Job) -> None:
        """Until the app fails, or a job beside it returns."""
        # The libraries' objects live for ever, and events hold no cycles.
        gc.freeze()
        gc.set_threshold(15_000, 1, 3_000)  # Short collections, and hardly ever a full one.
        # The threads that fetch, write and serve pages wait this long after each call that blocks.
        sys.setswitchinterval(0.0002)
        running, failure = _run_app(app), None
        if isinstance(self._log, Topics):
            running = explaining_kafka(running, self._log)
        try:
            await _first_to_end(running, *beside)
        except Exception as error:
            failure = error
            self._drop_partitions()
            raise
        finally:
            gc.unfreeze()  # Or some libraries report leaks as the process ends.
            # Were others started beside them, these might hold partitions and read none.
            if not await _stop(app) and isinstance(failure, OUTAGES):
                message = f"{failure} The agents would not stop, so start the worker again."
                raise EarlybellError(message) from None

    def _drop_partitions(self) -> None:
        """What a failure has left in memory must never be saved."""
        with suppress(StoreUnavailable):
            self.worker.assign([])
        self.worker.assigned_at = None

    async def _close_days(self) -> None:
        while await logging_failure(self.worker.advance_clock()):
            await asyncio.sleep(CLOSING_POLL_SECONDS)

    async def _follow_champion(self) -> None:
        if (champion := self._registry.champion()) == self._champion:
            return
        blend = await logging_failure(asyncio.to_thread(load_champion, self._registry))
        if blend is None:
            self.worker.metrics.model_failures.inc()
        else:
            # No day is closed half by one model and half by another.
            while any(owned.busy for owned in self.worker.partitions.values()):
                await asyncio.sleep(0)
            self.worker.serve(blend)
            logger.info("Model %s now serves.", blend.version)
        self._champion = champion


async def _run_app(app: faust.App) -> None:
    await app.start()
    await app.wait_until_stopped()
    raise app.crash_reason or EarlybellError("The agents stopped.")


async def _stop(app: faust.App) -> bool:
    """False if it will not. It waits in steps, so a job blocked by a silent store costs it one."""
    stopping = asyncio.create_task(app.stop())
    try:
        for _ in range(STOP_SECONDS * 10):
            await asyncio.wait([stopping], timeout=0.1)
            if stopping.done():
                stopping.result()
                return True
        return False
    finally:
        stopping.cancel()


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
