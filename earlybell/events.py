"""The one schema that everything speaks. docs/reference/events.md explains it to users."""

from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from earlybell.days import DAY_SECONDS

CHANNELS = ("content", "video", "quiz", "forum", "assignment", "navigation", "session", "other")
MAX_COURSE_BYTES = 600  # With the longest student id, as much as PostgreSQL can index.
MAX_COUNT = 1_000_000
MAX_COURSE_DAYS = 3 * 366
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
LATEST = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
OPEN_ENDED_YEAR = 2099  # Record systems write "no end" as 2099-12-31, 2999-12-31 or 9999-12-31.
NO_END = date(2199, 12, 31)  # The last day that any event may name.

Name = Annotated[str, Meta(min_length=1, max_length=512)]
Instant = Annotated[datetime, Meta(tz=True)]
Share = Annotated[float, Meta(ge=0, le=1)]
Points = Annotated[float, Meta(ge=-1e9, le=1e9)]
Band = Literal["low", "medium", "high"]
# Ways in which one platform's clicks can reach us. Where several tell of a student's day, they
# are records of the same clicks, and the fullest counts. A "visit" is only a last-access time.
Feed = Literal["xapi", "caliper", "canvas", "report", "log", "visit"]
Presence = Literal["present", "late", "absent", "excused", "cancelled"]
PRESENCES: tuple[Presence, ...] = get_args(Presence)  # Stored by place: never reorder.
EVERY_COURSE = ""


def bounded_end(end: date) -> date:
    """The last day of a leave or a break, of which an open-ended one never comes."""
    return NO_END if end.year >= OPEN_ENDED_YEAR else end


class Event(Struct, tag_field="type", kw_only=True, omit_defaults=True, gc=False):
    id: Name
    time: Instant
    course: Name
    # The course's id as it came, if that is joined to `course`. earlybell sets it, to undo a join.
    came_as: Name | None = None


class Activity(Event, tag="activity", kw_only=True):
    """A student did something on the platform, `count` times."""

    student: Name
    channel: Name = "other"
    count: Annotated[int, Meta(ge=1, le=MAX_COUNT)] = 1
    resource: Annotated[str, Meta(max_length=4096)] | None = None
    feed: Feed | None = None


class Submission(Event, tag="submission", kw_only=True):
    """A student handed in an assessment."""

    student: Name
    assessment: Name


class Mark(Event, tag="mark", kw_only=True):
    """A mark became known. A later one for the same assessment replaces it."""

    student: Name
    assessment: Name
    score: Share | None = None
    points: Points | None = None  # The mark as it was written, where its maximum is not known.
    withheld: bool = False  # There is no mark that the student can see, whatever was said before.
    unconfirmed: bool = False  # From a feed that also sends hidden and unreleased marks.

    def __post_init__(self) -> None:
        if self.score is None and self.points is None and not self.withheld:
            raise ValueError("a mark needs a `score` from 0 to 1, or `points`")


class Total(Event, tag="total", kw_only=True):
    """The course total that the platform shows a student now. With no number, it shows none."""

    student: Name
    score: Share | None = None
    points: Points | None = None  # The total as it was written, where its maximum is not known.


class Attendance(Event, tag="attendance", kw_only=True):
    """Whether a student came to a class. A later word on the same class replaces it."""

    student: Name
    status: Presence
    held: Instant | None = None  # When the class was, if not at `time`, as for a correction.
    session: Name | None = None  # Tells apart classes that have the same time.

    def __post_init__(self) -> None:
        if self.held and not 1990 <= self.held.year < 2200:
            raise ValueError("`held` is not between 1990 and 2199")


class Enrolment(Event, tag="enrolment", kw_only=True):
    """A student joined the course, or joined it again."""

    student: Name
    # "student" if the sender knows their role, and "unknown" if it enrols staff in the same way.
    role: Literal["student", "unknown"] | None = None
    undated: bool = False  # From a list of the class: `time` only says which run of the course.
    attributes: Annotated[dict[Name, Name | float | bool | None], Meta(max_length=64)] = {}


class Withdrawal(Event, tag="withdrawal", kw_only=True):
    """A student left the course."""

    student: Name


class Leave(Event, tag="leave", kw_only=True):
    """A student is away with permission, from `time` through `end`."""

    student: Name
    end: date

    def __post_init__(self) -> None:
        self.end = bounded_end(self.end)


class Outcome(Event, tag="outcome", kw_only=True):
    """A student's final result."""

    student: Name
    passed: bool
    score: Share | None = None
    band: Band | None = None


class Break(Struct, frozen=True):
    """Days without teaching, both ends included."""

    start: date
    end: date

    def __post_init__(self) -> None:
        if self.end < self.start:
            raise ValueError("a break ends before it starts")
        force_setattr(self, "end", bounded_end(self.end))
        force_setattr(self, "start", min(self.start, self.end))


class CourseDates(Event, tag="course", kw_only=True):
    """The first and last day of a course, and its breaks. `reset` begins a new run."""

    start: date
    end: date | None = None
    breaks: Annotated[tuple[Break, ...], Meta(max_length=200)] = ()
    reset: bool = False

    def __post_init__(self) -> None:
        if not 1990 <= self.start.year < 2200:
            raise ValueError("`start` is not between 1990 and 2199")
        if self.end and self.end.year >= OPEN_ENDED_YEAR > self.start.year + 3:
            self.end = None
        if self.end and not 0 <= (self.end - self.start).days <= MAX_COURSE_DAYS:
            raise ValueError("`end` must be on or after `start`, and within three years of it")


class Assessment(Event, tag="assessment", kw_only=True):
    """An assessment's due date and weight or, with `student`, their own date or exemption."""

    assessment: Name
    student: Name | None = None
    due: Instant | None = None
    weight: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    optional: bool = False
    offline: bool = False
    exempt: bool = False

    def __post_init__(self) -> None:
        if self.exempt and self.student is None:
            raise ValueError("`exempt` needs a `student`; use `optional` for the whole class")
        if self.due and self.due.year >= OPEN_ENDED_YEAR:
            self.due, self.optional = None, True
        if self.due and self.due.year < 1990:
            raise ValueError("`due` is before 1990; for no deadline, leave it out")


class Title(Event, tag="title", kw_only=True):
    """What people call an assessment whose id is not its name."""

    assessment: Name
    title: Name


class Staff(Event, tag="staff", kw_only=True):
    """The person named as `student` works on the course, and is never counted as its student."""

    student: Name
    unconfirmed: bool = False  # A source said so, which does not overrule a roster.


class Campuswide(Event, kw_only=True):
    """A record about no one course. Every partition gets it."""

    course: Literal[""] = ""


class Void(Campuswide, tag="void", kw_only=True):
    """Takes back the event whose id is `target`, whether it has come or is yet to."""

    target: Name
    source: Name | None = None  # If given, only an event that came from this source.


class Alias(Campuswide, tag="alias", kw_only=True):
    """Other ids of the student or course that is listed as `name`. The latest wins."""

    of: Literal["student", "course"] = "student"
    name: Name
    ids: Annotated[tuple[Name, ...], Meta(max_length=100)]

    def __post_init__(self) -> None:
        if self.of == "course" and (reason := why_unstorable(self.name)):
            raise ValueError(reason)


class Forget(Campuswide, tag="forget", kw_only=True):
    """Erases the people whose ids have these keyed hashes. `earlybell forget` writes these."""

    hashes: Annotated[tuple[Name, ...], Meta(max_length=1000)]


class Clear(Event, tag="clear", kw_only=True):
    """Deletes all that is held of a course. earlybell writes these when retention ends."""


class Resume(Event, tag="resume", kw_only=True):
    """Takes up a course that was set aside. `earlybell courses resume` writes these."""


class Close(Event, tag="close", kw_only=True):
    """The clock: the course's days are complete through this date. earlybell writes these."""

    through: date
    # From a course that has joined this one, and has alerted for those days already: its open
    # cases, as (id, student, whether it has been sent).
    cases: tuple[tuple[Name, Name, bool], ...] | None = None


AnyEvent = (
    Activity
    | Submission
    | Mark
    | Total
    | Attendance
    | Enrolment
    | Withdrawal
    | Leave
    | Outcome
    | CourseDates
    | Assessment
    | Title
    | Staff
    | Void
    | Alias
    | Forget
    | Clear
    | Resume
    | Close
)
# Only earlybell and its operator may write these.
INTERNAL = (Forget, Clear, Resume, Close)
# What has happened, as against what is planned. Only these can move a course's clock.
HAPPENINGS = (Activity, Submission, Mark, Attendance, Outcome)

decoder: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(AnyEvent)
encoder = msgspec.json.Encoder()
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_TIME, _DATE = (
    "a time with its timezone offset, as in 2025-09-01T10:15:00Z",
    "a date, as in 2025-09-01",
)
_WANTED = {
    "type": "activity, submission, mark, enrolment, withdrawal, outcome or another of ours",
    "status": "present, late, absent, excused or cancelled",
    "score": "a number from 0 to 1",
    "count": f"a whole number from 1 to {MAX_COUNT:,}",
    **dict.fromkeys(("time", "due", "held"), _TIME),
    **dict.fromkeys(("start", "end"), _DATE),
}


class Rejection(NamedTuple):
    """Input that could not be used, kept aside."""

    source: str
    place: str
    reason: str
    text: bytes


def why_unreadable(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if isinstance(error, UnicodeDecodeError):
        return "not UTF-8 text"
    problem, _, field = str(error).partition(" - at `$.")
    field = field.rstrip("`")
    return (
        f"`{field}` must be {_WANTED[field]}"
        if field in _WANTED
        else problem + f", in `{field}`" * bool(field)
    )


def why_untimely(event: Event, received: float) -> str | None:
    """Why an event's time cannot be believed, if it cannot."""
    instant = event.time.timestamp()
    if not EARLIEST <= instant < LATEST:
        return f"`time` {event.time.date()} is not between 1990 and 2199"
    if instant > received + DAY_SECONDS and isinstance(event, HAPPENINGS):
        return f"`time` {event.time.date()} is in the future"
    return None


def why_unstorable(course: str) -> str | None:
    is_too_long = len(encoder.encode(course)) > MAX_COURSE_BYTES
    return f"the course's id takes over {MAX_COURSE_BYTES} bytes as JSON" if is_too_long else None


def close(course: str, through: int, now: float) -> Close:
    return Close(
        id=f"close-{through}",
        time=datetime.fromtimestamp(now, UTC),
        course=course,
        through=date.fromordinal(through),
    )


def json_schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "earlybell event", **msgspec.json.schema(AnyEvent)}
