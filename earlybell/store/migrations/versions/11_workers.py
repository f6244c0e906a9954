"""What workers say of their own running."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer

from earlybell.store.schema.types import Text

revision, down_revision = "11", "10"


def upgrade() -> None:
    op.create_table(
        "workers",
        Column("id", Text, primary_key=True),
        Column("seen", Double, nullable=False),
        Column("report", Text, nullable=False),
    )
    op.create_table(
        "worker_totals",
        Column("seconds", Integer, primary_key=True, autoincrement=False),
        Column("start", BigInteger, primary_key=True, autoincrement=False),
        Column("worker", Text, primary_key=True),
        Column("totals", Text, nullable=False),
    )
