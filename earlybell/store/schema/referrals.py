"""The tables of teams, of the cases that are referred to them, and of message templates."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Serial, Text

# The actions of the steps whose `detail` is a team. No other team sees them.
REFER, TAKE_UP, REPLY = "refer", "take up", "reply"
CLOSE_REFERRAL, WITHDRAW_REFERRAL = "close referral", "withdraw referral"
TEAM_NOTE = "team note"  # Nor does any tutor or administrator outside the team.
TEAM_ACTIONS = REFER, TAKE_UP, REPLY, CLOSE_REFERRAL, WITHDRAW_REFERRAL, TEAM_NOTE

teams = Table("teams", metadata, Column("team", Text, primary_key=True))

team_members = Table(
    "team_members",
    metadata,
    Column("tutor", Text, primary_key=True),
    Column("team", Text, primary_key=True),
    Column("leads", Boolean, nullable=False),
)

# What was written about a referral is in `steps`.
referrals = Table(
    "referrals",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("alert", Text, nullable=False),
    Column("team", Text, nullable=False),
    Column("tutor", Text, nullable=False),  # Who referred it.
    Column("time", Double, nullable=False),
    Column("taken", Double),
    Column("taken_by", Text),
    Column("closed", Double),
    Column("withdrawn", Boolean, nullable=False),  # It was closed by a tutor, not by the team.
    Index("referrals_by_case", "alert"),
    Index("referrals_by_team", "team", "closed"),
)

# E-mail that has yet to be sent.
referral_news = Table(
    "referral_news",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("alert", Text, nullable=False),
    Column("referral", Integer, nullable=False),
    Column("action", Text, nullable=False),
    Column("tutor", Text, nullable=False),  # Who is to be told.
    Column("time", Double, nullable=False),
)

# Cases that a tutor opened or reopened, which the worker has to be told of.
opened_by_tutors = Table("opened_by_tutors", metadata, Column("alert", Text, primary_key=True))

message_templates = Table(
    "message_templates",
    metadata,
    Column("name", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("only_for", Text, nullable=False),  # A kind of concern, or empty for anyone.
)
