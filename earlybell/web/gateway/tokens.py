"""Tells which source a request is from, and holds each source to its rate."""

import base64
import time

from earlybell.store.database import Database
from earlybell.store.sources import Source, source_with
from earlybell.web.gateway.refusal import Refusal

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
    def __init__(self, database: Database, rate: int) -> None:
        self._database, self._rate = database, rate
        self._trusted: dict[str, tuple[Source, float]] = {}
        self._allowance: dict[str, tuple[float, float]] = {}  # Requests left, and as of when.

    def admit(self, token: str) -> Source:
        """The token's source, or a Refusal."""
        now = time.monotonic()
        source, checked = self._trusted.get(token, (None, 0.0))
        if token and (source is None or now - checked > TRUSTED_SECONDS):
            with self._database.reading() as connection:
                source, checked = source_with(connection, token), now
        if source is None:
            self._trusted.pop(token, None)
            raise Refusal(401, "Give a source's token. `earlybell sources add` makes one.")
        self._trusted[token] = source, checked
        left, since = self._allowance.get(source.name, (self._rate, now))
        left = min(self._rate, left + (now - since) * self._rate)
        if left < 1:
            raise Refusal(429, f"More than {self._rate:,} requests a second.", retry_after=1)
        self._allowance[source.name] = left - 1, now
        return source
