"""backup and restore."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from earlybell.cli.options import Data, Kafka, settings_from, store_in
from earlybell.cli.output import say
from earlybell.errors import EarlybellError

_PIPE = Path("-")


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write, or - for stdout.")],
    erasures_only: Annotated[
        bool, typer.Option("--erasures-only", help="Only what a restore must not undo.")
    ] = False,
    data: Data = None,
) -> None:
    """Write the whole store to one file. It is safe while earlybell runs."""
    from earlybell.backup.saving import back_up

    if file == _PIPE and sys.stdout.isatty():
        raise EarlybellError("A backup is not text. Name a file, or redirect the output.")
    with (
        closing(store_in(data)) as database,
        nullcontext(sys.stdout.buffer) if file == _PIPE else _replacing(file, erasures_only) as out,
    ):
        back_up(database, out, erasures_only)
    if file != _PIPE:
        say(f"Wrote {file} ({file.stat().st_size:,} bytes). It is not encrypted: keep it private.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A backup, or - for stdin.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the data that the store holds.")
    ] = False,
    erasures: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The newest backup or list of erasures that you have."),
    ] = None,
    latest: Annotated[
        bool, typer.Option("--latest", help="For a move: the old store stopped before this backup.")
    ] = False,
    data: Data = None,
    kafka: Kafka = None,
) -> None:
    """Put a backup into the store. Later erasures and revocations still hold."""
    from earlybell.backup import restoring
    from earlybell.backup.unpacking import read_erasures
    from earlybell.days import Days

    settings, later = settings_from(data=data, kafka=kafka), None
    if erasures:
        with erasures.open("rb") as source:
            later = read_erasures(source, str(erasures))
    with _opened(file) as source:
        choices = restoring.Choices(replace, later, latest)
        done = restoring.restore(settings, source, str(file), choices)
    taken = Days(settings.timezone).moment(done.taken)
    print(f"Restored the backup of {taken:%Y-%m-%d %H:%M}. Courses: {done.courses:,}.")
    if latest and not erasures:
        say("No later erasures were applied: anyone forgotten or disabled since is back.")
    if done.forgotten_ids:
        say(f"Ids erased again: {done.forgotten_ids:,}.")
    if done.foreign_erasures:
        say("If the replaced store forgot people whom the backup does not hold, forget them again.")
    if done.unsent is not None:
        say(
            "Alerts dated before now may have been sent, so they appear in the inbox and are not "
            f"sent again. Waiting in the backup: {done.unsent:,}."
        )
    if any(done.unconfirmed):
        people, sources = map(len, done.unconfirmed)
        say(
            f"Access that may have been ended since is off. People: {people:,}. Sources: "
            f"{sources:,}. Check `earlybell accounts` and `earlybell sources`, end what should be "
            "ended, and run `earlybell accounts confirm --all` before you start `serve`."
        )
    if done.left_in_kafka:
        say("Events that were still unread in the old Kafka topic are not in the backup.")


def _opened(file: Path) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if file == _PIPE else file.open("rb")


@contextmanager
def _replacing(file: Path, erasures_only: bool) -> Iterator[BinaryIO]:
    """An earlier backup there stays whole until the new one is on disk."""
    from earlybell.backup.file import read_parts

    if not file.parent.is_dir():
        raise EarlybellError(f"There is no folder {file.parent}.")
    if file.exists():
        with file.open("rb") as earlier:
            try:
                is_alike = read_parts(earlier, str(file))[0].erasures_only == erasures_only
            except EarlybellError:
                is_alike = False
        if not is_alike:
            raise EarlybellError(f"{file} is there, and is no backup of this kind. Name another.")
    descriptor, partial = tempfile.mkstemp(".part", f"{file.name}.", file.parent)  # Mode 600.
    try:
        with os.fdopen(descriptor, "wb") as out:
            yield out
            out.flush()
            os.fsync(descriptor)
        Path(partial).replace(file)
    finally:
        Path(partial).unlink(missing_ok=True)
