"""The HTTP app, and the server that runs it beside the agents."""

import socket
from collections.abc import Callable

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
        """Answered on the agents' event loop, so it fails if they hang."""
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
    on_stop: Callable[[], None]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.on_stop()  # Live streams never end of themselves, and uvicorn waits for them.
        await super().shutdown(sockets)


async def serve_http(
    app: FastAPI, listener: socket.socket, on_stop: Callable[[], None] = lambda: None
) -> None:
    """Returns on SIGINT or SIGTERM."""
    server = _Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=5)
    )
    server.on_stop = on_stop
    await server.serve([listener])
