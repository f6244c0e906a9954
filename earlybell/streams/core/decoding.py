"""From a message to its events. A line that cannot be read is kept aside, and the rest go on."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from earlybell.events import UNREADABLE, AnyEvent, decoder, why_unreadable
from earlybell.log.messages import Message

Reject = Callable[[Message, str, bytes], None]  # Takes the reason, and the text to keep.


def events_in(messages: Sequence[Message], reject: Reject) -> list[list[AnyEvent]]:
    """Those of each message."""
    try:
        return [*map(decoder.decode_lines, map(attrgetter("value"), messages))]
    except (TypeError, *UNREADABLE):  # Find out which lines are at fault.
        return [_readable_in(message, reject) for message in messages]


def _readable_in(message: Message, reject: Reject) -> list[AnyEvent]:
    if (value := message.value) is None:
        reject(message, "the message has no value", b"")
        return []
    try:
        return decoder.decode_lines(value)
    except UNREADABLE:
        pass
    events = []
    for line in filter(bytes.strip, value.split(b"\n")):
        try:
            events.append(decoder.decode(line))
        except UNREADABLE as error:
            reject(message, why_unreadable(error), line)
    return events
