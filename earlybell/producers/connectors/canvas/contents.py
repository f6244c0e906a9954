"""A Canvas course's people, assignments, marks and totals."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from earlybell.days import DAY_SECONDS
from earlybell.producers.connectors.canvas import replies
from earlybell.producers.connectors.canvas.replies import instant
from earlybell.producers.connectors.records import (
    EXCUSED,
    Contents,
    Course,
    Person,
    Result,
    Total,
    Work,
)
from earlybell.producers.formats.canvas.coursework import is_handed_in_online
from earlybell.producers.formats.tables.members import OTHER_STAFF, RANK, STUDENT, TUTOR
from earlybell.producers.parsing.ids import canvas_id

PRESENT, GONE = ("active", "invited", "creation_pending"), ("inactive", "deleted", "rejected")
CONCLUDED = "completed"
# `type` is the role that a site's own role is based on.
_ROLES = {"StudentEnrollment": STUDENT, "TeacherEnrollment": TUTOR, "TaEnrollment": TUTOR}


def role_in(enrolment: replies.Enrollment) -> str:
    return _ROLES.get(enrolment.type, OTHER_STAFF)


def people_of(
    course: Course,
    enrolments: Iterable[replies.Enrollment],
    sections: Mapping[str, str],
    emails: Mapping[str, str],
) -> list[Person]:
    """Canvas has a row for each of a person's sections, and keeps those that have ended."""
    rows_of = defaultdict(list)
    for row in enrolments:
        rows_of[canvas_id(row.user.id)].append(row)
    people = []
    for id_, rows in rows_of.items():
        current = [row for row in rows if not _has_ended_early(row, course)]
        role = max(map(role_in, current or rows), key=RANK.__getitem__)
        own = [row for row in current or rows if role_in(row) == role]
        names = {sections.get(canvas_id(row.course_section_id), "") for row in own}
        people.append(
            Person(
                id_,
                role,
                rows[0].user.name or "",
                emails.get(id_, ""),
                sorted(names - {""}),
                role == TUTOR and all(row.limit_privileges_to_course_section for row in own),
                min(filter(None, (instant(row.created_at) for row in rows)), default=None),
                not current,
                None if current else max(instant(row.updated_at) or 0 for row in rows) or None,
            )
        )
    return people


def _has_ended_early(row: replies.Enrollment, course: Course) -> bool:
    """A site concludes or removes a whole class as its course finishes."""
    if row.enrollment_state in PRESENT:
        return False
    if course.end is None or row.updated_at is None:
        return True
    is_with_course = row.updated_at.timestamp() > course.end - 7 * DAY_SECONDS
    return not (is_with_course and (role_in(row) == STUDENT or row.enrollment_state == CONCLUDED))


def add_totals(contents: Contents, enrolments: Iterable[replies.Enrollment], hide: bool) -> None:
    for row in enrolments:
        if row.grades and role_in(row) == STUDENT and row.enrollment_state not in GONE:
            shown = None if hide else row.grades.current_score
            contents.totals[canvas_id(row.user.id)] = Total(shown, row.grades.final_score, 100)


def add_coursework(
    contents: Contents,
    assignments: Iterable[replies.Assignment],
    submissions: Iterable[replies.Submission],
) -> None:
    tasks = {canvas_id(each.id): each for each in assignments if each.grading_type != "not_graded"}
    students = {each.id for each in contents.people if each.role == STUDENT and not each.has_left}
    contents.work = [
        Work(
            id_,
            task.name or "",
            instant(task.due_at),
            task.points_possible or None,
            optional=not task.published,
            offline=not is_handed_in_online(" ".join(task.submission_types)),
        )
        for id_, task in tasks.items()
    ]
    # Canvas has a row for every student to whom work is assigned, handed in or not.
    unassigned = {
        (student, id_)
        for id_, task in tasks.items()
        if task.only_visible_to_overrides
        for student in students
    }
    for row in submissions:
        cell = student, work = canvas_id(row.user_id), canvas_id(row.assignment_id)
        if student not in students or work not in tasks or row.workflow_state == "deleted":
            continue
        unassigned.discard(cell)
        if row.excused:
            contents.own_dates[cell] = EXCUSED
        elif row.cached_due_date != tasks[work].due_at:
            contents.own_dates[cell] = instant(row.cached_due_date) or EXCUSED
        if result := _result(row, tasks[work]):
            contents.results[cell] = result
    contents.own_dates |= dict.fromkeys(sorted(unassigned), EXCUSED)


def _result(row: replies.Submission, task: replies.Assignment) -> Result | None:
    handed, graded, posted = map(instant, (row.submitted_at, row.graded_at, row.posted_at))
    if row.score is None or row.excused:
        return Result(handed) if handed else None
    if not posted or row.workflow_state == "pending_review":
        return Result(handed, marked=graded, withheld=True)
    if not task.points_possible:
        return Result(handed or graded) if handed or row.grade != "incomplete" else None
    return Result(handed, row.score, task.points_possible, max(graded or 0, posted))
