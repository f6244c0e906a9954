"""A gateway's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from earlybell.producers.chunks import Chunk

BUCKETS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30
STATUSES = 200, 204, 400, 401, 413, 415, 429, 503
RESULTS = "accepted", "skipped", "rejected"


class GatewayMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.requests = Counter(
            "earlybell_gateway_requests_total", "Posts answered.", ["status"], registry=registry
        )
        for status in STATUSES:
            self.requests.labels(status)
        self.seconds = Histogram(
            "earlybell_gateway_request_seconds",
            "From a post's headers to its events being durable.",
            buckets=BUCKETS,
            registry=registry,
        )
        self.held_bytes = Gauge(
            "earlybell_gateway_held_bytes", "Bodies not yet answered.", registry=registry
        )
        self._items = Counter(
            "earlybell_gateway_items_total",
            "What the accepted posts held.",
            ["source", "result"],
            registry=registry,
        )

    def expect(self, source: str) -> None:
        for result in RESULTS:
            self._items.labels(source, result)

    def count(self, source: str, chunk: Chunk) -> None:
        counts = len(chunk.events), sum(chunk.skipped.values()), len(chunk.rejections)
        for result, count in zip(RESULTS, counts, strict=True):
            if count:
                self._items.labels(source, result).inc(count)
