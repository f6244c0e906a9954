"""Connectors, and how far each has read its courses."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer

from earlybell.store.schema.types import Text

revision, down_revision = "8", "7"


def upgrade() -> None:
    op.create_table(
        "connectors",
        Column("name", Text, primary_key=True),
        Column("platform", Text, nullable=False),
        Column("address", Text, nullable=False),
        Column("sealed_token", Text, nullable=False),
        Column("prefix", Text, nullable=False),
        Column("courses", Text, nullable=False),
        Column("past_days", Integer, nullable=False),
        Column("pass_percent", Double),
        Column("every_minutes", Integer, nullable=False),
        Column("requested", Text),
        Column("started", Double),
        Column("ended", Double),
        Column("synced", Double),
        Column("done", Integer, nullable=False),
        Column("total", Integer, nullable=False),
        Column("problem", Text),
    )
    op.create_table(
        "connector_courses",
        Column("connector", Text, primary_key=True),
        Column("course", Text, primary_key=True),
        Column("read", Double, nullable=False),
        Column("next_due", Double),
        Column("is_final", Boolean, nullable=False),
        Column("digests", Text, nullable=False),
        Column("problem", Text),
    )
