"""Checks Canvas's signed events against its published keys, which change each month."""

import asyncio
import time

import httpx2
from joserfc import jws
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from earlybell.web.gateway.refusal import Refusal

FETCH_EVERY_SECONDS = 10  # At most, so that an unknown key cannot make us flood Canvas.
KEYS_LAST_SECONDS = 86_400
_MAX_SIGNED_BYTES = 2_000_000


class _Registry(jws.JWSRegistry):
    max_payload_length = _MAX_SIGNED_BYTES


class CanvasKeys:
    def __init__(self, url: str) -> None:
        self._url, self._lock = url, asyncio.Lock()
        self._registry = _Registry(algorithms=["RS256"], strict_check_header=False)
        self._keys = KeySet([])
        self._tried = self._fetched = -float("inf")

    async def payload(self, token: bytes) -> bytes:
        try:
            key = jws.extract_compact(token, registry=self._registry).headers().get("kid")
            if not self._has(key):
                await self._fetch(key)
            return jws.deserialize_compact(token, self._keys, registry=self._registry).payload
        except (JoseError, ValueError, TypeError, RecursionError):
            raise Refusal(401, "The body is neither JSON nor signed by Canvas.") from None

    def _has(self, key: object) -> bool:
        is_fresh = time.monotonic() - self._fetched < KEYS_LAST_SECONDS
        return is_fresh and any(each.kid == key for each in self._keys)

    async def _fetch(self, key: object) -> None:
        async with self._lock:
            if self._has(key):
                return
            if time.monotonic() - self._tried < FETCH_EVERY_SECONDS:
                raise Refusal(503, "Its signing key is not known yet.", FETCH_EVERY_SECONDS)
            self._tried = time.monotonic()
            try:
                async with httpx2.AsyncClient() as client:
                    published = (await client.get(self._url)).raise_for_status().json()
                self._keys, self._fetched = KeySet.import_key_set(published), time.monotonic()
            except (httpx2.HTTPError, JoseError, ValueError, KeyError, TypeError):
                raise Refusal(
                    503, "Canvas's keys cannot be fetched.", FETCH_EVERY_SECONDS
                ) from None
