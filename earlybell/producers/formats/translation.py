"""Turns what a platform reported, and its meaning, into events. Files and HTTP share this."""

import math
from collections import Counter
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any, Literal

from earlybell.events import (
    Activity,
    AnyEvent,
    Enrolment,
    Feed,
    Mark,
    Outcome,
    Rejection,
    Staff,
    Submission,
    Withdrawal,
    why_untimely,
)
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.chunks import CHUNK_EVENTS, Chunk, ReadOptions, Skip
from earlybell.producers.formats.meanings import Meaning
from earlybell.producers.parsing.ids import LONGEST_ID, digest

NO_COURSE, NOBODY, BY_STAFF = "outside any course", "by guests or nobody", "by staff"
NOT_THEIR_DOING, UNKNOWN = "not the student's own doing", "unknown:"
STAFF = Meaning(facts=frozenset({"staff"}))
SUBMISSION_ID, MARK_ID = "/submission", "/mark"  # Added to the id of what they came from.
_EMPTY: dict[str, Any] = {}


def part(value: object, *path: str) -> dict[str, Any]:
    """The object at a path, or an empty one: a field of the wrong shape cannot fail an event."""
    for name in path:
        value = value.get(name) if type(value) is dict else None
    return value if type(value) is dict else _EMPTY


def listed(value: object) -> list[Any]:
    """Platforms send one thing or a list of them."""
    return value if type(value) is list else [] if value is None else [value]


def number(value: object) -> float | None:
    try:
        found = float(value) if isinstance(value, str | int | float) else math.nan
    except (ValueError, OverflowError):
        return None
    return found if math.isfinite(found) else None


def share(given: object, most: object, least: object = 0) -> float | None:
    """A score from 0 to 1, or None if it has no maximum. Extra credit counts as full marks."""
    got, top, bottom = number(given), number(most), number(least) or 0.0
    if got is None or top is None or top <= bottom:
        return None
    return min(1.0, max(0.0, (got - bottom) / (top - bottom)))


class Translation:
    """The events of one file or one request, as they gather."""

    def __init__(self, options: ReadOptions, source: str = FILE_SOURCE) -> None:
        self.options, self.source, self.chunk = options, source, Chunk()
        self.is_file = source == FILE_SOURCE
        self._repeats: Counter[str] = Counter()
        self._staff: set[tuple[str, str]] = set()

    @cached_property
    def prefix(self) -> str:
        return self.options.prefix

    @property
    def is_full(self) -> bool:
        return len(self.chunk.events) + len(self.chunk.rejections) >= CHUNK_EVENTS

    def take(self, progress: float = 1.0) -> Chunk:
        chunk, self.chunk = self.chunk, Chunk()
        chunk.progress = progress
        return chunk

    def set_aside(self, problem: Exception, place: str, text: bytes) -> None:
        if isinstance(problem, Skip):
            self.chunk.skipped[str(problem)] += 1
        else:
            self.chunk.rejections.append(Rejection(self.source, place, str(problem), text))

    def meaning(self, table: str, kind: str) -> Meaning:
        meaning = self.options.meanings.of(table, kind)
        if meaning is None:
            raise Skip(f"{UNKNOWN} {table} {kind[:80].strip()}")
        if meaning.skip:
            raise Skip(meaning.skip)
        return meaning

    def numbered(self, content: str) -> str:
        """An id for input that has none. Twice in a file is two clicks; over HTTP, a retry."""
        if not self.is_file:
            return content
        self._repeats[content] = repeat = self._repeats[content] + 1
        return content if repeat == 1 else f"{content}-{repeat}"

    def time(self, written: object, field: str, zone: tzinfo | None = None) -> datetime:
        if written is None or written == "":
            if self.options.as_of:
                return self.options.as_of
            if self.is_file:
                raise ValueError(f"it has no `{field}`; --as-of gives one")
            return self.options.days.moment(self.options.now)
        try:
            time = datetime.fromisoformat(str(written).strip().upper().replace(" UTC", "Z"))
        except ValueError:
            raise ValueError(f"`{field}` is not an ISO 8601 time: {str(written)[:40]}") from None
        return time if time.tzinfo else time.replace(tzinfo=zone or self.options.zone)

    def emit(
        self,
        meaning: Meaning,
        id_: str,
        time: datetime,
        course: str,
        student: str,
        feed: Feed | None,
        resource: str | None = None,
        score: float | None = None,
        has_result: bool = False,
        marker: str | None = None,
        count: int = 1,
        *,
        points: float | None = None,
        role: Literal["student", "unknown"] | None = None,
        unconfirmed: bool = False,
    ) -> None:
        """`resource` is also the assessment. `marker` is whoever acted on the student.

        `points` and `unconfirmed` are a mark's, and `role` is an enrolment's.
        """
        events: list[AnyEvent] = []
        if resource and len(resource) > LONGEST_ID:
            resource = digest(resource)
        if channel := meaning.channel:
            events.append(
                Activity(
                    id=id_,
                    time=time,
                    course=course,
                    student=student,
                    channel=channel,
                    count=count,
                    resource=resource,
                    feed=feed,
                )
            )
        if facts := meaning.facts:
            head: dict[str, Any] = {"time": time, "course": course, "student": student}
            if "staff" in facts:
                self.staff(course, student, time)
                raise Skip(BY_STAFF)
            if "marker" in facts and marker and marker != student:
                self.staff(course, marker, time)
            has_result = "result" in facts and (has_result or score is not None)
            if resource and (has_result or "submission" in facts):
                events.append(Submission(id=id_ + SUBMISSION_ID, assessment=resource, **head))
            has_number = score is not None or points is not None
            if resource and has_number and (has_result or "mark" in facts):
                events.append(
                    Mark(
                        id=id_ + MARK_ID,
                        assessment=resource,
                        score=score,
                        points=points if score is None else None,
                        unconfirmed=unconfirmed,
                        **head,
                    )
                )
            if "enrolment" in facts:
                events.append(Enrolment(id=id_, role=role, **head))
            elif "withdrawal" in facts:
                events.append(Withdrawal(id=id_, **head))
            elif "passed" in facts:
                events.append(Outcome(id=id_, passed=True, score=score, **head))
        if not events:
            is_grading = "mark" in facts or "marker" in facts
            raise Skip("grading without a score" if is_grading else NOT_THEIR_DOING)
        if reason := why_untimely(events[0], self.options.now):
            raise ValueError(reason)
        self.chunk.events += events

    def staff(self, course: str, person: str, time: datetime) -> None:
        if (course, person) not in self._staff:
            self._staff.add((course, person))
            self.chunk.events.append(
                Staff(id=f"staff-{person}", time=time, course=course, student=person)
            )
