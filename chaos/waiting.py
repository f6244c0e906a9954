"""How a run waits, and how it fails."""

import time
from collections.abc import Callable
from typing import TypeVar

PATIENCE_SECONDS = 120  # Only so that a broken run ends. Recovery is reported, not judged.
T = TypeVar("T")


class Failure(Exception):
    """The system did not do what it promises."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def wait_for(what: str, check: Callable[[], T | None], seconds: float = PATIENCE_SECONDS) -> T:
    deadline = time.monotonic() + seconds
    while not (result := check()):
        expect(time.monotonic() < deadline, f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.25)
    return result
