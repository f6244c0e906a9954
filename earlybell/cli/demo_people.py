"""Names, tutors and their work for the simulated campus. The names are plants and birds."""

import random
import re

from sqlalchemy import Connection

from earlybell.days import DAY_SECONDS, Days
from earlybell.producers.simulator import SimulatedCourse
from earlybell.store.cases.casework import Action, Step, act_on_cases, find_cases
from earlybell.store.engine.database import put
from earlybell.store.people.accounts import add_account
from earlybell.store.people.scope import OPERATOR, Viewer
from earlybell.store.schema.core import cases
from earlybell.store.schema.people import course_titles, course_tutors, people, tutors

_PLANTS = """Alder Aspen Bay Birch Briar Bryony Cedar Clover Dahlia Elm Fennel Fern Hazel Heather
Holly Indigo Iris Ivy Jasmine Juniper Laurel Linden Lotus Maple Olive Poppy Reed Rowan Saffron Sage
Sorrel Tansy Willow Yarrow Zinnia"""
_BIRDS = """Avocet Bunting Crane Curlew Dunlin Egret Finch Heron Ibis Kestrel Lark Linnet Merlin
Oriole Petrel Pipit Plover Siskin Starling Swift Tern Wren"""
_BEHIND_DAYS = 4
_TITLES = {
    "BIOL": "Cell Biology",
    "HIST": "Early Modern History",
    "MATH": "Linear Algebra",
    "CHEM": "Organic Chemistry",
    "ECON": "Microeconomics",
    "PSYC": "Cognitive Psychology",
    "COMP": "Programming",
    "LING": "Language and Society",
}


def add_people(connection: Connection, courses: list[SimulatedCourse]) -> str:
    """Returns the login of the demo's own account."""
    given, family = _PLANTS.split(), _BIRDS.split()
    students = sorted({student for course in courses for student in course.students})
    named = [
        (id_, f"{given[at % len(given)]} {family[at % len(family)]}", f"{id_}@simulated.invalid")
        for at, id_ in enumerate(students)
    ]
    put(connection, people, named)
    for course in courses:
        title, tutor = _title_and_tutor(course.name)
        put(connection, course_titles, [(course.name, title)])
        put(connection, tutors, [(tutor, f"{title} tutor", tutor)])
        put(connection, course_tutors, [(course.name, tutor)], replace=False)
    return add_account(connection, "demo@simulated.invalid", "Demo tutor", admin=True)


def add_casework(connection: Connection, now: float, days: Days) -> None:
    """The simulated tutors have kept up, but for the last few days."""
    chance, note = random.Random(0), "Simulated: sent an e-mail and offered a chat."
    older = cases.c.time < now - _BEHIND_DAYS * DAY_SECONDS, cases.c.closed.is_(None)
    for case in find_cases(connection, OPERATOR, *older):
        if not case.contacted:
            tutor = Viewer(_title_and_tutor(case.course)[1], "", admin=False)
            when = days.start(case_day := days.of(case.time) + chance.randint(1, _BEHIND_DAYS - 1))
            when += chance.uniform(9, 17) * 3600
            act_on_cases(connection, tutor, [case.id], Step(Action.CONTACTED, note), when, case_day)


def _title_and_tutor(course: str) -> tuple[str, str]:
    subject = re.findall("[A-Z]+", course)[1]
    return _TITLES[subject], f"{subject.lower()}@simulated.invalid"
