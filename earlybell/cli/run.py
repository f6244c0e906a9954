"""serve, worker and demo: the commands that keep running."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from earlybell.cli.options import Data, Kafka, Port, settings_from
from earlybell.cli.output import say

AdoptLog = Annotated[
    bool,
    typer.Option("--adopt-log", help="Forget the stored offsets and read this log from its start."),
]


def serve(
    port: Port = None, data: Data = None, kafka: Kafka = None, adopt_log: AdoptLog = False
) -> None:
    """Run everything in one process: the gateway, the agents, delivery and the tutors' pages."""
    from earlybell.cli.serving import Server
    from earlybell.workspace import Workspace

    with Workspace(settings_from(port=port, data=data, kafka=kafka), adopt_log) as workspace:
        server = Server(workspace, workspace.service())
        server.greet()
        server.run_everything()


def worker(
    port: Port = None, data: Data = None, kafka: Kafka = None, adopt_log: AdoptLog = False
) -> None:
    """Run the agents, with /metrics. On Kafka, several workers share the partitions."""
    from earlybell.cli.serving import Server
    from earlybell.workspace import Workspace

    with Workspace(settings_from(port=port, data=data, kafka=kafka), adopt_log) as workspace:
        server = Server(workspace, workspace.service())
        say(f"Metrics are on port {server.port}, at /metrics. Ctrl-C stops.")
        server.run_agents()


def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="End with a summary.")] = False,
    browser: Annotated[bool, typer.Option(help="Open the inbox in a browser.")] = True,
    port: Port = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the demo's data here.")
    ] = None,
) -> None:
    """Run a simulated campus through the whole system, and open its inbox."""
    from earlybell.cli.demo import Demo, demo_settings
    from earlybell.workspace import Workspace

    with ExitStack() as stack:
        folder = data or Path(stack.enter_context(TemporaryDirectory(prefix="earlybell-demo-")))
        settings = demo_settings(settings_from(port=port, data=folder))
        campus = Demo(stack.enter_context(Workspace(settings)))
        campus.catch_up()
        campus.summarise()
        if not then_exit:
            campus.serve(browser)
