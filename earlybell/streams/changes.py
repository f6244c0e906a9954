"""Finds the rows that events have touched, and fetches what rescoring needs of them.

Under a live load this runs for nearly every event, so it leaves all arithmetic to functions that
do it once for all courses.
"""

from collections.abc import Generator
from typing import NamedTuple, TypeVar

import numpy as np

from earlybell.events import CHANNELS
from earlybell.store.records import Checkpoint
from earlybell.streams.baseline import Baseline, baselines_of, caught_up
from earlybell.streams.closing import Rules
from earlybell.streams.course import Course
from earlybell.streams.features.cohort import Cohort, Cohorts
from earlybell.streams.features.stack import Moment, end_of, stackable
from earlybell.streams.features.summary import Column
from earlybell.streams.history.facts import WHOLE_CLASS
from earlybell.streams.scoring import score

REBUILD_SHARE = 0.1  # Late clicks by more of the class than this may change which days count.
T = TypeVar("T")


class Changes(NamedTuple):
    course: Course
    baseline: Baseline
    rows: np.ndarray
    fresh: list[tuple[int, np.ndarray]]  # For each day since the baseline's: rows x channels.
    activity: np.ndarray
    unlisted: set[int]  # Changed rows that are not students of this run.
    urgent: set[int]  # Rows with a new mark or a newly missed deadline,
    cohort: Cohort | None  # and, if there are any, the class from which to explain them.
    out: Checkpoint


def effort(course: Course) -> float:
    """Roughly what rescoring it will cost, in rows put through every model."""
    rows = len(course.history.students)
    if course.baseline is None:
        return 5 + rows
    return 2 + rows / 4 if course.all_changed or course.history.told else 0.5


def take_changes(due: list[tuple[Course, Checkpoint]], rules: Rules, now: float) -> list[Changes]:
    unfounded = [course for course, _ in due if _lacks_baseline(course, rules, now)]
    for together in stackable(unfounded, lambda course: course.history):
        _rebuild(together, rules, now)
    behind = [course for course, _ in due if _is_behind(course, rules, now)]
    cohorts = {}
    for together in stackable(behind, lambda course: course.history):
        cohorts.update(_catch_up(together, rules, now))
    return [_take(course, cohorts.get(course), out) for course, out in due]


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
        sizes = np.array([len(each) for each in counts])
        joined = np.concatenate(counts, dtype=np.float32)
        places = np.arange(len(joined)) + np.repeat(firsts - (sizes.cumsum() - sizes), sizes)
        np.add.at(clicks, places, joined)
        np.maximum.at(last_day, places, np.repeat(days, sizes) * joined.any(1) * 1.0)
    return clicks, last_day


def _founded(course: Course) -> Baseline:
    assert course.baseline
    return course.baseline


def _last_scored(course: Course, rules: Rules, now: float) -> int:
    return course.head.scored or rules.days.of(min(course.history.latest or now, now)) - 1


def _due_by(course: Course, rules: Rules, now: float) -> float:
    """A deadline has passed once the feed has moved beyond it: the wall clock alone cannot say."""
    closed = rules.days.end(_founded(course).calendar.day)
    return max(closed, min(course.history.latest, now) - rules.grace)


def _late_rows(course: Course) -> set[int]:
    day, clicked = _founded(course).calendar.day, course.history.counting.clicked
    return {row for when, rows in clicked.items() if when <= day for row in rows}


def _lacks_baseline(course: Course, rules: Rules, now: float) -> bool:
    history = course.history
    _ = history.clicks
    return (
        course.baseline is None
        or course.baseline.calendar.day != _last_scored(course, rules, now)
        or WHOLE_CLASS in history.told
        or len(_late_rows(course)) > REBUILD_SHARE * len(history.students)
    )


def _is_behind(course: Course, rules: Rules, now: float) -> bool:
    baseline, history = _founded(course), course.history
    if history.told or history.marked or baseline.is_behind:
        return True
    for day, rows in history.counting.clicked.items():
        if day <= baseline.calendar.day or not rows <= baseline.members:
            return True
    return baseline.next_deadline <= history.latest and (
        baseline.next_deadline <= _due_by(course, rules, now)
    )


def _rebuild(courses: list[Course], rules: Rules, now: float) -> None:
    moments = [end_of(course.history, _last_scored(course, rules, now)) for course in courses]
    classes = Cohorts(moments).each()
    online = [course.online_weights(rules.blend) for course in courses]
    scores = _at_once(score(classes, online, rules.blend))
    baselines = baselines_of(classes, scores, rules.blend, online)
    for course, baseline in zip(courses, baselines, strict=True):
        course.set_baseline(baseline)


def _catch_up(courses: list[Course], rules: Rules, now: float) -> dict[Course, Cohort]:
    """Takes in newer facts, newcomers and late clicks, and notes who has missed more or less."""
    before = [_founded(course) for course in courses]
    moments = [
        Moment(course.history, _founded(course).calendar, max(now, due_by), due_by)
        for course in courses
        for due_by in [_due_by(course, rules, now)]
    ]
    earlier = [_founded(course).as_earlier(_late_rows(course)) for course in courses]
    classes = Cohorts(moments, earlier).each()
    for course, old, new in zip(courses, before, caught_up(before, classes), strict=True):
        course.baseline = new
        more_missed = new.table[: len(old.table), Column.MISSED] - old.table[:, Column.MISSED]
        course.history.told.update(more_missed.nonzero()[0].tolist())
        course.history.marked.update((more_missed > 0).nonzero()[0].tolist())
    return dict(zip(courses, classes, strict=True))


def _take(course: Course, cohort: Cohort | None, out: Checkpoint) -> Changes:
    history, baseline, clicks = course.history, _founded(course), course.history.clicks
    changed, urgent = history.told.union(*history.counting.clicked.values()), history.marked
    if course.all_changed:
        changed = set(range(len(history.students)))
    history.counting.clicked, history.told, history.marked = {}, set(), set()
    course.all_changed = False

    rows, run = np.fromiter(changed & baseline.members, np.intp), baseline.calendar.run
    later = range(baseline.calendar.day + 1, min(clicks.newest, run.last) + 1)
    days = later if len(later) < len(clicks.slots) else filter(later.__contains__, clicks.slots)
    fresh = [
        (day, clicks.by_channel[:, clicks.slots[day]][rows]) for day in days if day in clicks.slots
    ]
    daily = clicks.daily.take(rows, 0)
    if run.first > 1:
        daily = daily[:, clicks.between(run.first, run.last)[1]]
    unlisted, activity = changed - baseline.members, np.add.reduce(daily, 1)
    return Changes(course, baseline, rows, fresh, activity, unlisted, urgent, cohort, out)


def _at_once(steps: Generator[None, None, T]) -> T:
    while True:
        try:
            next(steps)
        except StopIteration as done:
            result: T = done.value
            return result
