"""The commands that keep running."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import Data, Kafka, Port, settings_from
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.cli.serving import Server
    from earlybell.settings import Settings

logger = logging.getLogger(__name__)
AdoptLog = Annotated[
    bool,
    typer.Option(
        "--adopt-log", help="Forget the stored offsets and read the event log from its start."
    ),
]


def serve(
    port: Port = None, data: Data = None, kafka: Kafka = None, adopt_log: AdoptLog = False
) -> None:
    """Run everything in one process: the gateway, the worker, delivery and the tutors' pages."""
    with _process(port=port, data=data, kafka=kafka) as (settings, run):
        from earlybell.cli.serving import Server
        from earlybell.workspace import Workspace

        with Workspace(settings, adopt_log) as workspace:
            server = Server("serve", settings, workspace.database, workspace.service())
            server.add_everything(workspace)
            server.offer_first_account()
            run(server)


def worker(
    port: Port = None, data: Data = None, kafka: Kafka = None, adopt_log: AdoptLog = False
) -> None:
    """Run scoring, training, retention and syncs. On Kafka, workers share the partitions."""
    with _process(port=port, data=data, kafka=kafka) as (settings, run):
        from earlybell.cli.serving import Server
        from earlybell.workspace import Workspace

        with Workspace(settings, adopt_log) as workspace:
            server = Server("worker", settings, workspace.database, workspace.service())
            server.watch_broker(workspace)
            server.add_retention(workspace)
            server.add_connectors(workspace)
            run(server)


def gateway(port: Port = None, data: Data = None, kafka: Kafka = None) -> None:
    """Run the gateway alone. `serve` or `worker` processes what it takes."""
    with _process(port=port, data=data, kafka=kafka) as (settings, run):
        from earlybell.cli.serving import Server
        from earlybell.workspace import Workspace

        with Workspace(settings) as workspace:
            server = Server("gateway", settings, workspace.database)
            server.watch_broker(workspace)
            server.add_gateway(workspace)
            run(server)


def site(port: Port = None, data: Data = None) -> None:
    """Run the tutors' pages, the API and delivery alone."""
    with _process(port=port, data=data) as (settings, run):
        from earlybell.cli.serving import Server
        from earlybell.store.engine.database import Database

        with closing(Database(settings.store)) as database:
            database.pin_timezone(settings.timezone)
            server = Server("site", settings, database)
            server.add_site()
            server.offer_first_account()
            run(server)


@contextmanager
def _process(**flags: object) -> Iterator[tuple["Settings", Callable[["Server"], None]]]:
    """Sets up the logs. Yields what runs a server, unless SIGTERM came while it was made."""
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    from earlybell import logging_setup

    def run(server: "Server") -> None:
        signal.signal(signal.SIGTERM, server.http.handle_exit)
        if not stopped.is_set():
            server.run()

    settings = settings_from(**flags)
    logging_setup.configure(settings.log_format)
    try:
        yield settings, run
    except (EarlybellError, OSError) as error:
        if settings.log_format == "text":
            raise
        logger.critical("%s", error)
        raise typer.Exit(1) from None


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
