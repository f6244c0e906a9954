"""Holds a table of clicks, compactly, until its dates are certain; then gives each row an id."""

from array import array
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.events import EARLIEST, Activity, Feed, encoder
from earlybell.producers.chunks import CHUNK_EVENTS, Chunk, Skip, Unusable
from earlybell.producers.formats.meanings import Meaning
from earlybell.producers.formats.translation import BY_STAFF, Translation
from earlybell.producers.parsing.moments import NO_CLOCK, Moments


class Deed(NamedTuple):
    """What rows have in common apart from who and when."""

    key: str  # The same in every export of these rows.
    meaning: Meaning
    course: str
    resource: str | None = None
    times: int = 1
    marker: str | None = None


class Span(NamedTuple):
    """When a student first and last did a deed."""

    deed: int
    student: int
    first: float
    last: float


class Clicks:
    def __init__(self, file: str, out: Translation, feed: Feed | None) -> None:
        self._file, self._out, self._feed = file, out, feed
        self._moments = Moments(file, out.options)
        self._rows = array("i")  # Line, day, deed and student.
        self._seconds = array("d")

    def add(self, line: int, time: str, deed: int, student: int) -> None:
        day, seconds = self._moments.stamp(time)
        self._rows.extend((line, day, deed, student))
        self._seconds.append(seconds)

    def timeline(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's instant, deed and student, oldest first. Ties keep the file's direction."""
        rows, _, instants = self._dated()
        step = -1 if len(instants) and instants[0] > instants[-1] else 1
        order = np.arange(len(instants))[::step][instants[::step].argsort(kind="stable")]
        return instants[order], rows[order, 2], rows[order, 3]

    def spans(self) -> list[Span]:
        """One for each deed that each student has done."""
        instants, deeds, students = self.timeline()
        packed = deeds.astype(np.int64) << 32 | students
        order = packed.argsort(kind="stable")
        _, starts, counts = np.unique(packed[order], return_index=True, return_counts=True)
        first, last = order[starts], order[starts + counts - 1]
        columns = deeds[first], students[first], instants[first], instants[last]
        return list(map(Span, *(column.tolist() for column in columns)))

    def _dated(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, with their seconds since midnight and their instants."""
        rows = np.frombuffer(self._rows, np.int32).reshape(-1, 4)
        seconds = np.frombuffer(self._seconds).copy()
        seconds[seconds == NO_CLOCK] = DAY_SECONDS / 2
        starts = np.array([midnight.timestamp() for midnight in self._moments.midnights])
        return rows, seconds, starts[rows[:, 1]] + seconds

    def events(
        self, deeds: Sequence[Deed | Skip], students: Sequence[str], staff: set[tuple[str, str]]
    ) -> Iterator[Chunk]:
        """Oldest first. Ids go by the minute, since some exports leave out the seconds.

        A student is "" if they could not be told from a namesake.
        """
        out, midnights, feed = self._out, self._moments.midnights, self._feed
        if self._moments.has_local_times and not out.options.timezone:
            out.chunk.notes.append(
                f"{self._file}: times are taken to be in {out.options.zone}; --timezone changes it."
            )
        rows, seconds, instants = self._dated()
        order = instants.argsort(kind="stable")
        repeats: dict[str, int] = {}
        this_minute = 0
        for at in range(0, len(order), CHUNK_EVENTS):
            piece = order[at : at + CHUNK_EVENTS]
            is_timely = instants[piece[0]] >= EARLIEST and instants[piece[-1]] <= out.options.now
            minutes = (instants[piece] // 60).astype(np.int64).tolist()
            for line, day, done, by, second, minute in zip(
                *rows[piece].T.tolist(), seconds[piece].tolist(), minutes, strict=True
            ):
                deed, student = deeds[done], students[by]
                time = midnights[day] + timedelta(0, second)
                try:
                    if isinstance(deed, Skip):
                        raise type(deed)(*deed.args)
                    key, meaning, course, resource, times, marker = deed
                    if not student:
                        raise Unusable("by one of several people of one name")
                    if (course, student) in staff:
                        out.staff(course, student, time)
                        raise Skip(BY_STAFF)
                    if meaning.skip:
                        raise Skip(meaning.skip)
                    if minute != this_minute:
                        repeats, this_minute = {}, minute
                    id_ = f"{key}-{student}-{minute}"
                    repeats[id_] = repeat = repeats.get(id_, 0) + 1
                    id_ = f"{id_}-{repeat}"
                    if is_timely and meaning.channel and not meaning.facts:  # Most rows, faster.
                        out.chunk.events.append(
                            Activity(
                                id=id_,
                                time=time,
                                course=course,
                                student=student,
                                channel=meaning.channel,
                                count=times,
                                resource=resource,
                                feed=feed,
                            )
                        )
                    else:
                        out.emit(
                            meaning,
                            id_,
                            time,
                            course,
                            student,
                            feed,
                            resource,
                            marker=marker,
                            count=times,
                            role="unknown" if feed == "report" else None,
                        )
                except (Skip, ValueError) as problem:
                    text = encoder.encode({"student": student, "time": time})
                    out.set_aside(problem, f"{self._file}:{line}", text)
            yield out.take(0.5 + 0.5 * (at + len(piece)) / len(order))
        yield out.take()
