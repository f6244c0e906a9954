"""The tokens with which both Kafka clients sign in by OAUTHBEARER."""

import re
import shlex
import subprocess
import threading
import time
from collections.abc import Callable

from kafka.net.sasl.oauth import AbstractTokenProvider

from earlybell.oauth import Client, NoTokenError, Token
from earlybell.settings.kafka import KafkaSettings

UNSTATED_SECONDS = 60  # The life of a token that does not come with one.


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Keeps a token for half its life, or for longer while no new one can be had."""

    def __init__(self, settings: KafkaSettings, clock: Callable[[], float] = time.time) -> None:
        self._settings, self._clock, self._lock = settings, clock, threading.Lock()
        self._text, self._renew_at, self._expires_at = "", 0.0, 0.0

    def token(self) -> str:
        with self._lock:
            if (now := self._clock()) >= self._renew_at:
                try:
                    self._text, seconds = self._new_token()
                except NoTokenError:
                    if self._clock() + self._settings.kafka_timeout_seconds >= self._expires_at:
                        raise
                else:
                    seconds = UNSTATED_SECONDS if seconds is None else seconds
                    self._renew_at, self._expires_at = now + seconds / 2, now + seconds
            return self._text

    def extensions(self) -> dict[str, str]:
        return self._settings.kafka_oauth_extensions

    def _new_token(self) -> Token:
        settings, timeout = self._settings, self._settings.kafka_timeout_seconds
        url, secret = settings.kafka_oauth_token_url, settings.kafka_oauth_client_secret
        if not (url and secret):
            return _printed_by(str(settings.kafka_oauth_command), timeout)
        client_id = settings.kafka_oauth_client_id
        client = Client("Kafka", url, client_id, secret, "client_secret_basic", timeout)
        return client.token(settings.kafka_oauth_scope)


def _printed_by(command: str, timeout: float) -> Token:
    """No message quotes the command's arguments or its output, which may hold secrets."""
    failed = "kafka_oauth_command gave no token"
    try:
        printed = subprocess.check_output(
            shlex.split(command), stdin=subprocess.DEVNULL, timeout=timeout
        ).strip()
    except subprocess.TimeoutExpired:
        raise NoTokenError(f"{failed} in {timeout} s.") from None
    except subprocess.CalledProcessError as error:
        raise NoTokenError(f"{failed}: it exited with {error.returncode}.") from None
    except OSError as error:
        raise NoTokenError(f"{failed}: {error}.") from None
    if not re.fullmatch(rb"[\w.~+/-]+=*", printed):  # RFC 6750, 2.1.
        raise NoTokenError(f"{failed}: it must print the token and nothing else.")
    return Token(printed.decode(), None)
