"""Finds the rows that events have touched, and fetches what rescoring needs of them.

Under a live load this runs for nearly every event, so it leaves all arithmetic to functions that
do it once for all courses.
"""

from collections import defaultdict
from collections.abc import Generator
from typing import NamedTuple, TypeVar

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.blend import Blend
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


class Changed(NamedTuple):
    """One course's part of the changes."""

    course: Course
    baseline: Baseline
    rows: slice  # Of the changes.
    unlisted: set[int]  # Its changed rows that are not students of this run.
    is_whole: bool  # Anything about the course may have changed.
    urgent: set[int]  # Rows with a new mark or a newly missed deadline,
    cohort: Cohort | None  # and, if there are any, the class from which to explain them.
    out: Checkpoint


class Changes:
    """The changed rows of courses that share a model. A course has too few for array steps."""

    def __init__(self) -> None:
        self.courses: list[Changed] = []
        self.rows: list[int] = []
        self.baselines: list[np.ndarray] = []  # Each row of its baseline's table.
        self.activity: list[int] = []
        self._fresh: list[tuple[int, int, np.ndarray]] = []  # (place, day, clicks by channel)

    def take(self, course: Course, cohort: Cohort | None, out: Checkpoint) -> None:
        history, baseline, start = course.history, _founded(course), len(self.rows)
        clicks, clicked = history.counting.clicks(), history.counting.clicked
        is_whole, course.all_changed = course.all_changed, False
        changed = history.told.union(*clicked.values(), range(len(history.students) * is_whole))
        later = range(baseline.calendar.day + 1, min(clicks.newest, baseline.calendar.run.last) + 1)
        days = (
            later if len(later) < len(clicks.slots) else [*filter(later.__contains__, clicks.slots)]
        )
        for row in changed & baseline.members:
            activity = baseline.activity[row]
            for day in days:
                slot = clicks.slots.get(day)
                if slot is not None and (total := clicks.daily.item(row, slot)):
                    self._fresh.append((len(self.rows), day, clicks.by_channel[row, slot]))
                    activity += total
            self.rows.append(row)
            self.baselines.append(baseline.table[row])
            self.activity.append(activity)
        own, unlisted = slice(start, len(self.rows)), changed - baseline.members
        self.courses.append(
            Changed(course, baseline, own, unlisted, is_whole, history.marked, cohort, out)
        )
        clicked.clear()
        history.told, history.marked = set(), set()

    def fresh_clicks(self) -> tuple[np.ndarray, np.ndarray]:
        """Every row's clicks by channel since its baseline, and the last day with any."""
        clicks = np.zeros((len(self.rows), len(CHANNELS)), np.float32)
        last_day = np.zeros(len(self.rows), np.intp)
        if self._fresh:
            places, days, counts = map(np.array, zip(*self._fresh, strict=True))
            np.add.at(clicks, places, counts.astype(np.float32))
            np.maximum.at(last_day, places, days)
        return clicks, last_day


def effort(course: Course) -> float:
    """Roughly what rescoring it will cost, in rows put through every model."""
    rows = len(course.history.students)
    if course.baseline is None:
        return 5 + rows
    return 2 + rows / 4 if course.all_changed or course.history.told else 0.3


def take_changes(
    due: list[tuple[Course, Checkpoint]], rules: Rules, now: float
) -> dict[Blend, Changes]:
    """By model: after a swap, a course keeps its own until its turn comes to be scored afresh."""
    unusual = [course for course, _ in due if not _has_only_clicks(course, rules, now)]
    unfounded = [course for course in unusual if _lacks_baseline(course, rules, now)]
    for together in stackable(unfounded, lambda course: course.history):
        _rebuild(together, rules, now)
    behind = [course for course in unusual if not _has_only_clicks(course, rules, now)]
    cohorts: dict[Course, Cohort] = {}
    for together in stackable(behind, lambda course: course.history):
        cohorts.update(_catch_up(together, rules, now))
    changes: defaultdict[Blend, Changes] = defaultdict(Changes)
    for course, out in due:
        changes[_founded(course).blend].take(course, cohorts.get(course), out)
    return changes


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


def _has_only_clicks(course: Course, rules: Rules, now: float) -> bool:
    """Whether all that its baseline lacks is later clicks, by students whom it knows."""
    baseline, history = course.baseline, course.history
    history.counting.clicks()
    if baseline is None or history.told or history.marked or baseline.is_behind:
        return False
    closed = baseline.calendar.day
    for day, rows in history.counting.clicked.items():
        if day <= closed or not rows <= baseline.members:
            return False
    return closed == _last_scored(course, rules, now) and (
        baseline.next_deadline > history.latest
        or baseline.next_deadline > _due_by(course, rules, now)
    )


def _lacks_baseline(course: Course, rules: Rules, now: float) -> bool:
    return (
        course.baseline is None
        or course.baseline.calendar.day != _last_scored(course, rules, now)
        or WHOLE_CLASS in course.history.told
        or len(_late_rows(course)) > REBUILD_SHARE * len(course.history.students)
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


def _at_once(steps: Generator[None, None, T]) -> T:
    while True:
        try:
            next(steps)
        except StopIteration as done:
            result: T = done.value
            return result
