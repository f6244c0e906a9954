"""The commands by which events come in."""

import typer

from earlybell.cli import files, rejected


def register(app: typer.Typer) -> None:
    app.command()(files.ingest)
    app.command()(files.convert)
    app.add_typer(rejected.app, name="rejected")
