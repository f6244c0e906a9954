"""What the full blend made of a course's last scored day. Later events move risks from here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earlybell.models.blend import Blend
from earlybell.streams.features.calendar import Calendar
from earlybell.streams.features.cohort import Cohort, Cohorts, Earlier
from earlybell.streams.features.coursework import next_deadlines
from earlybell.streams.features.roster import Roster
from earlybell.streams.features.summary import Column
from earlybell.streams.scoring import Scores

# The columns of a baseline's table.
SUMMARY = slice(len(Column))
LIFT, ENROLLED, REACHABLE, ROSTERED, TABLE_WIDTH = range(len(Column), len(Column) + 5)


@dataclass(frozen=True, slots=True)
class Baseline:
    calendar: Calendar
    norms: np.ndarray
    blend: Blend
    online: np.ndarray
    usual_lift: float  # For those who come later.
    is_behind: bool  # The history holds newer facts, or newcomers.
    table: np.ndarray  # One matrix, so that a live event's rows are fetched in one step.
    activity: list[int]  # Each row's clicks in the run, through the day.
    roster: Roster
    members: set[int]
    next_deadline: float

    def as_earlier(self, late_rows: set[int]) -> Earlier:
        return Earlier(self.table[:, SUMMARY], self.norms, late_rows)


def baselines_of(
    classes: list[Cohort], scores: Scores, blend: Blend, online: Sequence[Sequence[float]]
) -> Iterator[Baseline]:
    cohorts = classes[0].among
    usual = [
        float(own.mean()) if len(own := scores.lifts[piece]) else blend.offset(each.history.name)
        for each, piece in zip(classes, scores.pieces, strict=True)
    ]
    lifts = cohorts.stack.by_row(np.array(usual))
    lifts[scores.rows] = scores.lifts
    table, deadlines = _table(cohorts, lifts), next_deadlines(cohorts.stack, cohorts.work).tolist()
    for at, each in enumerate(classes):
        history, end, members = each.history, each.history.days.end(each.day), _members(each)
        has_newcomers = history.latest > end and len(members) < len(history.students)
        yield Baseline(
            each.calendar,
            each.norms.copy(),
            blend,
            np.array(online[at]),
            usual[at],
            is_behind=has_newcomers or history.facts.newest() > end,
            table=table[each.piece].copy(),
            activity=_activity(each),
            roster=each.roster,
            members=members,
            next_deadline=deadlines[at],
        )


def caught_up(baselines: list[Baseline], classes: list[Cohort]) -> Iterator[Baseline]:
    """The same lifts, on classes that have been worked out again with newer facts."""
    cohorts = classes[0].among
    lifts = cohorts.stack.by_row(np.array([each.usual_lift for each in baselines]))
    for before, each in zip(baselines, classes, strict=True):
        lifts[each.piece][: len(before.table)] = before.table[:, LIFT]
    table, deadlines = _table(cohorts, lifts), next_deadlines(cohorts.stack, cohorts.work).tolist()
    for before, each, deadline in zip(baselines, classes, deadlines, strict=True):
        yield replace(
            before,
            is_behind=False,
            table=table[each.piece].copy(),
            activity=_activity(each),
            roster=each.roster,
            members=_members(each),
            next_deadline=deadline,
        )


def _table(cohorts: Cohorts, lifts: np.ndarray) -> np.ndarray:
    roster = cohorts.roster
    more = np.array([lifts, roster.enrolled, roster.reachable, roster.rostered], np.float32)
    return np.vstack([cohorts.summary.T, more]).T


def _members(cohort: Cohort) -> set[int]:
    return set(cohort.roster.member.nonzero()[0].tolist())


def _activity(cohort: Cohort) -> list[int]:
    clicks = cohort.history.clicks
    _, slots = clicks.between(cohort.calendar.run.first, cohort.day)
    return list(clicks.daily[: len(cohort.summary)].take(slots, 1).sum(1).tolist())
