"""export-student, forget and retention."""

import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.options import (
    Data,
    Kafka,
    check_page_path,
    existing_workspace,
    settings_from,
    store_in,
)
from earlybell.cli.output import printable, say
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.store.engine.database import Database

Student = Annotated[str, typer.Argument(metavar="STUDENT", help="Any one of their ids.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do it without asking.")]
KEEP_ERASURES = "So that no restore brings {} back, run `earlybell backup --erasures-only FILE`."


def export_student(
    student: Student,
    page: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write it as a page that the student can read."),
    ] = None,
    data: Data = None,
) -> None:
    """Print all that is held on a person, as JSON."""
    if page:
        check_page_path("--page", page)
    from earlybell.privacy.requests import export_on_record

    database = store_in(data)
    held = export_on_record(database, student, "the operator")
    if page:
        from earlybell.days import Days
        from earlybell.web.reports.student import student_file

        page.touch(mode=0o600)
        page.write_text(student_file(held, Days(database.timezone()), time.time()), "utf-8")
    print(json.dumps(held, indent=1))
    if teams := {step["detail"] for step in held.get("steps", ()) if step["action"] == "team note"}:
        say(printable(f"Some notes are kept to {', '.join(sorted(teams))}. Ask before sharing."))
    _warn_of_unreadable(database, "what it holds on them may be missing here")


def forget(student: Student, yes: Yes = False, data: Data = None, kafka: Kafka = None) -> None:
    """Erase a person for good, under every id. Their later events are ignored."""
    from earlybell.privacy.erasure import forget_person
    from earlybell.privacy.requests import STAYS_IN_KAFKA, plan_erasure, unfinished_in

    settings = settings_from(data=data, kafka=kafka)
    with existing_workspace(settings) as workspace:
        person, courses = plan_erasure(workspace, student)
        say(printable(f"Ids: {', '.join(sorted(person.ids))}"))
        say(printable(f"Courses: {', '.join(courses) or 'none'}"))
        _warn_of_unreadable(workspace.database, "they may be on it too")
        confirm_loss(yes, "Erase this person for good?")
        damaged = forget_person(workspace, person)
    say(KEEP_ERASURES.format("them"))
    if settings.kafka:
        say(STAYS_IN_KAFKA)
    if damaged:
        raise EarlybellError(printable(unfinished_in(damaged)))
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
