"""The institution's departments, programmes, years and groups, which are all called units."""

from sqlalchemy import Boolean, Column, Index, Table

from earlybell.store.schema.core import metadata
from earlybell.store.schema.types import Text

placements = Table(
    "placements",  # What is in each unit: a course, a student, or one enrolment.
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("course", Text, primary_key=True),  # Empty for all the student's courses.
    Column("student", Text, primary_key=True),  # Empty for all the course's students.
    Index("placements_by_student", "student", "course"),
    sqlite_with_rowid=False,
)

unit_tutors = Table(
    "unit_tutors",
    metadata,
    Column("tutor", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("course", Text, primary_key=True),  # That of a group, if it has one.
    Column("year", Text, primary_key=True),  # If not empty, only the students of this year.
    Column("by_roster", Boolean, nullable=False),
    Index("unit_tutors_by_unit", "kind", "name"),
)
