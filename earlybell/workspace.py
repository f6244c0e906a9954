"""A store and its log, opened for writing."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from earlybell.days import Days
from earlybell.errors import EarlybellError
from earlybell.log.choice import open_log
from earlybell.log.journal import Journal
from earlybell.settings import Settings
from earlybell.store.cases.bands import record_floor
from earlybell.store.engine.database import Database
from earlybell.store.state.checkpoints import Checkpoints

if TYPE_CHECKING:
    from earlybell.streams.transport.service import Service


class Workspace(AbstractContextManager["Workspace"]):
    def __init__(self, settings: Settings, adopt_log: bool = False, bind: bool = True) -> None:
        """Without `bind`, the store is held to neither this log nor this time zone."""
        if settings.database and not settings.kafka:
            raise EarlybellError(
                "The database setting needs the kafka setting too: a journal is one machine's "
                "file, which the others on that database could not see."
            )
        self.settings, self.days = settings, Days(settings.timezone)
        self.database = Database(settings.store)
        self.checkpoints = Checkpoints(self.database)
        self.log = open_log(settings)
        self.log_name = f"{self.log.identity}, {self.log.partitions} partitions"
        self._agents_lock = FileLock(settings.data / "agents.lock", timeout=0)
        try:
            if bind:
                self.database.pin_timezone(settings.timezone)
                self.checkpoints.bind(self.log_name, adopt_log)
        except EarlybellError:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self._agents_lock.release(force=True)
        self.log.close()
        self.database.close()

    def service(self) -> "Service":
        """The agents. On a journal, one process at a time may run them."""
        if isinstance(self.log, Journal) and not self._lock_agents():
            raise EarlybellError(f"Another earlybell is already running on {self.settings.data}.")
        from earlybell.streams.transport.service import Service

        with self.database.writing() as connection:
            record_floor(connection, self.settings.alert_floor)
        return Service(self.settings, self.database, self.log)

    def process_journal(self, advance: Callable[[float], None] = lambda share: None) -> None:
        """Return once all that the journal holds is processed, here or by a running `serve`."""
        if not isinstance(self.log, Journal):
            return
        start, end = self.checkpoints.offset(0), self.log.end()
        while (offset := self.checkpoints.offset(0)) < end or self.checkpoints.has_stale():
            if self._lock_agents():
                asyncio.run(self.service().drain(advance))
                return
            advance((offset - start) / max(1, end - start))
            time.sleep(0.05)

    def process_journal_after(
        self, wait: Callable[[], object], advance: Callable[[float], None]
    ) -> None:
        """Get the agents ready, and process the journal once `wait` returns.

        Does nothing if another process runs them.
        """
        if self._lock_agents():
            asyncio.run(self.service().drain(advance, wait))

    def rescore(self) -> None:
        """Score the running courses with the champion, unless a worker is there to do it."""
        if isinstance(self.log, Journal) and self._lock_agents():
            asyncio.run(self.service().drain())

    def results(self, source: str) -> Counter[str]:
        """How many of a source's events have had each result, ever."""
        tallies = self.checkpoints.tallies().items()
        return Counter({result: events for (own, result), (events, _) in tallies if own == source})

    def _lock_agents(self) -> bool:
        with suppress(Timeout):
            self._agents_lock.acquire()
        return self._agents_lock.is_locked
