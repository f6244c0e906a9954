"""notify: see, try and run the delivery of alerts."""

from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import Data, Format, Formatted, settings_from
from earlybell.cli.output import printable, say, show
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.outreach.destination import Destination
    from earlybell.settings import Settings

app = typer.Typer(rich_markup_mode=None)
_NONE = "No destination is configured, so nothing is sent. Set smtp_host, webhooks or chats."


@app.callback(invoke_without_command=True)
def notify(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List where alerts are sent, and how many wait."""
    context.obj = data
    if context.invoked_subcommand:
        return
    from earlybell.days import Days
    from earlybell.store.cases.deliveries import delivery_status
    from earlybell.store.engine.database import Database

    settings = settings_from(data=data)
    with Database(settings.store, create=False).reading() as connection:
        rows = delivery_status(connection, settings.destinations())
    for row in rows:
        if row["last_sent"]:
            row["last_sent"] = Days(settings.timezone).moment(int(row["last_sent"])).isoformat()
    show(rows, ("destination", "waiting", "last_sent", "problem"), form, if_empty=_NONE)


@app.command()
def test(
    destination: Annotated[
        str | None, typer.Argument(help="email, webhook:NAME or chat:NAME.  [default: each]")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="For e-mail.  [default: mail_from]")
    ] = None,
    data: Data = None,
) -> None:
    """Send a test message, which is about no student."""
    from earlybell.outreach.dispatch import send_test

    settings = settings_from(data=data)
    chosen = [each for each in _destinations(settings) if destination in (None, each.name)]
    if not chosen:
        known = ", ".join(settings.destinations())
        raise EarlybellError(f"There is no destination {destination}. Configured: {known}.")
    failures = []
    for each in chosen:
        if problem := send_test(each, to or settings.mail_from or ""):
            failures.append(printable(problem))
        else:
            print(f"{each.name}: sent")
    if failures:
        raise EarlybellError(" ".join(failures))


@app.command()
def send(context: typer.Context, data: Data = None) -> None:
    """Send what is due, once. For sites that use `ingest` and run no server."""
    from concurrent.futures import ThreadPoolExecutor

    from earlybell.outreach.dispatch import couriers_of
    from earlybell.store.cases.deliveries import delivery_status
    from earlybell.store.engine.database import Database

    settings = settings_from(data=data or context.obj)
    database = Database(settings.store, create=False)
    couriers = couriers_of(database, settings, settings.address(settings.host, settings.port))
    if not couriers:
        raise EarlybellError(_NONE)
    with ThreadPoolExecutor(len(couriers)) as threads:
        say(f"Messages sent: {sum(threads.map(lambda each: each.deliver(), couriers)):,}.")
    with database.reading() as connection:
        states = delivery_status(connection, settings.destinations())
    if failing := [each["destination"] for each in states if each["problem"] and each["waiting"]]:
        raise EarlybellError(f"Alerts still wait for {', '.join(failing)}. See `earlybell notify`.")


def _destinations(settings: "Settings") -> list["Destination"]:
    from earlybell.outreach.dispatch import destinations_of

    if not settings.destinations():
        raise EarlybellError(_NONE)
    return destinations_of(settings, settings.address(settings.host, settings.port))
