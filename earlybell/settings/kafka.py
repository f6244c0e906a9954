"""Settings of Kafka. docs/reference/settings.md says what each one does."""

import re
import shlex
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, FilePath, SecretStr, field_validator, model_validator

from earlybell.settings.site import PRIVATE_ADDRESS

# RFC 7628, 3.1.
_ExtensionName = Annotated[str, Field(pattern=r"^[A-Za-z]+$")]
_ExtensionValue = Annotated[str, Field(pattern=r"^[ -~]+$")]


class KafkaSettings(BaseModel):
    kafka: str | None = None
    kafka_prefix: str = Field("earlybell", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    kafka_partitions: int = Field(32, ge=1, le=1024)
    kafka_replication: int | None = Field(None, ge=1)
    kafka_retention_days: int = Field(14, ge=1)
    kafka_compression: Literal["zstd", "gzip", "none"] = "zstd"
    kafka_timeout_seconds: int = Field(10, ge=3, le=60)

    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None

    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = (
        "PLAIN"
    )
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_oauth_token_url: str | None = Field(None, pattern=PRIVATE_ADDRESS)
    kafka_oauth_client_id: str | None = None
    kafka_oauth_client_secret: SecretStr | None = None
    kafka_oauth_scope: str | None = None
    kafka_oauth_command: str | None = None
    kafka_oauth_extensions: dict[_ExtensionName, _ExtensionValue] = {}

    @field_validator("kafka")
    @classmethod
    def _names_brokers(cls, brokers: str | None) -> str | None:
        if brokers is not None and not re.fullmatch(r"[^\s,/]+:\d+(,[^\s,/]+:\d+)*", brokers):
            raise ValueError("give HOST:PORT, or several with commas between, and no scheme")
        return brokers

    @field_validator("kafka_oauth_command")
    @classmethod
    def _names_a_program(cls, command: str | None) -> str | None:
        if command is not None and not shlex.split(command):
            raise ValueError("give a program and its arguments")
        return command

    @model_validator(mode="after")
    def _kafka_security_is_whole(self) -> Self:
        protocol = self.kafka_security_protocol
        if (self.kafka_ca_file or self.kafka_cert_file) and not protocol.endswith("SSL"):
            raise ValueError("certificates need kafka_security_protocol SSL or SASL_SSL")
        if self.kafka_sasl_mechanism == "OAUTHBEARER":
            self._check_kafka_oauth()
        elif any(value for name, value in self if name.startswith("kafka_oauth_")):
            raise ValueError("the kafka_oauth settings need kafka_sasl_mechanism OAUTHBEARER")
        elif protocol.startswith("SASL") and not (self.kafka_username and self.kafka_password):
            raise ValueError(f"{protocol} needs kafka_username and kafka_password")
        elif self.kafka_username and not protocol.startswith("SASL"):
            raise ValueError("kafka_username needs a SASL kafka_security_protocol")
        return self

    def _check_kafka_oauth(self) -> None:
        if not self.kafka_security_protocol.startswith("SASL"):
            raise ValueError("OAUTHBEARER needs a SASL kafka_security_protocol")
        if self.kafka_username or self.kafka_password:
            raise ValueError("OAUTHBEARER takes no kafka_username or kafka_password")
        client = (
            self.kafka_oauth_token_url,
            self.kafka_oauth_client_id,
            self.kafka_oauth_client_secret,
        )
        if any(client) if self.kafka_oauth_command else not all(client):
            raise ValueError(
                "OAUTHBEARER needs either kafka_oauth_command, or kafka_oauth_token_url, "
                "kafka_oauth_client_id and kafka_oauth_client_secret"
            )
