"""What counts as a concern, and which concerns are clear. Each takes summaries, columns first."""

import numpy as np

from earlybell.streams.core.features.model_inputs import silence
from earlybell.streams.core.features.summary import Column

QUIET_DAYS, LONG_QUIET_DAYS = 7, 14
LEAST_CHANCES = 3
UNSEEN_DAYS = 12  # Of the course being open, which may be before its start.
# How surprising a silence must be. See `_Silence.excess`.
DOUBTFUL, CLEAR, CLEAR_BY_WEEKS = 2.0, 4.6, 14.0
HASTE = 0.45  # Added to CLEAR for each day by which a silence is short of LONG_QUIET_DAYS.
WEAK_MARK = 0.45
FADING_DAYS, FADING_USUAL_DAYS = 21, 4
DOUBTFUL_ABSENCE, CLEAR_ABSENCE = 5.8, 6.5  # As surprises.
RARELY_MISSED = 2.3  # As a rarity: one piece of work that nine in ten did.


def is_quiet(s: np.ndarray) -> np.ndarray:
    """Silent for a week of the class's days, and not seen in class either."""
    is_long = silence(s.T) >= np.maximum(s[Column.DAYS_A_WEEK], LEAST_CHANCES)
    return np.asarray(is_long & (s[Column.STUDIES_OFFLINE] == 0))


def missed_classes(s: np.ndarray) -> np.ndarray:
    is_unusual = s[Column.ABSENCE_SURPRISE] >= DOUBTFUL_ABSENCE
    return np.asarray(is_unusual | (s[Column.UNDER_THRESHOLD] > 0))


class _Silence:
    """Each student's present silence: how long it is, and how unlikely by chance."""

    def __init__(self, s: np.ndarray) -> None:
        self._days_a_week = np.maximum(s[Column.DAYS_A_WEEK], 1)
        self.days = self.in_days(np.maximum(silence(s.T) - s[Column.CLASS_AWAY], 0))
        self.is_unfinished, self.is_unvisited = (
            s[Column.FINISHED] == 0,
            s[Column.DAYS_UNVISITED] > 0,
        )
        # Its surprise, less an allowance for the many gaps that chance has to try.
        excess = s[Column.SURPRISE] - np.log(np.maximum(s[Column.CHANCES_MISSED], LEAST_CHANCES))
        self.excess = excess * (is_quiet(s) & self.is_unfinished)
        short_by = np.maximum(LONG_QUIET_DAYS - self.days, 0)
        self.is_beyond_chance = self.excess >= CLEAR + HASTE * short_by

    def in_days(self, counted: np.ndarray) -> np.ndarray:
        return np.asarray(counted * 7 / self._days_a_week)


def holding(s: np.ndarray) -> dict[str, np.ndarray]:
    """For each kind of concern: of whom it is true."""
    quiet = _Silence(s)
    offline = s[Column.SUBMITTED] + s[Column.WORK_DONE] + s[Column.CLASSES_ATTENDED]
    is_seen = s[Column.CLICKS_ALL] + s[Column.LAST_CLICK] + offline != 0
    is_doubtful = quiet.excess >= DOUBTFUL
    days_open = quiet.in_days(s[Column.DAYS_ALL] - s[Column.CLASS_AWAY])
    is_overdue = (days_open >= UNSEEN_DAYS) & is_doubtful
    is_unusual = ((quiet.days >= LONG_QUIET_DAYS) & is_doubtful) | quiet.is_beyond_chance
    stopped = is_seen & (is_unusual | quiet.is_unvisited)

    usual = s[Column.DAYS_28] * s[Column.CLASS_RATE_28]
    rarely = (s[Column.ACTIVE_28] <= usual / 4) & (s[Column.DAYS_IN_TERM] >= LONG_QUIET_DAYS)
    is_long_enough = (s[Column.DAYS_28] >= FADING_DAYS) & (usual >= FADING_USUAL_DAYS)
    is_studying = is_seen & ~stopped & quiet.is_unfinished

    missed_much = (s[Column.MISSED_LATELY] >= 0.25) | (s[Column.MISSED_WEIGHT] >= 0.3)
    weak = (s[Column.MARK] < WEAK_MARK) & (s[Column.MARK_STANDING] < -1)
    failing = (s[Column.LOW_MARKS] >= 0.25) & (s[Column.MARK_STANDING_LATELY] < -0.5)
    return {
        "never_started": ~is_seen & (is_overdue | quiet.is_unvisited),
        "stopped": stopped,
        "fading": rarely & is_long_enough & is_studying & (s[Column.COMES_TO_CLASS] == 0),
        "missed_classes": missed_classes(s),
        "missed_work": missed_much & (s[Column.CATCHING_UP] == 0),
        "low_marks": (s[Column.MARKS] > 0) & (weak | failing),
    }


def beyond_doubt(s: np.ndarray, risk: np.ndarray) -> dict[str, np.ndarray]:
    """For each kind of concern: of whom it is clear, if it holds."""
    quiet = _Silence(s)
    # The more usual it is to skip a week, the higher the risk must be. Two weeks of term must pass
    # before anyone can tell what is usual.
    is_known = quiet.in_days(s[Column.DAYS_IN_TERM]) >= LONG_QUIET_DAYS
    is_risky = risk >= (CLEAR_BY_WEEKS - s[Column.SURPRISE_BY_WEEKS]) / CLEAR_BY_WEEKS
    is_silent = quiet.is_unvisited | (quiet.is_beyond_chance & is_known & is_risky)

    is_absent = (s[Column.ABSENCE_SURPRISE] >= CLEAR_ABSENCE) | (s[Column.UNDER_THRESHOLD] > 0)
    # The latest work and much of the weight, or the latest two pieces; and most others did it.
    is_much = (s[Column.MISSED_LATELY] >= 0.5) & (s[Column.MISSED_WEIGHT] >= 0.3)
    is_repeated = s[Column.MISSED_LATELY] >= 0.75
    # Most of the weight is under the pass mark, and far below the class.
    is_failing = (s[Column.LOW_MARKS] > 0.5) & (s[Column.MARK] < WEAK_MARK)
    is_far_below = np.maximum(s[Column.MARK_STANDING], s[Column.MARK_STANDING_LATELY]) <= -2
    return {
        "never_started": is_silent,
        "stopped": is_silent,
        "fading": np.zeros(len(risk), bool),
        "missed_classes": is_absent & (s[Column.ABSENT_LATELY] > 0),
        "missed_work": (is_much | is_repeated) & (s[Column.MISSED_RARITY] >= RARELY_MISSED),
        "low_marks": is_failing & is_far_below,
    }
