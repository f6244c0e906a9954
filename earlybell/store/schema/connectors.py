"""The platforms that earlybell asks for data, and how far it has got with each course."""

from sqlalchemy import Boolean, Column, Double, Integer, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Text

connectors = Table(
    "connectors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("platform", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("sealed_token", Text, nullable=False),
    Column("prefix", Text, nullable=False),
    Column("courses", Text, nullable=False),  # A JSON list. With none, every course.
    Column("past_days", Integer, nullable=False),
    Column("pass_percent", Double),
    Column("every_minutes", Integer, nullable=False),
    Column("requested", Text),  # "changes" or "everything", until that sync begins.
    Column("started", Double),
    Column("ended", Double),  # Empty while the sync that started is unfinished.
    Column("synced", Double),  # When a sync last got through every course.
    Column("done", Integer, nullable=False),  # Courses.
    Column("total", Integer, nullable=False),
    Column("problem", Text),
)

connector_courses = Table(
    "connector_courses",
    metadata,
    Column("connector", Text, primary_key=True),
    Column("course", Text, primary_key=True),  # The platform's own id.
    Column("read", Double, nullable=False),  # When it was last read whole; 0 for never.
    Column("next_due", Double),  # The first deadline after that.
    Column("is_final", Boolean, nullable=False),  # It ended so long ago that it is read no more.
    Column("digests", Text, nullable=False),  # JSON: of what was last seen, to tell a change.
    Column("problem", Text),
)
