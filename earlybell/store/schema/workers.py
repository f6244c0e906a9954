"""What workers say of their own running, for a day. Nothing here is about a student."""

from sqlalchemy import BigInteger, Column, Double, Integer, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Text

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),  # New at each start.
    Column("seen", Double, nullable=False),
    Column("report", Text, nullable=False),  # JSON.
)

worker_totals = Table(
    "worker_totals",
    metadata,
    Column("seconds", Integer, primary_key=True, autoincrement=False),  # The interval's length.
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("worker", Text, primary_key=True),
    Column("totals", Text, nullable=False),  # JSON.
)
