"""What the log holds, whichever transport carries it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

SOURCE_HEADER = "earlybell-source"
EVERYWHERE_HEADER = ("earlybell-everywhere", b"1")  # A copy was put in each partition.
FILE_SOURCE = "file"  # A course known only from this source does not follow the wall clock.
CLOCK_SOURCE = "clock"
UNNAMED_SOURCE = "kafka"
MOVED_FROM = "moved:"  # Goes before the source of events that a join moves to another course.

Headers = Sequence[tuple[str, bytes]]


class Message(NamedTuple):
    """One event, or many lines of them. Kafka's records have the same attributes."""

    offset: int
    timestamp: int  # When the log received it, in milliseconds.
    headers: Headers
    value: bytes | None


class Batch(NamedTuple):
    """Consecutive messages of one partition."""

    partition: int
    follows: int  # The offset that was asked for. Kafka may skip offsets that hold no message.
    messages: Iterable[Message]  # Kafka's are opened as they are read, and only once.
    end: int  # The offset after the partition's last message, when this was fetched.
    size: int = 0  # In bytes, as it is held until its messages are read.


class Log(Protocol):
    """The writing end of the log."""

    @property
    def identity(self) -> str:
        """Changes when the log is deleted and made again, which voids stored offsets."""

    @property
    def partitions(self) -> int: ...

    def partition_of(self, course: str) -> int: ...

    def append(self, source: str, packs: Sequence[tuple[str, bytes]]) -> None:
        """Append (course, lines of events) in order, and return once they are durable.

        A pack whose course is EVERY_COURSE goes to each partition.
        """

    def close(self) -> None: ...


def source_headers(source: str) -> list[tuple[str, bytes]]:
    return [(SOURCE_HEADER, source.encode())]


def source_of(headers: Headers) -> str:
    named = dict(headers).get(SOURCE_HEADER)
    return named.decode(errors="replace")[:80] if named else UNNAMED_SOURCE


def is_everywhere(headers: Headers) -> bool:
    return EVERYWHERE_HEADER in headers
