"""The tables of accounts, casework and delivery."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, Table, true

from earlybell.store.schema.core import aliases, cases, metadata, standings
from earlybell.store.schema.types import Serial, Text

Index("aliases_by_name", aliases.c.of, aliases.c.name)
Index("cases_by_student", cases.c.student, cases.c.closed)
_open, _watched = cases.c.closed.is_(None), standings.c.watch == true()
Index("open_cases", cases.c.student, cases.c.course, sqlite_where=_open, postgresql_where=_open)
_student, _risk, _watch = standings.c.student, standings.c.risk, standings.c.watch
Index("watch_list", _student, _risk, _watch, sqlite_where=_watched).ddl_if("sqlite")
# With the risk in an index, PostgreSQL would write to every index at each rescoring.
Index("watched_students", _student, postgresql_where=_watched).ddl_if("postgresql")

accounts = Table(
    "accounts",
    metadata,
    Column("tutor", Text, primary_key=True),
    Column("admin", Boolean, nullable=False),
    Column("disabled", Boolean, nullable=False),
    Column("password", Text),  # Its Argon2 hash.
    Column("subject", Text),  # Who the OIDC provider said they were, the first time.
)

# Accounts that a restore has disabled until the operator confirms them.
unconfirmed = Table("unconfirmed", metadata, Column("tutor", Text, primary_key=True))

credentials = Table(
    "credentials",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("tutor", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double, nullable=False),
)

viewings = Table(
    "viewings",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("time", Double, nullable=False),
    Column("tutor", Text, nullable=False),
    Column("what", Text, nullable=False),
    Column("course", Text),
    Column("student", Text),
    Index("viewings_by_student", "student"),
)

steps = Table(
    "steps",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("course", Text, nullable=False),
    Column("student", Text, nullable=False),
    Column("alert", Text),  # Null for a note or a contact outside any case.
    Column("time", Double, nullable=False),
    Column("tutor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", Text),  # The assignee, the end of a snooze, or a team.
    Column("note", Text, nullable=False),
    Index("steps_by_student", "student"),
    Index("steps_by_case", "alert"),
)

# What a case's steps add up to, and the times that tutors' work is judged against.
handling = Table(
    "handling",
    metadata,
    Column("alert", Text, primary_key=True),
    Column("assignee", Text),
    Column("contacted", Double),  # The first time.
    Column("snoozed_until", Integer),
    Column("shown", Double),  # When tutors could first see it. An alert from history is older.
    Column("lapsed", Double),  # When the agents closed it, or would have if a tutor had not.
    sqlite_with_rowid=False,
)

couriers = Table(
    "couriers",
    metadata,
    Column("destination", Text, primary_key=True),
    Column("holder", Text),
    Column("busy_until", Double, nullable=False),  # The end of a lease, or of a pause.
    Column("failures", Integer, nullable=False),
    Column("problem", Text),
    Column("last_sent", Double),
)

attempts = Table(
    "attempts",
    metadata,
    Column("destination", Text, primary_key=True),
    Column("alert", Text, primary_key=True),
    Column("due", Double, nullable=False),
    Column("failures", Integer, nullable=False),
)

notices = Table(
    "notices",
    metadata,
    Column("alert", Text, primary_key=True),
    Column("destination", Text, primary_key=True),
    Column("recipient", Text, primary_key=True),
    Column("time", Double, nullable=False),
)
