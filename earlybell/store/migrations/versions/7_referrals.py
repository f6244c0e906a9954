"""Teams, referrals, cases that tutors open, and message templates."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer

from earlybell.store.schema.types import Serial, Text

revision, down_revision = "7", "6"


def upgrade() -> None:
    op.create_table("teams", Column("team", Text, primary_key=True))
    op.create_table(
        "team_members",
        Column("tutor", Text, primary_key=True),
        Column("team", Text, primary_key=True),
        Column("leads", Boolean, nullable=False),
    )
    op.create_table(
        "referrals",
        Column("id", Serial, primary_key=True),
        Column("alert", Text, nullable=False),
        Column("team", Text, nullable=False),
        Column("tutor", Text, nullable=False),
        Column("time", Double, nullable=False),
        Column("taken", Double),
        Column("taken_by", Text),
        Column("closed", Double),
        Column("withdrawn", Boolean, nullable=False),
    )
    op.create_index("referrals_by_case", "referrals", ["alert"])
    op.create_index("referrals_by_team", "referrals", ["team", "closed"])
    op.create_table(
        "referral_news",
        Column("id", Serial, primary_key=True),
        Column("alert", Text, nullable=False),
        Column("referral", Integer, nullable=False),
        Column("action", Text, nullable=False),
        Column("tutor", Text, nullable=False),
        Column("time", Double, nullable=False),
    )
    op.create_index("steps_by_case", "steps", ["alert"])
    op.create_table("opened_by_tutors", Column("alert", Text, primary_key=True))
    op.create_table(
        "message_templates",
        Column("name", Text, primary_key=True),
        Column("subject", Text, nullable=False),
        Column("body", Text, nullable=False),
        Column("only_for", Text, nullable=False),
    )
