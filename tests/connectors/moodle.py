"""A stand-in for Moodle 4.3's web services, with its errors and its silently short lists."""

import json
from datetime import UTC, datetime
from functools import cached_property

from earlybell.producers.connectors.moodle.api import NEEDED, USEFUL
from tests.connectors.stand_in import Answer, StandIn

ROLES = {"student": "student", "teacher": "editingteacher", "assistant": "teacher"}
HOLDERS = {
    "moodle/grade:viewall": ("teacher", "assistant"),
    "moodle/site:accessallgroups": ("teacher",),
    "moodle/course:isincompletionreports": ("student",),
}
INSTANCE = 1_000_000  # An assignment's own id is not that of its course module.
ROSTER, GRADEBOOK = "core_enrol_get_enrolled_users", "gradereport_user_get_grade_items"


def failure(code, message="It went wrong"):
    return Answer({"exception": "moodle_exception", "errorcode": code, "message": message})


class Form:
    def __init__(self, fields):
        self._fields = {name: values[0] for name, values in fields.items()}

    def __getitem__(self, name):
        return self._fields.get(name)

    def number(self, name):
        return int(self[name] or 0)

    def list(self, name):
        return [value for key, value in self._fields.items() if key.startswith(f"{name}[")]

    def option(self, name):
        given = self.list("options")
        return int(dict(zip(given[::2], given[1::2], strict=True)).get(name, 0))


class Moodle(StandIn):
    platform = "moodle"

    def __init__(self, *courses):
        super().__init__(*courses)
        self.functions = {*NEEDED, *USEFUL}

    def name_of(self, path, fields):
        return fields["wsfunction"][0] if path == "/webservice/rest/server.php" else path

    def answer(self, what, fields, headers):
        form = Form(fields)
        if what.startswith("/"):
            return Answer(b"<html>Not found</html>", 404)
        if form["wstoken"] != self.token:
            return failure("invalidtoken", "Invalid token - token not found")
        if what not in self.functions:
            return failure("accessexception", "Access control exception")
        return Answer(getattr(self, what)(form))

    @cached_property
    def _homes(self):
        return {task.id + INSTANCE: own for own in self.courses.values() for task in own.tasks}

    def _task(self, id_):
        return next(task for task in self._homes[id_].tasks if task.id + INSTANCE == id_)

    def core_webservice_get_site_info(self, form):
        functions = [{"name": name} for name in self.functions]
        return {"sitename": "Made-up College", "release": "4.3", "functions": functions}

    def core_course_get_categories(self, form):
        return [
            {"id": 1, "name": "Arts &amp; Letters", "path": "/1"},
            {"id": 2, "name": "History", "path": "/1/2"},
        ]

    def core_course_get_courses_by_field(self, form):
        courses = [
            {"id": own.id, "fullname": f"Course {own.id}", "categoryid": 2, "groupmode": 1}
            | {"startdate": own.start, "enddate": own.end}
            for own in self.courses.values()
        ]
        return {"courses": [{"id": 1, "fullname": "Made-up College"}, *courses], "warnings": []}

    def core_course_get_contents(self, form):
        return [{"modules": [{"id": t.id} for t in self.courses[form.number("courseid")].tasks]}]

    def core_enrol_get_enrolled_users(self, form):
        course, first = self.courses[form.number("courseid")], form.option("limitfrom")
        people = [
            {"id": own.id, "fullname": f"Person {own.id}", "email": own.email}
            | {"lastcourseaccess": own.visited, "roles": [{"shortname": ROLES[own.role]}]}
            | {"groups": [{"id": 10 * course.id + own.group, "name": f"Group {own.group}"}]}
            for _, own in sorted(course.people.items())
            if own.suspended == bool(form.option("onlysuspended"))
            and "moodle/site:accessallgroups" not in self.lacking
        ]
        return people[first : first + form.option("limitnumber")]

    def core_enrol_get_enrolled_users_with_capability(self, form):
        course, *rights = form.list("coursecapabilities")
        people = self.courses[int(course)].people.values()
        return [
            {
                "capability": right,
                "users": [{"id": p.id} for p in people if p.role in HOLDERS[right]],
            }
            for right in rights
        ]

    def core_enrol_get_users_courses(self, form):
        courses = self.courses.values()
        return [{"id": own.id} for own in courses if form.number("userid") in own.people]

    def tool_mobile_call_external_functions(self, form):
        table = json.loads(form["requests[0][arguments]"])
        people = list(self.courses[table["filters"][0]["values"][0]].people.values())
        last = table["pagenumber"] * table["pagesize"]
        html = "".join(
            f'<tr><td><input name="user{own.id}"></td><td><div data-timestart="" data-timeend="" '
            f'data-timeenrolled="{datetime.fromtimestamp(own.joined, UTC):%A, %d %B %Y, %I:%M %p}">'
            for own in people[last - table["pagesize"] : last]
        )
        return {"responses": [{"error": False, "data": json.dumps({"html": html})}]}

    def core_calendar_get_calendar_events(self, form):
        return {"events": [], "warnings": []}

    def mod_quiz_get_quizzes_by_courses(self, form):
        return {"quizzes": [], "warnings": []}

    def mod_assign_get_assignments(self, form):
        def assignments(id_):
            return [
                {"id": task.id + INSTANCE, "cmid": task.id, "name": task.title}
                | {"duedate": task.due, "grade": task.out_of}
                for task in (self.courses[id_].tasks if id_ != 1 else ())
            ]

        ids = [] if self.lacking & {*form.list("capabilities")} else form.list("courseids")
        return {"courses": [{"id": int(n), "assignments": assignments(int(n))} for n in ids]}

    def _by_assignment(self, form, name, records_of):
        found = {int(id_): records_of(self._task(int(id_))) for id_ in form.list("assignmentids")}
        return {
            "assignments": [{"assignmentid": id_, name: own} for id_, own in found.items() if own],
            "warnings": [{"itemid": id_, "warningcode": "3"} for id_ in found if not found[id_]],
        }

    def mod_assign_get_submissions(self, form):
        def submissions(task):
            handed, since = task.handed.items(), form.number("since")
            return [{"userid": id_, "timemodified": at} for id_, at in handed if at >= since]

        return self._by_assignment(form, "submissions", submissions)

    def mod_assign_get_grades(self, form):
        def grades(task):
            return [
                {"userid": id_, "timemodified": at, "grade": f"{mark:.5f}"}
                for id_, (mark, at) in task.marks.items()
                if at >= form.number("since")
            ]

        return self._by_assignment(form, "grades", grades)

    def mod_assign_get_user_flags(self, form):
        def flags(task):
            return [{"userid": id_, "extensionduedate": at} for id_, at in task.extensions.items()]

        return self._by_assignment(form, "userflags", flags)

    def mod_assign_get_participant(self, form):
        task = self._task(form.number("assignid"))
        return {"duedate": task.overrides.get(form.number("userid"), task.due)}

    def gradereport_user_get_grade_items(self, form):
        course = self.courses[form.number("courseid")]

        def item(mark, most, **fields):
            numbers = {"graderaw": mark, "grademin": 0, "grademax": most}
            return numbers | {"rangeformatted": f"0&ndash;{most}"} | fields

        def items(student):
            for task in course.tasks:
                mark, at = task.marks.get(student, (None, None))
                given = {"gradedategraded": at, "gradeishidden": student in task.hidden}
                names = {"id": task.id, "cmid": task.id, "itemname": task.title, "itemtype": "mod"}
                yield item(mark, task.out_of, **names, **given)
            points, most = course.total(student, with_hidden=True)
            yield item(points if most else None, most or 100, id=0, itemtype="course")

        grades = [{"userid": own.id, "gradeitems": list(items(own.id))} for own in course.students]
        return {"usergrades": grades, "warnings": []}
