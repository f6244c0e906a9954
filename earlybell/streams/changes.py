"""Finds the rows of a course that events have touched, and fetches what rescoring needs of them.

Under a live load this runs for nearly every event, so it leaves all arithmetic to rescoring,
which does it once for all courses.
"""

from typing import NamedTuple

import numpy as np

from earlybell.events import CHANNELS
from earlybell.store.records import Checkpoint
from earlybell.streams.baseline import Baseline
from earlybell.streams.closing import Rules
from earlybell.streams.course import Course, judge_with
from earlybell.streams.features.cohort import Cohort
from earlybell.streams.history.facts import WHOLE_CLASS

REBUILD_SHARE = 0.1  # Late clicks by more of the class than this may change which days count.


class Changes(NamedTuple):
    course: Course
    baseline: Baseline
    rows: np.ndarray
    fresh: list[tuple[int, np.ndarray]]  # For each day since the baseline's: rows x channels.
    activity: np.ndarray
    unlisted: set[int]  # Changed rows that are not students of this run.
    urgent: set[int]  # Rows with a new mark or a newly missed deadline.
    out: Checkpoint


def take_changes(course: Course, rules: Rules, now: float, out: Checkpoint) -> Changes:
    history, clicks = course.history, course.history.clicks
    heard = min(history.latest or now, now)
    day = course.head.scored or rules.days.of(heard) - 1
    late = set[int]().union(*(rows for when, rows in history.clicked.items() if when <= day))
    baseline = course.baseline
    if (
        baseline is None
        or (baseline.model, baseline.cohort.day) != (rules.blend.version, day)
        or WHOLE_CLASS in history.told
        or len(late) > REBUILD_SHARE * len(history.students)
    ):
        baseline, late = _rebuild(course, day, rules), set()

    changed, urgent = history.told.union(*history.clicked.values()), history.marked
    # A deadline has passed once the feed has moved beyond it: the wall clock alone cannot say.
    due_by = max(rules.days.end(day), min(history.latest, now) - rules.grace)
    has_news = late or history.told or baseline.is_behind or baseline.next_deadline <= due_by
    if has_news or not changed <= baseline.members:
        more_missed = baseline.catch_up(late, now, due_by)
        changed.update(more_missed.nonzero()[0].tolist())
        urgent.update((more_missed > 0).nonzero()[0].tolist())
    if course.all_changed:
        changed = set(range(len(history.students)))
    history.clicked, history.told, history.marked, course.all_changed = {}, set(), set(), False

    rows, run = np.fromiter(changed & baseline.members, np.intp), baseline.cohort.calendar.run
    later = range(day + 1, min(clicks.newest, run.last) + 1)
    days = later if len(later) < len(clicks.slots) else filter(later.__contains__, clicks.slots)
    fresh = [
        (each, clicks.by_channel[rows, clicks.slots[each]]) for each in days if each in clicks.slots
    ]
    daily = clicks.daily[rows]
    if run.first > 1:
        daily = daily[:, clicks.between(run.first, run.last)[1]]
    return Changes(
        course, baseline, rows, fresh, daily.sum(1), changed - baseline.members, urgent, out
    )


def fresh_clicks(changes: list[Changes], starts: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Every row's clicks by channel since its baseline, and the last day with any."""
    clicks, last_day = np.zeros((starts[-1], len(CHANNELS)), np.float32), np.zeros(starts[-1])
    pieces = [
        (start, *piece)
        for each, start in zip(changes, starts, strict=False)
        for piece in each.fresh
    ]
    if pieces:
        firsts, days, counts = zip(*pieces, strict=True)
        sizes, joined = np.array([len(each) for each in counts]), np.concatenate(counts)
        places = np.arange(len(joined)) + np.repeat(firsts - (sizes.cumsum() - sizes), sizes)
        np.add.at(clicks, places, joined)
        np.maximum.at(last_day, places, np.repeat(days, sizes) * joined.any(1))
    return clicks, last_day


def _rebuild(course: Course, day: int, rules: Rules) -> Baseline:
    cohort = Cohort(course.history, day)
    inputs = cohort.inputs(cohort.rows)
    judge = judge_with(rules.blend, course.name, course.online_weights(rules.blend))
    return course.set_baseline(cohort, rules.blend, inputs.features, judge(inputs))
