"""What the full blend made of a course's last scored day. Later events move risks from here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.blend import Blend
from earlybell.streams.alerts.reasons import concerns_of
from earlybell.streams.features.calendar import Calendar
from earlybell.streams.features.cohort import Cohort, Cohorts, Earlier
from earlybell.streams.features.coursework import next_deadlines
from earlybell.streams.features.roster import Roster
from earlybell.streams.features.summary import Column
from earlybell.streams.history.clicks import Clicks
from earlybell.streams.scoring import Scores

# The columns of a baseline's table. From ACTIVITY on, they follow the clicks.
SUMMARY = slice(len(Column))
ENROLLED, REACHABLE, ROSTERED = range(len(Column), len(Column) + 3)
# The quick logit behind the row's standing, before fresh clicks; and what the full blend adds.
SHOWN, LIFT, ACTIVITY, LAST_FRESH = range(ROSTERED + 1, ROSTERED + 5)
FRESH = slice(LAST_FRESH + 1, LAST_FRESH + 1 + len(CHANNELS))  # Clicks since the day, by channel.
TABLE_WIDTH = FRESH.stop
UNSHOWN_LOGIT = 0.002  # A risk that has moved by under a quarter of this is not written again.


@dataclass(frozen=True, slots=True)
class Baseline:
    calendar: Calendar
    norms: np.ndarray
    blend: Blend
    online: np.ndarray
    usual_lift: float  # For those who come later.
    is_behind: bool  # The history holds newer facts, or newcomers.
    table: np.ndarray  # One matrix, so that a live event's row is fetched in one step.
    roster: Roster
    members: set[int]
    next_deadline: float

    def as_earlier(self, late_rows: set[int]) -> Earlier:
        return Earlier(self.table[:, SUMMARY], self.norms, late_rows)

    def count_clicks(self, clicks: Clicks, rows: np.ndarray) -> None:
        """Bring these rows up to the history's clicks."""
        days, slots = clicks.between(self.calendar.run.first, self.calendar.run.last)
        daily = clicks.daily.take(rows, 0).take(slots, 1)
        self.table[rows, ACTIVITY] = daily.sum(1)
        if len(days) and days[-1] > self.calendar.day:
            later = slice(days.searchsorted(self.calendar.day, "right"), None)
            self.table[rows, LAST_FRESH] = ((daily[:, later] > 0) * days[later]).max(1)
            self.table[rows, FRESH] = clicks.by_channel[rows[:, None], slots[later]].sum(1)

    def add_click(self, row: int, day: int, channel: int, count: int) -> None:
        """The same for a row that lacks one click, of a later day than the baseline's."""
        own: Any = self.table[row].data  # A memoryview's items are quicker than an array's.
        own[ACTIVITY] += count
        own[FRESH.start + channel] += count
        own[LAST_FRESH] = max(own[LAST_FRESH], day)


def baselines_of(
    classes: list[Cohort], scores: Scores, blend: Blend, online: Sequence[Sequence[float]]
) -> Iterator[Baseline]:
    """Their rows have yet to count their clicks."""
    cohorts = classes[0].among
    table, deadlines = _table(cohorts), next_deadlines(cohorts.stack, cohorts.work).tolist()
    usual = [
        float(own.mean()) if len(own := scores.lifts[piece]) else blend.offset(each.history.name)
        for each, piece in zip(classes, scores.pieces, strict=True)
    ]
    table[:, LIFT] = cohorts.stack.by_row(np.array(usual))
    table[scores.rows, LIFT], table[scores.rows, SHOWN] = scores.lifts, scores.logits - scores.lifts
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
            roster=each.roster,
            members=members,
            next_deadline=deadlines[at],
        )


def caught_up(
    baselines: list[Baseline], classes: list[Cohort]
) -> Iterator[tuple[Baseline, np.ndarray]]:
    """The same lifts and clicks, on classes that have been worked out again with newer facts.

    With each, the rows whose standing has moved: one student's mark changes how all compare.
    """
    cohorts = classes[0].among
    table, deadlines = _table(cohorts), next_deadlines(cohorts.stack, cohorts.work).tolist()
    was, features = table.copy(), cohorts.features(np.arange(len(table)))
    by_blend = {blend: blend.quick_logits(features) for blend in {each.blend for each in baselines}}
    logits = np.zeros(len(table))
    for before, each in zip(baselines, classes, strict=True):
        was[each.piece, LIFT], logits[each.piece] = (
            before.usual_lift,
            by_blend[before.blend][each.piece],
        )
        was[each.piece][: len(before.table)] = before.table
    table[:, SHOWN:] = was[:, SHOWN:]
    has_moved = (np.abs(logits - was[:, SHOWN]) > UNSHOWN_LOGIT) & cohorts.roster.enrolled
    has_moved |= (table[:, ENROLLED:SHOWN] != was[:, ENROLLED:SHOWN]).any(1)
    has_moved |= concerns_of(table[:, SUMMARY]).any(1) != concerns_of(was[:, SUMMARY]).any(1)
    table[has_moved, SHOWN] = logits[has_moved]
    for before, each, deadline in zip(baselines, classes, deadlines, strict=True):
        own = table[each.piece].copy()
        newer = replace(
            before,
            table=own,
            roster=each.roster,
            members=_members(each),
            next_deadline=deadline,
            is_behind=False,
        )
        yield newer, has_moved[each.piece].nonzero()[0]


def _table(cohorts: Cohorts) -> np.ndarray:
    table, roster = np.zeros((len(cohorts.summary), TABLE_WIDTH)), cohorts.roster
    table[:, SUMMARY], table[:, ENROLLED] = cohorts.summary, roster.enrolled
    table[:, REACHABLE], table[:, ROSTERED] = roster.reachable, roster.rostered
    return table


def _members(cohort: Cohort) -> set[int]:
    return set(cohort.roster.member.nonzero()[0].tolist())
