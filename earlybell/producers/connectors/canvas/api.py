"""Asks Canvas's REST API, page by page and within its quota."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import httpx2

from earlybell.producers.connectors.http import Client, Query, Reply
from earlybell.producers.connectors.records import Disconnected, Refused

PAGE_ITEMS = 100
MOST_PAGES = 20_000
LOW_QUOTA, REFILL_SECONDS = 100.0, 2.0  # A token's quota is some hundreds, and refills by itself.

T = TypeVar("T")


class Api:
    def __init__(self, client: Client) -> None:
        self._client = client

    def one(self, path: str, shape: type[T], **query: str | Sequence[str]) -> T:
        reply = self._get(path, self._url(path), _with_lists(query))
        return self._client.decode(reply.body, shape, path)

    def every(self, path: str, shape: type[T], **query: str | Sequence[str]) -> Iterator[T]:
        """A later page is asked for only once it is reached."""
        url, seen = self._url(path), set[str]()
        given: Query | None = _with_lists(query) | {"per_page": str(PAGE_ITEMS)}
        while url not in seen and len(seen) < MOST_PAGES:
            seen.add(url)
            reply = self._get(path, url, given)
            yield from self._client.decode(reply.body, list[shape], path)  # type: ignore[valid-type]
            if reply.next_page is None:
                return
            url, given = reply.next_page, None
        raise Refused(f"Canvas's pages of {path} do not come to an end.")

    def _url(self, path: str) -> str:
        return f"{self._client.address}/api/v1/{path}"

    def _get(self, path: str, url: str, query: Query | None) -> Reply:
        client = self._client
        try:
            reply = client.get(url, query, {"Authorization": f"Bearer {client.token}"})
        except httpx2.InvalidURL:
            raise Refused(f"Canvas gave no usable address for the next page of {path}.") from None
        if reply.status == 401 and "www-authenticate" in reply.headers:
            raise Disconnected(
                "Canvas does not accept this token. It may have expired: make a new one, and "
                "enter it."
            )
        if reply.status != 200:
            why = (
                "the token's user may not read it"
                if reply.status in (401, 403)
                else "the request was not understood"
            )
            why = "nothing is at that address" if reply.status == 404 else why
            raise Refused(f"Canvas refused {path} with HTTP {reply.status}: {why}.")
        with suppress(KeyError, ValueError):
            if float(reply.headers["x-rate-limit-remaining"]) < LOW_QUOTA:
                client.pause(REFILL_SECONDS)
        return reply


def _with_lists(query: dict[str, str | Sequence[str]]) -> dict[str, str | Sequence[str]]:
    return {name if isinstance(own, str) else f"{name}[]": own for name, own in query.items()}
