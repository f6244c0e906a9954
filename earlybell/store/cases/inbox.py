"""A tutor's students with open cases, a row a person, and then those on the watch list."""

from collections import defaultdict
from typing import Literal, NamedTuple

from sqlalchemy import Connection, distinct, exists, func, select, true
from xxhash import xxh3_64_hexdigest

from earlybell.store.cases.casework import (
    AWAITS_CONTACT,
    HANDLED_CASES,
    ITS_STANDING,
    Case,
    find_cases,
)
from earlybell.store.cases.enrolment_status import IS_WATCHED
from earlybell.store.cases.enrolments import BY_ID, Enrolment, find_enrolments
from earlybell.store.engine.portable import truncated
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.site import handling, steps
from earlybell.store.state.editions import ending_edition

Tray = Literal["open", "mine", "snoozed"]

_IS_OPEN = cases.c.closed.is_(None)


class TrayCounts(NamedTuple):
    """People, not cases."""

    open: int
    mine: int
    snoozed: int
    waiting: int  # Of those in the open tray, how many have a case with no contact yet.


def _trays(viewer: Viewer, today: int) -> dict[Tray, Condition]:
    asleep = func.coalesce(handling.c.snoozed_until, 0) > today
    mine = handling.c.assignee == viewer.tutor
    return {"open": ~asleep, "mine": mine, "snoozed": asleep}


def _visible_and_open(viewer: Viewer) -> Condition:
    return _IS_OPEN & viewer.sees(cases.c.course, cases.c.student)


def tray_counts(connection: Connection, viewer: Viewer, today: int) -> TrayCounts:
    trays, persons = _trays(viewer, today), func.count(distinct(cases.c.student))
    kinds = *trays.values(), trays["open"] & AWAITS_CONTACT
    query = select(*(persons.filter(kind) for kind in kinds)).select_from(HANDLED_CASES)
    return TrayCounts._make(connection.execute(query.where(_visible_and_open(viewer))).one())


def people_with_cases(
    connection: Connection, viewer: Viewer, tray: Tray, today: int, limit: int, offset: int
) -> list[list[Case]]:
    """Each person's cases. Those not yet contacted come first, then the highest present risk."""
    in_tray = _trays(viewer, today)[tray]
    urgency = (
        (func.count().filter(AWAITS_CONTACT) > 0).desc(),
        func.max(func.coalesce(standings.c.risk, cases.c.risk)).desc(),
    )
    query = (
        select(cases.c.student)
        .select_from(HANDLED_CASES.outerjoin(standings, ITS_STANDING))
        .where(_visible_and_open(viewer), in_tray)
        .group_by(cases.c.student)
        .order_by(*urgency, cases.c.student)
    )
    rows: dict[str, list[Case]] = {
        student: [] for student in connection.scalars(query.limit(limit).offset(offset))
    }
    for case in find_cases(connection, viewer, _IS_OPEN, in_tray, cases.c.student.in_(rows)):
        rows[case.student].append(case)
    return [sorted(own, key=lambda case: -case.risk_now) for own in rows.values()]


def watch_list(
    connection: Connection, viewer: Viewer, limit: int, offset: int
) -> tuple[int, list[list[Enrolment]]]:
    """How many people are watched, and the enrolments of some, the highest risk first."""
    has_a_row = exists().where(cases.c.student == standings.c.student, _visible_and_open(viewer))
    watched = IS_WATCHED, ~has_a_row
    query = (
        select(standings.c.student, func.count().over())
        .where(viewer.sees(*BY_ID), *watched)
        .group_by(standings.c.student)
        .order_by(func.max(standings.c.risk).desc(), standings.c.student)
    )
    page = connection.execute(query.limit(limit).offset(offset)).all()
    rows = defaultdict(list)
    chosen = standings.c.student.in_([student for student, _ in page])
    for enrolment in find_enrolments(connection, viewer, chosen, *watched):
        rows[enrolment.student].append(enrolment)
    if offset and not page:  # Beyond the last page.
        return watch_list(connection, viewer, 1, 0)[0], []
    return page[0][1] if page else 0, list(rows.values())


def inbox_version(
    connection: Connection, viewer: Viewer, today: int, with_reasons: bool = True
) -> str:
    """Changes when a case opens, closes, is acted on or gets other reasons, or a student goes.

    Reasons take a look at each case's standing, which is too slow for a frequent check of a campus.
    """
    # Sums of whole numbers, which do not depend on the order of the rows.
    marks = (func.sum(truncated(each)) for each in (cases.c.time, cases.c.risk * 1e9))
    worded = [func.sum(func.length(standings.c.reasons))] * with_reasons
    opened = select(func.count(), *marks, func.sum(truncated(cases.c.worsened)), *worded)
    opened = opened.select_from(cases.outerjoin(standings, ITS_STANDING) if with_reasons else cases)
    acted = select(func.max(steps.c.id)).where(viewer.sees_step())
    state = connection.execute(opened.where(_visible_and_open(viewer))).one()
    watched = select(func.count()).where(standings.c.watch == true(), viewer.sees(*BY_ID))
    rest = connection.scalar(acted), connection.scalar(watched), ending_edition(connection, "sight")
    return xxh3_64_hexdigest(repr((*state, *rest, today)).encode())
