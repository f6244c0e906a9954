"""The last five minutes of the system's running, for the system page."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from prometheus_client import CollectorRegistry

from earlybell.errors import EarlybellError
from earlybell.store.state.checkpoints import Checkpoints

SAMPLE_SECONDS, SAMPLES = 5, 61
RATE_OF_SAMPLES = 6
CHECKPOINT_SECONDS = 20  # The longest between two, under live load.


class Sample(NamedTuple):
    time: float
    events: int  # Taken by all workers, ever. The rest are this process's.
    latencies: dict[float, float]  # Messages scored within each bound, ever.
    lag: int
    online_auc: dict[str, float]
    labels: int
    drift_alarms: int


class Vitals:
    def __init__(
        self, metrics: CollectorRegistry, checkpoints: Checkpoints, clock: Callable[[], float]
    ) -> None:
        self._metrics, self._checkpoints, self._clock = metrics, checkpoints, clock
        self._samples: deque[Sample] = deque(maxlen=SAMPLES)
        self.sample()

    async def keep_sampling(self) -> None:
        while True:
            await asyncio.sleep(SAMPLE_SECONDS)
            with suppress(EarlybellError):  # /ready tells of a store that is down.
                await asyncio.to_thread(self.sample)

    def sample(self) -> None:
        samples = [each for family in self._metrics.collect() for each in family.samples]

        def values(name: str, label: str = "") -> dict[str, float]:
            own = (each for each in samples if each.name == f"earlybell_{name}")
            return {each.labels.get(label, ""): each.value for each in own}

        buckets = values("receipt_to_score_seconds_bucket", "le")
        self._samples.append(
            Sample(
                self._clock(),
                sum(events for events, _ in self._checkpoints.tallies().values()),
                {float(bound): count for bound, count in buckets.items()},
                int(sum(values("consumer_lag_messages", "partition").values())),
                values("online_roc_auc", "model"),
                int(sum(values("online_labels_total").values())),
                int(sum(values("drift_alarms_total").values())),
            )
        )

    @property
    def latest(self) -> Sample:
        return self._samples[-1]

    @property
    def has_agents(self) -> bool:
        return bool(self.latest.latencies)

    def rate(self) -> float:
        return float(np.mean(self.rates()[-RATE_OF_SAMPLES:] or [0]))

    def rates(self) -> list[float]:
        """Events are counted at checkpoints, so each rise is spread over the wait for it.

        The latest samples are left out while a checkpoint may yet come for them.
        """
        samples, rates = list(self._samples), list[float]()
        for at, (before, sample) in enumerate(pairwise(samples), 1):
            waited = samples[len(rates)]
            if sample.events != before.events:
                rates += [_rate(waited, sample)] * (at - len(rates))
            elif sample.time - waited.time > CHECKPOINT_SECONDS:
                rates.append(0)
        return rates

    def latency(self, share: float) -> float | None:
        """The bound within which this share of the messages were scored. None if none were."""
        first, last = self._samples[0].latencies, self.latest.latencies
        counts = np.array([count - first[bound] for bound, count in last.items()])
        if not counts.any():
            return None
        return list(last)[int(counts.searchsorted(share * counts[-1]))]


def _rate(earlier: Sample, later: Sample) -> float:
    return (later.events - earlier.events) / max(later.time - earlier.time, 1)
