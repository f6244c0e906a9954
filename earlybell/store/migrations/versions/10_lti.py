"""LTI platforms, earlybell's keys, and whom Names and Roles has enrolled."""

from alembic import op
from sqlalchemy import Boolean, Column, Double

from earlybell.store.schema.types import Text

revision, down_revision = "10", "9"


def upgrade() -> None:
    required = "kind", "issuer", "client_id", "login_url", "token_url", "keys_url", "deployments"
    op.create_table(
        "lti_platforms",
        Column("name", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in (*required, "prefix")),
        Column("student_view", Boolean, nullable=False),
        Column("refused_deployment", Text),
    )
    op.create_table(
        "lti_keys",
        Column("id", Text, primary_key=True),
        Column("created", Double, nullable=False),
        Column("public", Text, nullable=False),
        Column("sealed_private", Text, nullable=False),
    )
    op.create_table(
        "lti_members",
        Column("course", Text, primary_key=True),
        Column("student", Text, primary_key=True),
        Column("is_listed", Boolean, nullable=False),
    )
