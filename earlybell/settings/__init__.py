"""Settings, from flags, then EARLYBELL_* variables, then one TOML file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from earlybell.errors import EarlybellError
from earlybell.settings.intake import IntakeSettings
from earlybell.settings.site import SiteSettings

PREFIX = "EARLYBELL_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"


class Settings(BaseSettings, IntakeSettings, SiteSettings):
    """Every setting. docs/settings.md says what each one does."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, extra="forbid", frozen=True, hide_input_in_errors=True
    )

    data: Path = Path("earlybell-data")
    database: SecretStr | None = None
    secret_key: SecretStr | None = Field(None, min_length=32)
    timezone: str = "UTC"
    grace_minutes: int = Field(60, ge=0, le=720)
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)

    alert_floor: float = Field(0.45, gt=0, lt=1)
    alert_budget: float = Field(0.02, gt=0, le=1)
    attendance_threshold: float = Field(0, ge=0, le=1)

    retrain_hours: float = Field(24, ge=0)
    training_minutes: float = Field(60, gt=0)
    training_effort: float = Field(1.0, gt=0, le=100)

    kafka: str | None = None
    kafka_prefix: str = Field("earlybell", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    kafka_partitions: int = Field(32, ge=1, le=1024)
    kafka_replication: int | None = Field(None, ge=1)
    kafka_retention_days: int = Field(14, ge=1)
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None

    @property
    def store(self) -> Path | SecretStr:
        """Where the store is."""
        return self.database or self.data

    @property
    def is_zone_set(self) -> bool:
        return "timezone" in self.model_fields_set

    def embedded(self) -> Self:
        """For work that must stay in the data folder, away from the real log and database."""
        return self.model_copy(update={"kafka": None, "database": None})

    @field_validator("database")
    @classmethod
    def _is_a_url(cls, url: SecretStr | None) -> SecretStr | None:
        # A bare @ or / would have part of the password taken for the host, and shown in errors.
        form = r"postgres(ql)?://([^@/]*@)?[^@]*"
        if url is not None and not re.fullmatch(form, url.get_secret_value()):
            raise ValueError(
                "not a URL like postgresql://user:password@host/name; in a password, write @ as "
                "%40 and / as %2F"
            )
        return url

    @field_validator("kafka")
    @classmethod
    def _names_brokers(cls, brokers: str | None) -> str | None:
        if brokers is not None and not re.fullmatch(r"[^\s,/]+:\d+(,[^\s,/]+:\d+)*", brokers):
            raise ValueError("give HOST:PORT, or several with commas between, and no scheme")
        return brokers

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("not a time zone; use a name such as Europe/London") from None
        return name

    @model_validator(mode="after")
    def _security_is_whole(self) -> Self:
        protocol = self.kafka_security_protocol
        if protocol.startswith("SASL") and not (self.kafka_username and self.kafka_password):
            raise ValueError(f"{protocol} needs kafka_username and kafka_password")
        if self.kafka_username and not protocol.startswith("SASL"):
            raise ValueError("kafka_username needs a SASL kafka_security_protocol")
        if (self.kafka_ca_file or self.kafka_cert_file) and not protocol.endswith("SSL"):
            raise ValueError("certificates need kafka_security_protocol SSL or SASL_SSL")
        return self


def load_settings(**flags: object) -> Settings:
    """Settings for a command. A flag that is None was not given."""
    known = {PREFIX + name.upper() for name in Settings.model_fields} | {CONFIG_VARIABLE}
    if unknown := sorted(n for n in os.environ if n.startswith(PREFIX) and n not in known):
        raise EarlybellError(f"Unknown setting: {', '.join(unknown)}.")
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**(_config_file() | EnvSettingsSource(Settings)() | given))  # type: ignore[arg-type]
    except ValidationError as error:
        raise EarlybellError(
            " ".join(
                f"Unknown setting: {problem['loc'][0]}."
                if problem["type"] == "extra_forbidden"
                else f"Setting {''.join(map(str, problem['loc'])) or 'conflict'}: "
                f"{problem['msg'].removeprefix('Value error, ')}."
                for problem in error.errors()
            )
        ) from None


def _config_file() -> dict[str, object]:
    path = Path(os.environ.get(CONFIG_VARIABLE, "earlybell.toml"))
    if CONFIG_VARIABLE not in os.environ and not path.exists():
        return {}
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise EarlybellError(f"Cannot read the settings in {path}: {error}") from None
