"""Tutors' uploads, until they are added or expire. Any process can read them here."""

from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Text

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tutor", Text, nullable=False),
    Column("course", Text, nullable=False),
    Column("is_new", Boolean, nullable=False),  # Whether it makes its course.
    Column("state", Text, nullable=False),
    Column("expires", Double, nullable=False),
    Column("progress", Double, nullable=False),
    Column("tries", Integer, nullable=False),  # How many sites have begun its present step.
    Column("files", Text, nullable=False),  # Their names, as JSON. So are the next two.
    Column("answers", Text, nullable=False),
    Column("findings", Text, nullable=False),
)

upload_pieces = Table(
    "upload_pieces",
    metadata,
    Column("upload", Text, primary_key=True),
    Column("file", Integer, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)
