"""Keeps what is slow to read on a large campus, and renews it while people are using the site."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Hashable, Sized
from typing import Generic, NamedTuple, TypeVar

from earlybell.errors import EarlybellError

ROWS_A_SECOND = 4000  # So reading takes about the same small share of a core at any size.
IDLE_SECONDS = 600  # With no page shown for this long, nothing is read ahead.
_RENEWAL_SECONDS = 10  # Allowed for a renewal that is under way.
_LOOK_SECONDS = 0.5
T = TypeVar("T", bound=Sized)

logger = logging.getLogger(__name__)


class _Held(NamedTuple, Generic[T]):
    value: T
    until: float
    edition: Hashable


class Kept(Generic[T]):
    """A value lasts a second for each `rows_a_second` of its length. A short one is never kept.

    It ends at once when `edition` gives another answer.
    """

    def __init__(
        self,
        read: Callable[[], T],
        edition: Callable[[], Hashable],
        rows_a_second: int = ROWS_A_SECOND,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._read, self._edition = read, edition
        self._rows_a_second, self._clock = rows_a_second, clock
        self._lock = threading.Lock()
        self._held: _Held[T] | None = None
        self._wanted_until = float("-inf")
        self.is_long: bool | None = None  # None until it has been read.

    def __call__(self) -> T:
        if held := self._current(_RENEWAL_SECONDS * self._lock.locked()):
            return held.value
        with self._lock:  # Those who come meanwhile wait for this read, and make none of their own.
            return held.value if (held := self._current()) else self._read_now()

    def expect_use(self) -> None:
        self._wanted_until = self._clock() + IDLE_SECONDS

    async def keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            await self.renew_if_due()

    async def renew_if_due(self) -> None:
        held, now = self._held, self._clock()
        if (
            self.is_long is False
            or self._lock.locked()
            or (held and now + _LOOK_SECONDS < held.until)
        ):
            return
        if now >= self._wanted_until:
            self._held = None  # So that no name stays in memory after it has been erased.
            return
        try:
            await asyncio.to_thread(self.renew)
        except EarlybellError as error:  # The next page that needs it will say so too.
            logger.warning("The lists could not be read ahead. %s", error)
            self._wanted_until = now

    def renew(self) -> None:
        with self._lock:
            self._read_now()

    def _current(self, grace_seconds: float = 0) -> _Held[T] | None:
        held = self._held
        is_recent = held and self._clock() < held.until + grace_seconds
        return held if held and is_recent and held.edition == self._edition() else None

    def _read_now(self) -> T:
        edition, value = self._edition(), self._read()
        seconds = len(value) // self._rows_a_second
        self.is_long = seconds > 0
        self._held = _Held(value, self._clock() + seconds, edition) if seconds else None
        return value
