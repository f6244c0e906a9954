"""What rosters say of people. Names and contacts live here, and never in events."""

from sqlalchemy import Boolean, Column, Double, Index, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Serial, Text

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

student_tutors = Table(
    "student_tutors",  # Of one student, in one course.
    metadata,
    Column("course", Text, primary_key=True),
    Column("student", Text, primary_key=True),
    Column("tutor", Text, primary_key=True),
    Index("student_tutors_by_tutor", "tutor"),
)

# Which of the course and personal tutors a roster named. The others were granted by hand.
grant_origins = Table(
    "grant_origins",
    metadata,
    Column("course", Text, primary_key=True),  # Empty for a personal tutor.
    Column("student", Text, primary_key=True),  # Empty for a course's tutor.
    Column("tutor", Text, primary_key=True),
    Column("roster", Text, primary_key=True),  # The course whose roster it was, if any.
    # False for a grant of store format 2, which may have been inferred from a `tutor` column.
    Column("certain", Boolean, nullable=False),
)

access_changes = Table(
    "access_changes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("time", Double, nullable=False),
    Column("files", Text, nullable=False),
    Column("tutor", Text, nullable=False),
    Column("change", Text, nullable=False),  # In words, which name no student.
)

course_titles = Table(
    "course_titles",
    metadata,
    Column("course", Text, primary_key=True),
    Column("title", Text, nullable=False),
)
