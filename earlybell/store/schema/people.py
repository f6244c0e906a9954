"""What rosters say of people. Names and contacts live here, and never in events."""

from sqlalchemy import Column, Index, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Text

people = Table(
    "people",
    metadata,
    Column("student", Text, primary_key=True),
    Column("name", Text),
    Column("email", Text),
)

tutors = Table(
    "tutors",
    metadata,
    Column("tutor", Text, primary_key=True),  # Their e-mail, or else their id, in lower case.
    Column("name", Text),
    Column("email", Text),
)

course_tutors = Table(
    "course_tutors",
    metadata,
    Column("course", Text, primary_key=True),
    Column("tutor", Text, primary_key=True),
    Index("course_tutors_by_tutor", "tutor"),
)

personal_tutors = Table(
    "personal_tutors",
    metadata,
    Column("student", Text, primary_key=True),
    Column("tutor", Text, primary_key=True),
    Index("personal_tutors_by_tutor", "tutor"),
)

course_titles = Table(
    "course_titles",
    metadata,
    Column("course", Text, primary_key=True),
    Column("title", Text, nullable=False),
)
