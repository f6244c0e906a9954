"""Writes to the store on a thread of its own, in order, so that no event waits for a disk."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar, cast

from earlybell.identities import Identities
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.records import Archive

MOST_WAITING = 8
T = TypeVar("T")


class WriteBehind:
    """A checkpoint holds only what changed, so once a write fails none is made until `restart`."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._thread = ThreadPoolExecutor(1, "store")
        self._waiting: deque[tuple[Future[Any], Callable[[Any], None]]] = deque()
        self._failure: Exception | None = None
        self._checkpoints = checkpoints

    def __len__(self) -> int:
        return len(self._waiting)

    def archive_with(self, identities: Identities) -> Archive:
        """For the partition that knows these."""
        return cast(Archive, _AfterWrites(self._checkpoints, self, identities))

    def submit(self, write: Callable[[], T], then: Callable[[T], None]) -> None:
        """`then` is given the result by a later `collect`, on the caller's thread."""
        self.collect(leave=MOST_WAITING - 1)
        self._waiting.append((self._thread.submit(self._write, write), then))

    def collect(self, leave: int = MOST_WAITING) -> None:
        """Follow up the writes that are done, and wait until no more than `leave` are not."""
        while self._waiting and (len(self._waiting) > leave or self._waiting[0][0].done()):
            written, then = self._waiting.popleft()
            then(written.result())
        if self._failure:
            raise self._failure

    def wait(self) -> None:
        wait([written for written, _ in self._waiting])
        if self._failure:
            raise self._failure

    def restart(self) -> None:
        """For when all the state behind the failed writes has been thrown away."""
        wait([written for written, _ in self._waiting])
        self._waiting.clear()
        self._failure = None

    def _write(self, write: Callable[[], T]) -> T:
        if self._failure:
            raise self._failure
        try:
            return write()
        except Exception as error:
            self._failure = error
            raise


class _AfterWrites:
    """The archive, in which all that has been submitted can be read."""

    def __init__(
        self, checkpoints: Checkpoints, writes: WriteBehind, identities: Identities
    ) -> None:
        self._checkpoints, self._writes, self.identities = checkpoints, writes, identities

    def __getattr__(self, name: str) -> Any:
        if name not in ("resolved", "tutors_cases"):  # Tutors act only on what is stored.
            self._writes.wait()
        return getattr(self._checkpoints, name)
