"""Runs the readers of a user's files, in the order that they need."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import SpooledTemporaryFile

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import OTHER_COURSE, Chunk, ReadOptions, a_few
from earlybell.producers.formats.recognition import Plan, Reader, Stage
from earlybell.producers.formats.tables.roster import Rosters
from earlybell.producers.identity.directory import Directory
from earlybell.producers.identity.reconciling import Reconciler
from earlybell.producers.memory import Memory, Topic
from earlybell.producers.snapshots import Snapshots
from earlybell.producers.unread import Faults

_MOST_HELD_IN_MEMORY = 500_000  # Events. The rest wait on disk, which is slower.
# What the files lack, if an option is not used.
_WHY_UNUSED = {
    "timezone": "time without a zone (the `timezone` setting says where days begin)",
    "date_order": "table with dates",
    "date_language": "table with dates",
    "year": "date without a year",
    "as_of": "undated marks, roster or events",
    "decimal": "table with marks or weights",
    "encoding": "table saved as text",
    "out_of": "marks that lack a maximum and fit this one",
    "pass_mark": "course totals to judge",
    "full_roster": "roster",
    "allow_mass_removal": "roster",
    "prefix": "ids that a platform gave",
}


class MissingCourseError(EarlybellError):
    """All has been read, and none of it is of a course that was asked for."""


def read_paths(
    paths: Sequence[Path], options: ReadOptions, memory: Memory | None = None
) -> Iterator[Chunk]:
    """Every path's events, with progress counted over all of them."""
    return _with_all_used(_Reading(paths, options, memory or Memory()).chunks(), options)


def _with_all_used(chunks: Iterator[Chunk], options: ReadOptions) -> Iterator[Chunk]:
    """Gives nothing until every option is used, so that a mistaken command changes nothing."""
    with SpooledTemporaryFile(1) as spill:  # No file is made until something is written.
        held: list[Chunk] = []
        size = spilt = 0
        while options.unused and (chunk := next(chunks, None)):
            size += len(chunk.events) + len(chunk.rejections)
            if size <= _MOST_HELD_IN_MEMORY:
                held.append(chunk)
            else:
                pickle.dump(chunk, spill)
                spilt += 1
            if chunk.failures:  # The likelier reason why an option found nothing to act on.
                options.unused.clear()
        if options.unused:
            raise EarlybellError(" ".join(map(_why_unused, sorted(options.unused))))
        yield from (held.pop(0) for _ in range(len(held)))
        spill.seek(0)
        yield from (pickle.load(spill) for _ in range(spilt))
    yield from chunks


def _why_unused(name: str) -> str:
    return f"--{name.replace('_', '-')} was not used: the files hold no {_WHY_UNUSED[name]}."


def _later(make: Callable[[], Chunk]) -> Iterator[Chunk]:
    yield make()


class _Reading:
    def __init__(self, paths: Sequence[Path], options: ReadOptions, memory: Memory) -> None:
        self._options, self._directory = options, Directory(memory, options.now)
        self._snapshots = Snapshots(options, self._directory)
        self._rosters = Rosters(self._snapshots)
        self._plan = Plan(paths, self._snapshots, self._rosters)
        self._failures: dict[str, str] = {}  # By file.

    def chunks(self) -> Iterator[Chunk]:
        options, directory, plan = self._options, self._directory, self._plan
        first = [reader for reader in plan.readers if reader.stage < Stage.ENROLMENTS]
        rest = [reader for reader in plan.readers if reader.stage > Stage.ENROLMENTS]
        # Nothing is given out until the rosters are known to remove no mass of students.
        opening = [chunk for reader in first for chunk in self._run(reader)]
        opening.append(self._rosters.finish())
        opening[0].notes[:0] = plan.notes
        met: set[str] = set()
        reconciler = Reconciler(self._snapshots)
        sources = [(Stage.ROSTERS, "", iter(opening))]
        sources += [(reader.stage, reader.file, self._run(reader)) for reader in rest]
        sources.append((Stage.RECONCILING, "", _later(reconciler.finish)))
        for done, (stage, file, chunks) in enumerate(sources):
            for chunk in chunks:
                chunk.events += self._snapshots.titles.events_for(chunk.events)
                # Looking at the prefix would count as using it.
                is_canvas = chunk.assignments or chunk.courseless
                directory.settle(chunk, options.prefix if is_canvas else "")
                reconciler.observe(chunk)
                if plan.needs_homes:
                    plan.homes.observe(file, chunk)
                if options.courses:
                    self._pick(chunk, is_whole_table=stage > Stage.EVENTS)
                    met |= {event.course for event in chunk.events}
                if plan.readers[-1].stage > Stage.EVENTS:
                    self._snapshots.observe(chunk.events)
                chunk.progress = min(1, max(0, done - 1 + chunk.progress) / max(1, len(rest)))
                yield chunk
        yield self._closing()
        plan.readers.clear()  # They and the plan refer to each other, which keeps all in memory.
        missing = [name for name in options.courses if directory.course(name) not in met]
        if missing and not self._failures:
            raise MissingCourseError(
                f"The files hold nothing of course {', '.join(sorted(missing))}. "
                "`earlybell convert` shows how their courses are named."
            )

    def _run(self, reader: Reader) -> Iterator[Chunk]:
        faults = Faults(reader.file)
        for chunk in reader.read():
            faults.add(chunk)
            yield chunk
        if failure := faults.failure():
            self._failures.setdefault(reader.file, failure)

    def _pick(self, chunk: Chunk, is_whole_table: bool) -> None:
        wanted = {"", *map(self._directory.course, self._options.courses)}
        kept = [event for event in chunk.events if event.course in wanted]
        if len(kept) < len(chunk.events):
            chunk.skipped[OTHER_COURSE] += len(chunk.events) - len(kept)
            chunk.events = kept
            if is_whole_table and not any(event.course for event in kept):
                chunk.notes, chunk.rejections = [], []  # They may name another course's students.

    def _closing(self) -> Chunk:
        chunk, directory = Chunk(progress=1.0), self._directory
        chunk.failures += self._failures.values()
        changes = directory.memory.changes
        waits = (own.values() for (topic, _), own in changes.items() if topic is Topic.WAITING)
        if waiting := sum(bool(held) for own in waits for held in own):
            chunk.skipped["submissions that wait for their assignment's course"] = waiting
        named = {course for topic, course in changes if topic is Topic.NAME}
        for course in sorted(
            named.intersection(map(directory.course, self._options.courses or named))
        ):
            if names := list(map(directory.spelling, directory.ambiguous(course))):
                chunk.notes.append(
                    f"In course {course}, these names are ambiguous and join no ids: "
                    f"{a_few(names)}. A roster, or Moodle's participants with their groups, can "
                    "tell them apart."
                )
        return chunk
