"""What counts as a concern, and which concerns are clear. Each takes summaries, columns first."""

import numpy as np

from earlybell.streams.core.features.model_inputs import silence
from earlybell.streams.core.features.summary import Column

QUIET_DAYS, LONG_QUIET_DAYS = 7, 14
LEAST_CHANCES = 3
UNSEEN_DAYS = 12  # Of the course being open, which may be before its start.
# How surprising a silence must be. See `_excess`.
DOUBTFUL, CLEAR, CLEAR_BY_WEEKS = 2.0, 4.6, 14.0
HASTE = 0.45  # Added to CLEAR for each day by which a silence is short of LONG_QUIET_DAYS.
NEVER = 2.0  # As a risk.
WEAK_MARK = 0.45
FADING_DAYS, FADING_USUAL_DAYS = 21, 4
DOUBTFUL_ABSENCE, CLEAR_ABSENCE = 5.8, 6.5  # As surprises.
RARELY_MISSED = 2.3  # As a rarity: one piece of work that nine in ten did.


def is_quiet(s: np.ndarray) -> np.ndarray:
    """Silent for a week of the class's days, and not seen in class either."""
    is_long = silence(s.T) >= np.maximum(s[Column.DAYS_A_WEEK], LEAST_CHANCES)
    return np.asarray(is_long & (s[Column.STUDIES_OFFLINE] == 0))


def _excess(s: np.ndarray) -> np.ndarray:
    """The surprise of a silence, less an allowance for the many gaps that chance has to try."""
    excess = s[Column.SURPRISE] - np.log(np.maximum(s[Column.CHANCES_MISSED], LEAST_CHANCES))
    return np.asarray(excess * (is_quiet(s) & (s[Column.FINISHED] == 0)))


def _in_days(s: np.ndarray, counted: np.ndarray) -> np.ndarray:
    return np.asarray(counted * 7 / np.maximum(s[Column.DAYS_A_WEEK], 1))


def _is_beyond_chance(s: np.ndarray) -> np.ndarray:
    short_by = np.maximum(LONG_QUIET_DAYS - _in_days(s, silence(s.T)), 0)
    return np.asarray(_excess(s) >= CLEAR + HASTE * short_by)


def _is_unseen(s: np.ndarray) -> np.ndarray:
    offline = s[Column.SUBMITTED] + s[Column.WORK_DONE] + s[Column.CLASSES_ATTENDED]
    return np.asarray(s[Column.CLICKS_ALL] + s[Column.LAST_CLICK] + offline == 0)


def is_unvisited(s: np.ndarray) -> np.ndarray:
    return np.asarray(s[Column.DAYS_UNVISITED] > 0)


def never_started(s: np.ndarray) -> np.ndarray:
    is_overdue = (_in_days(s, s[Column.DAYS_ALL]) >= UNSEEN_DAYS) & (_excess(s) >= DOUBTFUL)
    return np.asarray(_is_unseen(s) & (is_overdue | is_unvisited(s)))


def stopped(s: np.ndarray) -> np.ndarray:
    is_long = _in_days(s, silence(s.T)) >= LONG_QUIET_DAYS
    is_unusual = (is_long & (_excess(s) >= DOUBTFUL)) | _is_beyond_chance(s)
    return np.asarray(~_is_unseen(s) & (is_unusual | is_unvisited(s)))


def fading(s: np.ndarray) -> np.ndarray:
    usual = s[Column.DAYS_28] * s[Column.CLASS_RATE_28]
    rarely = (s[Column.ACTIVE_28] <= usual / 4) & (s[Column.DAYS_IN_TERM] >= LONG_QUIET_DAYS)
    is_long_enough = (s[Column.DAYS_28] >= FADING_DAYS) & (usual >= FADING_USUAL_DAYS)
    is_studying = ~_is_unseen(s) & ~stopped(s) & (s[Column.FINISHED] == 0)
    return np.asarray(rarely & is_long_enough & is_studying & (s[Column.COMES_TO_CLASS] == 0))


def missed_classes(s: np.ndarray) -> np.ndarray:
    is_unusual = s[Column.ABSENCE_SURPRISE] >= DOUBTFUL_ABSENCE
    return np.asarray(is_unusual | (s[Column.UNDER_THRESHOLD] > 0))


def missed_work(s: np.ndarray) -> np.ndarray:
    is_much = (s[Column.MISSED_LATELY] >= 0.25) | (s[Column.MISSED_WEIGHT] >= 0.3)
    return np.asarray(is_much & (s[Column.CATCHING_UP] == 0))


def low_marks(s: np.ndarray) -> np.ndarray:
    weak = (s[Column.MARK] < WEAK_MARK) & (s[Column.MARK_STANDING] < -1)
    failing = (s[Column.LOW_MARKS] >= 0.25) & (s[Column.MARK_STANDING_LATELY] < -0.5)
    return np.asarray((s[Column.MARKS] > 0) & (weak | failing))


def silence_is_clear_from(s: np.ndarray) -> np.ndarray:
    """The risk from which it is clear. The more usual it is to skip a week, the higher that is.

    Two weeks of term must pass before anyone can tell what is usual.
    """
    is_known = _in_days(s, s[Column.DAYS_IN_TERM]) >= LONG_QUIET_DAYS
    risk = (CLEAR_BY_WEEKS - s[Column.SURPRISE_BY_WEEKS]) / CLEAR_BY_WEEKS
    return np.where(is_unvisited(s), 0, np.where(_is_beyond_chance(s) & is_known, risk, NEVER))


def missed_classes_are_clear_from(s: np.ndarray) -> np.ndarray:
    is_clear = (s[Column.ABSENCE_SURPRISE] >= CLEAR_ABSENCE) | (s[Column.UNDER_THRESHOLD] > 0)
    return np.where(is_clear & (s[Column.ABSENT_LATELY] > 0), 0, NEVER)


def missed_work_is_clear_from(s: np.ndarray) -> np.ndarray:
    """The latest work and much of the weight, or the latest two pieces; and most others did it."""
    is_much = (s[Column.MISSED_LATELY] >= 0.5) & (s[Column.MISSED_WEIGHT] >= 0.3)
    is_repeated = s[Column.MISSED_LATELY] >= 0.75
    return np.where((is_much | is_repeated) & (s[Column.MISSED_RARITY] >= RARELY_MISSED), 0, NEVER)


def low_marks_are_clear_from(s: np.ndarray) -> np.ndarray:
    """Most of the weight is under the pass mark, and far below the class."""
    is_far_below = (s[Column.MARK_STANDING] <= -2) & (s[Column.MARK_STANDING_LATELY] <= -2)
    is_failing = (s[Column.LOW_MARKS] > 0.5) & (s[Column.MARK] < WEAK_MARK)
    return np.where(is_failing & is_far_below, 0, NEVER)


def never_clear(s: np.ndarray) -> np.ndarray:
    return np.full(s.shape[1:], NEVER)
