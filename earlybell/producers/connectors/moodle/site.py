"""A Moodle site, as a `Platform`."""

from collections.abc import Mapping, Sequence
from html import unescape

from earlybell.producers.connectors.http import Client
from earlybell.producers.connectors.moodle import replies
from earlybell.producers.connectors.moodle.api import (
    CALENDAR_RIGHT,
    NEEDED,
    RIGHTS,
    SITE_INFO,
    USEFUL,
    Api,
    options,
)
from earlybell.producers.connectors.moodle.gradebook import Activities, Gradebook
from earlybell.producers.connectors.moodle.handing_in import HandingIn
from earlybell.producers.connectors.moodle.people import (
    People,
    enrolled_users,
    is_surely_a_student,
    may_be_a_student,
)
from earlybell.producers.connectors.records import (
    Contents,
    Course,
    Findings,
    Glance,
    Known,
    Refused,
)
from earlybell.producers.formats.moodle.names import FRONT_PAGE
from earlybell.producers.formats.tables.members import STUDENT
from earlybell.producers.parsing.ids import digest


class Moodle:
    def __init__(self, client: Client) -> None:
        self._api = Api(client)
        self._courses: dict[str, replies.Course] = {}
        self._sees_calendars = False
        # Of the courses that were last prepared:
        self._activities: dict[str, Activities] = {}  # Only where the token has every right.
        self._with_new_work: set[str] = set()
        self._active: list[replies.User] = []  # In the course that was last glanced at.

    def connect(self) -> Findings:
        info = self._api.call(SITE_INFO, replies.SiteInfo)
        self._api.functions = given = {function.name for function in info.functions}
        found = Findings(f"{unescape(info.sitename)}, Moodle {info.release}".strip())
        found.faults = [f"The service lacks the function {n}." for n in NEEDED if n not in given]
        found.gaps = [
            f"The service lacks the function {name}, so {loss}."
            for name, loss in USEFUL.items()
            if name not in given
        ]
        if not found.faults:
            self._sees_calendars = bool(self._assignments([FRONT_PAGE], [CALENDAR_RIGHT]))
            if not self._sees_calendars:
                found.gaps.append(
                    f"The token's user lacks {CALENDAR_RIGHT} on the whole site, so overrides of "
                    "quizzes are not known, and those of assignments only once a deadline passes."
                )
        return found

    def courses(self) -> list[Course]:
        listed = self._api.call("core_course_get_courses_by_field", replies.Courses).courses
        self._courses = {str(each.id): each for each in listed if str(each.id) != FRONT_PAGE}
        paths = self._category_paths()
        return [
            Course(
                id_,
                unescape(own.fullname),
                own.startdate or None,
                own.enddate or None,
                paths.get(own.categoryid, ()),
                bool(own.visible),
            )
            for id_, own in self._courses.items()
        ]

    def missing_rights(self, course: Course) -> list[str]:
        if self._assignments([course.id], RIGHTS):
            return []
        if not self._assignments([course.id], []):
            return ["moodle/course:view" if course.is_open else "moodle/course:viewhiddencourses"]
        return [right for right in RIGHTS if not self._assignments([course.id], [right])]

    def prepare(self, last_read: Mapping[str, float]) -> None:
        api, assignments = self._api, self._assignments(list(last_read), RIGHTS)
        self._activities, self._with_new_work = {}, set()
        if not assignments:
            return
        function = "mod_quiz_get_quizzes_by_courses"
        quizzes = api.call(function, replies.Quizzes, courseids=list(assignments)).quizzes
        homes = {task.id: course for course, own in assignments.items() for task in own}
        flags = api.by_assignment("mod_assign_get_user_flags", list(homes))
        for course, own in assignments.items():
            self._activities[course] = Activities(
                own,
                [quiz for quiz in quizzes if str(quiz.course) == course],
                {task.id: flags[task.id].userflags for task in own},
            )
        known = [id_ for id_, course in homes.items() if last_read[course]]
        since = int(min((last_read[homes[id_]] for id_ in known), default=0))
        for news in (
            api.by_assignment("mod_assign_get_submissions", known, status="submitted", since=since),
            api.by_assignment("mod_assign_get_grades", known, since=since),
        ):
            for id_, records in news.items():
                times = [each.timemodified for each in records.submissions]
                times += [each.timemodified for each in records.grades]
                if max(times, default=0) >= last_read[homes[id_]]:
                    self._with_new_work.add(homes[id_])

    def glance(self, course: Course) -> Glance:
        if course.id not in self._activities:
            lacking = ", ".join(self.missing_rights(course)) or "a right"
            raise Refused(f"The token's user lacks {lacking} in the course.")
        self._active = users = enrolled_users(self._api, int(course.id), onlyactive=1)
        # Only staff change marks and deadlines, and they must visit the course to do so.
        people = [
            (u.id, u.fullname, u.email, u.suspended, u.groups, u.roles)
            + (() if is_surely_a_student(u) else (u.lastcourseaccess,))
            for u in users
        ]
        return Glance(
            {
                str(user.id): user.lastcourseaccess
                for user in filter(may_be_a_student, users)
                if user.lastcourseaccess
            },
            len(users),
            digest(course, self._courses[course.id], self._activities[course.id], people),
            course.id in self._with_new_work,
        )

    def read(self, course: Course, known: Known, now: float) -> Contents:
        api, own = self._api, self._courses[course.id]
        activities, function = self._activities[course.id], "gradereport_user_get_grade_items"
        grades = api.call(function, replies.Gradebook, courseid=own.id).usergrades
        sections = api.call(
            "core_course_get_contents",
            list[replies.Section],
            courseid=own.id,
            options=options(excludecontents=1),
        )
        graded = {each.userid for each in grades}
        contents = Contents(People(api, own, self._active, graded, known.roles, now).all())
        ids = {each.id for each in contents.people if each.role == STUDENT and not each.has_left}
        Gradebook(own, activities, sections, grades).add_to(contents, ids)
        students = [user for user in self._active if str(user.id) in ids]
        handing_in = HandingIn(api, own, students, contents, known.asked, now)
        handing_in.add(activities, self._sees_calendars)
        return contents

    def _assignments(
        self, courses: list[str], rights: Sequence[str]
    ) -> dict[str, list[replies.Assignment]]:
        """Moodle leaves out each course in which the token's user lacks any of these rights."""
        found = self._api.call(
            "mod_assign_get_assignments",
            replies.Assignments,
            courseids=courses,
            capabilities=list(rights),
            includenotenrolledcourses=1,
        )
        return {str(each.id): each.assignments for each in found.courses}

    def _category_paths(self) -> dict[int, list[str]]:
        function = "core_course_get_categories"
        if function not in self._api.functions:
            return {}
        found = self._api.call(function, list[replies.Category])
        names = {str(each.id): unescape(each.name) for each in found}
        return {
            each.id: [names[id_] for id_ in each.path.split("/") if id_ in names] for each in found
        }
