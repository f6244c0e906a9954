"""Finds the course or student that the operator names in a grant, and lists who has which."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, select, union

from earlybell.errors import EarlybellError
from earlybell.intake.named_units import is_among
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.ids import course_id, email_in, person_id
from earlybell.store.people.accounts import LOGINS
from earlybell.store.people.grants import Grant, read_grants, read_origins
from earlybell.store.people.units import known_units, read_unit_grants
from earlybell.store.schema.core import courses, standings
from earlybell.store.schema.intake import remembered
from earlybell.store.schema.people import course_titles, people, tutors
from earlybell.store.schema.site import accounts, unconfirmed
from earlybell.store.state.identities import alias_names
from earlybell.uploaded import is_uploaded

_COUNTED = "courses", "tutees", "students", "units", "unknown"
ACCOUNT_FIELDS = "login", "name", "admin", "disabled", *_COUNTED, "unconfirmed"
GRANT_FIELDS = "course", "student", "unit", "origin", "known"
UNIT_FIELDS = "kind", "name", "course", "tutors"
_ENROLLED = remembered.c.topic == Topic.ENROLMENT


class Grantable:
    """The courses and students of a store, with those of rosters that are not processed yet."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @property
    def is_empty(self) -> bool:
        return not self._courses

    def find(
        self, course_ids: Iterable[str], student_ids: Iterable[str]
    ) -> tuple[tuple[list[str], list[str]], list[str]]:
        """The ids to grant of the courses and of the students, and which of them are unknown.

        A course keeps the id as it was written, so that its grant goes back if a join is undone.
        """
        try:
            named = {self._course(text.strip()): f"course {text}" for text in course_ids}
            tutees = {self._student(text.strip()): f"student {text}" for text in student_ids}
        except ValueError as problem:
            raise EarlybellError(f"That is no id: {problem}.") from None
        unknown = [words for id_, words in named.items() if id_ not in self._courses]
        unknown += [words for id_, words in tutees.items() if id_ not in self._students]
        return (list(named), list(tutees)), unknown

    def has(self, grant: Grant) -> bool:
        return (not grant.course or grant.course in self._courses) and (
            not grant.student or grant.student in self._students
        )

    def listed(self, grant: Grant) -> Grant:
        course = grant.course and self._courses.get(grant.course, grant.course)
        return Grant(course, grant.student and self._listed(grant.student), grant.tutor)

    def _course(self, text: str) -> str:
        return text if text in self._courses else course_id(text)

    def _student(self, text: str) -> str:
        """By any of their ids, or by their e-mail address."""
        id_ = text if text in self._students else person_id(text)
        if id_ not in self._students and (email := email_in(text)):
            owners = select(people.c.student).where(people.c.email == email)
            vouched = (own for own in self._connection.scalars(owners) if not is_uploaded(own))
            found = sorted(set(map(self._listed, vouched)))
            if len(found) > 1:
                raise EarlybellError(f"{email} is the address of {' and '.join(found)}. Name one.")
            id_ = found[0] if found else id_
        return self._listed(id_)

    def _listed(self, student: str) -> str:
        return self._students.get(student, student)

    @cached_property
    def _courses(self) -> dict[str, str]:
        with_roster = select(remembered.c.course).where(_ENROLLED)
        query = union(select(courses.c.course), select(course_titles.c.course), with_roster)
        joined = select(remembered.c.item, remembered.c.value)
        return self._names(query, "course", joined.where(remembered.c.topic == Topic.COURSE_ID))

    @cached_property
    def _students(self) -> dict[str, str]:
        on_roster = select(remembered.c.student).where(_ENROLLED, remembered.c.value != "staff")
        query = union(select(standings.c.student), select(people.c.student), on_roster)
        joined = select(remembered.c.student, remembered.c.value)
        return self._names(query, "student", joined.where(remembered.c.topic == Topic.LISTED))

    def _names(self, ids: Any, of: str, joined: Any) -> dict[str, str]:
        """The listed name for every id of these."""
        connection = self._connection
        others: dict[str, str] = dict(connection.execute(joined).all()) | alias_names(
            connection, of
        )
        names = {others.get(id_, id_) for id_ in connection.scalars(ids)}
        return {name: name for name in names} | {
            id_: name for id_, name in others.items() if name in names
        }


def list_access(connection: Connection, only: str | None = None) -> list[dict[str, Any]]:
    """Everyone with an account or a grant. A grant of what the store lacks counts as `unknown`."""
    known, held = Grantable(connection), defaultdict(list)
    for grant in set(map(known.listed, read_grants(connection, only))):
        kind = "students" if all(grant) else "courses" if grant.course else "tutees"
        held[grant.tutor].append(kind if known.has(grant) else "unknown")
    units = set(known_units(connection))
    for tutor, unit in read_unit_grants(connection, only):
        held[tutor].append("units" if is_among(unit, units) else "unknown")
    waiting = set(connection.scalars(select(unconfirmed)))
    logins = LOGINS.subquery()
    query = (
        select(logins.c.tutor, tutors.c.name, accounts.c.admin, accounts.c.disabled)
        .outerjoin(tutors, tutors.c.tutor == logins.c.tutor)
        .outerjoin(accounts, accounts.c.tutor == logins.c.tutor)
    )
    return [
        {"login": login, "name": name, "admin": bool(admin), "disabled": bool(disabled)}
        | {kind: held[login].count(kind) for kind in _COUNTED}
        | {"unconfirmed": login in waiting}
        for login, name, admin, disabled in connection.execute(query.order_by(logins.c.tutor))
        if only in (None, login)
    ]


def list_units(connection: Connection) -> list[dict[str, Any]]:
    holders = defaultdict(list)
    for tutor, unit in sorted(read_unit_grants(connection)):
        holders[unit._replace(year="")].append(tutor + f" (year {unit.year})" * bool(unit.year))
    return [
        {"kind": unit.kind, "name": unit.name, "course": unit.course or None}
        | {"tutors": ", ".join(holders[unit]) or None}
        for unit in known_units(connection)
    ]


def list_grants(connection: Connection, tutor: str) -> list[dict[str, Any]]:
    known = Grantable(connection)
    origins = {
        each.grant: "roster" if each.certain else "uncertain" for each in read_origins(connection)
    }
    units, by_roster = set(known_units(connection)), read_unit_grants(connection, tutor, True)
    of_units = [
        {
            "course": own.unit.course or None,
            "student": None,
            "unit": str(own.unit),
            "origin": "roster" if own in by_roster else "by hand",
            "known": is_among(own.unit, units),
        }
        for own in sorted(read_unit_grants(connection, tutor))
    ]
    return of_units + [
        {
            "course": grant.course or None,
            "student": known.listed(grant).student or None,
            "unit": None,
            "origin": origins.get(grant, "roster" if all(grant) else "by hand"),
            "known": known.has(grant),
        }
        for grant in sorted(read_grants(connection, tutor))
    ]
