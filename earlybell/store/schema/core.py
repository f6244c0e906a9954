"""The tables that the agents write."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
)

from earlybell.store.schema.types import Serial, Text

metadata = MetaData()

meta = Table(
    "meta",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

alembic_version = Table(
    "alembic_version",
    metadata,
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)

partitions = Table(
    "partitions",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("epoch", BigInteger, nullable=False),  # Rises with each owner, and fences the last.
    Column("next_offset", BigInteger, nullable=False),
)

# The next six have their columns in the order of the records that fill them.
courses = Table(
    "courses",
    metadata,
    Column("course", Text, primary_key=True),
    Column("closed", Integer),
    Column("watched", Boolean, nullable=False),
    Column("stale", Boolean, nullable=False),
    Column("model", Text),
    Column("head", LargeBinary, nullable=False),
)

fact_chunks = Table(
    "fact_chunks",
    metadata,
    Column("course", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("facts", LargeBinary, nullable=False),
)

day_chunks = Table(
    "day_chunks",
    metadata,
    Column("course", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("clicks", LargeBinary, nullable=False),
    Column("ledger", LargeBinary, nullable=False),
)

# These two lead from an event's key to its ledger: see store/state/event_index.py.
event_index = Table(
    "event_index",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("node", BigInteger, nullable=False),
    Column("entries", LargeBinary, nullable=False),
    Index("event_index_by_node", "node"),
)
course_codes = Table(
    "course_codes",
    metadata,
    Column("course", Text, primary_key=True),
    Column("code", Integer, nullable=False),
    Index("course_codes_by_code", "code"),
)

day_scores = Table(
    "day_scores",
    metadata,
    Column("course", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("model", Text, nullable=False),
    Column("scores", LargeBinary, nullable=False),
)

# Each enrolment as it is now.
standings = Table(
    "standings",
    metadata,
    Column("course", Text, primary_key=True),
    Column("student", Text, primary_key=True),
    Column("enrolled", Boolean, nullable=False),
    Column("risk", Double),
    Column("disengaging", Double),
    Column("activity", BigInteger, nullable=False),
    Column("last_active", Integer),
    Column("watch", Boolean, nullable=False),
    Column("rostered", Boolean, nullable=False),  # Not known from activity alone.
    Column("as_of", Integer, nullable=False),
    Column("model", Text, nullable=False),
    Column("reasons", Text),  # The present ones, as a JSON object by kind. Null if not worded.
    Column("attendance", Double),  # The share of their classes that they came to.
    Column("next_deadline", Double),  # The chance that they miss it: 0 once the work is in.
    Column("next_due", Integer),  # Its day.
    Column("missed", Integer),  # Pieces of work.
    Index("standings_by_student", "student"),
    sqlite_with_rowid=False,
    postgresql_with={"fillfactor": 50},  # Room for a whole class to be rescored in place.
)

cases = Table(
    "cases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("course", Text, nullable=False),
    Column("student", Text, nullable=False),
    Column("day", Integer, nullable=False),
    Column("time", Double, nullable=False),
    Column("risk", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("reasons", Text, nullable=False),  # The first ones, as a JSON list.
    Column("model", Text, nullable=False),
    Column("closed", Double),
    Column("closed_because", Text),
    Column("worsened", Double),  # The last time that it got clearly worse.
    Column("worsened_because", Text),
    Column("came_back", Boolean),  # True from then until the next contact.
    Index("cases_by_enrolment", "course", "student"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("destination", Text, primary_key=True),
    Column("alert", Text, primary_key=True),
    Column("partition", Integer, nullable=False),
)

# Alerts that were sent after the backup from which the store was restored.
withheld = Table(
    "withheld",
    metadata,
    Column("alert", Text, primary_key=True),
    Column("time", Double, nullable=False),  # Of the restore.
)

aliases = Table(
    "aliases",
    metadata,
    Column("of", Text, primary_key=True),  # "student" or "course".
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("time", Double, nullable=False),
)

voids = Table(
    "voids", metadata, Column("target", BigInteger, primary_key=True, autoincrement=False)
)
# Voids that take back an event only if it came from the same source.
source_voids = Table(
    "source_voids",
    metadata,
    Column("source", Text, primary_key=True),
    Column("target", BigInteger, primary_key=True),
)
forgotten = Table("forgotten", metadata, Column("hash", Text, primary_key=True))
# The four tables above hold the latest. Here is each fact that some partition knows otherwise.
in_flight = Table(
    "in_flight",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("versions", LargeBinary, nullable=False),
)

# Courses that failed. Their stored state stays as it is, and their events are held.
set_aside = Table(
    "set_aside",
    metadata,
    Column("course", Text, primary_key=True),
    Column("failure", Text, nullable=False),  # An id, which differs each time that it fails.
    Column("time", Double, nullable=False),
    Column("reason", Text, nullable=False),
)

held_events = Table(
    "held_events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("course", Text, nullable=False),
    Column("student", Text),
    Column("source", Text, nullable=False),
    Column("time", Double, nullable=False),  # When the log received it.
    Column("event", Text, nullable=False),  # As JSON.
    Index("held_events_by_course", "course"),
)

rejections = Table(
    "rejections",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Double, nullable=False),
    Column("source", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("text", LargeBinary, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("source", Text, primary_key=True),
    Column("result", Text, primary_key=True),
    Column("events", BigInteger, nullable=False),
    Column("last_received", Double, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("version", Text, primary_key=True),
    Column("created", Double, nullable=False),
    Column("promoted", Double),  # The latest to be promoted serves.
    Column("note", Text, nullable=False),
    Column("stored", LargeBinary, nullable=False),
)

trainings = Table(
    "trainings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("started", Double, nullable=False),
    Column("lease_ends", Double, nullable=False),
    Column("result", Text),  # Null while it runs.
    Column("message", Text),
    Column("data", Text),  # A fingerprint of the outcomes that it had.
)
