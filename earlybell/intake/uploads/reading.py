"""Reads one upload: first to show what it holds, and again to add it."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection, select

from earlybell.errors import EarlybellError
from earlybell.events import AnyEvent
from earlybell.intake.files import Receipt
from earlybell.intake.terms import span_of
from earlybell.intake.uploads.fence import InstitutionsCourse, fence_for
from earlybell.intake.uploads.questions import answer, options_from
from earlybell.intake.uploads.summary import summarise
from earlybell.intake.uploads.unpacking import headings_in, refuse_if_too_much, write_files
from earlybell.log.journal import Journal
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.chunks import CHUNK_EVENTS, Chunk, ReadOptions
from earlybell.producers.files import MissingCourseError, read_paths
from earlybell.producers.identity.homes import OtherCourseError
from earlybell.producers.memory import Memory
from earlybell.producers.publisher import Backfill
from earlybell.store.engine.database import put
from earlybell.store.intake.remembered import recall, remember
from earlybell.store.intake.uploads import Findings, State, Upload, change_upload
from earlybell.store.people.accounts import grant, viewer_of
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import standings
from earlybell.store.schema.people import course_titles
from earlybell.workspace import Workspace

WHICH_COURSE = "Tick which of the courses in these files is this one."
# Topics of what is remembered under a course, for its next upload.
UPLOADED_AS, UPLOADED_WITH = "uploaded as", "uploaded with"
_MOST_SHOWN, _MOST_COURSES = 50, 500
_PROGRESS_SECONDS = 0.5


class DiscardedError(Exception):
    """The upload is gone, so there is nobody to tell."""


def carry_out(workspace: Workspace, upload: Upload, folder: Path) -> None:
    """Reads it or adds it, as its state asks, and leaves the result in the store."""
    reading = _Reading(workspace, upload)
    findings = reading.findings
    with suppress(DiscardedError):
        try:
            reading.read(write_files(workspace.database, upload, folder))
            if upload.state is State.ADDING:
                return reading.add()
        except EarlybellError as error:
            findings.problem = re.sub(rf"{re.escape(str(folder))}.\d+.", "", str(error))
        with workspace.database.writing() as connection:
            waiting = {"state": State.WAITING, "findings": findings}
            change_upload(connection, upload.id, upload.state, **waiting)


def check_right(connection: Connection, upload: Upload) -> Viewer:
    """Asked at each step, as access may have ended since the last."""
    viewer = viewer_of(connection, upload.tutor)
    if not viewer or not (upload.is_new or viewer.has_whole(connection, upload.course)):
        raise EarlybellError("This is not one of your courses, so nothing can be added to it.")
    return viewer


class _Reading:
    def __init__(self, workspace: Workspace, upload: Upload) -> None:
        self._workspace, self._database, self._upload = workspace, workspace.database, upload
        self.findings = Findings()
        self._events: list[AnyEvent] = []
        self._told = 0.0

    def read(self, paths: list[Path]) -> None:
        upload, findings, settings = self._upload, self.findings, self._workspace.settings
        with self._database.reading() as connection:
            viewer = check_right(connection, upload)
        fence = self._fence = fence_for(self._database, self._workspace.days, upload.course, viewer)
        options = options_from(upload.answers, settings, fence.prefix)
        if upload.state is State.ADDING:  # The tutor has confirmed these.
            findings = self.findings = upload.findings
        else:
            refuse_if_too_much(paths, settings.upload_mb)
            findings.headings = headings_in(paths, options.encoding)
            self._choose_courses(paths, options)
        fence.take_as_the_course(findings.chosen_courses)
        receipt, events, rejected = Receipt(), [], []
        options = replace(options, courses=(upload.course,))
        for chunk in self._chunks([*paths, *self._dates(paths[0].parent)], options, fence, 0.5, 1):
            receipt.add(chunk)
            events += chunk.events
            rejected += [(each.place, each.reason) for each in chunk.rejections[:_MOST_SHOWN]]
        self._events = fence.let_out(events, receipt.skipped)
        findings.title = fence.contacts.titles.get(upload.course, "")
        findings.counts = {"rejected": receipt.rejected, "skipped": receipt.skipped.total()}
        findings.skipped = dict(receipt.skipped.most_common(_MOST_SHOWN))
        findings.notes, findings.rejected = receipt.notes[:_MOST_SHOWN], rejected[:_MOST_SHOWN]
        self._summarise()
        if receipt.failures:
            raise EarlybellError(" ".join(receipt.failures))
        if not any(each.course for each in self._events):
            raise EarlybellError("Nothing in the files could be used.")
        if upload.is_new and not findings.students:
            raise EarlybellError("The files show no students, so they cannot begin a course.")

    def add(self) -> None:
        """After a failure, the same call is safe."""
        upload, workspace = self._upload, self._workspace
        self._tell(1, at_once=True)
        if upload.is_new:  # First, so that her alerts have somebody to go to.
            title = answer(upload.answers, "title") or self.findings.title
            with self._database.writing() as connection:
                grant(connection, upload.tutor, [upload.course], [])
                put(connection, course_titles, [(upload.course, title or "Untitled course")])
        backfill = Backfill(workspace.log, FILE_SOURCE, workspace.days)
        for at in range(0, len(self._events), CHUNK_EVENTS):
            backfill.publish(self._events[at : at + CHUNK_EVENTS])
        grace = workspace.settings.grace_minutes * 60
        closes = backfill.close(time.time(), grace, self._fence.last_click)
        awaited = Findings(
            closes=max((each.through.toordinal() for each in closes), default=None),
            offset=workspace.log.end() if isinstance(workspace.log, Journal) else 0,
        )
        kept = {(UPLOADED_AS, id_): "" for id_ in self.findings.chosen_courses}
        if zone := answer(upload.answers, "timezone"):  # In another, each click would be new.
            kept[UPLOADED_WITH, "timezone"] = zone
        with self._database.writing() as connection:
            self._fence.save(connection)
            for (topic, item), own in kept.items():
                remember(connection, {(topic, upload.course): {("", item): (own, 0)}})
            change_upload(connection, upload.id, State.ADDING, state=State.ADDED, findings=awaited)

    def _choose_courses(self, paths: list[Path], options: ReadOptions) -> None:
        """Which of the ids that the files give their courses mean this one."""
        upload, findings = self._upload, self.findings
        with self._database.reading() as connection:
            known = {id_ for _, id_ in recall(connection, UPLOADED_AS, upload.course)}
        if isinstance(self._fence, InstitutionsCourse):
            known |= self._fence.ids
        doubt = None
        try:
            named = self._courses_in(paths, options)
        except EarlybellError as error:  # Some name none, or the reading itself will say why.
            doubt, named = error if isinstance(error, OtherCourseError) else None, {}
            for path in paths:
                for own in [options, replace(options, columns={})][: 1 + bool(options.columns)]:
                    with suppress(EarlybellError):
                        named |= self._courses_in([path], own)
        findings.named_courses = dict(sorted(named.items())[:_MOST_COURSES])
        if ticked := named.keys() & upload.answers.get("named", []):
            chosen = ticked
        elif doubt:
            raise EarlybellError(f"{doubt} If it is, tick that course.")
        elif known:
            chosen = named.keys() & {*known, upload.course}
        else:
            chosen = set(named) if len(named) == 1 else set()
        if named and not chosen:
            earlier = "These files give their course another id than it has had. " * bool(known)
            raise EarlybellError(earlier + WHICH_COURSE)
        findings.chosen_courses = sorted(chosen)

    def _courses_in(self, paths: list[Path], options: ReadOptions) -> dict[str, str]:
        memory, ids = Memory(), set()
        for chunk in self._chunks(paths, options, memory, 0, 0.5):
            ids |= {event.course for event in chunk.events}
        return {id_: memory.contacts.titles.get(id_, "") for id_ in ids - {""}}

    def _dates(self, folder: Path) -> list[Path]:
        """The form's dates, as the table that would give them."""
        start, end = (answer(self._upload.answers, name) or "" for name in ("start", "end"))
        if not start:
            return []
        first, last = span_of(start, end)
        path = folder.parent / "the course's dates.csv"
        path.write_text(f"course,start,end\n{self._upload.course},{first},{last or ''}\n")
        return [path]

    def _summarise(self) -> None:
        fence, course = self._fence, self._upload.course
        with self._database.reading() as connection:
            own = select(standings.c.student).where(standings.c.course == course)
            known = set(connection.scalars(own))
        days = self._workspace.days
        summarise(self.findings, self._events, days, fence.listed_as, fence.names, known)

    def _chunks(
        self, paths: list[Path], options: ReadOptions, memory: Memory, start: float, end: float
    ) -> Iterator[Chunk]:
        start = 0 if self._upload.state is State.ADDING else start
        with suppress(MissingCourseError):  # `read` says so, with what was skipped.
            for chunk in read_paths(paths, options, memory):
                self._tell(start + (end - start) * chunk.progress)
                yield chunk

    def _tell(self, progress: float, at_once: bool = False) -> None:
        if at_once or time.monotonic() > self._told + _PROGRESS_SECONDS:
            self._told, upload = time.monotonic(), self._upload
            with self._database.writing(durable=False, alone=False) as connection:
                if not change_upload(connection, upload.id, upload.state, progress=progress):
                    raise DiscardedError
