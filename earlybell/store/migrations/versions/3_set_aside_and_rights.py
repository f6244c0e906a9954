"""Courses that are set aside, and what each source may do."""

from alembic import op
from sqlalchemy import Column

from earlybell.store.schema.types import Text

revision, down_revision = "3", "2"


def upgrade() -> None:
    for name in "rights", "courses":
        op.add_column("sources", Column(name, Text, nullable=False, server_default="[]"))
