"""Calls Moodle's web service functions, whose failures come with HTTP 200."""

import json
from collections.abc import Iterator, Mapping
from typing import TypeVar

from earlybell.producers.connectors.http import Client
from earlybell.producers.connectors.moodle import replies
from earlybell.producers.connectors.records import Disconnected, Refused

SITE_INFO = "core_webservice_get_site_info"
WITH_JSON, TABLE = "tool_mobile_call_external_functions", "core_table_get_dynamic_table_content"
FOR_JOINING_DATES = WITH_JSON, TABLE
NEEDED = (
    SITE_INFO,
    "core_course_get_courses_by_field",
    "core_course_get_contents",
    "core_enrol_get_enrolled_users",
    "core_enrol_get_enrolled_users_with_capability",
    "core_enrol_get_users_courses",
    "gradereport_user_get_grade_items",
    "mod_assign_get_assignments",
    "mod_assign_get_grades",
    "mod_assign_get_participant",
    "mod_assign_get_submissions",
    "mod_assign_get_user_flags",
    "mod_quiz_get_quizzes_by_courses",
    "mod_quiz_get_user_attempts",
)
# What is lost without each.
USEFUL = {
    "core_course_get_categories": "courses have no department",
    **dict.fromkeys(FOR_JOINING_DATES, "students who joined late owe the work due before then"),
    "core_calendar_get_calendar_events": "a group's own due date is learned only once the class's "
    "has passed",
    "core_calendar_get_action_events_by_timesort": "a student's own date for a quiz is not known",
    "core_group_get_groupings": "in a course with a default grouping, a teacher who is held to "
    "their groups sees nobody",
}
# In each course. Without some of these, Moodle shortens its lists and does not say so.
RIGHTS = (
    "gradereport/user:view",
    "mod/assign:grade",
    "mod/assign:view",
    "mod/quiz:view",
    "mod/quiz:viewreports",
    "moodle/course:enrolreview",
    "moodle/course:ignoreavailabilityrestrictions",
    "moodle/course:useremail",
    "moodle/course:viewhiddenactivities",
    "moodle/course:viewhiddensections",
    "moodle/course:viewhiddenuserfields",
    "moodle/course:viewparticipants",
    "moodle/grade:viewall",
    "moodle/grade:viewhidden",
    "moodle/role:review",
    "moodle/site:accessallgroups",
    "moodle/user:viewdetails",
)
CALENDAR_RIGHT = "moodle/calendar:manageentries"
SITE_RIGHTS = (
    CALENDAR_RIGHT,
    "moodle/course:managegroups",
    "moodle/course:view",
    "moodle/course:viewhiddencourses",
    "webservice/rest:use",
)
_ENDS_THE_SYNC = {
    "invalidtoken": "Moodle does not know this token. Make a new one, and enter it.",
    "accessexception": "Moodle refused access to {function}. The token may have expired or be held "
    "to other IP addresses; its service may be off or lack that function; or its user may lack "
    "webservice/rest:use or not be authorised for the service.",
    "sitemaintenance": "Moodle is in maintenance mode.",
    "sitepolicynotagreed": "The token's user must sign in to Moodle and agree to its site policy.",
    "usernotfullysetup": "The token's user must sign in to Moodle and complete their profile.",
}

T = TypeVar("T")


class Api:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.functions: set[str] = set()  # Those that the token may call.

    def call(self, function: str, shape: type[T], **arguments: object) -> T:
        client = self._client
        form = {
            "wstoken": client.token,
            "wsfunction": function,
            "moodlewsrestformat": "json",
            "moodlewssettinglang": "en",  # Some dates come only as text.
            "moodlewssettingtimezone": "UTC",
        }
        reply = client.post(
            f"{client.address}/webservice/rest/server.php", form | dict(_flattened(arguments))
        )
        if reply.status != 200 or not reply.body:
            raise Disconnected(
                f"{client.address} has no web services at webservice/rest/server.php (HTTP "
                f"{reply.status}). Check the address, and enable web services and REST in Moodle."
            )
        if reply.body.lstrip().startswith((b'{"exception"', b'{"error')):
            failure = client.decode(reply.body, replies.Failure, function)
            if failure.errorcode in _ENDS_THE_SYNC:
                raise Disconnected(_ENDS_THE_SYNC[failure.errorcode].format(function=function))
            why = client.quote(failure.message or failure.errorcode)
            raise Refused(f"Moodle refused {function}: {why}.", failure.errorcode)
        return client.decode(reply.body, shape, function)

    def call_with_json(self, function: str, shape: type[T], **arguments: object) -> T:
        """For a function that refuses a number sent as text, as all of a form's are."""
        request = {"function": function, "arguments": json.dumps(arguments), "settinglang": "en"}
        for each in self.call(WITH_JSON, replies.Wrapped, requests=[request]).responses:
            if each.data:
                return self._client.decode(each.data.encode(), shape, function)
        raise Refused(f"Moodle refused {function}.")

    def by_assignment(
        self, function: str, assignments: list[int], **arguments: object
    ) -> dict[int, replies.AssignmentRecords]:
        """An assignment with nothing to tell has empty lists."""
        found = {id_: replies.AssignmentRecords(id_) for id_ in assignments}
        for at in range(0, len(assignments), 500):  # PHP takes 1,000 fields, and drops the rest.
            some = assignments[at : at + 500]
            reply = self.call(function, replies.ByAssignment, assignmentids=some, **arguments)
            if any(warning.warningcode != "3" for warning in reply.warnings):  # 3: none found.
                raise Refused(
                    f"Moodle left some assignments out of {function}, for lack of rights."
                )
            found |= {each.assignmentid: each for each in reply.assignments}
        return found


def options(**given: object) -> list[dict[str, object]]:
    return [{"name": name, "value": value} for name, value in given.items()]


def _flattened(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """As PHP reads a form: options[0][name]."""
    if isinstance(value, Mapping | list | tuple):
        for name, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(inner, f"{key}[{name}]" if key else str(name))
    else:
        yield key, str(value)
