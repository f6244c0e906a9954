"""courses: take up one that was set aside, or undo a join."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import (
    Data,
    Format,
    Formatted,
    Kafka,
    existing_workspace,
    settings_from,
    store_in,
)
from earlybell.cli.output import printable, say, show
from earlybell.cli.privacy import Yes, confirm_loss
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.store.engine.database import Database

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def courses(context: typer.Context, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List the courses with their other ids; resume one that is set aside; undo a join."""
    context.obj = data
    if context.invoked_subcommand:
        return
    from earlybell.store.state.checkpoints import Checkpoints
    from earlybell.store.state.set_aside import held_counts

    database = store_in(data)
    checkpoints = Checkpoints(database)
    identities, set_aside = checkpoints.identities, checkpoints.set_aside_courses()
    other_ids: dict[str, list[str]] = {}
    for id_ in sorted(identities.other_ids("course")):
        other_ids.setdefault(identities.name_of("course", id_), []).append(id_)
    with database.reading() as connection:
        held = held_counts(connection)
    rows = (
        {
            "course": name,
            "other_ids": other_ids.get(name, []),
            "held_events": held.get(name, 0),
            "set_aside": set_aside[name].reason if name in set_aside else None,
        }
        for name in sorted({*checkpoints.course_names(), *set_aside, *other_ids})
    )
    fields = "course", "other_ids", "held_events", "set_aside"
    show(rows, fields, form, if_empty="No courses yet. `earlybell ingest` reads files of events.")


@app.command("resume")
def resume_command(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[COURSE]...", help="[default: all set aside]")
    ] = None,
    backup: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Repair damage from this backup's copy.")
    ] = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Delete its stored events. Cases and held events stay.")
    ] = False,
    yes: Yes = False,
    data: Data = None,
    kafka: Kafka = None,
) -> None:
    """Resume a course that was set aside, and apply the events that were held for it."""
    from earlybell.store.state.damage import damaged_blobs
    from earlybell.upkeep.mending import cost_of_starting_afresh
    from earlybell.upkeep.resuming import resume

    if afresh and (backup or not names):
        raise EarlybellError("--afresh needs the course's id, and does not go with --backup.")
    settings, failures = settings_from(data=data or context.obj, kafka=kafka), 0
    with existing_workspace(settings) as workspace:
        workspace.process_journal()
        set_aside = workspace.checkpoints.set_aside_courses()
        if unknown := sorted(
            {*(names or ())} - {*set_aside, *workspace.checkpoints.course_names()}
        ):
            raise EarlybellError(
                f"There is no course {unknown[0]}. `earlybell courses` lists them."
            )
        if not (names or set_aside):
            say("No course is set aside.")
        for name in names or set_aside:
            with workspace.database.reading() as connection:
                unstopped = "repaired" if damaged_blobs(connection, name) else "undamaged"
            if afresh and name in set_aside:
                say(printable(cost_of_starting_afresh(workspace.database, name)))
                confirm_loss(yes, "Delete its stored events for good?")
            try:
                resume(workspace, name, partial(_values_in, backup) if backup else None, afresh)
            except EarlybellError as error:
                say(printable(f"Error: {error}"))
                failures += 1
            else:
                state = "resumed" if name in set_aside else unstopped
                print(printable(f"Course {name} is {state}."))
    if failures:
        raise typer.Exit(1)


@app.command("unjoin")
def unjoin_command(
    context: typer.Context,
    id_: Annotated[str, typer.Argument(metavar="ID", help="One of a course's other ids.")],
    data: Data = None,
    kafka: Kafka = None,
) -> None:
    """Undo a wrong join: this id is its own course again, with its events, cases and notes."""
    from earlybell.upkeep.unjoining import unjoin

    settings = settings_from(data=data or context.obj, kafka=kafka)
    with existing_workspace(settings) as workspace:
        workspace.process_journal()
        joined_to, has_moved, changes = unjoin(workspace, id_)
    print(printable(f"{id_} is no longer joined to {joined_to}."))
    for line in changes:
        say(printable(line))
    if not has_moved:
        say(
            printable(
                f"No event of {joined_to} is recorded as {id_}'s, so none has moved. If version "
                f"0.1.0 made the join, the tutors of {joined_to} still see the students of {id_}: "
                'see "Undoing a join" in docs/reference/courses.md.'
            )
        )
    say("Correct the file that joined them, and then ingest both courses' files again.")


def warn_of_set_aside(database: "Database", only: Collection[str] = ()) -> None:
    from earlybell.store.state.checkpoints import Checkpoints

    for name in Checkpoints(database).set_aside_courses():
        if name in only or not only:
            say(
                printable(
                    f"Course {name} is set aside, and its events are held. See `earlybell status`."
                )
            )


def _values_in(backup: Path, course: str) -> Iterator[object]:
    from earlybell.backup.file import Rows, read_parts

    with backup.open("rb") as file:
        for part in read_parts(file, str(backup))[1]:
            for row in part.rows if isinstance(part, Rows) else ():
                yield from row if row[0] == course else ()
