"""The fields of Canvas's replies that are used."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

Id = int | str
Moment = Annotated[datetime, Meta(tz=True)] | None


class Named(Struct):
    id: Id
    name: str | None = None


class Account(Named):
    parent_account_id: Id | None = None


class Term(Struct):
    start_at: Moment = None
    end_at: Moment = None


class Course(Named):
    account_id: Id | None = None
    workflow_state: str = ""  # A course that its dates close to the user has only an id.
    start_at: Moment = None
    end_at: Moment = None
    term: Term | None = None
    hide_final_grades: bool | None = None


class User(Named):
    email: str | None = None


class Grades(Struct):
    """Percentages, of posted marks only. `final_score` counts unmarked work as 0."""

    current_score: float | None = None
    final_score: float | None = None


class Enrollment(Struct):
    user: User
    type: str
    enrollment_state: str
    course_section_id: Id | None = None
    limit_privileges_to_course_section: bool | None = None
    created_at: Moment = None
    updated_at: Moment = None
    last_activity_at: Moment = None
    grades: Grades | None = None


class Assignment(Named):
    due_at: Moment = None
    points_possible: float | None = None
    grading_type: str = "points"
    submission_types: list[str] = []
    published: bool = True
    only_visible_to_overrides: bool = False


class Submission(Struct):
    user_id: Id
    assignment_id: Id
    workflow_state: str = ""
    submitted_at: Moment = None
    graded_at: Moment = None
    posted_at: Moment = None
    cached_due_date: Moment = None  # The student's own deadline.
    score: float | None = None
    grade: str | None = None
    excused: bool | None = None


def instant(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
