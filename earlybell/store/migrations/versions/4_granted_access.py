"""Tutors of one student in one course, where grants came from, and access that is unconfirmed.

The first release made a course's tutor, or a personal tutor, of anyone in a roster's `tutor`
column. Such grants cannot be told from the rest, and taking all away would leave alerts unread.
So those that a roster could have made stay, marked as uncertain, for the next roster to narrow.
"""

import hashlib

from alembic import op
from sqlalchemy import Boolean, Column, Double, text

from earlybell.store.schema.types import Serial, Text

revision, down_revision = "4", "3"


def upgrade() -> None:
    op.create_table("student_tutors", *_key("course", "student", "tutor"))
    op.create_index("student_tutors_by_tutor", "student_tutors", ["tutor"])
    op.create_table(
        "grant_origins",
        *_key("course", "student", "tutor", "roster"),
        Column("certain", Boolean, nullable=False),
    )
    op.create_table(
        "access_changes",
        Column("id", Serial, primary_key=True),
        Column("time", Double, nullable=False),
        *(Column(name, Text, nullable=False) for name in ("files", "tutor", "change")),
    )
    op.create_table("unconfirmed", *_key("tutor"))
    op.execute(
        "INSERT INTO grant_origins SELECT course, '', tutor, '', FALSE FROM course_tutors "
        "WHERE course IN (SELECT course FROM remembered WHERE topic = 'enrolment' "
        "UNION SELECT item FROM remembered WHERE topic = 'course id')"
    )
    op.execute(
        "INSERT INTO grant_origins SELECT '', student, tutor, '', FALSE FROM personal_tutors "
        "WHERE student IN (SELECT student FROM remembered WHERE topic = 'enrolment')"
    )
    _find_tutees_named_by_address()


def _find_tutees_named_by_address() -> None:
    """The first release kept `--tutee ADDRESS` as it was typed. Readers give an address's hash."""
    connection = op.get_bind()
    unfound = text(
        "SELECT student, tutor FROM personal_tutors "
        "WHERE student LIKE '%@%' AND student NOT IN (SELECT student FROM standings)"
    )
    for row in connection.execute(unfound).mappings().all():
        mailbox = f"mailto:{row['student'].lower()}".encode()
        values = {**row, "id": hashlib.sha1(mailbox, usedforsecurity=False).hexdigest()}
        for change in (
            "INSERT INTO personal_tutors VALUES (:id, :tutor) ON CONFLICT DO NOTHING",
            "DELETE FROM personal_tutors WHERE student = :student AND tutor = :tutor",
        ):
            connection.execute(text(change), values)


def _key(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in names]
