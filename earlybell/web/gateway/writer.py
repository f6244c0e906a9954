"""Writes together all the requests that came during the last write, so that they share its wait."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from earlybell.errors import EarlybellError
from earlybell.intake.receiver import Receiver
from earlybell.producers.chunks import Chunk
from earlybell.store.intake.sources import Source
from earlybell.web.gateway.refusal import RETRY_AFTER_SECONDS, Refusal
from earlybell.web.gateway.thread import JobThread
from earlybell.workspace import Workspace

_COUNTS_EVERY_SECONDS = 1

logger = logging.getLogger(__name__)


class Writer:
    def __init__(self, workspace: Workspace) -> None:
        self._receiver, self._patience = (
            Receiver(workspace),
            workspace.settings.gateway_wait_seconds,
        )
        self._thread = JobThread()
        self._queue: dict[asyncio.Future[int | None], tuple[Source, Chunk]] = {}
        self._draining: asyncio.Task[None] | None = None

    async def write(self, source: Source, chunk: Chunk) -> int:
        """Returns, once they are durable, how many events it accepted.

        A write that is given up on may still succeed.
        """
        done: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self._queue[done] = source, chunk
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._patience):
                    if (accepted := await done) is not None:
                        return accepted
        finally:
            self._queue.pop(done, None)
        raise Refusal(503, "The event log is down or full. Send it again.", RETRY_AFTER_SECONDS)

    async def keep_counts(self) -> None:
        try:
            while True:
                await asyncio.sleep(_COUNTS_EVERY_SECONDS)
                with suppress(EarlybellError):  # They are kept for the next time.
                    await asyncio.wrap_future(self._thread.submit(self._receiver.save_counts))
        finally:
            with suppress(EarlybellError, TimeoutError):
                self._thread.submit(self._receiver.save_counts).result(timeout=2)

    async def _drain(self) -> None:
        while self._queue:
            batch, self._queue = self._queue, {}
            accepted: Sequence[int | None] = [None] * len(batch)
            try:
                receive = partial(self._receiver.receive, [*batch.values()])
                accepted = await asyncio.wrap_future(self._thread.submit(receive))
            except Exception as error:  # Whatever it was, the senders must keep their events.
                logger.error("%d requests could not be written: %s", len(batch), error)
            for done, events in zip(batch, accepted, strict=True):
                if not done.done():
                    done.set_result(events)
