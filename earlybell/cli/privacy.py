"""export-student, forget and retention."""

import json
import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import Data, Kafka, settings_from
from earlybell.cli.output import printable, say
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.store.engine.database import Database

Student = Annotated[str, typer.Argument(metavar="STUDENT", help="Any one of their ids.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do it without asking.")]
KEEP_ERASURES = "So that no restore brings {} back, run `earlybell backup --erasures-only FILE`."


def export_student(student: Student, data: Data = None) -> None:
    """Print all that is held on a person, as JSON."""
    from earlybell.privacy.export import export_person
    from earlybell.store.engine.database import Database
    from earlybell.store.people.other_ids import listed_id
    from earlybell.store.people.viewings import record_viewing

    database = Database(settings_from(data=data).store, create=False)
    held = export_person(database, student)
    if list(held) == ["ids"]:
        raise EarlybellError(printable(f"Nothing is held on {student}."))
    with database.writing() as connection:
        # Under their id, not the address that was typed.
        listed = listed_id(
            connection,
            student if "@" not in student or "people" not in held else held["people"][0]["student"],
        )
        record_viewing(connection, time.time(), "the operator", "export-student", None, [listed])
    print(json.dumps(held, indent=1))
    if teams := {step["detail"] for step in held.get("steps", ()) if step["action"] == "team note"}:
        say(printable(f"Some notes are kept to {', '.join(sorted(teams))}. Ask before sharing."))
    _warn_of_unreadable(database, "what it holds on them may be missing here")


def forget(student: Student, yes: Yes = False, data: Data = None, kafka: Kafka = None) -> None:
    """Erase a person for good, under every id. Their later events are dropped."""
    from earlybell.privacy.erasure import forget_person
    from earlybell.privacy.export import export_person
    from earlybell.privacy.person import find_person
    from earlybell.store.engine.database import Database
    from earlybell.store.state.identities import read_forgotten
    from earlybell.workspace import Workspace

    settings = settings_from(data=data, kafka=kafka)
    Database(settings.store, create=False).close()
    if not student.strip():
        raise EarlybellError("Give the student's id.")
    with Workspace(settings) as workspace:
        workspace.process_journal()  # It may hold another id of theirs.
        with workspace.database.reading() as connection:
            person = find_person(connection, student)
            is_under_way = student in read_forgotten(connection)
        courses = person.courses(workspace.checkpoints)
        if not (
            courses or is_under_way or export_person(workspace.database, student).keys() - {"ids"}
        ):
            raise EarlybellError(printable(f"Nothing is held on {student}. Check the spelling."))
        say(printable(f"Ids: {', '.join(sorted(person.ids))}"))
        say(printable(f"Courses: {', '.join(courses) or 'none'}"))
        _warn_of_unreadable(workspace.database, "they may be on it too")
        confirm_loss(yes, "Erase this person for good?")
        damaged = forget_person(workspace, person)
    say(KEEP_ERASURES.format("them"))
    if settings.kafka:
        say("Their events and alerts stay in Kafka's topics until its own retention ends.")
    if damaged:
        raise EarlybellError(
            printable(
                f"They are forgotten, but for the damaged state of {', '.join(damaged)}, which may "
                "still hold them. `earlybell courses resume` finishes the erasure."
            )
        )
    print(f"Forgotten. Ids: {len(person.ids)}, courses: {len(courses)}.")


def retention(yes: Yes = False, data: Data = None, kafka: Kafka = None) -> None:
    """List the courses past retention_days, and clear them. `serve` does this by itself."""
    from earlybell.privacy.retention import apply_retention, expired_courses
    from earlybell.workspace import Workspace

    settings = settings_from(data=data, kafka=kafka)
    if not settings.retention_days:
        raise EarlybellError("retention_days is not set, so everything is kept.")
    with Workspace(settings) as workspace:
        workspace.process_journal()
        if names := expired_courses(workspace, settings.retention_days, time.time()):
            say("\n".join(["Past their retention:", *map(printable, names)]))
            confirm_loss(yes, "Clear these courses for good?")
        cleared = apply_retention(workspace, settings.retention_days, time.time())
    print(f"Courses cleared: {len(cleared):,}.")


def _warn_of_unreadable(database: "Database", consequence: str) -> None:
    from earlybell.upkeep.mending import courses_with_unreadable_ids

    for name in courses_with_unreadable_ids(database):
        say(printable(f"Course {name} is damaged, so {consequence}. See `earlybell status`."))


def confirm_loss(yes: bool, question: str) -> None:
    if not yes and not sys.stdin.isatty():
        raise EarlybellError("Nothing was erased. Add --yes to go ahead.")
    if not yes:
        typer.confirm(question, abort=True, err=True)
