"""Reads the finished runs out of the store."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from earlybell.days import Days
from earlybell.models.training import FinishedRun, TooLittleData
from earlybell.store.state.records import Archive
from earlybell.streams.core.blame import describe, is_a_courses_fault
from earlybell.streams.core.course import Course
from earlybell.training.outcomes import NEARLY_COMPLETE, Outcomes, Shares, finished_run, outcomes_of

# These set training's memory, which `python -m benchmarks.training` measures.
MOST_ROWS = 200_000
MOST_LESSON_ROWS = 500_000

logger = logging.getLogger(__name__)


def all_outcomes(archive: Archive, days: Days, courses: Sequence[str]) -> Iterator[Outcomes]:
    """Holds one course in memory at a time."""
    set_aside = archive.set_aside_courses()
    for name in (name for name in courses if name not in set_aside):
        with _leaving_out_on_error(name):
            history = Course(name, days, archive).history
            if history.students:
                yield from (outcomes_of(history, run) for run in history.runs())


@contextmanager
def _leaving_out_on_error(course: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_a_courses_fault(error):
            raise
        logger.error("Course %r is left out of training. %s", course, describe(error))


def finished_runs(archive: Archive, days: Days, courses: Sequence[str]) -> list[FinishedRun]:
    """Oldest first."""
    finished, shares = _survey(archive, days, courses)
    dated = []
    for each in all_outcomes(archive, days, finished):
        with _leaving_out_on_error(each.history.name):
            if each.is_finished and (run := finished_run(each, shares)):
                dated.append((each.start, run))
    if not dated:
        raise TooLittleData(
            f"No course is finished, of {len(courses)}. Training needs `outcome` events for "
            f"{NEARLY_COMPLETE:.0%} of a course's remaining students, and over a week of its days."
        )
    return [run for _, run in sorted(dated, key=lambda pair: pair[0])]


def _survey(archive: Archive, days: Days, courses: Sequence[str]) -> tuple[list[str], Shares]:
    """The courses that have a finished run, and how much of each run there is room for."""
    finished, rows, lesson_rows = [], 1, 1
    for each in all_outcomes(archive, days, courses):
        if each.is_finished:
            finished.append(each.history.name)
            own, in_lessons = each.most_rows()
            rows, lesson_rows = rows + own, lesson_rows + in_lessons
    shares = Shares(min(1.0, MOST_ROWS / rows), min(1.0, MOST_LESSON_ROWS / lesson_rows))
    return list(dict.fromkeys(finished)), shares
