"""OneRoster 1.0 to 1.2, as CSV files."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property, partial

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import Chunk, Skip
from earlybell.producers.formats.tables.members import UNSTATED, Attributes, Member, role_of
from earlybell.producers.formats.tables.placing import as_one_name, names_in
from earlybell.producers.formats.tables.roster import Rosters
from earlybell.producers.formats.tables.schedule import course_dates
from earlybell.producers.formats.tables.table import Row, Table, several
from earlybell.producers.parsing.ids import course_id
from earlybell.producers.parsing.sheets import Sheet, plain
from earlybell.producers.snapshots import Snapshots
from earlybell.units import WITHIN

# Each file is known by a column that no other has.
_MARKS = {
    "manifest": ("propertyname",),
    "enrollments": ("classsourcedid", "usersourcedid", "role"),  # userResources has no role.
    "users": ("sourcedid", "givenname"),
    "classes": ("sourcedid", "coursesourcedid", "classtype"),
    "academicSessions": ("sourcedid", "startdate", "enddate"),
    "orgs": ("sourcedid", "name", "parentsourcedid"),
    "courses": ("sourcedid", "coursecode", "orgsourcedid"),
    "demographics": ("sex", "birthdate", "datelastmodified"),
}
ONEROSTER_FILES = {f"{kind}.csv" for kind in _MARKS}
_RENAMED = {"startdate": "start", "begindate": "start", "enddate": "end", "termsourcedid": "terms"}
_RENAMED |= {"termsourcedids": "terms", "userid": "userids", "grade": "grades"}
_PLACE_FIELDS = "classsourcedid", "role", "status", "start", "end"
_AROUND_AN_ID = re.compile(r"^\{[^:]*:|\}$")  # Each of userIds is written {type:id}.
_GONE = ("tobedeleted", "inactive")


def part_of_oneroster(sheet: Sheet) -> str | None:
    """Which of its files a sheet is; "" for one that we have no use for."""
    names = set(sheet.names)
    known = next((kind for kind, marks in _MARKS.items() if names.issuperset(marks)), None)
    return known or ("" if "sourcedid" in names else None)


class OneRoster:
    def __init__(self, sheets: Mapping[str, Sheet], snapshots: Snapshots, rosters: Rosters) -> None:
        self._sheets, self._snapshots, self._rosters = sheets, snapshots, rosters
        self._terms: dict[str, tuple[date | None, date | None]] = {}
        self._people: dict[str, str | Skip] = {}
        self._attributes: dict[str, Attributes] = {}
        self._orgs: dict[str, tuple[str, str]] = {}  # Each one's name and parent.
        self._org_of_course: dict[str, str] = {}
        self._years: dict[str, tuple[str, ...]] = {}
        self._removed: set[str] = set()
        self._is_bulk: bool | None = None  # As the manifest says, if there is one.

    def read(self) -> Iterator[Chunk]:
        if not {"users", "enrollments", "classes"} & self._sheets.keys():
            raise EarlybellError(
                "OneRoster's files are read together: give the folder or zip that holds users.csv, "
                "classes.csv and enrollments.csv."
            )
        readers = {
            "manifest": self._property,
            "academicSessions": self._term,
            "orgs": self._org,
            "courses": self._course,
            "classes": self._class,
            "demographics": self._demographics,
            "users": self._user,
        }
        kinds = [*readers, "enrollments"]
        if unused := sorted(self._sheets.keys() - kinds):
            yield Chunk(notes=[f"Of OneRoster's files, {', '.join(unused)} are not needed."])
        for kind in kinds:
            if sheet := self._sheets.get(kind):
                fields = {_RENAMED.get(name, name): at for at, name in enumerate(sheet.names)}
                table = Table(sheet, fields, self._snapshots)
                if kind == "classes":
                    table.expect_courses("sourcedid")
                if kind in readers:
                    table.each(partial(readers[kind], table))
                else:
                    self._enrolments(table)
                yield table.out.take()

    def _property(self, table: Table, row: Row) -> None:
        if plain(row["propertyname"]) == "fileenrollments":
            self._is_bulk = plain(row["value"]) == "bulk"

    def _term(self, table: Table, row: Row) -> None:
        self._terms[row["sourcedid"]] = table.day(row["start"]), table.day(row["end"])

    def _org(self, table: Table, row: Row) -> None:
        if plain(row["status"]) not in _GONE:
            name = as_one_name(row["name"] or row["sourcedid"]).replace(WITHIN, "/")
            self._orgs[row["sourcedid"]] = name, row["parentsourcedid"]

    def _course(self, table: Table, row: Row) -> None:
        self._org_of_course[row["sourcedid"]] = row["orgsourcedid"]

    @cached_property
    def _departments(self) -> dict[str, str]:
        """Each org's name, after those of the orgs above it. Namesakes are told apart by id."""
        namesakes = Counter((name.casefold(), parent) for name, parent in self._orgs.values())
        found = {}
        for org in self._orgs:
            line: dict[str, str] = {}
            id_ = org
            while id_ in self._orgs and id_ not in line:
                name, parent = self._orgs[id_]
                line[id_] = name if namesakes[name.casefold(), parent] == 1 else f"{name} ({id_})"
                id_ = parent
            found[org] = WITHIN.join(reversed(line.values()))
        return found

    def _class(self, table: Table, row: Row) -> None:
        if plain(row["status"]) in _GONE:
            raise Skip("classes that are deleted")
        course = table.directory.course(course_id(row["sourcedid"]))
        if row["title"]:
            table.directory.memory.contacts.titles[course] = row["title"]
        orgs = row["schoolsourcedid"], self._org_of_course.get(row["coursesourcedid"], "")
        if names := [self._departments[org] for org in orgs if org in self._departments]:
            self._rosters.department(course_id(row["sourcedid"]), names)
        terms = [self._terms[id_] for id_ in several(row["terms"]) if id_ in self._terms]
        if starts := [start for start, _ in terms if start]:
            end = max((end for _, end in terms if end), default=None)
            table.add(course_dates(self._snapshots, course, min(starts), end))

    def _demographics(self, table: Table, row: Row) -> None:
        if row["sex"]:
            self._attributes[row["sourcedid"] or row["usersourcedid"]] = {
                "gender": row["sex"][:40].lower()
            }

    def _user(self, table: Table, row: Row) -> None:
        id_ = row["sourcedid"]
        ids = [_AROUND_AN_ID.sub("", each).strip() for each in several(row["userids"])]
        name = f"{row['givenname']} {row['familyname']}".strip()
        login = "" if " " in row["username"] else row["username"]  # With a space, it is a name.
        try:
            self._people[id_] = self._person(
                id_, name, row["email"], [*ids, login, row["identifier"]]
            )
        except Skip as forgotten:
            self._people[id_] = forgotten
            raise
        if plain(row["status"]) in _GONE:
            self._removed.add(id_)
        if row["grades"]:
            self._years[id_] = names_in("year", row["grades"].replace(",", ";"))

    def _person(self, id_: str, name: str, email: str, others: list[str]) -> str:
        return self._rosters.person(self._rosters.identify(id_, name, email, others))

    def _enrolments(self, table: Table) -> None:
        table.expect_courses("classsourcedid")
        place_of = table.once_per(_PLACE_FIELDS, partial(self._place, table))
        self._rosters.each(table, partial(self._enrolment, table, place_of), "usersourcedid")

    def _enrolment(
        self, table: Table, place_of: Callable[[Row], tuple[str, Member]], row: Row
    ) -> None:
        user = row["usersourcedid"]
        person = self._people.get(user) or self._person(user, "", "", [])
        if isinstance(person, Skip):
            raise Skip(*person.args)
        course, member = place_of(row)
        if user in self._removed:
            member = replace(member, has_left=True)
        if user in self._attributes:
            member = replace(member, attributes=self._attributes[user])
        if user in self._years:
            member = replace(member, units={"year": self._years[user]})
        self._rosters.member(course, person, member)
        if table.options.full_roster if self._is_bulk is None else self._is_bulk:
            self._rosters.full.add(course)

    def _place(self, table: Table, row: Row) -> tuple[str, Member]:
        course = course_id(row["classsourcedid"])
        is_gone = plain(row["status"]) in _GONE
        _, course_ends = self._snapshots.dates(table.directory.course(course))
        last = table.day(row["end"])
        # Most enrolments end with a term, and that is no withdrawal.
        is_early = bool(last and course_ends and last < course_ends)
        is_early = is_early and last not in (end for _, end in self._terms.values())
        return course, Member(
            role_of(row["role"]) if row["role"] else UNSTATED,
            table.moment(row["start"]),
            is_gone or is_early,
            table.moment(row["end"], at_end=True) if is_early else None,
        )
