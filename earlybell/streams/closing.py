"""Closes days: teaches the river model, scores the whole roster, and spends the alert budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from earlybell.days import Days
from earlybell.models.blend import Blend
from earlybell.models.inputs import Inputs
from earlybell.models.interface import sigmoid
from earlybell.models.online import OnlineQuality, online_logits, teach
from earlybell.store.blobs import pack_scores
from earlybell.store.records import Checkpoint, DayScores
from earlybell.streams.alerts.caseload import Caseload, Policy
from earlybell.streams.alerts.review import Review, close_all
from earlybell.streams.course import Course, judge_with
from earlybell.streams.features.cohort import Cohort
from earlybell.streams.features.lessons import EVERY_DAYS, RIPEN_DAYS, is_lesson_day, lesson

SLICE_ROWS = 1024
SLICE_DAYS = 32
_LESSONS_KEPT = RIPEN_DAYS // EVERY_DAYS


@dataclass
class Rules:
    """What all of a worker's partitions score and alert by."""

    days: Days
    model: Blend | None  # With none, events are only stored, and clock records are passed over.
    policy: Policy = field(default_factory=Policy)
    grace: float = 3600.0
    quality: OnlineQuality = field(default_factory=OnlineQuality)

    @property
    def blend(self) -> Blend:
        assert self.model
        return self.model


@dataclass(frozen=True)
class _CourseDay:
    course: Course
    cohort: Cohort
    inputs: Inputs
    online: Sequence[float]
    begins_run: bool
    is_repeat: bool


def close_days(closes: list[tuple[Course, int]], rules: Rules, out: Checkpoint) -> Iterator[None]:
    """Close each course through its day. Yields between slices, for other work to go on.

    Days of many small courses are scored in one call, since a call costs more than a row.
    """
    waiting: list[_CourseDay] = []
    for course, through in closes:
        days = list(course.days_to_close(through))
        if (
            not days
            and course.head.scored
            and course.head.unreviewed
            and through <= (course.head.closed or 0)
        ):
            # Files have come late. The day's score stands, but what they show must not go unheard.
            days = [course.head.scored]
        course.head.unreviewed = False
        for day in days:
            waiting.append(_prepare(course, day, rules))
            course.head.scored = day
            if (
                len(waiting) >= SLICE_DAYS
                or sum(len(each.cohort.rows) for each in waiting) >= SLICE_ROWS
            ):
                yield from _score(waiting, rules, out)
                waiting = []
        course.head.closed = max(through, course.head.closed or through)
    yield from _score(waiting, rules, out)


def _prepare(course: Course, day: int, rules: Rules) -> _CourseDay:
    cohort, head = Cohort(course.history, day), course.head
    is_repeat = day == head.scored
    begins_run = cohort.calendar.run.first != head.run
    if begins_run:
        head.run, head.online = cohort.calendar.run.first, []
    if (
        not is_repeat
        and is_lesson_day(cohort)
        and (ripe := lesson(Cohort(course.history, day - RIPEN_DAYS), cohort))
    ):
        rules.quality.observe(ripe, course.online_weights(rules.blend, _LESSONS_KEPT - 1))
        head.online = [*head.online, teach(course.online_weights(rules.blend), ripe)][
            -_LESSONS_KEPT:
        ]
    online = course.online_weights(rules.blend)
    return _CourseDay(course, cohort, cohort.inputs(cohort.rows), online, begins_run, is_repeat)


def _score(waiting: list[_CourseDay], rules: Rules, out: Checkpoint) -> Iterator[None]:
    if not waiting:
        return
    inputs = Inputs.join([each.inputs for each in waiting])
    in_term = np.concatenate([online_logits(each.online, each.inputs.features) for each in waiting])
    logits = np.zeros(len(in_term))
    for start in range(0, len(logits), 2 * SLICE_ROWS):
        piece = slice(start, start + 2 * SLICE_ROWS)
        logits[piece] = rules.blend.logits(inputs.take(piece), in_term[piece])
        yield
    start = 0
    for each in waiting:
        piece = slice(start, start := start + len(each.cohort.rows))
        _conclude(
            each, logits[piece] + rules.blend.offset(each.course.name), in_term[piece], rules, out
        )


def _conclude(
    each: _CourseDay, logits: np.ndarray, in_term: np.ndarray, rules: Rules, out: Checkpoint
) -> None:
    course, cohort, blend = each.course, each.cohort, rules.blend
    day, rows, risk, time = cohort.day, cohort.rows, sigmoid(logits), rules.days.end(cohort.day)
    scores = pack_scores(rows, risk, sigmoid(in_term))
    out.scores.append(DayScores(course.name, day, blend.version, scores))
    if day == course.head.scored:
        course.set_baseline(cohort, blend, each.inputs.features, logits)
        course.history.marked.clear()

    if day <= course.head.alerted and not each.is_repeat:
        return
    if each.begins_run:
        close_all(course.head.caseload, day, time, out)
        course.head.caseload = Caseload()
    caseload, calendar = course.head.caseload, cohort.calendar
    if not calendar.in_term:
        close_all(caseload, day, time, out)
        return
    review = Review(cohort, rows, cohort.summary[rows], risk, day, time)
    review.close_cases(caseload, rules.policy, out)
    if calendar.on_break(day):
        return
    if not each.is_repeat:
        caseload.earn(rules.policy, int(cohort.began.sum()))
    # With no word from the course all day, the feed may be dead: that is the operator's to hear.
    if each.is_repeat or calendar.day_counts or cohort.work.has_news_since(rules.days.start(day)):
        judge = judge_with(blend, course.name, each.online)
        review.open_cases(caseload, rules.policy, judge, blend.version, out)
