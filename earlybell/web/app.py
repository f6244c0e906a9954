"""The HTTP app, and the server that runs it beside the agents."""

import asyncio
import socket
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from earlybell.errors import EarlybellError


def http_app(metrics: CollectorRegistry) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/metrics")
    async def scrape() -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Takes a turn on the agents' event loop, so it fails if they hang."""
        loop = getattr(app.state, "agents_loop", asyncio.get_running_loop())
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop))
        return {"status": "ok"}

    return app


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


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI, on_stop: Callable[[], None] = lambda: None) -> None:
        super().__init__(
            uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=5)
        )
        self._on_stop = on_stop

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_stop()  # Live streams never end of themselves, and uvicorn waits for them.
        await super().shutdown(sockets)


async def serve_http(app: FastAPI, listener: socket.socket) -> None:
    """Returns on SIGINT or SIGTERM."""
    await _Server(app).serve([listener])


async def serve_http_aside(
    app: FastAPI,
    listener: socket.socket,
    jobs: list[Coroutine[Any, Any, None]],
    on_stop: Callable[[], None],
) -> None:
    """The same, on a loop of its own with these jobs: no request waits for the agents' turn."""
    server, app.state.agents_loop = _Server(app, on_stop), asyncio.get_running_loop()

    async def serve() -> None:
        tasks = map(asyncio.create_task, [server.serve([listener]), *jobs])
        ended, _ = await asyncio.wait(list(tasks), return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()

    # A page gives up the interpreter at each row that it reads, and waits this long to get it back.
    sys.setswitchinterval(0.0002)
    with server.capture_signals(), ThreadPoolExecutor(1, "http") as thread:
        try:
            await asyncio.wrap_future(thread.submit(asyncio.run, serve()))
        finally:
            server.should_exit = True
