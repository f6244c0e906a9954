"""Requests that carry a token: to one address only, retried, and of bounded size."""

import ipaddress
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import httpx2
import msgspec
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from earlybell.errors import FieldError
from earlybell.producers.connectors.records import Disconnected, Refused, Unanswered

ATTEMPTS = 6
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1.0, 300.0
READ_SECONDS = 300.0  # Moodle takes minutes over a large class's gradebook.
MOST_BYTES = 256_000_000
_QUOTED_CHARACTERS = 200
_MAY_PASS = 408, 429, 500, 502, 503, 504

T = TypeVar("T")
Query = Mapping[str, str | int | Sequence[str]]


class Stopped(Exception):
    """The process is shutting down."""


class Reply(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes
    next_page: str | None


class _TryAgain(Exception):
    def __init__(self, why: str, wait: float = 0.0) -> None:
        super().__init__(why)
        self.wait = wait


def checked_address(text: str) -> str:
    """A site's address, with no slash at its end."""
    text = text.strip()
    try:
        url = httpx2.URL(text if "://" in text else f"https://{text}")
    except httpx2.InvalidURL:
        url = httpx2.URL()
    is_plain = not (url.userinfo or url.query or url.fragment or "%" in url.host)
    if url.scheme not in ("http", "https") or not (url.host and is_plain) or len(text) > 500:
        raise FieldError(
            "address", "Give the site's own address and no more, as in https://moodle.example.edu."
        )
    if url.scheme == "http" and not _is_loopback(url.host):
        raise FieldError("address", "Give an https address: over http, others can read the token.")
    return str(url).rstrip("/")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Client:
    """A `patient` one waits and tries again. Once `stop` is set, it sends no new request."""

    def __init__(
        self, address: str, token: str, patient: bool = True, stop: threading.Event | None = None
    ) -> None:
        self.address, self.token, self.requests = address, token, 0
        self._home, self._stop = httpx2.URL(address), stop or threading.Event()
        timeout = httpx2.Timeout(10, read=READ_SECONDS if patient else 30)
        self._client = httpx2.Client(timeout=timeout, follow_redirects=False)
        self._retrying = Retrying(
            retry=retry_if_exception_type(_TryAgain),
            stop=stop_after_attempt(ATTEMPTS if patient else 1),
            wait=_wait,
            sleep=self.pause,
            reraise=True,
        )

    def close(self) -> None:
        self._client.close()

    def pause(self, seconds: float) -> None:
        self._stop.wait(seconds)

    def get(self, url: str, query: Query | None, headers: Mapping[str, str]) -> Reply:
        return self._send(self._client.build_request("GET", url, params=query, headers=headers))

    def post(self, url: str, form: Mapping[str, str]) -> Reply:
        return self._send(self._client.build_request("POST", url, data=form))

    def decode(self, body: bytes, shape: type[T], what: str) -> T:
        try:
            return msgspec.json.decode(body, type=shape, strict=False)
        except msgspec.ValidationError as error:
            raise Refused(
                f"The answer to {what} is not as expected: {self.quote(error)}."
            ) from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise Unanswered(
                f"The answer to {what} is not JSON. Check the address, and that the site is up."
            ) from None

    def quote(self, words: object) -> str:
        """A platform's words, for an error. Some repeat the token."""
        text = " ".join(str(words).replace(self.token, "[token]").split())
        return "".join(filter(str.isprintable, text[:_QUOTED_CHARACTERS])).rstrip(".")

    def _send(self, request: httpx2.Request) -> Reply:
        url, home = request.url, self._home
        if (url.scheme, url.netloc) != (home.scheme, home.netloc) or url.userinfo:
            raise Disconnected(
                f"{self.address} named a page on {self.quote(url.host)}, which is another site. "
                "The token was not sent there."
            )
        try:
            return self._retrying(self._attempt, request)
        except _TryAgain as error:
            raise Unanswered(f"{self.address} {error}.") from None

    def _attempt(self, request: httpx2.Request) -> Reply:
        if self._stop.is_set():
            raise Stopped
        self.requests += 1
        try:
            response = self._client.send(request, stream=True)
            try:
                body = self._body_of(response)
            finally:
                response.close()
        except httpx2.HTTPError as error:
            raise _TryAgain(f"did not answer: {self.quote(error) or 'it took too long'}") from None
        status = response.status_code
        if response.is_redirect:
            target = response.headers.get("location", "").partition("?")[0]
            raise Disconnected(
                f"{self.address} redirects to {self.quote(target)}. The token follows no "
                "redirect: give the address at which the site itself answers."
            )
        # Older versions of Canvas throttle with 403.
        if status in _MAY_PASS or (status == 403 and b"rate limit" in body[:1000].lower()):
            wait = response.headers.get("retry-after", "")
            raise _TryAgain(f"answered HTTP {status}", float(wait) if wait.isdecimal() else 0.0)
        return Reply(status, response.headers, body, response.links.get("next", {}).get("url"))

    def _body_of(self, response: httpx2.Response) -> bytes:
        body = bytearray()
        for piece in response.iter_bytes():
            body += piece
            if len(body) > MOST_BYTES:
                raise Refused(f"An answer was larger than {MOST_BYTES:,} bytes.")
        return bytes(body)


def _wait(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked_for = error.wait if isinstance(error, _TryAgain) else 0.0
    doubled = FIRST_WAIT_SECONDS * 2.0 ** (state.attempt_number - 1)
    return min(max(asked_for, doubled), LONGEST_WAIT_SECONDS)
