"""Turns the runs whose outcomes are nearly complete into training data."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from earlybell.days import iso
from earlybell.models.card import run_name
from earlybell.models.inputs import Inputs
from earlybell.models.training import FinishedRun
from earlybell.streams.core.features.cohort import Cohort, cohort_on, roster_on
from earlybell.streams.core.features.lessons import (
    EVERY_DAYS,
    MOST_ROWS,
    RIPEN_DAYS,
    deadline_lesson,
    is_lesson_day,
    lesson,
)
from earlybell.streams.core.features.stack import end_of
from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.runs import FOREVER, Run

NEARLY_COMPLETE = 0.9
UNKNOWN = -1
WEEKLY_UNTIL_DAY = 112  # Later days are sampled less: an early warning matters more.


class Shares(NamedTuple):
    """How much of a run is kept for training, to bound its memory."""

    rows: float = 1.0
    lessons: float = 1.0


WHOLE = Shares()


@dataclass(frozen=True)
class Outcomes:
    """How each row of a run ended."""

    history: History
    start: int
    last: int  # The last day on which a score could still have been of use.
    bands: np.ndarray  # A place in BANDS, or UNKNOWN.
    scores: np.ndarray
    withdrew: np.ndarray
    share_known: float  # Of those who did not withdraw.

    @property
    def name(self) -> str:
        return run_name(self.history.name, iso(self.start))

    @property
    def is_finished(self) -> bool:
        return self.share_known >= NEARLY_COMPLETE

    @property
    def weeks(self) -> range:
        """The first day of each, from the start."""
        return range(0, self.last - self.start, EVERY_DAYS)

    @property
    def sampled_days(self) -> list[int]:
        return [
            day for day in self.weeks[1:] if day <= WEEKLY_UNTIL_DAY or day % (3 * EVERY_DAYS) == 0
        ]

    def most_rows(self) -> tuple[int, int]:
        """How many rows the whole run can give for training, and how many in its lessons."""
        leaves = self.withdrew[self.bands != UNKNOWN] - self.start
        rows = sum(int((leaves >= day).sum()) for day in self.sampled_days)
        return rows, min(MOST_ROWS, len(leaves)) * len(self.weeks[RIPEN_DAYS // EVERY_DAYS :])


def outcomes_of(history: History, run: Run) -> Outcomes:
    days, size = history.days, len(history.students)
    until = math.inf if run.last == FOREVER else days.end(run.last)
    results = history.facts.of(Kind.OUTCOME, days.start(max(run.first, 2)), until)
    eventful = history.eventful_days(run.first, run.last)
    last = min(run.last, run.end or (eventful[-1] if eventful else days.of(history.latest)))
    passes = results.times[results.items > 0]
    if run.end is None and len(passes):
        last = min(last, days.of(float(np.median(passes))))
    roster = roster_on(moment := end_of(history, last))
    bands, scores = np.full(size, UNKNOWN), np.full(size, math.nan)
    withdrew = roster.withdrew
    bands[withdrew < FOREVER] = 0
    bands[results.rows], scores[results.rows] = results.items, results.values
    if len(passed := withdrew[bands > 0]):
        # A suspended student's total may be above the pass mark. But one who left after their
        # result has passed, and so has a class that was unenrolled together at its end.
        resulted = np.zeros(size, np.intp)
        resulted[results.rows] = days.of_each(results.times)
        left_early = withdrew < np.minimum(resulted, min(last, np.median(passed)))
        bands[left_early], scores[left_early] = 0, math.nan
    bands[~roster.member] = UNKNOWN
    known = bands[roster.enrolled] != UNKNOWN
    share_known = float(known.mean()) if len(known) else 0.0
    return Outcomes(history, moment.calendar.start, last, bands, scores, withdrew, share_known)


def people_of(history: History) -> np.ndarray:
    """A number for each row that is the same for a student in every course."""
    return np.array(
        [xxh3_64_intdigest(name.encode()) >> 1 for name in history.students.names], np.int64
    )


def finished_run(outcomes: Outcomes, shares: Shares = WHOLE) -> FinishedRun | None:
    """None if the run has no rows."""
    history, sampled_days = outcomes.history, outcomes.sampled_days
    people, number = people_of(history), xxh3_64_intdigest(outcomes.name.encode()) >> 1
    cohorts: dict[int, Cohort] = {}
    lessons, deadline_lessons, inputs, days, rows = {}, [], [], [], []
    for week, day in enumerate(outcomes.weeks):
        cohorts[day] = cohort = cohort_on(history, outcomes.start + day)
        then = cohorts.pop(day - RIPEN_DAYS, None)
        is_taught = is_lesson_day(cohort) and _has_turn(number, week, shares.lessons)
        if then and is_taught and (ripe := lesson(then, cohort)):
            lessons[day] = ripe
        if then and is_taught and (ripe := deadline_lesson(then, cohort)):
            deadline_lessons.append(ripe)
        if day in sampled_days:
            own = cohort.rows[outcomes.bands[cohort.rows] != UNKNOWN]
            kept = _has_turn(people[own], sampled_days.index(day), shares.rows)
            own = own[kept & ~cohort.roster.has_outcome[own]]
            features, sequences, term = cohort.inputs(own)
            inputs.append(Inputs(features, sequences.astype(np.float16), term.astype(np.float16)))
            days.append(np.full(len(own), day))
            rows.append(own)
    if not sum(map(len, rows)):
        return None
    every = np.concatenate(rows)
    return FinishedRun(
        history.name,
        outcomes.name,
        Inputs.join(inputs),
        np.concatenate(days),
        people[every],
        outcomes.bands[every],
        outcomes.scores[every],
        lessons,
        deadline_lessons,
    )


def _has_turn(hashes: np.ndarray | int, step: int, share: float) -> np.ndarray:
    """True at `share` of the steps, evenly spaced, from a first step that each 63-bit hash picks.

    Thinning so keeps a few days of every student, where chance would leave some students out.
    """
    return np.asarray((hashes / 2**63 + step * share) % 1 < share)
