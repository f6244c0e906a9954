"""The commands that run the system and look after its people."""

import typer

from earlybell.cli import run


def register(app: typer.Typer) -> None:
    for command in run.demo, run.serve, run.worker:
        app.command()(command)
