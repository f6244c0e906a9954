"""The HTTP app that every process has, and the server that runs it."""

import asyncio
import math
import signal
import socket
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from earlybell.errors import EarlybellError
from earlybell.web.health import Health, Verdict

Job = Coroutine[Any, Any, None]


def http_app(metrics: CollectorRegistry, health: Health) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/metrics")
    async def scrape() -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def is_alive() -> Response:
        return _answer(health.liveness())

    @app.get("/ready")
    async def is_ready() -> Response:
        return _answer(health.readiness())

    return app


def _answer(verdict: Verdict) -> Response:
    status = "failing" if not verdict.passed else "degraded" if verdict.problems else "ok"
    body = {"status": status, "problems": verdict.problems}
    return JSONResponse(body, 200 if verdict.passed else 503)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise EarlybellError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try --port."
        ) from None
    # asyncio leaves this off here, and each reply on a kept connection would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class HttpServer(uvicorn.Server):
    """Has a thread and an event loop of its own, so that no request waits for the agents' turn."""

    def __init__(self, app: FastAPI, listener: socket.socket, seconds_to_finish: float) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,  # Addresses hold ids and tokens.
                lifespan="off",
                timeout_graceful_shutdown=math.ceil(seconds_to_finish),
            )
        )
        self._listener = listener
        self.jobs: list[Callable[[], Job]] = []  # To run on its loop. They never end.
        self.on_stop: Callable[[], None] = lambda: None

    async def run_aside(self) -> None:
        """Returns on SIGINT or SIGTERM, once the requests in flight are answered."""
        for stop in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop, self.handle_exit)
        serving = first_to_end(self.serve([self._listener]), *(job() for job in self.jobs))
        with ThreadPoolExecutor(1, "http") as thread:
            try:
                await asyncio.wrap_future(thread.submit(asyncio.run, serving))
            finally:
                self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.on_stop()  # Live streams never end of themselves, and uvicorn waits for them.
        await super().shutdown(sockets)


async def first_to_end(*jobs: Job) -> None:
    """For `asyncio.run`, which cancels the others."""
    tasks = list(map(asyncio.create_task, jobs))
    ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in ended:
        task.result()
