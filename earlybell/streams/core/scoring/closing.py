"""Closes days: teaches the river model, scores the whole roster, and opens and closes cases."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from earlybell.days import Days
from earlybell.models.blend import Blend
from earlybell.models.interface import sigmoid
from earlybell.models.online import OnlineQuality
from earlybell.store.state.blobs import pack_scores
from earlybell.store.state.records import Checkpoint, DayScores
from earlybell.streams.core.alerts.caseload import Caseload, Policy
from earlybell.streams.core.alerts.following import bring_back
from earlybell.streams.core.alerts.opening import Shortlist, open_cases, shortlist
from earlybell.streams.core.alerts.reasons import are_clear
from earlybell.streams.core.alerts.review import Review, close_all
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import Cohort, Cohorts
from earlybell.streams.core.features.stack import end_of, stackable
from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.history import History
from earlybell.streams.core.scoring.full_blend import Pause, Scoring
from earlybell.streams.core.scoring.last_close import last_closes_of
from earlybell.streams.core.scoring.teaching import Teacher
from earlybell.streams.core.scoring.wording import word_reasons

USUAL_GRACE_SECONDS = 3600.0


@dataclass
class Rules:
    """What all of a worker's partitions score and alert by."""

    days: Days
    model: Blend | None  # With none, events are only stored, and clock records are passed over.
    policy: Policy = field(default_factory=Policy)
    grace: float = USUAL_GRACE_SECONDS
    quality: OnlineQuality = field(default_factory=OnlineQuality)

    @property
    def blend(self) -> Blend:
        assert self.model
        return self.model


class CourseDay(NamedTuple):
    course: Course
    day: int
    is_repeat: bool


def close_days(due: list[CourseDay], rules: Rules, out: Checkpoint) -> Iterator[Pause]:
    """Yields between slices, for other work to go on."""
    reviewing: Iterator[Pause] = iter(())
    teacher = Teacher(rules.blend, rules.quality)
    for together in stackable(due, lambda each: each.course.history):
        yield None
        moments = [end_of(each.course.history, each.day) for each in together]
        classes = Cohorts(moments, (), rules.policy.least_attendance).each()
        begins_run, online = yield from teacher.teach(classes, together)
        scoring = Scoring(classes, online, rules.blend)
        yield from scoring.start()
        # A stack is reviewed after the next is worked out: the models score it in the meantime.
        yield from reviewing
        reviewing = _review_stack(together, begins_run, scoring, rules, out)
    yield from reviewing


def advance_clock(course: Course, through: int) -> list[CourseDay]:
    """Moves the course's clock, and returns the days that must be scored for it."""
    head, days = course.head, list(course.days_to_close(through))
    if not days and head.scored and head.unreviewed and through <= (head.closed or 0):
        # Files have come late. The day's score stands, but what they show must not go unheard.
        days = [head.scored]
    due = [CourseDay(course, day, day == head.scored) for day in days]
    head.unreviewed, head.closed = False, max(through, head.closed or through)
    head.scored = days[-1] if days else head.scored
    return due


def _review_stack(
    due: list[CourseDay],
    begins_run: Sequence[bool],
    scoring: Scoring,
    rules: Rules,
    out: Checkpoint,
) -> Iterator[Pause]:
    """Stores each day's scores, and closes and opens its cases."""
    scores = yield from scoring.finish()
    classes, online, blend = scoring.classes, scoring.online, scoring.blend
    risk, disengaging = sigmoid(scores.logits), sigmoid(scores.in_term)
    rows, summary, concerns = scores.own_rows, scores.summary, scores.concerns
    is_clear = are_clear(concerns, summary, risk)
    if any(day == course.head.scored for course, day, _ in due):  # Seldom so in a backfill.
        for (course, day, _), last_close in zip(
            due, last_closes_of(classes, scores, blend, online), strict=True
        ):
            if day == course.head.scored:
                course.set_last_close(last_close)
                _keep_later_marks(course.history, rules.days.end(day))

    waiting: dict[Course, Shortlist] = {}
    for at, (course, day, is_repeat) in enumerate(due):
        cohort, own = classes[at], scores.pieces[at]
        packed = pack_scores(rows[own], risk[own], disengaging[own], scores.next_deadline[own])
        out.scores.append(DayScores(course.name, day, blend.version, packed))
        if course in waiting:  # Its earlier day's cases come first.
            open_cases(list(waiting.values()), blend)
            waiting.clear()
        if day <= course.head.alerted and not is_repeat:
            continue
        time = rules.days.end(day)
        review = Review(
            rows[own], summary[own], concerns[own], is_clear[own], risk[own], day, time, out
        )
        if not _review(due[at], cohort, review, begins_run[at], rules):
            continue
        bring_back(review, course.head.caseload, blend.version)
        if listed := shortlist(
            review, cohort, course.head.caseload, rules.policy, online[at].disengaging
        ):
            waiting[course] = listed
    open_cases(list(waiting.values()), blend)
    word_reasons([each.course for each in due], classes, scores, rules.policy)
    yield None


def _keep_later_marks(history: History, closed: float) -> None:
    """The close has reviewed the marks up to its instant. Later ones may still raise an alert."""
    if history.marked:
        later = (
            history.facts.of(kind, closed, math.inf) for kind in (Kind.MARKED, Kind.ATTENDANCE)
        )
        history.marked &= {row for found in later for row in found.rows.tolist()}


def _review(due: CourseDay, cohort: Cohort, review: Review, begins_run: bool, rules: Rules) -> bool:
    """Closes cases and adds to the budget. True if the day may open cases."""
    head, calendar, day = due.course.head, cohort.calendar, due.day
    if begins_run:
        close_all(head.caseload, day, review.time, review.out)
        head.caseload = Caseload()
    if not calendar.in_term:
        close_all(head.caseload, day, review.time, review.out)
        return False
    review.take_back_marks(cohort.history, head.caseload)
    review.close_cases(cohort.roster, head.caseload, rules.policy)
    if calendar.on_break(day):
        return False
    if due.is_repeat:
        return True
    head.caseload.earn(rules.policy, int(np.count_nonzero(cohort.roster.began)))
    # With no word from the course all day, the feed may be dead: that is the operator's to hear.
    has_news = calendar.day_counts or cohort.work.has_news_since(rules.days.start(day))
    return has_news or day in cohort.register().days
