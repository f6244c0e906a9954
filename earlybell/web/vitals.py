"""The workers' totals, merged into the System page's figures and charts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from earlybell.store.workers import Period, Report, Totals
from earlybell.words import span

LONGEST_SECONDS = 3600  # The last bound that workers count to.


class Stage(NamedTuple):
    title: str
    meaning: str


STAGES = {
    "score": Stage("Receipt to score", "From a message's arrival to its stored score."),
    "alert": Stage("Receipt to alert", "From the message behind an alert to the stored alert."),
    "wait": Stage("Wait", "How long a batch was queued before a worker took it."),
    "apply": Stage("Apply", "Adding a batch of events to its courses."),
    "rescore": Stage("Rescore", "Scoring the students whom new events changed."),
    "close": Stage("End of day", "Scoring every student of a partition as a day ends."),
    "checkpoint": Stage("Checkpoint", "Saving a partition's changes."),
}


@dataclass
class Interval:
    start: int
    rate: float | None = None  # None if no worker ran.
    lag: float | None = None  # The mean.
    totals: Totals = field(default_factory=Totals)


class LogScale:
    """Whole powers of ten around some latencies, so that a slow spell flattens no other bar."""

    def __init__(self, seconds: Iterable[float]) -> None:
        powers = [self._power(each) for each in seconds]
        self._low, self._high = math.ceil(min(powers)) - 1, math.ceil(max(powers))
        self._low -= self.share(10 ** min(powers)) < 0.1

    def share(self, seconds: float) -> float:
        return (self._power(seconds) - self._low) / (self._high - self._low)

    @property
    def labels(self) -> list[str]:
        """From the top."""
        return [_short(10.0**power) for power in range(self._high, self._low - 1, -1)]

    @staticmethod
    def _power(seconds: float) -> float:
        return math.log10(min(seconds, 2 * LONGEST_SECONDS))


class Vitals:
    """Buckets are added before a percentile is taken: workers' percentiles cannot be averaged."""

    def __init__(
        self,
        reports: Sequence[Report],
        totals: Iterable[tuple[int, str, Totals]],
        period: Period,
        now: float,
    ) -> None:
        self.period = period
        self.running = sorted((r for r in reports if r.is_running(now)), key=lambda r: r.name)
        self.rate = sum(each.rate for each in self.running)
        self.lag = sum(each.lag for each in self.running)
        self.overall = Totals()
        self.by_worker: defaultdict[str, Totals] = defaultdict(Totals)
        intervals = {start: Interval(start) for start in period.starts(now)}
        counted_to = {each.id: each.seen for each in self.running}
        for start, worker, own in totals:
            interval = intervals[start]
            seconds = min(period.seconds, counted_to.get(worker, now) - start) or 1
            interval.rate = (interval.rate or 0) + own.events / seconds
            interval.lag = (interval.lag or 0) + own.lag_seconds / seconds
            for merged in interval.totals, self.by_worker[worker], self.overall:
                merged.add_latencies(own.latencies)
        self.intervals = list(intervals.values())
        for interval in self.intervals:
            if interval.start >= min(counted_to.values(), default=math.inf):
                interval.rate = interval.lag = 0  # Drawn once every worker has reported on it.

    def latencies(self, stage: str) -> list[tuple[float, float] | None]:
        """For each interval, the median and the 99th percentile, if anything was timed."""
        pairs = (
            (each.totals.percentile(stage, 0.5), each.totals.percentile(stage, 0.99))
            for each in self.intervals
        )
        return [(median, tail) if median and tail else None for median, tail in pairs]

    def scale(self, stage: str) -> LogScale:
        return LogScale(each for pair in self.latencies(stage) if pair for each in pair)


def bound_in_words(seconds: float | None) -> str:
    if seconds is None:
        return "\N{EN DASH}"
    if seconds > LONGEST_SECONDS:
        return "over an hour"
    return _short(seconds) if seconds <= 60 else span(seconds)


def _short(seconds: float) -> str:
    return f"{seconds * 1000:g} ms" if seconds < 1 else f"{seconds:,g} s"
