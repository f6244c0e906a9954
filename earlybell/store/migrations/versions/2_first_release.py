"""The tables of the first release."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, text

from earlybell.store.schema.types import Serial, Text

revision, down_revision = "2", None


def upgrade() -> None:
    op.create_table(
        "meta", Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
    )
    op.create_table(
        "partitions",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("epoch", BigInteger, nullable=False),
        Column("next_offset", BigInteger, nullable=False),
    )
    op.create_table(
        "courses",
        Column("course", Text, primary_key=True),
        Column("closed", Integer),
        Column("watched", Boolean, nullable=False),
        Column("stale", Boolean, nullable=False),
        Column("model", Text),
        Column("head", LargeBinary, nullable=False),
    )
    op.create_table(
        "fact_chunks",
        Column("course", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("facts", LargeBinary, nullable=False),
    )
    op.create_table(
        "day_chunks",
        Column("course", Text, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("clicks", LargeBinary, nullable=False),
        Column("ledger", LargeBinary, nullable=False),
    )
    op.create_table(
        "day_scores",
        Column("course", Text, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("model", Text, nullable=False),
        Column("scores", LargeBinary, nullable=False),
    )
    op.create_table(
        "standings",
        Column("course", Text, primary_key=True),
        Column("student", Text, primary_key=True),
        Column("enrolled", Boolean, nullable=False),
        Column("risk", Double),
        Column("disengaging", Double),
        Column("activity", BigInteger, nullable=False),
        Column("last_active", Integer),
        Column("watch", Boolean, nullable=False),
        Column("rostered", Boolean, nullable=False),
        Column("as_of", Integer, nullable=False),
        Column("model", Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "cases",
        Column("id", Text, primary_key=True),
        Column("course", Text, nullable=False),
        Column("student", Text, nullable=False),
        Column("day", Integer, nullable=False),
        Column("time", Double, nullable=False),
        Column("risk", Double, nullable=False),
        Column("kind", Text, nullable=False),
        Column("reasons", Text, nullable=False),
        Column("model", Text, nullable=False),
        Column("closed", Double),
        Column("closed_because", Text),
    )
    op.create_table(
        "outbox",
        Column("destination", Text, primary_key=True),
        Column("alert", Text, primary_key=True),
        Column("partition", Integer, nullable=False),
    )
    op.create_table(
        "aliases",
        Column("of", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("time", Double, nullable=False),
    )
    op.create_table("voids", Column("target", BigInteger, primary_key=True, autoincrement=False))
    op.create_table("forgotten", Column("hash", Text, primary_key=True))
    op.create_table(
        "rejections",
        Column("id", Text, primary_key=True),
        Column("time", Double, nullable=False),
        Column("source", Text, nullable=False),
        Column("place", Text, nullable=False),
        Column("reason", Text, nullable=False),
        Column("text", LargeBinary, nullable=False),
    )
    op.create_table(
        "tallies",
        Column("source", Text, primary_key=True),
        Column("result", Text, primary_key=True),
        Column("events", BigInteger, nullable=False),
        Column("last_received", Double, nullable=False),
    )
    op.create_table(
        "models",
        Column("version", Text, primary_key=True),
        Column("created", Double, nullable=False),
        Column("promoted", Double),
        Column("note", Text, nullable=False),
        Column("stored", LargeBinary, nullable=False),
    )
    op.create_table(
        "trainings",
        Column("id", Text, primary_key=True),
        Column("started", Double, nullable=False),
        Column("lease_ends", Double, nullable=False),
        Column("result", Text),
        Column("message", Text),
        Column("data", Text),
    )
    op.create_table(
        "sources",
        Column("name", Text, primary_key=True),
        Column("token_hash", Text, nullable=False, unique=True),
        Column("prefix", Text, nullable=False),
        Column("created", Double, nullable=False),
        Column("revoked", Double),
    )
    op.create_table(
        "remembered",
        Column("topic", Text, primary_key=True),
        Column("course", Text, primary_key=True),
        Column("student", Text, primary_key=True),
        Column("item", Text, primary_key=True),
        Column("value", Text, nullable=False),
        Column("time", Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "skips",
        Column("source", Text, primary_key=True),
        Column("reason", Text, primary_key=True),
        Column("events", BigInteger, nullable=False),
        Column("last_received", Double, nullable=False),
    )
    op.create_table(
        "drops",
        Column("file", Text, primary_key=True),
        Column("version", Text, nullable=False),
        Column("time", Double, nullable=False),
        Column("problem", Text),
    )
    op.create_table(
        "people",
        Column("student", Text, primary_key=True),
        Column("name", Text),
        Column("email", Text),
    )
    op.create_table(
        "tutors",
        Column("tutor", Text, primary_key=True),
        Column("name", Text),
        Column("email", Text),
    )
    op.create_table(
        "course_tutors",
        Column("course", Text, primary_key=True),
        Column("tutor", Text, primary_key=True),
    )
    op.create_table(
        "personal_tutors",
        Column("student", Text, primary_key=True),
        Column("tutor", Text, primary_key=True),
    )
    op.create_table(
        "course_titles",
        Column("course", Text, primary_key=True),
        Column("title", Text, nullable=False),
    )
    op.create_table(
        "accounts",
        Column("tutor", Text, primary_key=True),
        Column("admin", Boolean, nullable=False),
        Column("disabled", Boolean, nullable=False),
        Column("password", Text),
        Column("subject", Text),
    )
    op.create_table(
        "credentials",
        Column("hash", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("tutor", Text, nullable=False),
        Column("label", Text, nullable=False),
        Column("created", Double, nullable=False),
        Column("expires", Double, nullable=False),
    )
    op.create_table(
        "viewings",
        Column("id", Serial, primary_key=True),
        Column("time", Double, nullable=False),
        Column("tutor", Text, nullable=False),
        Column("what", Text, nullable=False),
        Column("course", Text),
        Column("student", Text),
    )
    op.create_table(
        "steps",
        Column("id", Serial, primary_key=True),
        Column("course", Text, nullable=False),
        Column("student", Text, nullable=False),
        Column("alert", Text),
        Column("time", Double, nullable=False),
        Column("tutor", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("detail", Text),
        Column("note", Text, nullable=False),
    )
    op.create_table(
        "handling",
        Column("alert", Text, primary_key=True),
        Column("assignee", Text),
        Column("contacted", Double),
        Column("snoozed_until", Integer),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "couriers",
        Column("destination", Text, primary_key=True),
        Column("holder", Text),
        Column("busy_until", Double, nullable=False),
        Column("failures", Integer, nullable=False),
        Column("problem", Text),
        Column("last_sent", Double),
    )
    op.create_table(
        "attempts",
        Column("destination", Text, primary_key=True),
        Column("alert", Text, primary_key=True),
        Column("due", Double, nullable=False),
        Column("failures", Integer, nullable=False),
    )
    op.create_table(
        "notices",
        Column("alert", Text, primary_key=True),
        Column("destination", Text, primary_key=True),
        Column("recipient", Text, primary_key=True),
        Column("time", Double, nullable=False),
    )
    op.create_table(
        "withheld", Column("alert", Text, primary_key=True), Column("time", Double, nullable=False)
    )
    op.create_index("standings_by_student", "standings", ["student"])
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE standings SET (fillfactor = 50)")
        op.create_index(
            "watched_students", "standings", ["student"], postgresql_where=text("watch = true")
        )
    else:
        op.create_index(
            "watch_list", "standings", ["student", "risk", "watch"], sqlite_where=text("watch = 1")
        )
    op.create_index("cases_by_enrolment", "cases", ["course", "student"])
    op.create_index("cases_by_student", "cases", ["student", "closed"])
    op.create_index(
        "open_cases",
        "cases",
        ["student", "course"],
        sqlite_where=text("closed IS NULL"),
        postgresql_where=text("closed IS NULL"),
    )
    op.create_index("aliases_by_name", "aliases", ["of", "name"])
    op.create_index("remembered_by_student", "remembered", ["student"])
    op.create_index("course_tutors_by_tutor", "course_tutors", ["tutor"])
    op.create_index("personal_tutors_by_tutor", "personal_tutors", ["tutor"])
    op.create_index("viewings_by_student", "viewings", ["student"])
    op.create_index("steps_by_student", "steps", ["student"])
