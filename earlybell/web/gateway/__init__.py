"""The HTTP gateway, where platforms post their events."""

from collections.abc import Callable
from functools import partial

from fastapi import FastAPI

from earlybell.errors import EarlybellError
from earlybell.intake.drops import watch_drops
from earlybell.web.app import Job
from earlybell.web.gateway.metrics import GatewayMetrics
from earlybell.web.gateway.routes import Gateway
from earlybell.workspace import Workspace


def mount_gateway(
    app: FastAPI, workspace: Workspace, metrics: GatewayMetrics
) -> list[Callable[[], Job]]:
    """Add the gateway's routes. Returns the jobs to run beside them, which never end."""
    folder = workspace.settings.drop_folder
    if folder and not folder.is_dir():
        raise EarlybellError(f"The drop_folder {folder} is not a folder.")
    gateway = Gateway(workspace, metrics)
    app.router.routes[:0] = gateway.routes()  # First, since they take nearly every request.
    return [
        gateway.writer.keep_counts,
        *([partial(watch_drops, workspace, folder)] if folder else []),
    ]
