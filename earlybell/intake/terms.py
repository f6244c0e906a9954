"""Course dates and the campus's breaks, set in a form as a table of them would set them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import date

from sqlalchemy import Connection

from earlybell.days import Days
from earlybell.errors import DamagedState, FieldError
from earlybell.events import Break, CourseDates
from earlybell.intake.options import read_options
from earlybell.intake.stored import StoredMemory
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.formats.tables.schedule import course_dates, dates_again, replace_breaks
from earlybell.producers.identity.directory import OUTSET, Directory
from earlybell.producers.memory import Topic
from earlybell.producers.publisher import publish
from earlybell.producers.snapshots import Snapshots
from earlybell.store.intake.remembered import recall
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.runs import Run
from earlybell.workspace import Workspace

Span = tuple[date, date | None]


def span_of(start: str, end: str, fields: tuple[str, str] = ("start", "end")) -> Span:
    """From two fields of a form, of which the second may be empty."""
    first, last = _day(fields[0], start), _day(fields[1], end) if end else None
    try:
        CourseDates(id="-", time=OUTSET, course="-", start=first, end=last)
    except ValueError:
        raise FieldError(
            fields[1], "The last day must be on or after the first, and within three years of it."
        ) from None
    return first, last


def campus_breaks(connection: Connection) -> list[Break]:
    return [
        Break(date.fromisoformat(first), date.fromisoformat(last))
        for (_, first), (last, _) in sorted(recall(connection, Topic.BREAKS, "").items())
    ]


def latest_runs(checkpoints: Checkpoints, days: Days, courses: Iterable[str]) -> dict[str, Run]:
    """The dates that they have, wherever those came from. It reads each one's stored state."""
    histories = _histories(checkpoints, days, courses)
    return {history.name: history.runs()[-1] for history in histories}


class Calendar:
    """Each method changes one thing, and publishes the dates of the courses that it affects."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._memory = StoredMemory(workspace.database, workspace.days)
        options = read_options(workspace.settings)
        self._snapshots = Snapshots(options, Directory(self._memory, options.now))

    def set_dates(self, courses: Collection[str], span: Span) -> None:
        self._adopt(courses)
        self._publish([course_dates(self._snapshots, course, *span) for course in courses])

    def add_break(self, span: Span) -> None:
        """It replaces any that it overlaps."""
        replace_breaks(self._memory, "", [Break(span[0], span[1] or span[0])])
        self._publish_all()

    def remove_break(self, start: str) -> None:
        if self._memory.value(Topic.BREAKS, "", "", start):
            self._memory.drop(Topic.BREAKS, "", "", start)
            self._publish_all()

    def _publish_all(self) -> None:
        self._adopt(self._workspace.checkpoints.course_names())
        self._publish(dates_again(self._snapshots, self._memory.courses_with(Topic.DATES)))

    def _adopt(self, courses: Iterable[str]) -> None:
        """Dates that came as events become the last word, so that a change can follow them."""
        unknown = sorted(set(courses) - self._memory.courses_with(Topic.DATES))
        for history in _histories(self._workspace.checkpoints, self._workspace.days, unknown):
            if last := max(history.dates, key=lambda each: each.time, default=None):
                value, since = f"{last.start}/{last.end or ''}/", last.time.timestamp()
                self._memory.put(Topic.DATES, history.name, "", "", value, since)
                for own in last.breaks:
                    self._memory.put(Topic.BREAKS, history.name, "", str(own.start), str(own.end))

    def _publish(self, events: list[CourseDates]) -> None:
        publish(self._workspace.log, FILE_SOURCE, events)
        with self._workspace.database.writing() as connection:
            self._memory.save(connection)
        self._workspace.process_journal()


def _histories(checkpoints: Checkpoints, days: Days, courses: Iterable[str]) -> Iterator[History]:
    for course, stored in checkpoints.without_clicks(list(courses)):
        with suppress(DamagedState):  # `status` tells of it.
            yield History(course, days, checkpoints, stored)


def _day(field: str, text: str) -> date:
    with suppress(ValueError):
        if 1990 <= (day := date.fromisoformat(text)).year < 2200:
            return day
    raise FieldError(field, "Give a date, such as 2025-09-22.")
