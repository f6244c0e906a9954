"""Gives each course's river models their weekly lesson, as its days close."""

from collections.abc import Generator, Sequence

from earlybell.models.blend import Blend
from earlybell.models.online import DEADLINE_RATE, OnlineQuality, RiverWeights, teach
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import Cohort, Cohorts
from earlybell.streams.core.features.lessons import (
    EVERY_DAYS,
    RIPEN_DAYS,
    deadline_lesson,
    is_lesson_day,
    lesson,
)
from earlybell.streams.core.features.stack import end_of
from earlybell.streams.core.history.history import History

_LESSONS_KEPT = RIPEN_DAYS // EVERY_DAYS
_ROWS_BETWEEN_PAUSES = 512


class Teacher:
    """For one run of closes, in which no history changes."""

    def __init__(self, blend: Blend, quality: OnlineQuality) -> None:
        self._blend, self._quality = blend, quality
        # A lesson looks back at an earlier lesson's day, which a backfill has just worked out.
        self._earlier: dict[tuple[History, int], Cohort] = {}

    def teach(
        self, classes: list[Cohort], due: Sequence[tuple[Course, int, bool]]
    ) -> Generator[None, None, tuple[list[bool], list[RiverWeights]]]:
        """For each day: whether it begins a run, and its course's weights after its lesson.

        Each is due with its course, its day, and whether that has been closed before.
        """
        ripened = {
            cohort: (cohort.history, day - RIPEN_DAYS)
            for cohort, (_, day, is_repeat) in zip(classes, due, strict=True)
            if not is_repeat and is_lesson_day(cohort)
        }
        earlier = self._earlier | {(each.history, each.day): each for each in ripened}
        if missing := [key for key in ripened.values() if key not in earlier]:
            yield None
            earlier |= zip(missing, Cohorts([end_of(*key) for key in missing]).each(), strict=True)
        begins_run, weights, rows = [], [], 0
        for cohort, (course, _, _) in zip(classes, due, strict=True):
            head, run = course.head, cohort.calendar.run.first
            begins_run.append(run != head.run)
            if run != head.run:
                head.run, head.online, head.deadline_weights = run, [], []
            if cohort in ripened:
                rows += self._give_lessons(course, earlier[ripened[cohort]], cohort)
            weights.append(course.online_weights(self._blend))
            if rows > _ROWS_BETWEEN_PAUSES:
                rows = 0
                yield None
        self._earlier = {
            (history, day): each
            for (history, day), each in earlier.items()
            if history is cohort.history and day > cohort.day - RIPEN_DAYS
        }
        return begins_run, weights

    def _give_lessons(self, course: Course, then: Cohort, now: Cohort) -> int:
        """Returns how many rows were learned."""
        head, blend, rows = course.head, self._blend, 0
        weights = course.online_weights(blend)
        if ripe := lesson(then, now):
            ripe = ripe._replace(features=blend.known(ripe.features))
            self._quality.observe(ripe, course.online_weights(blend, _LESSONS_KEPT - 1).disengaging)
            head.online = [*head.online, teach(weights.disengaging, ripe)][-_LESSONS_KEPT:]
            rows += len(ripe.happened)
        if ripe := deadline_lesson(then, now):
            self._quality.observe_deadline(ripe, weights.deadline)
            head.deadline_weights = teach(weights.deadline, ripe, DEADLINE_RATE)
            rows += len(ripe.happened)
        return rows
