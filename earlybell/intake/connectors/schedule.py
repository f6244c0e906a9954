"""Syncs each connector when it is due or is asked to, in whichever process gets there first."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from earlybell.background import run_until_stopped
from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.intake.connectors.syncing import sync_connector
from earlybell.producers.connectors.http import Stopped
from earlybell.store.intake.connectors import Connector, all_connectors, change_connector
from earlybell.workspace import Workspace

POLL_SECONDS = 2.0
RETRY_MINUTES = 10

logger = logging.getLogger(__name__)


async def keep_syncing(workspace: Workspace) -> None:
    stop = threading.Event()
    while True:
        with suppress(StoreUnavailable):  # /ready tells of it.
            await run_until_stopped(partial(sync_due, workspace, stop), stop)
        await asyncio.sleep(POLL_SECONDS)


def sync_due(
    workspace: Workspace, stop: threading.Event, clock: Callable[[], float] = time.time
) -> None:
    def is_due(connector: Connector) -> bool:
        return (due := next_sync(connector)) is not None and due <= clock()

    with workspace.database.reading() as connection:
        names = [each.name for each in all_connectors(connection) if is_due(each)]
    for name in names:
        try:
            report = sync_connector(workspace, name, stop=stop, clock=clock, only_if=is_due)
        except Stopped:
            return
        except EarlybellError as error:
            logger.error("The sync of %s stopped. %s", name, error)
        except Exception as error:  # A fault in a connector must not stop the agents.
            logger.exception("The sync of %s failed.", name)
            problem = f"earlybell failed with {type(error).__name__}. Its log says where."
            with suppress(EarlybellError), workspace.database.writing() as connection:
                change_connector(connection, name, ended=clock(), problem=problem)
        else:
            if report and (report.read or report.failed):
                read, failed = report.read, len(report.failed)
                logger.info("Synced %s: %d courses were read, and %d failed.", name, read, failed)


def next_sync(connector: Connector) -> float | None:
    """None if it waits to be asked. An unfinished sync is taken up as soon as its lock is free."""
    if connector.requested or connector.is_syncing:
        return 0.0
    if not (minutes := connector.every_minutes):
        return None
    if connector.ended is None:
        return 0.0
    return connector.ended + 60 * (min(minutes, RETRY_MINUTES) if connector.problem else minutes)
