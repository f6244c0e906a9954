"""Departments, programmes, years and groups, and access to them."""

from alembic import op
from sqlalchemy import Boolean, Column

from earlybell.store.schema.types import Text

revision, down_revision = "6", "5"


def upgrade() -> None:
    op.create_table(
        "placements",
        *(Column(name, Text, primary_key=True) for name in ("kind", "name", "course", "student")),
        sqlite_with_rowid=False,
    )
    op.create_index("placements_by_student", "placements", ["student", "course"])
    key = "tutor", "kind", "name", "course", "year"
    op.create_table(
        "unit_tutors",
        *(Column(name, Text, primary_key=True) for name in key),
        Column("by_roster", Boolean, nullable=False),
    )
    op.create_index("unit_tutors_by_unit", "unit_tutors", ["kind", "name"])
