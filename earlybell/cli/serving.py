"""Puts the agents, the gateway, the site and delivery in one process."""

import asyncio
import signal
import time
from collections.abc import Callable

from earlybell.cli.output import say
from earlybell.days import DAY_SECONDS
from earlybell.outreach.courier import Courier
from earlybell.outreach.dispatch import destinations_of, keep_delivering
from earlybell.privacy.retention import keep_to_retention
from earlybell.store.accounts import administrators
from earlybell.store.credentials import LINK_DAYS, Kind, issue, revoke_all
from earlybell.streams.service import Job, Service
from earlybell.web.app import http_app, listen, serve_http, serve_http_aside
from earlybell.web.context import Site
from earlybell.web.gateway import mount_gateway
from earlybell.web.site import site_app
from earlybell.workspace import Workspace


class Server:
    def __init__(self, workspace: Workspace, service: Service) -> None:
        self._workspace, self._service = workspace, service
        settings = workspace.settings
        self._listener = listen(settings.host, settings.port)
        self.port: int = self._listener.getsockname()[1]
        self.address = settings.address(settings.host, self.port)
        self._app = http_app(self._service.worker.metrics.registry)
        for stop in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop, lambda *_: None)  # uvicorn raises it again once it has stopped.

    def greet(self) -> None:
        """Until there is an administrator, each start prints a new link that makes one."""
        say(f"earlybell is at {self.address}. Ctrl-C stops.")
        with self._workspace.database.writing() as connection:
            revoke_all(connection, "", Kind.SETUP)
            if administrators(connection):
                return
            key = issue(connection, Kind.SETUP, "", time.time(), LINK_DAYS * DAY_SECONDS)
        say(f"To make the first account, open this one-time link:\n{self.link(key)}")

    def link(self, key: str) -> str:
        return f"{self.address}/welcome?key={key}"

    def run_agents(self) -> None:
        asyncio.run(self._service.run(serve_http(self._app, self._listener)))

    def run_everything(self, simulation: Callable[[], Job] | None = None) -> None:
        workspace, worker = self._workspace, self._service.worker
        settings, database = workspace.settings, workspace.database
        site = Site(
            settings,
            database,
            worker.checkpoints,
            lambda: worker.rules.blend,
            worker.metrics.registry,
            simulated=bool(simulation),
        )
        couriers = [Courier(database, each) for each in destinations_of(settings, self.address)]
        with_http = [*mount_gateway(self._app, workspace), site.vitals.keep_sampling()]
        self._app.mount("/", site_app(site))
        jobs = [
            serve_http_aside(self._app, self._listener, with_http, site.stopping.set),
            *map(keep_delivering, couriers),
        ]
        if settings.retention_days:
            jobs.append(keep_to_retention(workspace, settings.retention_days))
        if simulation:
            jobs.append(simulation())
        asyncio.run(self._service.run(*jobs))
