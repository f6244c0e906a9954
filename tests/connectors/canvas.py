"""A stand-in for Canvas's REST API, written from its documentation alone."""

from datetime import UTC, datetime
from urllib.parse import urlencode

from tests.connectors.stand_in import Answer, StandIn

TYPES = {
    "student": "StudentEnrollment",
    "teacher": "TeacherEnrollment",
    "assistant": "TaEnrollment",
}
ROSTER, SUBMISSIONS = "courses/7/enrollments", "courses/7/students/submissions"


def written(instant):
    return f"{datetime.fromtimestamp(instant, UTC):%Y-%m-%dT%H:%M:%SZ}" if instant else None


class Canvas(StandIn):
    platform = "canvas"
    most_a_page = 20  # Whatever is asked for.

    def name_of(self, path, fields):
        return path.removeprefix("/api/v1/")

    def answer(self, what, fields, headers):
        if headers["authorization"] != f"Bearer {self.token}":
            errors = {"errors": [{"message": "Invalid access token."}]}
            return Answer(errors, 401, [("WWW-Authenticate", 'Bearer realm="canvas-lms"')])
        match what.split("/"):
            case ["users", "self"]:
                found = {"id": 1, "name": "An Administrator"}
            case ["accounts"]:
                found = [{"id": 1, "name": "Made-up College", "parent_account_id": None}]
            case ["accounts", "1", "sub_accounts"]:
                found = [
                    {"id": 2, "name": "Arts & Letters", "parent_account_id": 1},
                    {"id": 3, "name": "History", "parent_account_id": 2},
                ]
            case ["accounts", "1", "courses"]:
                found = list(map(self._course, self.courses.values()))
            case ["courses", id_, *_, last]:
                found = list(getattr(self, last)(self.courses[int(id_)], fields))
                found = dict(found) if last == "permissions" else found
            case _:
                return Answer({"errors": [{"message": "The resource does not exist."}]}, 404)
        return self._page(what, fields, found) if isinstance(found, list) else Answer(found)

    def _page(self, what, fields, found):
        size = min(int(fields.get("per_page", [10])[0]), self.most_a_page)
        page, headers = int(fields.get("page", [1])[0]), [("X-Rate-Limit-Remaining", "700.0")]
        if page * size < len(found):
            query = urlencode(fields | {"page": [page + 1]}, doseq=True)
            headers.append(("link", f'<{self.address}/api/v1/{what}?{query}>; rel="next"'))
        return Answer(found[(page - 1) * size : page * size], headers=headers)

    def _course(self, course):
        term = {"start_at": written(course.start), "end_at": written(course.end)}
        names = {"id": course.id, "name": f"Course {course.id}", "account_id": 3}
        return names | {"workflow_state": "available", "start_at": None, "term": term}

    def permissions(self, course, fields):
        return ((name, name not in self.lacking) for name in fields["permissions[]"])

    def sections(self, course, fields):
        return ({"id": number, "name": f"Group {number}"} for number in (1, 2))

    def users(self, course, fields):
        return ({"id": own.id, "email": own.email} for own in course.people.values())

    def enrollments(self, course, fields):
        rows = [
            (own, "inactive", own.visited) if own.suspended else (own, "active", own.joined)
            for own in course.people.values()
        ]
        rows += [(own, "deleted", when) for own, when in course.unenrolled.values()]
        for own, state, changed in rows:
            points, most = course.total(own.id, with_hidden=False)
            score = round(100 * points / most, 2) if most else None
            if state in fields["state[]"]:
                yield {
                    "user": {"id": own.id, "name": f"Person {own.id}"},
                    "type": TYPES[own.role],
                    "enrollment_state": state,
                    "course_section_id": own.group,
                    "limit_privileges_to_course_section": own.role == "assistant",
                    "created_at": written(own.joined),
                    "updated_at": written(changed),
                    "last_activity_at": written(own.visited),
                    "grades": {"current_score": score, "final_score": score or 0},
                }

    def assignments(self, course, fields):
        for task in course.tasks:
            names = {"id": task.id, "name": task.title, "submission_types": ["online_upload"]}
            yield names | {"due_at": written(task.due), "points_possible": task.out_of}

    def submissions(self, course, fields):
        since = [datetime.fromisoformat(t).timestamp() for t in fields.get("submitted_since", ())]
        for task in course.tasks:
            for id_ in (own.id for own in course.students):
                mark, marked = task.marks.get(id_, (None, None))
                if not since or task.handed.get(id_, 0) > since[0]:
                    due = (task.overrides | task.extensions).get(id_, task.due)
                    yield {
                        "user_id": id_,
                        "assignment_id": task.id,
                        "submitted_at": written(task.handed.get(id_)),
                        "score": mark,
                        "graded_at": written(marked),
                        "posted_at": None if id_ in task.hidden else written(marked),
                        "cached_due_date": written(due),
                    }
