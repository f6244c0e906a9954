"""Keeps a worker's rate, latency and lag in the store, where any process can read them."""

import asyncio
import threading
import uuid
from collections import Counter, defaultdict, deque
from contextlib import suppress
from copy import deepcopy

from earlybell.errors import EarlybellError
from earlybell.store.engine.database import Database
from earlybell.store.workers import (
    IDLE_REPORT_SECONDS,
    PERIODS,
    Period,
    Report,
    Totals,
    save_report,
)
from earlybell.streams.runtime.worker import Worker

SAMPLE_SECONDS = 5
RATE_SAMPLES = 7  # Half a minute.
LAST_WRITE_SECONDS = 1.5  # How long a worker that is stopping waits for the store.


class SelfReporter:
    """Reads counts that the worker keeps anyway, so it adds nothing to an event's path."""

    def __init__(self, worker: Worker, database: Database, name: str) -> None:
        self._worker, self._database, self._name = worker, database, name
        self._id, self._started = uuid.uuid4().hex, worker.clock()
        self._counts = deque([(self._started, worker.events_taken())], RATE_SAMPLES)
        self._latencies = worker.metrics.latencies()
        self._totals: defaultdict[tuple[Period, int], Totals] = defaultdict(Totals)
        self._saved: Report | None = None
        self._writer: threading.Thread | None = None

    async def keep_reporting(self) -> None:
        try:
            while True:
                self.report()
                await asyncio.sleep(SAMPLE_SECONDS)
        finally:
            self.wait(LAST_WRITE_SECONDS)
            self.report(has_stopped=True)
            self.wait(LAST_WRITE_SECONDS)

    def report(self, has_stopped: bool = False) -> None:
        """Never waits for the store. What it could not write goes with a later report."""
        report = self._sample(has_stopped)
        if self._is_news(report) and not (self._writer and self._writer.is_alive()):
            # Not the loop's threads: the process would wait at its end for a store that hangs.
            arguments = report, deepcopy(self._totals)
            self._writer = threading.Thread(target=self._write, args=arguments, daemon=True)
            self._writer.start()

    def wait(self, seconds: float | None = None) -> None:
        """For the write that is under way."""
        if self._writer:
            self._writer.join(seconds)

    def _write(self, report: Report, totals: dict[tuple[Period, int], Totals]) -> None:
        with suppress(EarlybellError):  # /ready and the log tell of a store that is down.
            with self._database.writing(durable=False, alone=False) as connection:
                save_report(connection, report, totals)
            self._saved = report

    def _is_news(self, report: Report) -> bool:
        saved = self._saved
        if saved is None or report.has_stopped or report.partitions != saved.partitions:
            return True
        is_busy = report.rate or report.lag or saved.rate or saved.lag
        return bool(is_busy) or report.seen - saved.seen >= IDLE_REPORT_SECONDS

    def _sample(self, has_stopped: bool) -> Report:
        worker, (before, earlier_events) = self._worker, self._counts[-1]
        now, events = max(worker.clock(), before + 0.001), worker.events_taken()
        lag = sum(owned.lag for owned in worker.partitions.values())
        self._counts.append((now, events))
        self._add(before, now, (events - earlier_events) / (now - before), lag)
        since, events_since = self._counts[0]
        quality = worker.rules.quality
        return Report(
            id=self._id,
            name=self._name,
            started=self._started,
            seen=now,
            has_stopped=has_stopped,
            partitions=sorted(worker.partitions),
            partitions_in_all=worker.log.partitions,
            model=worker.rules.blend.version,
            rate=(events - events_since) / (now - since),
            lag=lag,
            online_auc=worker.metrics.online_aucs(),
            labels=quality.learned,
            drift_alarms=quality.drifts,
        )

    def _add(self, before: float, now: float, rate: float, lag: int) -> None:
        """Events are shared among the intervals in which they came, so a steady flow is level."""
        earlier, self._latencies = self._latencies, self._worker.metrics.latencies()
        timed = {
            stage: more
            for stage, buckets in self._latencies.items()
            if (more := Counter(buckets) - Counter(earlier[stage]))
        }
        for period in PERIODS.values():
            first = max(period.start_of(before), period.starts(now)[0])
            for start in range(first, period.start_of(now) + 1, period.seconds):
                seconds = min(now, start + period.seconds) - max(before, start)
                self._totals[period, start].events += rate * seconds
                self._totals[period, start].lag_seconds += lag * seconds
            self._totals[period, period.start_of(now)].add_latencies(timed)
        saved_at = self._saved.seen if self._saved else 0
        for period, start in list(self._totals):
            if start < max(period.start_of(saved_at), period.starts(now)[0]):
                del self._totals[period, start]
