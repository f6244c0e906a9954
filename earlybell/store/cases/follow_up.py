"""How soon alerts led to a contact, and what came next. It shows no cause: tutors choose."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, Table, exists, func, select

from earlybell.store.cases.casework import HANDLED_CASES, ITS_STANDING, Action
from earlybell.store.engine.portable import gathered
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.site import handling, steps

STILL_OPEN = "still open"


@dataclass(frozen=True)
class FollowUp:
    waits: np.ndarray  # Seconds from when each case could first be seen to its first contact.
    endings: dict[bool, Counter[str]]  # By whether the student was contacted.
    active_since: Counter[bool]  # Cases whose student was active on a day after the alert.
    other_contacts: int  # With students who had no open case in that course.

    @property
    def cases(self) -> int:
        return sum(each.total() for each in self.endings.values())

    def wait(self, share: float) -> float | None:
        """The time within which this share of the first contacts were made."""
        if not len(self.waits):
            return None
        return float(np.quantile(self.waits, share, method="inverted_cdf"))


def follow_up(connection: Connection, viewer: Viewer, course: str = "") -> FollowUp:
    def seen(table: Table) -> Condition:
        visible = viewer.sees(table.c.course, table.c.student)
        return visible & (table.c.course == course) if course else visible

    was_open = exists().where(
        cases.c.id == steps.c.alert, func.coalesce(cases.c.closed, steps.c.time) >= steps.c.time
    )
    # One contact about several courses is a step in each.
    others = select(steps.c.student, steps.c.tutor, steps.c.time).distinct()
    others = others.where(seen(steps), steps.c.action == Action.CONTACTED.value, ~was_open)
    contacted = handling.c.contacted.is_not(None)
    waits = select(handling.c.contacted - func.coalesce(handling.c.shown, cases.c.time))
    waits = waits.select_from(HANDLED_CASES).where(seen(cases), contacted)
    ending = cases.c.closed_because
    came_back = func.count().filter(standings.c.last_active > cases.c.day)
    groups = (
        select(contacted, ending, func.count(), came_back)
        .select_from(HANDLED_CASES.outerjoin(standings, ITS_STANDING))
        .where(seen(cases))
        .group_by(contacted, ending)
    )
    report = FollowUp(
        np.maximum([wait for (wait,) in gathered(connection, waits)], 0),
        {True: Counter(), False: Counter()},
        Counter(),
        connection.execute(select(func.count()).select_from(others.subquery())).scalar_one(),
    )
    for reached, how, count, active in connection.execute(groups):
        report.endings[reached][how or STILL_OPEN] = count
        report.active_since[reached] += active
    return report
