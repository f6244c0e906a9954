"""From messages to events. What cannot be used is kept aside, and the rest goes on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import attrgetter

from earlybell.days import DAY_SECONDS
from earlybell.events import (
    EARLIEST,
    UNREADABLE,
    Alias,
    AnyEvent,
    Clear,
    Close,
    Forget,
    Rejection,
    Resume,
    Void,
    decoder,
    encoder,
    why_unreadable,
    why_untimely,
)
from earlybell.log.messages import Message
from earlybell.store.records import Checkpoint

# Carried out, not recorded in a history.
ORDERS = frozenset({Close, Clear, Resume, Void, Alias, Forget})
_VALUE, _RECEIVED = attrgetter("value"), attrgetter("timestamp")


def read(
    messages: Sequence[Message], source: str, partition: int, out: Checkpoint
) -> list[list[AnyEvent]]:
    """Each message's events."""
    # The usual case, told with no step for each message: all are readable and none is untimely.
    with suppress(*UNREADABLE, TypeError):
        decoded = list(map(decoder.decode_lines, map(_VALUE, messages)))
        times = [event.time for events in decoded for event in events]
        latest = min(map(_RECEIVED, messages)) / 1000 + DAY_SECONDS
        if times and min(times).timestamp() >= EARLIEST and max(times).timestamp() <= latest:
            return decoded
    decoded = [[] for _ in messages]
    for message, events in zip(messages, decoded, strict=True):
        for found in _sifted(message):
            if isinstance(found, tuple):
                place = f"partition {partition}, offset {message.offset}"
                reject(Rejection(source, place, *found), out)
            else:
                events.append(found)
    return decoded


def reject(rejection: Rejection, out: Checkpoint) -> None:
    out.rejections.append(rejection)
    out.tallies[rejection.source, "rejected"] += 1


def _sifted(message: Message) -> Iterator[AnyEvent | tuple[str, bytes]]:
    """Each event; or why it cannot be used, and its text."""
    for found in _lines(message.value):
        if isinstance(found, tuple):
            yield found
        elif reason := why_untimely(found, message.timestamp / 1000):
            yield reason, encoder.encode(found)
        else:
            yield found


def _lines(value: bytes | None) -> Sequence[AnyEvent | tuple[str, bytes]]:
    if value is None:
        return [("the message has no value", b"")]
    with suppress(*UNREADABLE):
        return decoder.decode_lines(value)
    found: list[AnyEvent | tuple[str, bytes]] = []
    for line in filter(bytes.strip, value.split(b"\n")):
        try:
            found.append(decoder.decode(line))
        except UNREADABLE as error:
            found.append((why_unreadable(error), line))
    return found
