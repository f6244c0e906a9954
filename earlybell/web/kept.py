"""Keeps what is slow to read on a large campus, and renews it before anyone has to wait."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sized
from typing import Generic, TypeVar

from earlybell.errors import EarlybellError

ROWS_A_SECOND = 4000  # So reading takes about the same small share of a core at any size.
_RENEWAL_SECONDS = 10  # Allowed for a renewal that is under way.
_IDLE_SECONDS = 60  # Between looks at whether a short value has grown.
T = TypeVar("T", bound=Sized)

logger = logging.getLogger(__name__)


class Kept(Generic[T]):
    """A value lasts a second for each `rows_a_second` of its length. A short one is never kept."""

    def __init__(
        self,
        read: Callable[[], T],
        rows_a_second: int = ROWS_A_SECOND,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._read, self._rows_a_second, self._clock = read, rows_a_second, clock
        self._lock = threading.Lock()
        self._held: tuple[T, float] | None = None  # With the time at which it ends.

    def __call__(self) -> T:
        held = self._held
        if held and self._clock() < held[1] + _RENEWAL_SECONDS * self._lock.locked():
            return held[0]
        with self._lock:  # Those who come meanwhile wait for this read, and make none of their own.
            held = self._held
            return held[0] if held and self._clock() < held[1] else self._read_now()

    @property
    def is_long(self) -> bool:
        return self._held is not None

    async def keep_renewing(self) -> None:
        while True:
            try:
                await asyncio.to_thread(self.renew)
            except EarlybellError as error:  # The next page that needs it will say so too.
                logger.warning("The lists could not be read ahead. %s", error)
                self._held = None
            held = self._held
            await asyncio.sleep(held[1] - self._clock() - 0.1 if held else _IDLE_SECONDS)

    def renew(self) -> None:
        with self._lock:
            self._read_now()

    def _read_now(self) -> T:
        value = self._read()
        seconds = len(value) // self._rows_a_second
        self._held = (value, self._clock() + seconds) if seconds else None
        return value
