"""Names, units, tutors and their work for the simulated campus. The names are plants and birds."""

import random
import re
from collections.abc import Sequence
from datetime import date
from string import ascii_uppercase
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from earlybell.cli.demo_referrals import OFFICER, add_referrals
from earlybell.days import DAY_SECONDS, Days
from earlybell.producers.simulator import SimulatedCourse
from earlybell.store.cases.casework import Action, Step, act_on_cases, find_cases
from earlybell.store.engine.database import put
from earlybell.store.people.accounts import add_account, grant
from earlybell.store.people.scope import OPERATOR, Viewer
from earlybell.store.people.units import place
from earlybell.store.schema.core import cases
from earlybell.store.schema.people import course_titles, course_tutors, people, tutors
from earlybell.store.schema.site import handling
from earlybell.units import WITHIN, Place, Unit

_PLANTS = """Açaí Aspen Bay Birch Briar Bryony Cedar Clover Dahlia Elm Fennel Fern Hazel Heather
Holly Indigo Iris Ivy Jasmine Juniper Laurel Linden Lotus Maple Olive Poppy Reed Rowan Saffron Sage
Sorrel Tansy Willow Yarrow Zinnia"""
_BIRDS = """Avocet Bunting Crane Curlew Dunlin Egret Finch Heron Ibis Kestrel Lark Linnet Merlin
Oriole Petrel Pipit Plover Siskin Starling Swift Tūī Wren"""
_BEHIND_DAYS = 4
_BEHIND_EVERY = 4  # In the course that is shown, one case in this many has been left.
_GROUP_SIZE, _ADVISED_EVERY = 30, 4
_LIFE, _NUMBERS = "Science / Life Sciences", "Science / Mathematics and Computing"
_HUMANITIES, _SOCIETY = "Arts / Humanities", "Arts / Social Sciences"


class _Subject(NamedTuple):
    title: str
    department: str
    programme: str


_SUBJECTS = {
    "BIOL": _Subject("Cell Biology", _LIFE, "BSc Biology"),
    "HIST": _Subject("Early Modern History", _HUMANITIES, "BA History"),
    "MATH": _Subject("Linear Algebra", _NUMBERS, "BSc Mathematics"),
    "CHEM": _Subject("Organic Chemistry", _LIFE, "BSc Biology"),
    "ECON": _Subject("Microeconomics", _SOCIETY, "BA Economics"),
    "PSYC": _Subject("Cognitive Psychology", _SOCIETY, "BSc Psychology"),
    "COMP": _Subject("Programming", _NUMBERS, "BSc Computing"),
    "LING": _Subject("Language and Society", _HUMANITIES, "BA Linguistics"),
}


def fill_campus(
    connection: Connection, courses: list[SimulatedCourse], now: float, days: Days
) -> dict[str, str]:
    """Returns a login for each role that the demo shows, the administrator's first."""
    students = sorted({student for course in courses for student in course.students})
    _add_names(connection, courses, students)
    _add_units(connection, courses)
    shown = max(courses, key=lambda course: (course.keeps_register, len(course.students))).name
    subject, lecturer = _subject(shown), _lecturer(shown)
    _add_casework(connection, shown, now, days)
    add_referrals(connection, Viewer(lecturer, "", admin=False), now, days)

    def account(login: str, name: str, tutees: Sequence[str] = (), *units: Unit) -> str:
        tutor = add_account(connection, f"{login}@simulated.invalid", name)
        grant(connection, tutor, (), tutees, units)
        return tutor

    tutees, department = students[::_ADVISED_EVERY], subject.department.split(WITHIN)[-1]
    adviser = account("adviser", "Demo adviser", tutees)
    _fill_trays(connection, Viewer(adviser, "", admin=False), now, days.of(now))
    return {
        "An administrator": add_account(
            connection, "demo@simulated.invalid", "Demo administrator", True
        ),
        f"An adviser of {len(tutees)} students": adviser,
        f"The lecturer of {subject.title}": add_account(connection, lecturer),
        "The tutor of its Group A": account(
            "group", "Group A's tutor", (), Unit("group", "Group A", shown)
        ),
        f"The head of {department}": account(
            "head", f"Head of {department}", (), Unit("department", subject.department)
        ),
        "A wellbeing officer": OFFICER,
    }


def _add_names(connection: Connection, courses: list[SimulatedCourse], students: list[str]) -> None:
    given, family = _PLANTS.split(), _BIRDS.split()
    named = [
        (id_, f"{given[at % len(given)]} {family[at % len(family)]}", f"{id_}@simulated.invalid")
        for at, id_ in enumerate(students)
    ]
    put(connection, people, named)
    for course in courses:
        title, tutor = _subject(course.name).title, _lecturer(course.name)
        put(connection, course_titles, [(course.name, title)])
        put(connection, tutors, [(tutor, f"{title} lecturer", tutor)])
        put(connection, course_tutors, [(course.name, tutor)], replace=False)


def _add_units(connection: Connection, courses: list[SimulatedCourse]) -> None:
    chance, places = random.Random(0), dict[Place, list[str]]()
    for course in courses:
        subject, groups = _subject(course.name), max(2, len(course.students) // _GROUP_SIZE)
        places[Place("department", course.name, "")] = [subject.department]
        for at, student in enumerate(course.students):
            places[Place("group", course.name, student)] = [f"Group {ascii_uppercase[at % groups]}"]
            places.setdefault(Place("programme", "", student), [subject.programme])
            places.setdefault(Place("year", "", student), [chance.choice("123")])
    place(connection, places)


def _add_casework(connection: Connection, behind: str, now: float, days: Days) -> None:
    """The simulated tutors have kept up, but for the last few days, and some of one course."""
    chance, note = random.Random(0), "Simulated: sent an e-mail and offered a chat."
    raised = select(cases.c.time).where(cases.c.id == handling.c.alert).scalar_subquery()
    connection.execute(update(handling).values(shown=raised))  # As if it had been live all term.
    older = cases.c.time < now - _BEHIND_DAYS * DAY_SECONDS, cases.c.closed.is_(None)
    found = sorted(find_cases(connection, OPERATOR, *older), key=lambda case: (case.time, case.id))
    left = [case.id for case in found if case.course == behind][::_BEHIND_EVERY]
    for case in found:
        if not (case.contacted or case.id in left):
            tutor = Viewer(_lecturer(case.course), "", admin=False)
            when = days.start(case_day := days.of(case.time) + chance.randint(1, _BEHIND_DAYS - 1))
            when += chance.uniform(9, 17) * 3600
            act_on_cases(connection, tutor, [case.id], Step(Action.CONTACTED, note), when, case_day)


def _fill_trays(connection: Connection, tutor: Viewer, now: float, today: int) -> None:
    """Assigns one of the tutor's contacted cases to them, and snoozes another."""
    found = find_cases(connection, tutor, cases.c.closed.is_(None))
    if not any(case.assignee for case in found):
        until = date.fromordinal(today + 7)
        steps = Step(Action.ASSIGN, assignee=tutor.tutor), Step(Action.SNOOZE, until=until)
        for case, step in zip((each for each in found if each.contacted), steps, strict=False):
            act_on_cases(connection, tutor, [case.id], step, now, today)


def _code(course: str) -> str:
    return str(re.findall("[A-Z]+", course)[1])


def _subject(course: str) -> _Subject:
    return _SUBJECTS[_code(course)]


def _lecturer(course: str) -> str:
    return f"{_code(course).lower()}@simulated.invalid"
