"""How soon alerts led to a contact, and what came next. It shows no cause: tutors choose."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Table, and_, exists, func, select

from earlybell.store.cases.casework import CLOSING, HANDLED_CASES, ITS_STANDING, Action
from earlybell.store.cases.referrals import REFERRED_CASES
from earlybell.store.engine.portable import gathered
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.people.unit_filters import in_units
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.referrals import referrals
from earlybell.store.schema.site import handling, steps
from earlybell.store.state.records import MERGED
from earlybell.units import Kind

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


class TeamFigures(NamedTuple):
    team: str
    referred: int
    taken: int
    closed: int
    wait: int | None  # The median, in seconds, until a referral was taken up.


def follow_up(
    connection: Connection, viewer: Viewer, course: str, units: Mapping[Kind, str]
) -> FollowUp:
    def seen(table: Table) -> Condition:
        return _is_chosen(table, viewer, course, units)

    was_open = exists().where(
        cases.c.id == steps.c.alert, func.coalesce(cases.c.closed, steps.c.time) >= steps.c.time
    )
    # A file that comes later can close a case as of a day before the contacts about it.
    was_in_hand = exists().where(
        cases.c.id == steps.c.alert,
        cases.c.closed_because.not_in(CLOSING.values()),
        handling.c.alert == steps.c.alert,
        handling.c.contacted <= steps.c.time,
    )
    # One contact about several courses is a step in each.
    others = select(steps.c.student, steps.c.tutor, steps.c.time).distinct()
    others = others.where(
        seen(steps), steps.c.action == Action.CONTACTED.value, ~was_open, ~was_in_hand
    )
    contacted = handling.c.contacted.is_not(None)
    waits = select(handling.c.contacted - func.coalesce(handling.c.shown, cases.c.time))
    waits = waits.select_from(HANDLED_CASES).where(seen(cases), contacted)
    ending = cases.c.closed_because
    came_back = func.count().filter(standings.c.last_active > cases.c.day)
    groups = (
        select(contacted, ending, func.count(), came_back)
        .select_from(HANDLED_CASES.outerjoin(standings, ITS_STANDING))
        .where(seen(cases), ending.is_distinct_from(MERGED))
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


def team_figures(
    connection: Connection, viewer: Viewer, course: str, units: Mapping[Kind, str]
) -> list[TeamFigures]:
    """Of the referrals of the viewer's own students, but for those that were withdrawn."""
    own, by_team = referrals.c, defaultdict(list)
    query = select(own.team, own.taken - own.time, own.closed).select_from(REFERRED_CASES)
    query = query.where(_is_chosen(cases, viewer, course, units), ~own.withdrawn)
    for team, wait, closed in gathered(connection, query):
        by_team[team].append((wait, bool(closed)))
    figures = []
    for team, rows in sorted(by_team.items()):
        waits = [round(wait) for wait, _ in rows if wait is not None]
        counts = len(rows), len(waits), sum(closed for _, closed in rows)
        figures.append(TeamFigures(team, *counts, median_low(waits) if waits else None))
    return figures


def _is_chosen(table: Table, viewer: Viewer, course: str, units: Mapping[Kind, str]) -> Condition:
    place = table.c.course, table.c.student
    return and_(viewer.sees(*place), *in_units(units, *place), *[place[0] == course] * bool(course))
