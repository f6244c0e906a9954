"""Passwords of local accounts, and the limit on guessing them."""

import secrets
import threading
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from earlybell.errors import FieldError

SHORTEST, LONGEST = 12, 256
_TRIES_AT_A_LOGIN, _FAILURES_OF_A_CLIENT = parse("5 per 5 minutes"), parse("30 per 5 minutes")
_hasher = PasswordHasher()
_hashing = threading.Lock()  # Each hash takes 64 MB.


def hash_password(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise FieldError("password", f"A password has {SHORTEST} to {LONGEST} characters.")
    with _hashing:
        return _hasher.hash(password)


def matches(stored: str | None, password: str) -> bool:
    """Takes as long with no stored hash, so that the time does not tell who has an account."""
    against = stored or _unguessable()
    try:
        with _hashing:
            return _hasher.verify(against, password)
    except VerifyMismatchError:
        return False


@cache
def _unguessable() -> str:
    return hash_password(secrets.token_hex())


class Throttle:
    def __init__(self) -> None:
        self._windows = MovingWindowRateLimiter(MemoryStorage())

    def allows(self, login: str, client: str) -> bool:
        """Counts the try before it is made, so that parallel ones cannot pass the limit."""
        return self._windows.test(_FAILURES_OF_A_CLIENT, client) and self._windows.hit(
            _TRIES_AT_A_LOGIN, login
        )

    def settle(self, login: str, client: str, succeeded: bool) -> None:
        if succeeded:
            self._windows.clear(_TRIES_AT_A_LOGIN, login)
        else:
            self._windows.hit(_FAILURES_OF_A_CLIENT, client)
