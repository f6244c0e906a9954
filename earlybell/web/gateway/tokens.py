"""Tells which source a request is from, and holds each source to its rate."""

import asyncio
import base64
import time
from functools import partial

from earlybell.errors import EarlybellError
from earlybell.store.engine.database import Database
from earlybell.store.intake.sources import Source, source_with
from earlybell.web.gateway.refusal import RETRY_AFTER_SECONDS, Refusal
from earlybell.web.gateway.thread import JobThread

TRUSTED_SECONDS = 0.25  # A revoked token works for no longer than this.


def token_in(authorization: str) -> str:
    """A bearer token, or the password of Basic authentication, whatever the user name."""
    scheme, _, credentials = authorization.strip().partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip() if scheme.lower() == "bearer" else ""
    try:
        user, _, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return ""
    return password or user


class Tokens:
    def __init__(self, database: Database, rate: int, patience: float) -> None:
        self._database, self._rate, self._patience = database, rate, patience
        self._thread, self._turn = JobThread(), asyncio.Lock()
        self._trusted: dict[str, tuple[Source, float]] = {}
        self._allowance: dict[str, tuple[float, float]] = {}  # Requests left, and as of when.

    async def admit(self, token: str) -> Source:
        """The token's source, or a Refusal."""
        if token and not self._is_trusted(token):
            await self._check(token)
        source, _ = self._trusted.get(token, (None, 0.0))
        if source is None:
            raise Refusal(
                401,
                "Give a source's token. `earlybell sources add` makes one, and "
                "`earlybell sources list` shows those that are off.",
            )
        now = time.monotonic()
        left, since = self._allowance.get(source.name, (self._rate, now))
        left = min(self._rate, left + (now - since) * self._rate)
        if left < 1:
            raise Refusal(429, f"More than {self._rate:,} requests a second.", retry_after=1)
        self._allowance[source.name] = left - 1, now
        return source

    def _is_trusted(self, token: str) -> bool:
        source, checked = self._trusted.get(token, (None, 0.0))
        return source is not None and time.monotonic() - checked <= TRUSTED_SECONDS

    async def _check(self, token: str) -> None:
        """A lookup keeps its turn until it ends, so that none pile up behind a store that hangs."""
        try:
            async with asyncio.timeout(self._patience):
                await self._turn.acquire()
                if self._is_trusted(token):
                    self._turn.release()
                    return
                lookup = asyncio.wrap_future(self._thread.submit(partial(self._look_up, token)))
                lookup.add_done_callback(lambda _: self._turn.release())
                await asyncio.shield(lookup)
        except (EarlybellError, TimeoutError):
            raise Refusal(503, "The store cannot be read.", RETRY_AFTER_SECONDS) from None

    def _look_up(self, token: str) -> None:
        with self._database.reading() as connection:
            source = source_with(connection, token)
        if source:
            self._trusted[token] = source, time.monotonic()
        else:
            self._trusted.pop(token, None)
