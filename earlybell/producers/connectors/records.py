"""What any platform is asked, and what it answers. Ids are its own; times are Unix seconds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from earlybell.errors import EarlybellError

EXCUSED = math.inf  # As a student's own due date.

Cell = tuple[str, str]  # A student and an assessment.


class Refused(EarlybellError):
    """The platform turned down one request. It may still answer about other courses."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code


class Unanswered(EarlybellError):
    """One request got no usable answer, though it was tried several times."""


class Disconnected(EarlybellError):
    """No request can work until the address, the token or the platform is put right."""


class Course(NamedTuple):
    id: str
    title: str
    start: float | None
    end: float | None
    category: Sequence[str] = ()  # From the outermost.
    is_open: bool = True  # To its students.

    def has_ended(self, now: float) -> bool:
        return self.end is not None and self.end < now


class Person(NamedTuple):
    id: str
    role: str  # As a roster writes it.
    name: str = ""
    email: str = ""
    groups: Sequence[str] = ()
    only_groups: bool = False  # A tutor who sees no students but those of their groups.
    joined: float | None = None
    has_left: bool = False
    left: float | None = None
    is_listed: bool = True  # False once the platform has no record of them in the course.


class Work(NamedTuple):
    id: str
    title: str
    due: float | None = None
    out_of: float | None = None
    optional: bool = False
    offline: bool = False


@dataclass(slots=True)
class Result:
    """One student's work. `score` is only ever a mark that they can see."""

    submitted: float | None = None
    score: float | None = None
    out_of: float | None = None
    marked: float | None = None
    withheld: bool = False


class Total(NamedTuple):
    shown: float | None  # To the student, now.
    final: float | None  # With hidden marks too.
    out_of: float | None
    passed: bool | None = None  # If the platform has a pass mark.


@dataclass
class Contents:
    """A course, read whole."""

    people: list[Person]
    work: list[Work] = field(default_factory=list)
    results: dict[Cell, Result] = field(default_factory=dict)
    own_dates: dict[Cell, float] = field(default_factory=dict)
    totals: dict[str, Total] = field(default_factory=dict)
    # Answers that cost a request each, to be remembered: an own date, or None for the usual one.
    asked: dict[Cell, float | None] = field(default_factory=dict)


class Known(NamedTuple):
    """What earlier syncs learned of a course."""

    roles: Mapping[str, str]  # By person.
    asked: Mapping[Cell, float | None]


class Glance(NamedTuple):
    """The little that is asked of every running course at every sync."""

    visits: Mapping[str, float]  # When each student was last in the course.
    size: int  # How many people it has.
    signature: str  # Differs once the course has changed.
    has_new_work: bool  # Handed in or marked since it was last read.


@dataclass
class Findings:
    """What "Test connection" found."""

    site: str = ""
    courses: int = 0  # That a sync would look at.
    faults: list[str] = field(default_factory=list)  # No sync will work until these are mended.
    gaps: list[str] = field(default_factory=list)  # Syncs will work, but will lack something.

    @property
    def verdict(self) -> str:
        if self.faults:
            return f"Reached {self.site}, but cannot sync." if self.site else "Could not connect."
        return f"Connected to {self.site}. Courses to read: {self.courses:,}."


class Platform(Protocol):
    def connect(self) -> Findings:
        """Comes first. Checks what holds for the whole site."""

    def courses(self) -> list[Course]: ...

    def missing_rights(self, course: Course) -> list[str]: ...

    def prepare(self, last_read: Mapping[str, float]) -> None:
        """Asks what can be asked of these courses together, before they are glanced at."""

    def glance(self, course: Course) -> Glance: ...

    def read(self, course: Course, known: Known, now: float) -> Contents:
        """Follows a glance at the course. Raises rather than give less than the whole."""
