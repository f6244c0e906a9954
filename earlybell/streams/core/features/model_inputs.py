"""From summaries to the features that models take. Rows may be of many courses at once."""

import numpy as np
from numpy.typing import ArrayLike

from earlybell.models.inputs import DEADLINE_FEATURES, FEATURES, STAND_INS
from earlybell.models.interface import sigmoid
from earlybell.models.online import online_logits
from earlybell.streams.core.features.groups import clipped, totals_in_turn
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.features.upcoming import NOTHING_LEFT
from earlybell.streams.core.features.work_summary import USUAL_MARK

_LEAST_SPREAD = 0.25
_FAR_OFF_DAYS = 14
_OF_DEADLINE = list(DEADLINE_FEATURES)[len(FEATURES) :]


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
        "regularity": 2 * s[Column.REGULARITY],
        "usual_gap": np.log1p(s[Column.USUAL_GAP]) / 3,
        "resources": np.log1p(s[Column.RESOURCES]),
        "coverage": 3 * s[Column.COVERAGE],
        "coverage_lately": 3 * s[Column.COVERAGE_LATELY],
        "lag": s[Column.LAG],
        "work_done": _work_done(summary),  # Last, for `with_work_caught_up`.
    }


def _work_done(summary: np.ndarray) -> np.ndarray:
    return np.asarray(np.log1p(summary[:, Column.WORK_DONE] + summary[:, Column.SPARED]))


NORMS_SHAPE = 2, len(_activity_measures(np.zeros((0, len(Column)))))


def class_norms(summary: np.ndarray, stack: Stack, enrolled: np.ndarray) -> np.ndarray:
    """Classes x (centre, spread) x activity measures."""
    return _norms(np.array([*_activity_measures(summary).values()]), stack, enrolled).astype(
        np.float32
    )


def _norms(measures: np.ndarray, stack: Stack, enrolled: np.ndarray) -> np.ndarray:
    size = np.maximum(stack.by_class.totals(enrolled), 1e-9)
    centre = totals_in_turn(measures * enrolled, stack.sizes) / size
    squares = totals_in_turn(((measures - stack.by_row(centre)) * enrolled) ** 2, stack.sizes)
    return np.array([centre, np.sqrt(squares / size + _LEAST_SPREAD**2)]).transpose(2, 0, 1)


def with_work_caught_up(
    norms: np.ndarray, summary: np.ndarray, stack: Stack, enrolled: np.ndarray
) -> np.ndarray:
    """The last close's norms, but the present one of work where much of a class has done more.

    Else a gradebook would put everyone far ahead of their own class. A few submissions leave the
    norm alone, so that each does not have the whole class written again.
    """
    present = _norms(_work_done(summary)[None], stack, enrolled)[:, :, 0]
    has_moved = np.abs(present[:, 0] - norms[:, 0, -1]) > _LEAST_SPREAD / 2
    caught_up = norms.copy()
    caught_up[has_moved, :, -1] = present[has_moved]
    return caught_up


def feature_table(summary: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Rows x FEATURES. `norms` is one class's, or has a first axis that gives each row's."""
    s, measures = summary.T, _activity_measures(summary)
    centre, spread = norms.reshape(-1, *NORMS_SHAPE).transpose(1, 2, 0)
    scores = clipped((np.array([*measures.values()]) - centre) / spread, -4, 4)
    columns = dict(zip(measures, scores, strict=True))
    trust, distrust = s[Column.RESOURCE_TRUST], 1 - s[Column.RESOURCE_TRUST]
    for name, stand_in in STAND_INS.items():
        columns[name] = trust * columns[name] + distrust * columns[stand_in]
    columns["lag"] *= trust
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
        "previous_attempts": np.sqrt(clipped(s[Column.PREVIOUS_ATTEMPTS], 0, 4)),
        "credits": s[Column.CREDITS],
        "prior_education": s[Column.PRIOR_EDUCATION],
        "work_known": 1 - 3 / (s[Column.OWED] + s[Column.MARKS] + 3),
        "has_feed": s[Column.HAS_FEED],
        "progress": s[Column.PROGRESS],
        "class_missed": s[Column.CLASS_MISSED],
        "class_withdrawn": s[Column.CLASS_WITHDRAWN],
        "absence": s[Column.ABSENCE],
    }
    return np.array([columns[name] for name in FEATURES], np.float32).T


def deadline_table(summary: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Rows x DEADLINE_FEATURES: the features, and then what is known of the next deadline."""
    s = summary.T
    columns = {
        "days_left": clipped(s[Column.NEXT_DUE_IN], 0, _FAR_OFF_DAYS) / 7 - 1,
        "class_in": 3 * s[Column.NEXT_CLASS_IN],
    }
    return np.concatenate([features.T, [columns[name] for name in _OF_DEADLINE]]).T


def chances_of_missing(summary: np.ndarray, features: np.ndarray, weights: ArrayLike) -> np.ndarray:
    """Of each row's next deadline: 0 once the work is in, and NaN if no deadline is ahead."""
    chances = np.where(summary[:, Column.NEXT_DUE] > 0, 0.0, np.nan)
    if (is_left := summary[:, Column.NEXT_ITEM] != NOTHING_LEFT).any():
        logits = online_logits(weights, deadline_table(summary, features))
        np.maximum(sigmoid(logits), 1e-4, out=chances, where=is_left)
    return chances
