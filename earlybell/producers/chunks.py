"""What every reader takes and gives."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any, Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from earlybell.days import ANYWHERE_ON_EARTH, Days
from earlybell.events import AnyEvent, Rejection, Submission
from earlybell.producers.formats.meanings import Meanings

CHUNK_EVENTS = 50_000
OTHER_COURSE = "of another course"
UNUSABLE = "unusable:"

T = TypeVar("T")


class Option(Generic[T]):
    """A field of `ReadOptions` that counts as used once a reader has looked at it."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, options: Any, owner: type) -> T:
        if options is None:
            return self._default
        options.unused.discard(self._name)
        value: T = options.__dict__[self._name]
        return value

    def __set__(self, options: Any, value: T) -> None:
        options.__dict__[self._name] = value


@dataclass(frozen=True)
class ReadOptions:
    """See docs/reference/files.md. Look at an `Option` only where it can take effect."""

    days: Days
    now: float
    courses: tuple[str, ...] = ()  # Empty means all.
    timezone: Option[ZoneInfo | None] = Option(None)
    is_zone_set: bool = True  # False if `days` are cut in UTC only because nobody chose a zone.
    date_order: Option[str | None] = Option(None)
    date_language: Option[str | None] = Option(None)
    year: Option[int | None] = Option(None)
    as_of: Option[datetime | None] = Option(None)
    decimal: Option[str | None] = Option(None)
    encoding: str = "utf-8-sig"
    columns: Mapping[str, str] = field(default_factory=dict)
    out_of: float | None = None
    maxima: Mapping[str, float] = field(default_factory=dict)  # By assessment. They beat `out_of`.
    pass_mark: Option[float | None] = Option(None)
    full_roster: bool = False
    allow_mass_removal: bool = False
    prefix: Option[str] = Option("")
    meanings: Meanings = field(default_factory=Meanings)
    # The options that the user gave, until each is used. Any that remain are an error.
    unused: set[str] = field(default_factory=set)

    @property
    def zone(self) -> ZoneInfo:
        """Of the times that name none."""
        return self.timezone or self.days.zone

    def deadline_on(self, day: date) -> datetime:
        """A deadline given as a date. In an unknown zone, it is over once it is over everywhere."""
        zone = self.zone if self.timezone or self.is_zone_set else ANYWHERE_ON_EARTH
        return datetime.combine(day, time(23, 59, 59), zone)

    @property
    def only_course(self) -> str | None:
        """The course of input that names none."""
        return self.courses[0] if len(self.courses) == 1 else None


class Sighting(NamedTuple):
    """What a platform said of a person, beside their id."""

    course: str
    student: str
    name: str | None = None
    email: str | None = None
    roster_ids: tuple[str, ...] = ()  # A roster may list them under one of these.
    login: str | None = None  # Some of their events come under this id.


@dataclass
class Chunk:
    """A bounded piece of a file, or a request, read."""

    events: list[AnyEvent] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # By reason.
    progress: float = 0.0  # How much of the file has been read, 0 to 1.
    notes: list[str] = field(default_factory=list)  # What was assumed, for the user to check.
    failures: list[str] = field(default_factory=list)  # Each starts with its file's name.
    rows_read: int = 0  # Of a table whose rows need not each give an event.
    # `Directory.settle` turns these into events and things to remember.
    sightings: set[Sighting] = field(default_factory=set)
    assignments: dict[str, str] = field(default_factory=dict)  # The course of each.
    courseless: list[Submission] = field(default_factory=list)
    sections: list[tuple[str, AnyEvent]] = field(default_factory=list)  # Enrolments, by their id.


def a_few(names: Sequence[str], most: int = 10) -> str:
    """For a note: "A, B and 3 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


class Skip(Exception):
    """Input that is sound, but is no event of ours. Its text is the reason."""


class Unusable(Skip):
    """Input that we cannot use. A file that is nearly all such input is an error."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{UNUSABLE} {reason}")
