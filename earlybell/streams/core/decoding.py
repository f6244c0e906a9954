"""From messages to their events. A line that cannot be read is kept aside, and the rest go on."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice

from earlybell.events import UNREADABLE, AnyEvent, decoder, why_unreadable
from earlybell.log.messages import Message

_BYTES_A_PIECE = 120_000
Reject = Callable[[Message, str, bytes], None]  # Takes the reason, and the text to keep.


class Decoded:
    """The events of some messages, end to end."""

    def __init__(self, messages: Sequence[Message], by_message: list[list[AnyEvent]]) -> None:
        self.messages, self._by_message = messages, by_message
        self.events = [*chain.from_iterable(by_message)]

    def message_of(self, at: int) -> Message:
        """The one that the event at this place came in."""
        return self.messages[bisect(self._starts, at) - 1]

    def begun_by(self, at: int) -> list[AnyEvent]:
        """The events of the message whose first event is at this place, if there is one."""
        number = bisect(self._starts, at) - 1
        return self._by_message[number] if self._starts[number] == at else []

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self._by_message))]


def in_pieces(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """So small that their events stay in the processor's cache until they are gathered."""
    rest = iter(messages)
    for first in rest:
        yield [first, *islice(rest, _BYTES_A_PIECE // (100 + len(first.value or b"")))]


def decode(messages: Sequence[Message], reject: Reject) -> Decoded:
    try:
        by_message = [decoder.decode_lines(message.value) for message in messages]  # type: ignore[arg-type]
    except (TypeError, *UNREADABLE):  # Find out which lines are at fault.
        by_message = [_readable_in(message, reject) for message in messages]
    return Decoded(messages, by_message)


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
