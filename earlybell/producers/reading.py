"""What every reader takes and gives."""

from collections import Counter
from dataclasses import dataclass, field

from earlybell.days import Days
from earlybell.events import AnyEvent, Rejection

CHUNK_EVENTS = 50_000
OTHER_COURSE = "of another course"


@dataclass(frozen=True)
class ReadOptions:
    days: Days
    now: float
    courses: tuple[str, ...] = ()  # Empty means all.


@dataclass
class Chunk:
    """A bounded piece of a file, read."""

    events: list[AnyEvent] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # By reason.
    progress: float = 0.0  # How much of the file has been read, 0 to 1.
