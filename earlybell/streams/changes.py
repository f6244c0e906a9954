"""Finds the rows that events have touched, and fetches what rescoring needs of them.

Ordinary clicks are in their baselines already. For anything else, baselines are brought up to date
here, many courses at a time.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from earlybell.models.blend import Blend
from earlybell.store.records import Checkpoint
from earlybell.streams.baseline import Baseline, baselines_of, caught_up
from earlybell.streams.closing import Rules
from earlybell.streams.course import Course
from earlybell.streams.features.cohort import Cohort, Cohorts
from earlybell.streams.features.stack import Moment, end_of, moment_now, stackable
from earlybell.streams.features.summary import Column
from earlybell.streams.history.facts import WHOLE_CLASS
from earlybell.streams.scoring import at_once, score

REBUILD_SHARE = 0.1  # Late clicks by more of the class than this may change which days count.


class Due(NamedTuple):
    """A partition's courses to rescore."""

    partition: int
    quick: list[Course]  # All that has changed is in their baselines.
    others: list[Course]
    out: Checkpoint


class Changed(NamedTuple):
    """The part of the changes that is of a course whose cases may need review."""

    partition: int
    course: Course
    rows: slice  # Of the changes.
    unlisted: set[int]  # Its changed rows that are not students of this run.
    is_whole: bool  # Anything about the course may have changed.
    urgent: set[int]  # Rows with a new mark or a newly missed deadline,
    cohort: Cohort | None  # and, if there are any, the class from which to explain them.
    out: Checkpoint


@dataclass
class Changes:
    """The changed rows of courses that share a model."""

    rows: list[tuple[int, Course, Baseline, int]] = field(default_factory=list)  # Partition first.
    courses: list[Changed] = field(default_factory=list)


def effort(course: Course) -> float:
    """Roughly what rescoring it will cost, in rows put through every model."""
    rows = len(course.history.students)
    if course.baseline is None:
        return 5 + rows
    return 2 + rows / 4 if course.all_changed or course.history.told else 1.5


def take_changes(due: list[Due], rules: Rules, now: float) -> dict[Blend, Changes]:
    """By model: after a swap, a course keeps its own until its turn comes to be scored afresh."""
    unusual = [
        course for each in due for course in each.others if not _has_only_clicks(course, rules, now)
    ]
    unfounded = [course for course in unusual if _lacks_baseline(course, rules, now)]
    for together in stackable(unfounded, lambda course: course.history):
        _rebuild(together, rules, now)
    behind = [course for course in unusual if not _has_only_clicks(course, rules, now)]
    cohorts: dict[Course, Cohort] = {}
    for together in stackable(behind, lambda course: course.history):
        cohorts.update(_catch_up(together, rules, now))

    by_blend: defaultdict[Blend, Changes] = defaultdict(Changes)
    for each in due:
        for course in each.quick:
            rows = by_blend[(baseline := course.founded).blend].rows
            while course.quick_rows:
                rows.append((each.partition, course, baseline, course.quick_rows.pop()))
        for course in each.others:
            _take(course, cohorts.get(course), each, by_blend[course.founded.blend])
            course.quick_until = _quick_until(course, rules)
    return by_blend


def _take(course: Course, cohort: Cohort | None, due: Due, changes: Changes) -> None:
    history, baseline, clicks = course.history, course.founded, course.history.clicks
    is_whole, course.all_changed, clicked = course.all_changed, False, history.counting.clicked
    changed = history.told.union(
        course.quick_rows, *clicked.values(), range(len(history.students) if is_whole else 0)
    )
    rows, start = changed & baseline.members, len(changes.rows)
    baseline.count_clicks(clicks, np.fromiter(rows, np.intp, len(rows)))
    changes.rows += [(due.partition, course, baseline, row) for row in rows]
    own, unlisted = slice(start, len(changes.rows)), changed - rows
    changes.courses.append(
        Changed(due.partition, course, own, unlisted, is_whole, history.marked, cohort, due.out)
    )
    clicked.clear()
    history.told, history.marked, course.quick_rows = set(), set(), set()


def _quick_until(course: Course, rules: Rules) -> float:
    """Until a deadline passes or its run ends; or, if no day has been scored, its day does."""
    calendar = course.founded.calendar
    last = calendar.run.last if course.head.scored else calendar.day + 1
    return min(course.founded.next_deadline + rules.grace, rules.days.end(last))


def _last_scored(course: Course, rules: Rules, now: float) -> int:
    return course.head.scored or rules.days.of(min(course.history.latest or now, now)) - 1


def _present(course: Course, rules: Rules, now: float) -> Moment:
    return moment_now(course.history, course.founded.calendar, now, rules.grace)


def _late_rows(course: Course) -> set[int]:
    day, clicked = course.founded.calendar.day, course.history.counting.clicked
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
        or baseline.next_deadline > _present(course, rules, now).due_by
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
    scores = at_once(score(classes, online, rules.blend))
    baselines = baselines_of(classes, scores, rules.blend, online)
    for course, baseline in zip(courses, baselines, strict=True):
        course.set_baseline(baseline)


def _catch_up(courses: list[Course], rules: Rules, now: float) -> dict[Course, Cohort]:
    """Takes in newer facts, newcomers and late clicks, and notes who has missed more or less."""
    before = [course.founded for course in courses]
    moments = [_present(course, rules, now) for course in courses]
    earlier = [course.founded.as_earlier(_late_rows(course)) for course in courses]
    classes = Cohorts(moments, earlier).each()
    for course, old, (new, moved) in zip(courses, before, caught_up(before, classes), strict=True):
        course.baseline = new
        more_missed = new.table[: len(old.table), Column.MISSED] - old.table[:, Column.MISSED]
        course.history.told.update(moved.tolist(), more_missed.nonzero()[0].tolist())
        course.history.marked.update((more_missed > 0).nonzero()[0].tolist())
    return dict(zip(courses, classes, strict=True))
