"""How Kafka is reached: security, timeouts, and what its errors mean to an operator."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from kafka import errors

from earlybell.errors import EarlybellError
from earlybell.log.tokens import Tokens
from earlybell.oauth import NoTokenError
from earlybell.settings.kafka import KafkaSettings

IDLE_SECONDS = 180  # Cloud load balancers silently drop connections that are idle for 240 s.
CHANGE_COMPRESSION = "Set kafka_compression to gzip or none."
T = TypeVar("T")


class KafkaUnavailable(EarlybellError):
    """Kafka did not answer, and may later."""


class Brokers:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self.addresses = str(settings.kafka).split(",")
        self.tls = _tls_context(settings)
        self.tokens = Tokens(settings) if settings.kafka_sasl_mechanism == "OAUTHBEARER" else None

    def connect(self, client: Callable[..., T], **options: Any) -> T:
        """One of kafka-python's clients.

        It passes over a broker that refuses, but spends all its time on one that is silent. So if
        the addresses fail together, each is tried alone.
        """
        options = self._options() | options
        alone = self.addresses if len(self.addresses) > 1 else []
        *first, last = ",".join(self.addresses), *alone
        with self.explained():
            if self.tokens:
                self.tokens.token()  # The client would hide why there is none.
            for addresses in first:
                with suppress(errors.KafkaTimeoutError):
                    return client(bootstrap_servers=addresses, **options)
            return client(bootstrap_servers=last, **options)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            raise self.explain(error) from error
        except NoTokenError as error:
            raise KafkaUnavailable(str(error)) from None

    def explain(self, error: errors.KafkaError) -> EarlybellError:
        """Takes either client's errors."""
        prefix = self._settings.kafka_prefix
        advice = {
            errors.TopicAuthorizationFailedError.errno: (
                f"Its user needs Read and Write on the topic {prefix}.events, and Write on "
                f"{prefix}.alerts."
            ),
            errors.GroupAuthorizationFailedError.errno: (
                f"Its user needs Read on the group {prefix}."
            ),
            errors.ClusterAuthorizationFailedError.errno: (
                f"Its user needs Write on the topic {prefix}.events and, before Kafka 2.8, "
                "IdempotentWrite on the cluster."
            ),
            errors.UnsupportedCompressionTypeError.errno: CHANGE_COMPRESSION,
            errors.UnsupportedForMessageFormatError.errno: CHANGE_COMPRESSION,
        }.get(getattr(error, "errno", None), "Check that it is running, and the kafka_* settings.")
        kind = KafkaUnavailable if error.retriable else EarlybellError
        return kind(f"Kafka at {self._settings.kafka} failed: {error}. {advice}")

    def _options(self) -> dict[str, Any]:
        settings, password = self._settings, self._settings.kafka_password
        return {
            "security_protocol": settings.kafka_security_protocol,
            "ssl_context": self.tls,
            "sasl_mechanism": settings.kafka_sasl_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": password and password.get_secret_value(),
            "sasl_oauth_token_provider": self.tokens,
            "bootstrap_timeout_ms": settings.kafka_timeout_seconds * 1000,
            "request_timeout_ms": settings.kafka_timeout_seconds * 1000,
            "connections_max_idle_ms": IDLE_SECONDS * 1000,
            "metadata_max_age_ms": IDLE_SECONDS * 1000,
            "reconnect_backoff_max_ms": 1000,  # By default, a broker that is back may wait 30 s.
        }


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if not settings.kafka_security_protocol.endswith("SSL"):
        return None
    context = ssl.create_default_context(cafile=settings.kafka_ca_file)
    if settings.kafka_cert_file:
        context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    return context
