"""The HTTP gateway, where platforms post their events."""

from collections.abc import Coroutine
from typing import Any

from fastapi import FastAPI

from earlybell.errors import EarlybellError
from earlybell.intake.drops import watch_drops
from earlybell.web.gateway.routes import Gateway
from earlybell.workspace import Workspace


def mount_gateway(app: FastAPI, workspace: Workspace) -> list[Coroutine[Any, Any, None]]:
    """Add the gateway's routes. Returns the jobs to run beside them, which never end."""
    folder = workspace.settings.drop_folder
    if folder and not folder.is_dir():
        raise EarlybellError(f"The drop_folder {folder} is not a folder.")
    gateway = Gateway(workspace)
    app.router.routes[:0] = gateway.routes()  # First, since they take nearly every request.
    return [gateway.writer.keep_counts(), *([watch_drops(workspace, folder)] if folder else [])]
