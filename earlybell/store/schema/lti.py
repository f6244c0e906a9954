"""The platforms from which earlybell may be opened, its keys, and whom the platforms listed."""

from sqlalchemy import Boolean, Column, Double, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Text

lti_platforms = Table(
    "lti_platforms",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("issuer", Text, nullable=False),
    Column("client_id", Text, nullable=False),
    Column("login_url", Text, nullable=False),
    Column("token_url", Text, nullable=False),
    Column("keys_url", Text, nullable=False),
    Column("deployments", Text, nullable=False),  # A JSON list.
    Column("prefix", Text, nullable=False),
    Column("student_view", Boolean, nullable=False),
    Column("refused_deployment", Text),  # The last that launched and was not in the list.
)

lti_keys = Table(
    "lti_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created", Double, nullable=False),
    Column("public", Text, nullable=False),  # A JWK.
    Column("sealed_private", Text, nullable=False),
)

lti_members = Table(
    "lti_members",  # Whom Names and Roles has enrolled.
    metadata,
    Column("course", Text, primary_key=True),
    Column("student", Text, primary_key=True),
    Column("is_listed", Boolean, nullable=False),  # False once a later list lacks them.
)
