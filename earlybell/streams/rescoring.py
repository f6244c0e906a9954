"""Between closes: moves the risk of the students whom an event has touched."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from earlybell.models.interface import sigmoid
from earlybell.models.online import online_logits
from earlybell.store.records import Checkpoint, Rescored, Standing
from earlybell.streams.alerts.reasons import concerns_of
from earlybell.streams.alerts.review import Review, close_all
from earlybell.streams.closing import Rules
from earlybell.streams.course import Baseline, Course, judge_with
from earlybell.streams.features.activity import with_fresh_clicks
from earlybell.streams.features.cohort import Cohort
from earlybell.streams.features.summary import Column
from earlybell.streams.features.table import feature_table
from earlybell.streams.history.facts import WHOLE_CLASS
from earlybell.streams.history.names import ERASED

REBUILD_SHARE = 0.1  # Late clicks by more of the class than this may change which days count.
OPEN_DAYS = 2  # Events further past the clock than this are a backfill that awaits its close.


@dataclass(frozen=True)
class Changes:
    """The rows of one course that need a new risk."""

    course: Course
    baseline: Baseline
    rows: np.ndarray
    fresh: np.ndarray  # Rows x channels: clicks since the baseline's day.
    last_active: np.ndarray
    unlisted: list[int]  # Changed rows that are not students of this run.
    urgent: set[int]  # Rows with a new mark or a newly missed deadline.
    out: Checkpoint


def take_changes(course: Course, rules: Rules, now: float, out: Checkpoint) -> Changes:
    history, clicks = course.history, course.history.clicks
    day = _baseline_day(course, rules, now)
    late = set[int]().union(*(rows for when, rows in history.clicked.items() if when <= day))
    baseline = course.baseline
    if (
        baseline is None
        or (baseline.model, baseline.cohort.day) != (rules.blend.version, day)
        or WHOLE_CLASS in history.told
        or len(late) > REBUILD_SHARE * len(history.students)
    ):
        baseline, late = _rebuild(course, day, rules), set()
    changed = set[int]().union(history.told - {WHOLE_CLASS}, *history.clicked.values())
    cohort, urgent = baseline.cohort, history.marked
    is_new = any(row >= len(cohort.summary) or not cohort.roster.member[row] for row in changed)
    due_by = _due_by(course, day, rules, now)
    if late or is_new or history.told or baseline.is_behind or baseline.next_deadline <= due_by:
        before = cohort.summary
        cohort.catch_up(np.fromiter(late, np.intp), max(now, due_by), due_by)
        baseline.next_deadline, baseline.is_behind = cohort.work.next_deadline(due_by), False
        grown = len(cohort.summary) - len(baseline.lift)
        baseline.lift = np.pad(baseline.lift, (0, grown), constant_values=baseline.usual_lift)
        missed = cohort.summary[: len(before), Column.MISSED] - before[:, Column.MISSED]
        changed.update(missed.nonzero()[0].tolist())
        urgent |= set((missed > 0).nonzero()[0].tolist())
    rows = np.arange(len(history.students)) if course.all_changed else np.fromiter(changed, np.intp)
    is_member = cohort.roster.member[rows]
    rows, unlisted = rows[is_member], rows[~is_member].tolist()
    history.clicked, history.told, history.marked, course.all_changed = {}, set(), set(), False

    last_active = cohort.summary[rows, Column.LAST_CLICK]
    later_days, slots = clicks.between(day + 1, cohort.calendar.run.last)
    later = clicks.by_channel[rows[:, None], slots]
    if len(slots):
        last_active = np.maximum(last_active, (later.any(2) * later_days).max(1))
    fresh = later.sum(1, dtype=np.float32)
    return Changes(course, baseline, rows, fresh, last_active, unlisted, urgent, out)


def rescore(changes: Sequence[Changes], rules: Rules, now: float) -> list[Rescored]:
    """Each course's new standings, from one call to the model. Case decisions go to its `out`."""
    if not changes:
        return []
    sizes = [len(each.rows) for each in changes]
    summary = with_fresh_clicks(
        np.concatenate([each.baseline.cohort.summary[each.rows] for each in changes]),
        np.concatenate([each.fresh for each in changes]),
    )
    features = feature_table(
        summary, np.repeat([each.baseline.cohort.norms for each in changes], sizes, 0)
    )
    lift = np.concatenate([each.baseline.lift[each.rows] for each in changes])
    risk = sigmoid(rules.blend.quick_logits(features) + lift)
    worrying = (risk >= rules.policy.floor) & concerns_of(summary).any(1)
    standings, start = [], 0
    for each, size in zip(changes, sizes, strict=True):
        own = slice(start, start := start + size)
        disengaging = sigmoid(online_logits(each.course.online_weights(rules.blend), features[own]))
        standings.append(_standings(each, risk[own], disengaging, worrying[own]))
        _review(each, summary[own], risk[own], rules, now)
    return standings


def _baseline_day(course: Course, rules: Rules, now: float) -> int:
    if course.head.scored is not None:
        return course.head.scored
    return rules.days.of(min(course.history.latest or now, now)) - 1


def _due_by(course: Course, day: int, rules: Rules, now: float) -> float:
    """A deadline has passed once the feed has moved beyond it: the wall clock alone cannot say."""
    return max(rules.days.end(day), min(course.history.latest, now) - rules.grace)


def _rebuild(course: Course, day: int, rules: Rules) -> Baseline:
    cohort = Cohort(course.history, day)
    inputs = cohort.inputs(cohort.rows)
    judge = judge_with(rules.blend, course.name, course.online_weights(rules.blend))
    course.set_baseline(cohort, rules.blend, inputs.features, judge(inputs))
    assert course.baseline
    return course.baseline


def _in_term(changes: Changes) -> bool:
    return changes.baseline.cohort.calendar.in_term and not changes.course.has_ended()


def _standings(
    changes: Changes, risk: np.ndarray, disengaging: np.ndarray, worrying: np.ndarray
) -> Rescored:
    cohort, rows, history = changes.baseline.cohort, changes.rows, changes.course.history
    run, roster, names = cohort.calendar.run, cohort.roster, history.students.names
    daily = history.clicks.daily[rows]
    if run.first > 1:
        daily = daily[:, history.clicks.between(run.first, run.last)[1]]
    enrolled = roster.enrolled[rows].tolist()
    columns = zip(
        repeat(history.name),
        [names[row] for row in rows.tolist()],
        enrolled,
        [value if here else None for value, here in zip(risk.tolist(), enrolled, strict=True)],
        [
            value if here else None
            for value, here in zip(disengaging.tolist(), enrolled, strict=True)
        ],
        daily.sum(1).tolist(),
        [int(day) or None for day in changes.last_active.tolist()],
        (worrying & roster.reachable[rows] & _in_term(changes)).tolist(),
        roster.rostered[rows].tolist(),
        repeat(cohort.day),
        repeat(changes.baseline.model),
        strict=False,
    )
    unlisted = [names[row] for row in changes.unlisted if not names[row].startswith(ERASED)]
    return Rescored(history.name, list(map(Standing._make, columns)), unlisted)


def _review(
    changes: Changes, summary: np.ndarray, risk: np.ndarray, rules: Rules, now: float
) -> None:
    course, cohort, rows = changes.course, changes.baseline.cohort, changes.rows
    caseload, day = course.head.caseload, cohort.day + 1
    if caseload.cases and course.has_ended():  # Its end has been moved into the past.
        close_all(caseload, day, rules.days.start(day), changes.out)
    if not changes.urgent and caseload.cases.keys().isdisjoint(rows.tolist() + changes.unlisted):
        return
    heard = min(course.history.latest, now)
    if course.head.scored is None or rules.days.of(heard) > cohort.day + OPEN_DAYS:
        return
    time = max(heard, rules.days.start(day))
    Review(cohort, rows, summary, risk, day, time).close_cases(caseload, rules.policy, changes.out)
    is_today = rules.days.of(now) <= cohort.day + OPEN_DAYS
    if changes.urgent and is_today and _in_term(changes) and not cohort.calendar.on_break(day):
        (at,) = np.isin(rows, list(changes.urgent)).nonzero()
        judge = judge_with(rules.blend, course.name, course.online_weights(rules.blend))
        review = Review(cohort, rows[at], summary[at], risk[at], day, time)
        review.open_cases(caseload, rules.policy, judge, rules.blend.version, changes.out)
