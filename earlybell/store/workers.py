"""Each worker's latest report, and its totals by interval. Totals add up over workers."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, delete, select

from earlybell.days import DAY_SECONDS
from earlybell.store.engine.database import put
from earlybell.store.schema.workers import worker_totals, workers

IDLE_REPORT_SECONDS = 30
GONE_SECONDS = 3 * IDLE_REPORT_SECONDS


class Period(NamedTuple):
    """The time up to now, cut into intervals."""

    seconds: int  # Of one interval.
    intervals: int

    def start_of(self, time: float) -> int:
        return int(time // self.seconds) * self.seconds

    def starts(self, now: float) -> range:
        end = self.start_of(now) + self.seconds
        return range(end - self.intervals * self.seconds, end, self.seconds)


PERIODS = {"hour": Period(60, 60), "day": Period(20 * 60, 72)}


class Report(msgspec.Struct):
    id: str
    name: str
    started: float
    seen: float
    has_stopped: bool
    partitions: list[int]
    partitions_in_all: int
    model: str
    rate: float  # Events a second, lately.
    lag: int
    online_auc: dict[str, float]
    labels: int
    drift_alarms: int

    def is_running(self, now: float) -> bool:
        return not self.has_stopped and now - self.seen <= GONE_SECONDS


class Totals(msgspec.Struct):
    events: float = 0.0
    lag_seconds: float = 0.0  # The lag, times how long it lasted.
    # By stage, then by a bucket's upper bound in seconds: how many fell in that bucket.
    latencies: dict[str, dict[str, int]] = {}

    def add_latencies(self, more: Mapping[str, Mapping[str, int]]) -> None:
        for stage, buckets in more.items():
            self.latencies[stage] = Counter(self.latencies.get(stage)) + Counter(buckets)

    def percentile(self, stage: str, share: float) -> float | None:
        """The least bound within which this share fell. None if nothing was timed."""
        buckets = self.latencies.get(stage, {})
        wanted, passed = share * sum(buckets.values()), 0
        for bound in sorted(buckets, key=float):
            if (passed := passed + buckets[bound]) >= wanted:
                return float(bound)
        return None


def save_report(
    connection: Connection, report: Report, totals: Mapping[tuple[Period, int], Totals]
) -> None:
    """Totals are whole, not increments, so a write that is repeated counts nothing twice."""
    put(connection, workers, [(report.id, report.seen, _as_text(report))])
    rows = [
        (period.seconds, start, report.id, _as_text(own)) for (period, start), own in totals.items()
    ]
    put(connection, worker_totals, rows)


def latest_reports(connection: Connection) -> list[Report]:
    stored = connection.scalars(select(workers.c.report))
    return [msgspec.json.decode(each, type=Report) for each in stored]


def totals_in(connection: Connection, period: Period, now: float) -> list[tuple[int, str, Totals]]:
    """Each with its interval's start and its worker's id."""
    own, starts = worker_totals.c, period.starts(now)
    query = select(own.start, own.worker, own.totals).where(
        own.seconds == period.seconds, own.start.between(starts[0], starts[-1])
    )
    return [
        (start, worker, msgspec.json.decode(totals, type=Totals))
        for start, worker, totals in connection.execute(query)
    ]


def delete_old_reports(connection: Connection, now: float) -> None:
    own = worker_totals.c
    for period in PERIODS.values():
        old = own.seconds == period.seconds, own.start < period.starts(now)[0]
        connection.execute(delete(worker_totals).where(*old))
    connection.execute(delete(workers).where(workers.c.seen < now - DAY_SECONDS))


def _as_text(record: Report | Totals) -> str:
    return msgspec.json.encode(record).decode()
