"""Traces an error that nobody foresaw to the course that causes it.

Courses are scored many at a time, so an error first makes suspects of all that were in hand. The
worker starts again from its last checkpoint, and works on each suspect alone. One that then fails
is the culprit, and is set aside. An error that does not come back costs only the restart.
"""

import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from earlybell.errors import DamagedState, EarlybellError

T = TypeVar("T")


class CoursesFailed(EarlybellError):
    """The state in memory is half-updated, and must be thrown away."""

    def __init__(self, failures: list[tuple[Collection[str], Exception]]) -> None:
        self.failures = failures  # The courses that were in hand, and the error.
        courses, error = failures[0]
        subject = f"Course {next(iter(courses))!r}" if len(courses) == 1 else "One of the courses"
        super().__init__(f"{subject} failed. {describe(error)}")


def describe(error: Exception) -> str:
    """An unforeseen error's own text is left out: it may quote a student's data."""
    if isinstance(error, DamagedState):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "earlybell" in Path(frame.filename).parts]
    frame = (ours or frames)[-1]
    place = "/".join(Path(frame.filename).parts[-2:])
    return f"It met {type(error).__name__} in {frame.name} ({place}, line {frame.lineno})."


def is_a_courses_fault(error: Exception) -> bool:
    """The errors that we explain are those of the store, Kafka or the settings."""
    return isinstance(error, DamagedState) or not isinstance(error, EarlybellError)


class Blame:
    """Gathers the failures of one step, so that one restart finds every culprit."""

    def __init__(self) -> None:
        self._failures: list[tuple[Collection[str], Exception]] = []

    def __enter__(self) -> "Blame":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.raise_any()

    def raise_any(self) -> None:
        if self._failures:
            raise CoursesFailed(self._failures) from self._failures[0][1]

    def note(self, courses: Collection[str], error: Exception) -> None:
        if isinstance(error, CoursesFailed):
            self._failures += error.failures
        elif courses and is_a_courses_fault(error):
            if all(courses != known for known, _ in self._failures):
                self._failures.append((courses, error))
        else:
            raise error

    @contextmanager
    def on(self, *courses: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.note(courses, error)


def suspects_apart(
    items: list[T], name_of: Callable[[T], str], suspects: Collection[str]
) -> list[list[T]]:
    """A group for each suspect's items, and one for all the rest."""
    if not suspects:
        return [items] if items else []
    groups: dict[str | None, list[T]] = {}
    for item in items:
        groups.setdefault(name if (name := name_of(item)) in suspects else None, []).append(item)
    return list(groups.values())
