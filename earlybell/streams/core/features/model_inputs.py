"""From summaries to the features that models take. Rows may be of many courses at once."""

import numpy as np

from earlybell.models.inputs import FEATURES
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.features.work_summary import USUAL_MARK

_LEAST_SPREAD = 0.25


def silence(summary: np.ndarray) -> np.ndarray:
    """Counted days since the last click or submission."""
    s = summary.T
    return np.asarray(np.minimum(s[Column.DAYS_SINCE_CLICK], s[Column.DAYS_SINCE_SUBMISSION]))


def _activity_measures(summary: np.ndarray) -> dict[str, np.ndarray]:
    """What means little until it is set against the class."""
    s = summary.T
    week, month, term = (
        np.maximum(s[days], 1) for days in (Column.DAYS_7, Column.DAYS_28, Column.DAYS_ALL)
    )
    return {
        "clicks_7": np.log1p(7 * s[Column.CLICKS_7] / week),
        "clicks_28": np.log1p(14 * s[Column.CLICKS_28] / month),
        "clicks_all": np.log1p(14 * s[Column.CLICKS_ALL] / term),
        "active_7": 4 * np.sqrt(s[Column.ACTIVE_7] / week),
        "active_28": 4 * np.sqrt(s[Column.ACTIVE_28] / month),
        "active_all": 4 * np.sqrt(s[Column.ACTIVE_ALL] / term),
        "study_28": np.log1p(14 * s[Column.STUDY_28] / month),
        "forum_28": np.log1p(14 * s[Column.FORUM_28] / month),
        "quiz_28": np.log1p(14 * s[Column.QUIZ_28] / month),
        "silence_for_class": np.log1p(silence(summary)),
    }


NORMS_SHAPE = 2, len(_activity_measures(np.zeros((0, len(Column)))))


def class_norms(summary: np.ndarray, stack: Stack, enrolled: np.ndarray) -> np.ndarray:
    """Classes x (centre, spread) x activity measures."""
    norms = [
        stack.by_class.norms(measure, enrolled, _LEAST_SPREAD)
        for measure in _activity_measures(summary).values()
    ]
    return np.array(norms, np.float32).transpose(2, 1, 0)


def feature_table(summary: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Rows x FEATURES. `norms` is one class's, or has a first axis that gives each row's."""
    s = summary.T
    columns = {
        name: np.clip((measure - norms[..., 0, at]) / norms[..., 1, at], -4, 4)
        for at, (name, measure) in enumerate(_activity_measures(summary).items())
    }
    has_marks = s[Column.MARKS] > 0
    mark_trust = s[Column.MARKS] / (s[Column.MARKS] + 1)
    columns |= {
        "silence": np.log1p(silence(summary) / 7),
        "weeks_missed": s[Column.WEEKS_MISSED] * 7 / (s[Column.DAYS_IN_TERM] + 14),
        "missed": np.log1p(s[Column.MISSED]),
        "missed_weight": s[Column.MISSED_WEIGHT],
        "missed_rarity": np.log1p(s[Column.MISSED_RARITY]),
        "missed_lately": s[Column.MISSED_LATELY],
        "handed_in": np.log1p(s[Column.OWED] - s[Column.MISSED]),
        "late": s[Column.LATE],
        "earliness": s[Column.EARLINESS],
        "earliness_lately": s[Column.EARLINESS_LATELY],
        "ahead": np.log1p(s[Column.AHEAD]),
        "excused": np.minimum(s[Column.EXCUSED], 1),
        "mark": has_marks * (s[Column.MARK] - USUAL_MARK) * 5 * mark_trust,
        "mark_standing": s[Column.MARK_STANDING] * mark_trust,
        "mark_standing_lately": s[Column.MARK_STANDING_LATELY],
        "worst_standing": s[Column.WORST_STANDING],
        "low_marks": s[Column.LOW_MARKS],
        "previous_attempts": np.sqrt(np.clip(s[Column.PREVIOUS_ATTEMPTS], 0, 4)),
        "credits": s[Column.CREDITS],
        "prior_education": s[Column.PRIOR_EDUCATION],
        "work_known": 1 - 3 / (s[Column.OWED] + s[Column.MARKS] + 3),
        "has_feed": s[Column.HAS_FEED],
        "progress": s[Column.PROGRESS],
        "class_missed": s[Column.CLASS_MISSED],
        "class_withdrawn": s[Column.CLASS_WITHDRAWN],
    }
    return np.array([columns[name] for name in FEATURES], np.float32).T
