"""Settings of the gateway and of files."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, FilePath

CANVAS_KEYS = "https://8axpcl50e4.execute-api.us-east-1.amazonaws.com/main/jwks"


class IntakeSettings(BaseModel):
    meanings: FilePath | None = None

    gateway_body_mb: int = Field(64, ge=1, le=1024)
    gateway_rate: int = Field(10_000, ge=1)
    gateway_backlog_mb: int = Field(4096, ge=1)
    gateway_wait_seconds: float = Field(10, gt=0)
    canvas_keys_url: str = Field(
        CANVAS_KEYS, pattern=r"^(https://|http://(127\.0\.0\.1|localhost)[:/])"
    )
    canvas_require_signature: bool = False

    upload_mb: int = Field(100, ge=1, le=1024)

    drop_folder: Path | None = None
    drop_full_rosters: bool = True
    drop_date_order: Literal["dmy", "mdy", "ymd"] | None = None
    drop_quiet_seconds: float = Field(60, gt=0)
