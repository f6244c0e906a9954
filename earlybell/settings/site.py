"""Settings of the tutors' pages, delivery and privacy."""

from pydantic import BaseModel


class SiteSettings(BaseModel):
    def destinations(self) -> list[str]:
        """Each of these gets an outbox row for every alert that is to be sent."""
        return []
