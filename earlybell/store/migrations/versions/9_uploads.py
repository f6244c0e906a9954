"""Tutors' uploads, until they are added."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary

from earlybell.store.schema.types import Text

revision, down_revision = "9", "8"


def upgrade() -> None:
    op.create_table(
        "uploads",
        Column("id", Text, primary_key=True),
        Column("tutor", Text, nullable=False),
        Column("course", Text, nullable=False),
        Column("is_new", Boolean, nullable=False),
        Column("state", Text, nullable=False),
        Column("expires", Double, nullable=False),
        Column("progress", Double, nullable=False),
        Column("tries", Integer, nullable=False),
        Column("files", Text, nullable=False),
        Column("answers", Text, nullable=False),
        Column("findings", Text, nullable=False),
    )
    op.create_table(
        "upload_pieces",
        Column("upload", Text, primary_key=True),
        Column("file", Integer, primary_key=True, autoincrement=False),
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("content", LargeBinary, nullable=False),
    )
