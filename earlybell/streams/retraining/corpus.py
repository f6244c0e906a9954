"""Reads the finished runs out of the store."""

from collections.abc import Iterator, Sequence

from earlybell.days import Days
from earlybell.models.training import FinishedRun, TooLittleData
from earlybell.store.records import Archive
from earlybell.streams.course import Course
from earlybell.streams.features.outcomes import NEARLY_COMPLETE, Outcomes, finished_run, outcomes_of

MOST_ROWS = 400_000
_ROWS_A_STUDENT = 20


def all_outcomes(archive: Archive, days: Days, courses: Sequence[str]) -> Iterator[Outcomes]:
    """Holds one course in memory at a time."""
    for name in courses:
        history = Course(name, days, archive).history
        if history.students:
            yield from (outcomes_of(history, run) for run in history.runs())


def finished_runs(archive: Archive, days: Days, courses: Sequence[str]) -> list[FinishedRun]:
    """Oldest first."""
    sizes = {
        each.history.name: len(each.bands)
        for each in all_outcomes(archive, days, courses)
        if each.is_finished
    }
    share = min(1.0, MOST_ROWS / (_ROWS_A_STUDENT * sum(sizes.values()) + 1))
    dated = [
        (each.start, run)
        for each in all_outcomes(archive, days, list(sizes))
        if each.is_finished and (run := finished_run(each, share))
    ]
    if not dated:
        raise TooLittleData(
            f"No course is finished, of {len(courses)}. Training needs `outcome` events for "
            f"{NEARLY_COMPLETE:.0%} of a course's remaining students, and over a week of its days."
        )
    return [run for _, run in sorted(dated, key=lambda pair: pair[0])]
