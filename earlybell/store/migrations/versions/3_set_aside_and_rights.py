"""Courses that are set aside, and what each source may do."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double

from earlybell.store.schema.types import Serial, Text

revision, down_revision = "3", "2"


def upgrade() -> None:
    for name in "rights", "courses":
        op.add_column("sources", Column(name, Text, nullable=False, server_default="[]"))
    op.create_table(
        "source_voids",
        Column("source", Text, primary_key=True),
        Column("target", BigInteger, primary_key=True),
    )
    op.create_table(
        "feeds",
        Column("source", Text, primary_key=True),
        Column("newest", Double, nullable=False),
        Column("received", Double, nullable=False),
    )
    op.create_table(
        "set_aside",
        Column("course", Text, primary_key=True),
        Column("failure", Text, nullable=False),
        Column("time", Double, nullable=False),
        Column("reason", Text, nullable=False),
    )
    op.create_table(
        "held_events",
        Column("id", Serial, primary_key=True),
        Column("course", Text, nullable=False),
        Column("student", Text),
        Column("source", Text, nullable=False),
        Column("time", Double, nullable=False),
        Column("event", Text, nullable=False),
    )
    op.create_index("held_events_by_course", "held_events", ["course"])
