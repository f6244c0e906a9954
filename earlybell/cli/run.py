"""serve, worker and demo: the commands that keep running."""

import signal
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from earlybell.cli.options import Data, Kafka, Port, settings_from
from earlybell.cli.output import say

if TYPE_CHECKING:
    from earlybell.workspace import Workspace

AdoptLog = Annotated[
    bool,
    typer.Option("--adopt-log", help="Forget the stored offsets and read this log from its start."),
]


def serve(
    port: Port = None, data: Data = None, kafka: Kafka = None, adopt_log: AdoptLog = False
) -> None:
    """Run everything in one process: the agents, the clock, retraining and /metrics."""
    from earlybell.workspace import Workspace

    with Workspace(settings_from(port=port, data=data, kafka=kafka), adopt_log) as workspace:
        _run(workspace)


def worker(
    port: Port = None, data: Data = None, kafka: Kafka = None, adopt_log: AdoptLog = False
) -> None:
    """Run the agents, with /metrics. On Kafka, several workers share the partitions."""
    serve(port, data, kafka, adopt_log)


def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="End with a summary.")] = False,
    port: Port = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the demo's data here.")
    ] = None,
) -> None:
    """Run a simulated campus through the whole system."""
    from earlybell.cli.demo import Demo
    from earlybell.workspace import Workspace

    with ExitStack() as stack:
        folder = data or Path(stack.enter_context(TemporaryDirectory(prefix="earlybell-demo-")))
        # Never the configured Kafka: simulated students must not reach a real system.
        settings = settings_from(port=port, data=folder).model_copy(update={"kafka": None})
        campus = Demo(stack.enter_context(Workspace(settings)))
        campus.catch_up()
        campus.summarise()
        if not then_exit:
            _run(campus.workspace, campus.keep_moving)


def _run(
    workspace: "Workspace", beside: Callable[[], Coroutine[Any, Any, None]] | None = None
) -> None:
    import asyncio

    from earlybell.web.app import http_app, listen, serve_http
    from earlybell.web.gateway import mount_gateway

    settings, service = workspace.settings, workspace.service()
    listener = listen(settings.host, settings.port)
    app = http_app(service.worker.metrics.registry)
    say(f"Metrics are at http://{settings.host}:{listener.getsockname()[1]}/metrics. Ctrl-C stops.")
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, lambda *_: None)  # uvicorn raises the signal again once it has stopped.

    async def run() -> None:
        jobs = mount_gateway(app, workspace) + ([beside()] if beside else [])
        await service.run(serve_http(app, listener), *jobs)

    asyncio.run(run())
