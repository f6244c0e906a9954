"""Who studies and who teaches a Moodle course, whom each teacher may see, and who has left."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from html import unescape
from itertools import count

from earlybell.producers.connectors.moodle import replies
from earlybell.producers.connectors.moodle.api import FOR_JOINING_DATES, TABLE, Api, options
from earlybell.producers.connectors.records import Person, Refused
from earlybell.producers.formats.tables.members import OTHER_STAFF, STUDENT, TUTOR

PAGE_USERS = 500
_FIELDS = "id,fullname,email,suspended,lastcourseaccess,groups,roles"
# A site may name its roles as it likes, so these rights say what a role is.
_SEES_GRADES, _SEES_ALL_GROUPS = "moodle/grade:viewall", "moodle/site:accessallgroups"
_STUDIES = "moodle/course:isincompletionreports"
_ADMINISTRATORS = frozenset({"manager", "coursecreator"})
_STAFF = _ADMINISTRATORS | {"teacher", "editingteacher"}
_SEPARATE_GROUPS = 1
_ROW_ID = re.compile(r'name="user(\d+)"')
_ROW_DATES = re.compile(r'data-timestart="([^"]*)"[^>]*data-timeenrolled="([^"]*)"')


def enrolled_users(api: Api, course: int, **only: int) -> list[replies.User]:
    found: dict[int, replies.User] = {}
    for first in count(0, PAGE_USERS):
        given = options(userfields=_FIELDS, limitfrom=first, limitnumber=PAGE_USERS, **only)
        page = api.call(
            "core_enrol_get_enrolled_users", list[replies.User], courseid=course, options=given
        )
        is_new = any(user.id not in found for user in page)
        found |= {user.id: user for user in page}
        # Moodle pages first, and then leaves out anyone whose profile is closed to us.
        if len(page) < PAGE_USERS / 2 or not is_new:
            break
    return list(found.values())


def is_surely_a_student(user: replies.User) -> bool:
    return [role.shortname for role in user.roles] == ["student"]


def may_be_a_student(user: replies.User) -> bool:
    return _STAFF.isdisjoint(role.shortname for role in user.roles)


class People:
    def __init__(
        self,
        api: Api,
        course: replies.Course,
        active: list[replies.User],
        graded: set[int],
        known: Mapping[str, str],
        now: float,
    ) -> None:
        """`graded` are those in the gradebook, and `known` the roles that earlier syncs found."""
        self._api, self._course, self._graded, self._known = api, course, graded, known
        self._active = [user for user in active if not user.suspended]
        self._inactive = [user for user in active if user.suspended]
        self._inactive += enrolled_users(api, course.id, onlysuspended=1)
        self._has_ended = 0 < course.enddate < now
        # Sites suspend or unenrol a whole class as its course finishes.
        self._is_finishing = 0 < course.enddate < now + 7 * 86_400

    def all(self) -> list[Person]:
        return [*map(self._person, self._active), *self._suspended(), *self._unenrolled()]

    def _person(self, user: replies.User) -> Person:
        role = self._role(user)
        is_held = (
            role == TUTOR
            and self._course.groupmode == _SEPARATE_GROUPS
            and user.id not in self._holders[_SEES_ALL_GROUPS]
        )
        groups = user.groups
        if is_held and self._course.defaultgroupingid:
            groups = [group for group in groups if group.id in self._default_grouping]
        is_new_student = role == STUDENT and str(user.id) not in self._known
        return Person(
            str(user.id),
            role,
            user.fullname,
            user.email,
            [unescape(group.name) for group in groups],
            is_held,
            self._joining_dates.get(user.id) if is_new_student else None,
        )

    def _role(self, user: replies.User) -> str:
        names = {role.shortname for role in user.roles}
        if not names and self._known.get(str(user.id)) == STUDENT:
            return STUDENT  # Some enrolment methods take a student's role as they suspend them.
        studies = "student" in names or user.id in self._graded | self._holders[_STUDIES]
        if studies and may_be_a_student(user):
            return STUDENT
        teaches = user.id in self._holders[_SEES_GRADES] and names - _ADMINISTRATORS - {"student"}
        return TUTOR if teaches else OTHER_STAFF

    def _suspended(self) -> Iterator[Person]:
        """Moodle also counts here those whose enrolment has run out, or is yet to begin."""
        is_whole_class = self._is_finishing and len(self._inactive) > len(self._active)
        for user in self._inactive:
            person, is_known = self._person(user), str(user.id) in self._known
            if not (is_known or (user.lastcourseaccess and user.roles)):
                continue
            if person.role == STUDENT and (is_whole_class or (is_known and self._has_ended)):
                continue
            # Moodle does not say when. Dated today, they would be alerted for the weeks between.
            yield person._replace(has_left=True, left=None if is_known else user.lastcourseaccess)

    def _unenrolled(self) -> Iterator[Person]:
        """A list may be short, so Moodle is asked about each person whom it lacks."""
        listed = {str(user.id) for user in self._active + self._inactive}
        for id_, role in self._known.items():
            if id_ in listed or (role == STUDENT and self._is_finishing):
                continue
            courses = self._api.call(
                "core_enrol_get_users_courses",
                list[replies.Identified],
                userid=id_,
                returnusercount=0,
            )
            if any(course.id == self._course.id for course in courses):
                raise Refused("Moodle's list of participants lacks some who are still enrolled.")
            yield Person(id_, role, has_left=True, is_listed=False)

    @cached_property
    def _holders(self) -> dict[str, set[int]]:
        rights = _SEES_GRADES, _SEES_ALL_GROUPS, _STUDIES
        found = self._api.call(
            "core_enrol_get_enrolled_users_with_capability",
            list[replies.Holders],
            coursecapabilities=[{"courseid": self._course.id, "capabilities": rights}],
            options=options(userfields="id"),
        )
        held = {each.capability: {user.id for user in each.users} for each in found}
        if held.keys() != set(rights):
            raise Refused("Moodle did not say who teaches the course.")
        return held

    @cached_property
    def _default_grouping(self) -> set[int]:
        function, ids = "core_group_get_groupings", [self._course.defaultgroupingid]
        if function not in self._api.functions:
            return set()
        found = self._api.call(function, list[replies.Grouping], groupingids=ids, returngroups=1)
        return {group.id for grouping in found for group in grouping.groups}

    @cached_property
    def _joining_dates(self) -> dict[int, float]:
        """No function returns these, but the table of the Participants page holds them."""
        course, found = self._course, dict[int, float]()
        if not self._api.functions.issuperset(FOR_JOINING_DATES):
            return found
        size = len(self._active) + len(self._inactive)
        for page in range(-(-size // PAGE_USERS)):
            table = self._api.call_with_json(
                TABLE,
                replies.Html,
                component="core_user",
                handler="participants",
                uniqueid=f"earlybell-{course.id}",
                sortdata=[{"sortby": "lastname", "sortorder": 4}],
                filters=[{"name": "courseid", "jointype": 1, "values": [course.id]}],
                jointype=2,
                firstinitial="",
                lastinitial="",
                pagenumber=page + 1,
                pagesize=PAGE_USERS,
                hiddencolumns=["roles", "groups"],
                resetpreferences=0,
            )
            for row in table.html.split("<tr"):
                if (user := _ROW_ID.search(row)) and (dates := _ROW_DATES.findall(row)):
                    with suppress(ValueError):  # A site may have reworded its dates.
                        found[int(user[1])] = min(self._began(*each) for each in dates)
        return found

    def _began(self, start: str, created: str) -> float:
        """A start may be backdated. Restoring a finished course makes its enrolments anew."""
        if start and 0 < self._course.enddate < _instant(created):
            return _instant(start)
        return max(_instant(start or created), _instant(created))


def _instant(text: str) -> float:
    written = " ".join(text.split())
    return datetime.strptime(written, "%A, %d %B %Y, %I:%M %p").replace(tzinfo=UTC).timestamp()
