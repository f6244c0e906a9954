"""report: a course's page as one file, straight from a teacher's exports."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.file_options import Reading, reads_files
from earlybell.cli.files import Files, summary
from earlybell.cli.options import check_page_path, settings_from
from earlybell.cli.output import printable, progress, say
from earlybell.errors import EarlybellError
from earlybell.units import compared

if TYPE_CHECKING:
    from earlybell.store.engine.database import Database

_SHOWN = 5


@reads_files
def report(
    reading: Reading,
    paths: Files,
    course: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Only this course; or the course of files that name none."),
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="Only this group.")] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write.")] = Path(
        "report.html"
    ),
) -> None:
    """Write a course's page as one HTML file, from a log and a gradebook. Nothing else is kept."""
    from earlybell.intake.files import ingest_paths
    from earlybell.store.intake.rejections import kept_aside
    from earlybell.web.report import Sources, course_report
    from earlybell.workspace import Workspace

    check_page_path("--out", out)
    with TemporaryDirectory(prefix="earlybell-report-") as folder:
        settings = settings_from(data=folder).embedded()
        options = reading.options(settings, (course,) if course else ())
        with Workspace(settings) as workspace:
            receipt = ingest_paths(workspace, paths, options)
            receipt.fail_if_unread()
            with progress("Scoring") as advance:
                workspace.process_journal(advance)
            with workspace.database.reading() as connection:
                rejected = kept_aside(connection)
            for kept in rejected[:_SHOWN]:
                say(printable(f"Left out {kept.place}: {kept.reason}"))
            for note in receipt.notes:
                say(printable(note))
            name = _only(workspace.checkpoints.course_names())
            own_group = None if group is None else _group(workspace.database, name, group)
            sources = Sources([path.name for path in paths], receipt, rejected)
            grace = settings.grace_minutes * 60
            page = course_report(
                workspace.database, workspace.days, name, time.time(), grace, sources, own_group
            )
    out.touch(mode=0o600)
    out.write_text(page, "utf-8")
    receipt.rejected = len(rejected)
    say(f"{summary(receipt, f'{receipt.events:,} events read')}. The file names students.")
    print(out)


def _group(database: "Database", course: str, name: str) -> str:
    from earlybell.store.people.scope import OPERATOR
    from earlybell.store.people.unit_filters import unit_choices

    with database.reading() as connection:
        groups = unit_choices(connection, OPERATOR, course).get("group", [])
    if found := [each for each in groups if compared(each) == compared(name)]:
        return found[0]
    hint = f"They have {', '.join(groups[:_SHOWN])}." if groups else "Add a list of participants."
    raise EarlybellError(printable(f"The files have no group {name}. {hint}"))


def _only(courses: list[str]) -> str:
    if not courses:
        raise EarlybellError("Nothing in the files could be used.")
    if len(courses) > 1:
        some = ", ".join(courses[:_SHOWN]) + (", ..." if courses[_SHOWN:] else "")
        raise EarlybellError(printable(f"The files hold several courses: {some}. Add --course."))
    return courses[0]
