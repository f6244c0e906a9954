"""The commands that run the system and look after its people."""

import typer

from earlybell.cli import accounts, lti, notify, privacy, report, run, teams


def register(app: typer.Typer) -> None:
    for command in run.demo, run.serve, run.worker, run.gateway, run.site, report.report:
        app.command()(command)
    app.add_typer(accounts.app, name="accounts")
    app.add_typer(teams.app, name="teams")
    app.add_typer(lti.app, name="lti")
    app.add_typer(notify.app, name="notify")
    for duty in privacy.export_student, privacy.forget, privacy.retention:
        app.command()(duty)
