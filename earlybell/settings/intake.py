"""Settings of the gateway and of files."""

from pydantic import BaseModel


class IntakeSettings(BaseModel):
    pass
