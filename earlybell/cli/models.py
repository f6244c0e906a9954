"""train, and models: list, promote and roll back."""

import itertools
import time
from typing import Annotated

import typer

from earlybell.cli.options import Data, Format, Formatted, settings_from, store_in
from earlybell.cli.output import progress, say, show
from earlybell.errors import EarlybellError

app = typer.Typer(rich_markup_mode=None)


def train(data: Data = None) -> None:
    """Train on the finished courses in the store. The new model serves if it proves better."""
    from earlybell.store.models import LEASE_SECONDS, Registry

    database = store_in(data)
    from earlybell.models.training import TRAINING_STEPS
    from earlybell.training.challenge import challenge

    training = Registry(database).begin_training(time.time())
    if training is None:
        raise EarlybellError(
            f"A training is running. One that was killed counts for {LEASE_SECONDS} s more."
        )
    steps = itertools.count(1)
    with progress("Training") as advance:
        effort = settings_from(data=data).training_effort
        verdict = challenge(
            database, training, effort, on_step=lambda: advance(next(steps) / TRAINING_STEPS)
        )
    print(verdict.message)
    if verdict.result == "promoted":
        _rescore(data)


@app.callback(invoke_without_command=True)
def models(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List the models, and say how the last training ended."""
    if context.invoked_subcommand:
        context.obj = data
        return
    from earlybell.days import Days
    from earlybell.models.card import STARTER_FILE, read_card
    from earlybell.store.models import Registry

    database = store_in(data)
    registry, days = Registry(database), Days(database.timezone())
    starter = read_card(STARTER_FILE.read_bytes()).version
    serving = registry.champion() or starter
    listed: dict[str, tuple[str | None, str]] = {
        starter: (None, "Shipped with earlybell; it has not seen this institution.")
    }
    for version in registry.versions():
        listed.setdefault(
            version.version, (days.moment(int(version.created)).isoformat(), version.note)
        )
    rows = [
        {"version": version, "serving": version == serving, "created": created, "note": note}
        for version, (created, note) in listed.items()
    ]
    show(rows, list(rows[0]), form)
    for last in registry.trainings(most=1):
        state = last.result or ("running" if last.lease_ends > time.time() else "failed")
        why = last.message or ("Its process was killed." if state == "failed" else "")
        say(f"Last training, begun {days.moment(last.started):%Y-%m-%d %H:%M}: {state}. {why}")


@app.command()
def promote(
    context: typer.Context,
    version: Annotated[str, typer.Argument(help="From `earlybell models`.")],
    data: Data = None,
) -> None:
    """Put a stored model into use."""
    from earlybell.models.blend import load_blend
    from earlybell.models.card import STARTER_FILE, read_card
    from earlybell.store.models import Registry

    registry, starter = Registry(store_in(data or context.obj)), STARTER_FILE.read_bytes()
    if version == read_card(starter).version:
        registry.add(version, starter, "Shipped with an earlier earlybell.", time.time())
    load_blend(registry.stored(version))  # A damaged model is refused here, not by each worker.
    registry.promote(version, time.time())
    print(f"Model {version} now serves.")
    _rescore(data or context.obj)


@app.command()
def rollback(context: typer.Context, data: Data = None) -> None:
    """Go back to the model that served before this one."""
    from earlybell.store.models import Registry

    version = Registry(store_in(data or context.obj)).roll_back()
    print(f"{f'Model {version}' if version else 'The starter model'} now serves.")
    _rescore(data or context.obj)


def _rescore(data: Data) -> None:
    """Workers take up a new model by themselves. With no broker and none running, do it here."""
    from earlybell.store.state.checkpoints import Checkpoints
    from earlybell.workspace import Workspace

    database = store_in(data)
    if Checkpoints(database).follows_journal():
        own = {"kafka": None, "timezone": database.timezone()}
        with Workspace(settings_from(data=data).model_copy(update=own)) as workspace:
            workspace.rescore()
