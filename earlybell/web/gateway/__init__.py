"""The HTTP gateway, where platforms post their events."""

from collections.abc import Coroutine
from typing import Any

from fastapi import FastAPI

from earlybell.workspace import Workspace


def mount_gateway(app: FastAPI, workspace: Workspace) -> list[Coroutine[Any, Any, None]]:
    """Add the gateway's routes. Returns the jobs to run beside them, which never end."""
    return []
