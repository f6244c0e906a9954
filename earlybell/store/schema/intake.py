"""The tables of the gateway and of file intake."""

from sqlalchemy import BigInteger, Column, Double, Index, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Text

sources = Table(
    "sources",
    metadata,
    Column("name", Text, primary_key=True),
    Column("token_hash", Text, nullable=False, unique=True),
    Column("prefix", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("revoked", Double),
    Column("rights", Text, nullable=False, server_default="[]"),  # A JSON list, as is the next.
    Column("courses", Text, nullable=False, server_default="[]"),  # With none, any course.
)

# What earlier input said that later input needs. producers/memory.py lists the topics.
remembered = Table(
    "remembered",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("course", Text, primary_key=True),  # Empty if it is about no one course.
    Column("student", Text, primary_key=True),  # Empty if it is about no one person.
    Column("item", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("time", Double, nullable=False),
    Index("remembered_by_student", "student"),
    sqlite_with_rowid=False,
)

skips = Table(
    "skips",
    metadata,
    Column("source", Text, primary_key=True),
    Column("reason", Text, primary_key=True),
    Column("events", BigInteger, nullable=False),
    Column("last_received", Double, nullable=False),
)

feeds = Table(
    "feeds",
    metadata,
    Column("source", Text, primary_key=True),
    Column("newest", Double, nullable=False),  # The time of the newest click that it has sent.
    Column("received", Double, nullable=False),  # When it last sent a click.
)

drops = Table(
    "drops",
    metadata,
    Column("file", Text, primary_key=True),
    Column("version", Text, nullable=False),  # Its size and time of change.
    Column("time", Double, nullable=False),
    Column("problem", Text),
)
