"""A table for restores, and standings that PostgreSQL can update in place."""

from alembic import op
from sqlalchemy import Column, Double, text

from earlybell.store.schema.types import Text

revision, down_revision = "2", "1"


def upgrade() -> None:
    op.create_table(
        "withheld", Column("alert", Text, primary_key=True), Column("time", Double, nullable=False)
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE standings SET (fillfactor = 50)")
        op.drop_index("watch_list")
        op.create_index(
            "watched_students", "standings", ["student"], postgresql_where=text("watch = true")
        )
