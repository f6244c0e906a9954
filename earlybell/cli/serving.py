"""Puts some or all of the agents, the gateway, the site and delivery in one process.

Each part imports what it needs: a gateway has no use for the models' libraries.
"""

import asyncio
import logging
import socket
import sys
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics

from earlybell.cli.output import say
from earlybell.days import DAY_SECONDS
from earlybell.settings import Settings
from earlybell.settings.site import local_address
from earlybell.store.engine.database import Database, write_meta
from earlybell.store.people.accounts import administrators
from earlybell.store.people.credentials import LINK_DAYS, Kind, issue, revoke_all
from earlybell.web.app import HttpServer, Job, first_to_end, http_app, listen
from earlybell.web.gauges import StoreGauges
from earlybell.web.health import AGENTS, BROKER, STORE, Dependency, Health
from earlybell.workspace import Workspace

if TYPE_CHECKING:
    from earlybell.models.blend import Blend
    from earlybell.streams.transport.service import Service

# An unready process gets no requests, and the pages of `serve` need only the store.
READY_WITH = {
    "serve": {STORE},
    "site": {STORE},
    "gateway": {STORE, BROKER},
    "worker": {STORE, BROKER, AGENTS},
}

logger = logging.getLogger(__name__)


class Server:
    def __init__(
        self, role: str, settings: Settings, database: Database, service: "Service | None" = None
    ) -> None:
        self._role, self._settings = role, settings
        self._database, self._service = database, service
        listener = listen(settings.host, settings.port)
        self._port = listener.getsockname()[1]
        self.address = settings.address(settings.host, self._port)
        self._gauges = StoreGauges(database, settings.destinations())
        self._health = Health(role, READY_WITH[role], settings.stuck_seconds)
        self._health.dependencies.append(Dependency(STORE, self._gauges.read))
        if service:
            self._health.worker, self._metrics = service.worker, service.worker.metrics.registry
            self._gauges.on_source.append(service.worker.metrics.expect)
        else:
            self._metrics = CollectorRegistry()
            ProcessCollector(registry=self._metrics)
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._metrics.register(self._gauges)
        self._metrics.register(self._health)
        self._app = http_app(self._metrics, self._health)
        self.http = HttpServer(self._app, listener, settings.gateway_wait_seconds + 2)
        self._jobs: list[Callable[[], Job]] = []
        if service:
            from earlybell.streams.runtime.self_reports import SelfReporter

            name = f"{socket.gethostname()}:{self._port}"
            self.add_job(SelfReporter(service.worker, database, name).keep_reporting)

    def watch_broker(self, workspace: Workspace) -> None:
        if self._settings.kafka:
            from earlybell.log.leaders import Leaders
            from earlybell.log.topics import Topics

            assert isinstance(workspace.log, Topics)
            leaders = Leaders(workspace.log)
            self._health.dependencies.append(Dependency(BROKER, leaders.check))

    def add_gateway(self, workspace: Workspace) -> None:
        from earlybell.web.gateway import mount_gateway
        from earlybell.web.gateway.metrics import GatewayMetrics

        metrics = GatewayMetrics(self._metrics)
        self._gauges.on_source.append(metrics.expect)
        self.http.jobs += mount_gateway(self._app, workspace, metrics)
        sys.setswitchinterval(0.0005)  # Each write passes between threads many times.

    def add_site(self, simulated: bool = False) -> None:
        """The pages, the API and delivery. It comes last, since it answers for every other path."""
        from earlybell.intake.uploads.runner import Runner
        from earlybell.outreach.dispatch import couriers_of, keep_delivering
        from earlybell.store.state.checkpoints import Checkpoints
        from earlybell.web.context import Site
        from earlybell.web.site import site_app

        settings, database, service = self._settings, self._database, self._service
        site = Site(
            settings,
            database,
            Checkpoints(database),
            (lambda: service.worker.rules.blend) if service else _following_champion(database),
            simulated=simulated,
        )
        with database.writing() as connection:  # For the links that `accounts invite` prints.
            write_meta(connection, "site address", self.address)
        self._app.mount("/", site_app(site))
        self.http.jobs += site.census.keep_renewing, site.directory.keep_renewing
        self.http.jobs += site.course_checks.keep_renewing, site.latest_runs.keep_renewing
        self.http.jobs.append(Runner(settings, database).keep_running)
        self.http.on_stop = site.stopping.set
        for courier in couriers_of(database, settings, self.address):
            self.add_job(partial(keep_delivering, courier))
        # A page gives up the interpreter at each row that it reads, and waits so long for it again.
        sys.setswitchinterval(0.0002)

    def add_retention(self, workspace: Workspace) -> None:
        from earlybell.privacy.retention import keep_to_retention

        self.add_job(partial(keep_to_retention, workspace, self._settings.retention_days))

    def add_connectors(self, workspace: Workspace) -> None:
        from earlybell.intake.connectors.schedule import keep_syncing

        self.add_job(partial(keep_syncing, workspace))

    def add_everything(self, workspace: Workspace, simulated: bool = False) -> None:
        self.watch_broker(workspace)
        self.add_retention(workspace)
        self.add_connectors(workspace)
        self.add_gateway(workspace)
        self.add_site(simulated)

    def add_job(self, job: Callable[[], Job]) -> None:
        self._jobs.append(job)

    def offer_first_account(self) -> None:
        """Until there is an administrator, each start prints a new link that makes one."""
        with self._database.writing() as connection:
            revoke_all(connection, "", Kind.SETUP)
            if administrators(connection):
                return
            if self._settings.log_format == "json":  # Such logs are collected, and read by many.
                logger.warning("No administrator yet. Run `earlybell accounts add LOGIN --admin`.")
                return
            key = issue(connection, Kind.SETUP, "", time.time(), LINK_DAYS * DAY_SECONDS)
        say(f"To make the first account, open this one-time link:\n{self.link(key)}")

    def link(self, key: str) -> str:
        return f"{self.address}/welcome?key={key}"

    def run(self) -> None:
        """Returns on SIGINT or SIGTERM, once requests are answered and state is saved."""
        local = local_address(self._settings.host, self._port)
        logger.info("earlybell %s is at %s. Ctrl-C stops.", self._role, local)
        jobs = [self.http.run_aside(), *(job() for job in self._jobs)]
        with self._health.watching():
            asyncio.run(self._service.run(*jobs) if self._service else first_to_end(*jobs))
        logger.info("Stopped.")


def _following_champion(database: Database) -> Callable[[], "Blend"]:
    from earlybell.store.models import Registry
    from earlybell.streams.runtime.champion import load_serving

    registry = Registry(database)
    load = lru_cache(1)(lambda champion: load_serving(registry))
    load(registry.champion())  # Now, so that no tutor waits for it.
    return lambda: load(registry.champion())
