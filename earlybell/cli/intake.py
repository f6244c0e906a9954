"""The commands by which events come in."""

import typer

from earlybell.cli import connectors, courses, files, rejected, sources, status


def register(app: typer.Typer) -> None:
    for command in files.ingest, files.convert, status.status:
        app.command()(command)
    app.add_typer(connectors.app, name="connectors")
    app.add_typer(sources.app, name="sources")
    app.add_typer(courses.app, name="courses")
    app.add_typer(rejected.app, name="rejected")
