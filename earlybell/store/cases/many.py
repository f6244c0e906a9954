"""One step for many students."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from earlybell.errors import EarlybellError, FieldError
from earlybell.store.cases import casework
from earlybell.store.cases.casework import Action, Case, NotVisibleError, Step
from earlybell.store.cases.enrolments import Enrolment, find_enrolments
from earlybell.store.engine.portable import among
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import aliases, cases, standings


class Ticked(NamedTuple):
    student: str
    enrolments: list[Enrolment]  # The latest first, and then the riskiest.
    cases: list[Case]  # The open ones.

    @property
    def name(self) -> str | None:
        return next(
            (own.name for rows in (self.enrolments, self.cases) for own in rows if own.name), None
        )


def find_ticked(
    connection: Connection, viewer: Viewer, students: Sequence[str], course: str = ""
) -> list[Ticked]:
    """Those of them whom the viewer sees, in the order given. With a course, only in that one."""
    renamed = select(aliases.c.id, aliases.c.name).where(aliases.c.of == "student")
    listed = dict(connection.execute(renamed.where(among(aliases.c.id, students))).all())
    found = {id_: Ticked(id_, [], []) for id_ in (listed.get(each, each) for each in students)}
    listed |= dict(connection.execute(renamed.where(among(aliases.c.name, found))).all())
    enrolled, opened = (
        [among(standings.c.student, found)],
        [among(cases.c.student, {*found, *listed})],
    )
    if course:
        enrolled.append(standings.c.course == course)
        opened.append(cases.c.course == course)
    enrolments = find_enrolments(connection, viewer, *enrolled)
    for own in sorted(enrolments, key=lambda own: (not own.enrolled, -own.as_of)):
        found[own.student].enrolments.append(own)
    for case in casework.find_cases(connection, viewer, cases.c.closed.is_(None), *opened):
        found[listed.get(case.student, case.student)].cases.append(case)
    if not (seen := [each for each in found.values() if each.enrolments or each.cases]):
        raise NotVisibleError
    return seen


def act_on_many(
    connection: Connection, viewer: Viewer, ticked: list[Ticked], step: Step, now: float, today: int
) -> int:
    """Returns for how many students it was taken. Only a contact needs no open case."""
    chosen = {case.id: each.student for each in ticked for case in each.cases}
    if step.action is Action.ASSIGN and step.assignee and chosen:
        able = casework.assignees_by_case(connection, [*chosen])
        chosen = {id_: own for id_, own in chosen.items() if step.assignee in able[id_]}
        if not chosen:
            raise FieldError("assignee", f"{step.assignee} tutors none of these students.")
    casework.act_on_cases(connection, viewer, [*chosen], step, now, today)
    if step.action is Action.CONTACTED:
        for each in ticked:
            if not each.cases:
                courses = [each.enrolments[0].course]
                casework.act_outside_cases(connection, viewer, each.student, courses, step, now)
        return len(ticked)
    if not chosen:
        raise EarlybellError("None of these students has an open case.")
    return len({*chosen.values()})
