"""What the core hands to the store and asks of it. Plain data: no SQL here."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from earlybell.events import Rejection
from earlybell.identities import AliasClaim, Identities

SILENCES = "stopped", "never_started"  # Kinds of reason. They allow for breaks and lost feeds.
OF_ACTIVITY = *SILENCES, "fading"
LIKELY_TO_MISS = 0.3  # From this `next_deadline` on, the pages point a student out.
RESOLVED = "resolved by a tutor"  # Why a case closed, if its student may be raised again.
JOINED = "the student has another case, under an id that was joined to this one"
MERGED = "it goes on in the case that a tutor had opened"
BY_HAND = "hand-"  # Begins the id of a case that a person opened. The agents never close one.
USUAL_FLOOR, _USUAL_HIGH = 0.45, 0.7


def high_risk(floor: float) -> float:
    """Where the high band begins: always the same share of the way from the alert floor to 1."""
    return round(1 - (1 - floor) * (1 - _USUAL_HIGH) / (1 - USUAL_FLOOR), 6)


class CourseHead(NamedTuple):
    """The small, changing part of a course's state."""

    course: str
    closed: int | None
    watched: bool  # Needs a worker's attention though no event comes.
    stale: bool  # Its standings may lag behind its state.
    model: str | None  # Behind its standings. None once it has ended: those are final.
    head: bytes


class DayChunk(NamedTuple):
    """Events of one course and day: their ledger, and their clicks summed."""

    course: str
    day: int
    number: int  # Chunk 0 replaces all the day's earlier chunks.
    clicks: bytes
    ledger: bytes


class FactChunk(NamedTuple):
    course: str
    number: int  # Chunk 0 replaces all the course's earlier chunks.
    facts: bytes


class StoredCourse(NamedTuple):
    head: bytes
    facts: list[bytes]
    clicks: list[tuple[int, bytes]]  # (day, clicks)


class DayScores(NamedTuple):
    course: str
    day: int
    model: str
    scores: bytes


# In the table's order. They are named here, as the core imports nothing of SQL.
STANDING_COLUMNS = (
    *("course", "student", "enrolled", "risk", "disengaging", "activity", "last_active", "watch"),
    *("rostered", "as_of", "model", "reasons", "attendance", "next_deadline", "next_due", "missed"),
)


class Rescored(NamedTuple):
    """Changes to one partition's standings."""

    standings: list[tuple[Any, ...]]  # Rows of `STANDING_COLUMNS`, as `put` takes them.
    # (course, id) that are no longer a student's there: merged, staff, of a past run.
    unlisted: list[tuple[str, str]]


class Alert(NamedTuple):
    """The opening of a case."""

    id: str
    course: str
    student: str
    day: int
    time: float
    risk: float
    kind: str
    reasons: list[str]
    model: str


class Closure(NamedTuple):
    id: str
    time: float
    why: str


class Worsening(NamedTuple):
    """An open case has got clearly worse, and goes back to its tutor."""

    id: str
    time: float
    why: str


class TutorsCase(NamedTuple):
    """An open case that was opened or reopened by hand."""

    id: str
    course: str
    student: str
    day: int


class Erasure(NamedTuple):
    course: str
    rows: list[int]
    students: list[str]
    cases_in: str | None = None  # The course in which their cases are deleted, if they are.


class Removal(NamedTuple):
    course: str
    heir: str | None  # The course that takes its cases. With none, they are deleted.


class Parting(NamedTuple):
    """An id of a course is its own course again, and takes its cases and notes along."""

    course: str
    heir: str
    cases: list[str]
    students: list[str]  # Those who were never on the course that stays.


class SetAside(NamedTuple):
    course: str
    failure: str  # An id, which differs each time that the course fails.
    time: float
    reason: str


class HeldEvent(NamedTuple):
    """An event of a course that is set aside."""

    course: str
    student: str | None
    source: str
    time: float  # When the log received it.
    event: str  # As JSON.


@dataclass
class Checkpoint:
    """Everything that changed in a partition up to an offset, stored whole or not at all."""

    offset: int = 0
    heads: list[CourseHead] = field(default_factory=list)
    facts: list[FactChunk] = field(default_factory=list)
    days: list[DayChunk] = field(default_factory=list)
    scores: list[DayScores] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    closures: list[Closure] = field(default_factory=list)
    worsenings: list[Worsening] = field(default_factory=list)
    renamed: list[tuple[str, str]] = field(default_factory=list)  # (open case, its student's id)
    reworded: list[tuple[str, list[str]]] = field(default_factory=list)  # (case, first reasons)
    announcements: list[str] = field(default_factory=list)  # Ids of alerts to send.
    aliases: list[AliasClaim] = field(default_factory=list)
    voids: list[tuple[str, int]] = field(default_factory=list)  # (whose event, its key)
    forgotten: list[str] = field(default_factory=list)  # Hashes.
    unaliased: list[str] = field(default_factory=list)  # Ids of the forgotten that had aliases.
    erasures: list[Erasure] = field(default_factory=list)
    removals: list[Removal] = field(default_factory=list)
    partings: list[Parting] = field(default_factory=list)
    held: list[HeldEvent] = field(default_factory=list)
    resumed: list[str] = field(default_factory=list)  # Courses that are no longer set aside.
    rejections: list[Rejection] = field(default_factory=list)
    tallies: Counter[tuple[str, str]] = field(default_factory=Counter)  # By (source, result).
    last_received: dict[str, float] = field(default_factory=dict)  # By source.

    def remove_course(self, name: str, heir: str | None) -> None:
        """Removals are stored first, so what came before this one must follow its cases."""

        def home(course: str) -> str:
            return heir if heir and course == name else course

        self.scores = [scores for scores in self.scores if scores.course != name]
        self.alerts = [
            alert._replace(course=home(alert.course))
            for alert in self.alerts
            if heir or alert.course != name
        ]
        self.partings = [
            each._replace(course=home(each.course), heir=home(each.heir)) for each in self.partings
        ]
        self.erasures = [
            each._replace(
                rows=[] if each.course == name else each.rows,  # They may soon be others' rows.
                cases_in=each.cases_in and home(each.cases_in),
            )
            for each in self.erasures
        ]
        self.removals.append(Removal(name, heir))


class Archive(Protocol):
    """The stored state that the core reads back when it needs it."""

    @property
    def identities(self) -> Identities: ...

    def course_names(self) -> list[str]: ...

    def course(self, name: str) -> StoredCourse | None: ...

    def courses(self, names: Collection[str]) -> dict[str, StoredCourse]: ...

    def without_clicks(self, names: Sequence[str]) -> Iterator[tuple[str, StoredCourse]]: ...

    def resolved(self, cases: Collection[str]) -> set[str]: ...

    def tutors_cases(self, courses: Collection[str]) -> list[TutorsCase]: ...

    def closed_by_join(self, cases: Collection[str]) -> set[str]: ...

    def cases_of(self, course: str) -> list[tuple[str, str, int]]: ...

    def set_aside_courses(self) -> dict[str, SetAside]: ...

    def held_events(self, course: str) -> Iterator[HeldEvent]: ...

    def places_of(self, keys: Collection[int]) -> list[tuple[str, int]]: ...

    def ledger(self, course: str, day: int) -> list[bytes]: ...

    def ledgers(self, course: str) -> list[tuple[int, bytes]]: ...
