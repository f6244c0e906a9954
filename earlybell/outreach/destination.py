"""What the courier asks of a place that alerts go to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from sqlalchemy import Connection

from earlybell.errors import EarlybellError
from earlybell.store.cases.casework import Case

TIMEOUT_SECONDS = 10
Send = Callable[[str, Sequence[Case]], None]  # To a recipient. With no cases, a test message.


class UnreachableError(EarlybellError):
    """Nothing can be sent to the destination now."""


class RefusedError(EarlybellError):
    """This message was turned down; others may get through."""


class Destination(ABC):
    # People get one message for all that is new, and hear of a student once.
    # A program gets a message for each alert.
    is_read_by_people = True

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def connect(self) -> AbstractContextManager[Send]: ...

    def recipients(self, connection: Connection, ids: list[str]) -> dict[str, set[str]]:
        """For each of these cases."""
        return {id_: {self.name} for id_ in ids}

    def first_try(self, now: float) -> float:
        """When an alert that has just been queued is due."""
        return now
