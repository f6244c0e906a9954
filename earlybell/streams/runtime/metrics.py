"""A worker's Prometheus metrics. None of their labels holds a student's or a course's id."""

from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics_core import HistogramMetricFamily
from prometheus_client.registry import Collector

from earlybell.log.messages import FILE_SOURCE, UNNAMED_SOURCE
from earlybell.streams.core.alerts.reasons import CONCERNS
from earlybell.streams.core.gathering import RESULTS

LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600)
INFERENCE_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)
STAGE_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, *LATENCY_BUCKETS)
EVENT_RESULTS = *RESULTS, "rejected"
TRAINING_RESULTS = "promoted", "kept back", "skipped", "failed"
STAGES = "wait", "apply", "close", "rescore", "checkpoint"


class BulkHistogram(Collector):
    """Takes an array at a time: the stock one costs more to a message than the message's work."""

    def __init__(self, name: str, documentation: str) -> None:
        self._name, self._documentation = name, documentation
        self._counts, self._sum = np.zeros(len(LATENCY_BUCKETS) + 1, np.int64), 0.0

    def observe(self, seconds: np.ndarray, counts: np.ndarray) -> None:
        np.add.at(self._counts, np.searchsorted(LATENCY_BUCKETS, seconds), counts)
        self._sum += float(np.maximum(seconds, 0) @ counts)

    def collect(self) -> Iterator[HistogramMetricFamily]:
        bounds = [*(str(float(bound)) for bound in LATENCY_BUCKETS), "+Inf"]
        buckets = list(zip(bounds, self._counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._documentation, buckets, self._sum)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.events = self._counter("events", "Events saved in checkpoints.", "source", "result")
        self.lag = self._gauge(
            "consumer_lag_messages", "Messages in the log not yet applied.", "partition"
        )
        self.event_age = self._gauge(
            "last_event_age_seconds", "Time since a source's last event.", "source"
        )
        self.receipt_to_score = BulkHistogram(
            "earlybell_receipt_to_score_seconds",
            "From a message's receipt by the log to its stored score.",
        )
        self.registry.register(self.receipt_to_score)
        self.receipt_to_alert = Histogram(
            "earlybell_receipt_to_alert_seconds",
            "From the receipt of the message behind an alert to the stored alert.",
            buckets=LATENCY_BUCKETS,
            registry=self.registry,
        )
        self.stage = Histogram(
            "earlybell_stage_seconds",
            "One pass through a stage of the pipeline.",
            ["stage"],
            buckets=STAGE_BUCKETS,
            registry=self.registry,
        )
        self.inference = Histogram(
            "earlybell_inference_seconds",
            "One call to a model, for a batch of students.",
            ["model"],
            buckets=INFERENCE_BUCKETS,
            registry=self.registry,
        )
        self.alerts = self._counter("alerts", "Alerts raised, backfills' included.", "kind")
        self.model = self._gauge("model_info", "1 for the model that serves.", "version")
        self.model_failures = self._counter(
            "model_load_failures", "Promoted models that would not load."
        )
        self.trainings = self._counter("trainings", "Trainings that this worker ran.", "result")
        self.online_auc = self._gauge(
            "online_roc_auc", "Of the river models, on their latest known labels.", "model"
        )
        self.online_labels = self._counter(
            "online_labels", "Delayed labels that the river models learned."
        )
        self.drift = self._counter("drift_alarms", "Changes that ADWIN found in river's error.")
        # Prometheus cannot see the increase with which a series begins.
        for stage in STAGES:
            self.stage.labels(stage)
        for concern in CONCERNS:
            self.alerts.labels(concern.kind)
        for result in TRAINING_RESULTS:
            self.trainings.labels(result)
        for source in FILE_SOURCE, UNNAMED_SOURCE:
            self.expect(source)

    def expect(self, source: str) -> None:
        """Start a source's counters at 0."""
        for result in EVENT_RESULTS:
            self.events.labels(source, result)

    def latencies(self) -> dict[str, dict[str, int]]:
        """Since the start, by stage, "score" and "alert": the count of each bucket on its own."""
        found: dict[str, dict[str, int]] = {}
        whole = {"score": self.receipt_to_score, "alert": self.receipt_to_alert}
        for name, histogram in (*whole.items(), ("", self.stage)):
            (family,) = histogram.collect()
            for sample in family.samples:
                if bound := sample.labels.get("le"):
                    buckets = found.setdefault(sample.labels.get("stage", name), {})
                    buckets[bound] = int(sample.value) - sum(buckets.values())
        return found

    def online_aucs(self) -> dict[str, float]:
        (family,) = self.online_auc.collect()
        known = (each for each in family.samples if np.isfinite(each.value))
        return {each.labels["model"]: each.value for each in known}

    def _counter(self, name: str, documentation: str, *labels: str) -> Counter:
        return Counter(f"earlybell_{name}_total", documentation, labels, registry=self.registry)

    def _gauge(self, name: str, documentation: str, *labels: str) -> Gauge:
        return Gauge(f"earlybell_{name}", documentation, labels, registry=self.registry)
