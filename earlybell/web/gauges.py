"""Metrics that are read from the store, and so are the same in every process."""

import time
from collections.abc import Callable, Iterator

from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from earlybell.store import gauges
from earlybell.store.engine.database import Database
from earlybell.store.intake.sources import all_sources
from earlybell.store.state.set_aside import set_aside_courses


class StoreGauges(Collector):
    """A scrape gets the last reading, so that it is answered when the store is down."""

    def __init__(self, database: Database, destinations: list[str]) -> None:
        self._database, self._destinations = database, destinations
        self._families: list[GaugeMetricFamily] = []
        self.on_source: list[Callable[[str], None]] = []

    def read(self) -> None:
        with self._database.reading() as connection:
            now, sources = time.time(), all_sources(connection)
            waits = dict.fromkeys(self._destinations, (0, now)) | gauges.outbox_waits(connection)
            created = gauges.champion_created(connection)
            failed = gauges.last_training_failed(connection)
            refused = gauges.refused_drops(connection)
            set_aside = dict.fromkeys(set_aside_courses(connection), 1.0)
        self._families = [
            _gauge(
                "outbox_alerts",
                "Alerts that wait to be sent.",
                "destination",
                {name: waiting for name, (waiting, _) in waits.items()},
            ),
            _gauge(
                "outbox_overdue_seconds",
                "How long the oldest of them has been due.",
                "destination",
                {name: max(0, now - since) for name, (_, since) in waits.items()},
            ),
            _gauge(
                "source_revoked",
                "1 for a source whose token is revoked.",
                "source",
                {source.name: source.revoked is not None for source in sources},
            ),
            GaugeMetricFamily(
                "earlybell_model_age_seconds",
                "Since the champion was trained. The starter model has no age.",
                None if created is None else now - created,
            ),
            GaugeMetricFamily("earlybell_last_training_failed", "1 if it did.", failed),
            GaugeMetricFamily("earlybell_drop_files_refused", "Dropped files not taken.", refused),
            _gauge("course_set_aside", "1 for a course that is set aside.", "course", set_aside),
        ]
        for source in sources:
            for expect in self.on_source:
                expect(source.name)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        return iter(self._families)


def _gauge(
    name: str, documentation: str, label: str, values: dict[str, float]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"earlybell_{name}", documentation, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
