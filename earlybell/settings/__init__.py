"""Settings, from flags, then EARLYBELL_* variables, then one TOML file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from earlybell.errors import EarlybellError
from earlybell.settings.intake import IntakeSettings
from earlybell.settings.kafka import KafkaSettings
from earlybell.settings.site import SiteSettings

PREFIX = "EARLYBELL_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"


class Settings(BaseSettings, IntakeSettings, KafkaSettings, SiteSettings):
    """Every setting. docs/reference/settings.md says what each one does."""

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

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("not a time zone; use a name such as Europe/London") from None
        return name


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
