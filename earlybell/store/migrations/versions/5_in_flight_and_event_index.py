"""What partitions know of aliases, voids and erasures; an index of events; present reasons."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary

from earlybell.store.schema.types import Serial, Text
from earlybell.store.state.event_index import index_stored

revision, down_revision = "5", "4"


def upgrade() -> None:
    op.create_table(
        "in_flight",
        Column("kind", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("versions", LargeBinary, nullable=False),
    )
    op.create_table(
        "event_index",
        Column("id", Serial, primary_key=True),
        Column("node", BigInteger, nullable=False),
        Column("entries", LargeBinary, nullable=False),
    )
    op.create_index("event_index_by_node", "event_index", ["node"])
    op.create_table(
        "course_codes",
        Column("course", Text, primary_key=True),
        Column("code", Integer, nullable=False),
    )
    op.create_index("course_codes_by_code", "course_codes", ["code"])
    op.add_column("handling", Column("shown", Double))
    op.add_column("handling", Column("lapsed", Double))
    op.add_column("standings", Column("reasons", Text))
    op.add_column("standings", Column("attendance", Double))
    op.add_column("standings", Column("next_deadline", Double))
    op.add_column("standings", Column("next_due", Integer))
    op.add_column("standings", Column("missed", Integer))
    op.add_column("cases", Column("worsened", Double))
    op.add_column("cases", Column("worsened_because", Text))
    op.add_column("cases", Column("came_back", Boolean))
    index_stored(op.get_bind())
