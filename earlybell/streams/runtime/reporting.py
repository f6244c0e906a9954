"""Tells a worker's metrics what it has done."""

from collections.abc import Callable

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.online import OnlineQuality
from earlybell.store.state.records import Checkpoint
from earlybell.streams.runtime.metrics import STAGES, Metrics


class Reporter:
    def __init__(
        self, metrics: Metrics, quality: OnlineQuality, clock: Callable[[], float]
    ) -> None:
        self._metrics, self._quality, self._clock = metrics, quality, clock
        self._stages = {name: metrics.stage.labels(name) for name in STAGES}
        self._last_received: dict[str, float] = {}
        self._learned = self._drifts = 0

    def took(self, stage: str, seconds: float) -> None:
        self._stages[stage].observe(seconds)

    def serving(self, blend: Blend) -> None:
        metrics = self._metrics
        blend.on_inference = lambda name, seconds: metrics.inference.labels(name).observe(seconds)
        metrics.model.clear()
        metrics.model.labels(blend.version).set(1)

    def scored(self, receipts: list[tuple[int, int]]) -> None:
        if receipts:
            received, counts = np.array(receipts).T
            self._metrics.receipt_to_score.observe(self._clock() - received / 1000, counts)

    def saved(self, checkpoint: Checkpoint, cause: float) -> None:
        """`cause` is when the message behind its alerts was received, if any was."""
        metrics, quality = self._metrics, self._quality
        for (source, result), events in checkpoint.tallies.items():
            metrics.events.labels(source, result).inc(events)
        for source, received in checkpoint.last_received.items():
            self.heard(source, received)
        for alert in checkpoint.alerts:
            metrics.alerts.labels(alert.kind).inc()
            metrics.receipt_to_alert.observe(self._clock() - cause if cause else 0.0)
        if quality.learned != self._learned:
            metrics.online_labels.inc(quality.learned - self._learned)
            metrics.drift.inc(quality.drifts - self._drifts)
            self._learned, self._drifts = quality.learned, quality.drifts
            for model, auc in quality.roc_aucs().items():
                metrics.online_auc.labels(model).set(auc)

    def heard(self, source: str, received: float) -> None:
        self._last_received[source] = max(received, self._last_received.get(source, 0))
        self._metrics.event_age.labels(source).set_function(
            lambda: self._clock() - self._last_received[source]
        )
