"""A Canvas site, as a `Platform`."""

from collections.abc import Mapping
from datetime import UTC, datetime

from earlybell.producers.connectors.canvas import replies
from earlybell.producers.connectors.canvas.api import Api
from earlybell.producers.connectors.canvas.contents import (
    CONCLUDED,
    GONE,
    PRESENT,
    add_coursework,
    add_totals,
    people_of,
    role_in,
)
from earlybell.producers.connectors.canvas.replies import instant
from earlybell.producers.connectors.http import Client
from earlybell.producers.connectors.records import (
    Contents,
    Course,
    Findings,
    Glance,
    Known,
    Refused,
)
from earlybell.producers.formats.tables.members import STUDENT
from earlybell.producers.parsing.ids import canvas_id, digest

# In each course, as Canvas's page of permissions words them.
RIGHTS = {
    "read_as_admin": "Course Content - view",
    "read_roster": "Users - view list",
    "read_email_addresses": "Users - view primary email address",
    "view_all_grades": "Grades - view all grades",
}


class Canvas:
    def __init__(self, client: Client) -> None:
        self._api = Api(client)
        self._accounts: list[replies.Account] = []  # Those that the token's user administers.
        self._courses: dict[str, replies.Course] = {}
        self._last_read: Mapping[str, float] = {}
        self._enrolments: list[replies.Enrollment] = []  # Of the course last glanced at.

    def connect(self) -> Findings:
        user = self._api.one("users/self", replies.Named)
        self._accounts = list(self._api.every("accounts", replies.Account))
        found = Findings(f"Canvas, as {user.name}")
        if not self._accounts:
            found.gaps.append(
                "The token's user administers no account, so only the courses that they teach are "
                "read, and those have no department."
            )
        return found

    def courses(self) -> list[Course]:
        api, accounts, listed = self._api, list(self._accounts), list[replies.Course]()
        for own in self._accounts:
            path = f"accounts/{own.id}"
            accounts += api.every(f"{path}/sub_accounts", replies.Account, recursive="true")
            listed += api.every(f"{path}/courses", replies.Course, include=["term"])
        if not self._accounts:
            listed += api.every(
                "courses", replies.Course, enrollment_type="teacher", include=["term"]
            )
        self._courses = {
            canvas_id(own.id): own
            for own in listed
            if own.workflow_state in ("available", "completed")
        }
        by_id = {canvas_id(account.id): account for account in accounts}
        return [
            Course(
                id_,
                own.name or "",
                instant(own.start_at or (own.term.start_at if own.term else None)),
                instant(own.end_at or (own.term.end_at if own.term else None)),
                _path_to(canvas_id(own.account_id), by_id),
                own.workflow_state == "available",
            )
            for id_, own in self._courses.items()
        ]

    def missing_rights(self, course: Course) -> list[str]:
        path = f"{self._path(course)}/permissions"
        held = self._api.one(path, dict[str, bool], permissions=list(RIGHTS))
        return [f'"{words}" ({name})' for name, words in RIGHTS.items() if not held.get(name)]

    def prepare(self, last_read: Mapping[str, float]) -> None:
        self._last_read = last_read

    def glance(self, course: Course) -> Glance:
        path, states = f"{self._path(course)}/enrollments", [*PRESENT, *GONE, CONCLUDED]
        self._enrolments = rows = list(self._api.every(path, replies.Enrollment, state=states))
        visits: dict[str, float] = {}
        for row in sorted(rows, key=lambda each: instant(each.last_activity_at) or 0):
            if (
                row.last_activity_at
                and role_in(row) == STUDENT
                and row.enrollment_state not in GONE
            ):
                visits[canvas_id(row.user.id)] = row.last_activity_at.timestamp()
        # Only staff change marks and deadlines, and they must visit the course to do so.
        people = [
            (row.user, row.type, row.enrollment_state, row.course_section_id, row.grades)
            + (row.limit_privileges_to_course_section,)
            + (() if role_in(row) == STUDENT else (instant(row.last_activity_at),))
            for row in rows
        ]
        since = self._last_read[course.id]
        # Canvas records a visit some minutes late, so one shortly before may have gone on.
        was_visited = since and max(visits.values(), default=0) > since - 900
        has_new_work = bool(was_visited) and self._has_submissions(course, since)
        return Glance(visits, len(rows), digest(course, people), has_new_work)

    def read(self, course: Course, known: Known, now: float) -> Contents:
        if lacking := self.missing_rights(course):
            raise Refused(f"The token's user lacks {', '.join(lacking)} in the course.")
        every, path = self._api.every, self._path(course)
        sections = every(f"{path}/sections", replies.Named)
        states = ["active", "invited", "inactive", CONCLUDED]
        users = every(f"{path}/users", replies.User, include=["email"], enrollment_state=states)
        contents = Contents(
            people_of(
                course,
                self._enrolments,
                {canvas_id(each.id): each.name or "" for each in sections},
                {canvas_id(each.id): each.email or "" for each in users},
            )
        )
        add_totals(contents, self._enrolments, bool(self._courses[course.id].hide_final_grades))
        add_coursework(
            contents,
            every(f"{path}/assignments", replies.Assignment, override_assignment_dates="false"),
            every(f"{path}/students/submissions", replies.Submission, student_ids=["all"]),
        )
        return contents

    def _has_submissions(self, course: Course, since: float) -> bool:
        found = self._api.every(
            f"{self._path(course)}/students/submissions",
            replies.Submission,
            student_ids=["all"],
            submitted_since=datetime.fromtimestamp(int(since), UTC).isoformat(),
        )
        return next(found, None) is not None

    def _path(self, course: Course) -> str:
        return f"courses/{self._courses[course.id].id}"


def _path_to(id_: str, accounts: Mapping[str, replies.Account]) -> list[str]:
    """Without the root account, which is the whole institution."""
    names: dict[str, str] = {}
    while id_ not in names and (account := accounts.get(id_)) and account.parent_account_id:
        names[id_], id_ = account.name or "", canvas_id(account.parent_account_id)
    return list(reversed(names.values()))
