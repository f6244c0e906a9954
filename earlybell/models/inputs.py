"""What the models take: a table of features, a sequence of recent days, and the whole term."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from earlybell.events import CHANNELS

WINDOW = 28
SEQUENCE_CHANNELS = (*CHANNELS, "submitted", "missed", "due", "class_active")
TERM_STEPS = 12
TERM_CHANNELS = ("clicks", "active", "opened", "coverage", "lag", "submitted", "missed", "marks")
BANDS = ("low", "medium", "high")  # Low is a fail or a withdrawal.
TRAITS = ("previous_attempts", "credits", "prior_education")  # The only attributes a model sees.

RAISES, LOWERS, EITHER = 1, -1, 0
# Each feature, and which way more of it may move the risk. Stored models and each course's river
# weights follow this order. Add new ones at the end: an older model gives those no weight.
FEATURES = {
    "clicks_7": LOWERS,
    "clicks_28": LOWERS,
    "clicks_all": LOWERS,
    "active_7": LOWERS,
    "active_28": LOWERS,
    "active_all": LOWERS,
    "study_28": LOWERS,
    "forum_28": LOWERS,
    "quiz_28": LOWERS,
    "silence_for_class": RAISES,
    "silence": RAISES,
    "weeks_missed": RAISES,
    "missed": RAISES,
    "missed_weight": RAISES,
    "missed_rarity": RAISES,
    "missed_lately": RAISES,
    "handed_in": LOWERS,
    "late": RAISES,
    "earliness": LOWERS,
    "earliness_lately": LOWERS,
    "ahead": LOWERS,
    "excused": EITHER,
    "mark": LOWERS,
    "mark_standing": LOWERS,
    "mark_standing_lately": LOWERS,
    "worst_standing": LOWERS,
    "low_marks": RAISES,
    "class_missed": RAISES,
    "work_known": EITHER,
    "previous_attempts": RAISES,
    "credits": RAISES,
    "prior_education": LOWERS,
    "has_feed": EITHER,
    "progress": LOWERS,
    "class_withdrawn": RAISES,
    "regularity": LOWERS,
    "usual_gap": RAISES,
    "resources": LOWERS,
    "coverage": LOWERS,
    "coverage_lately": LOWERS,
    "lag": RAISES,
    "work_done": LOWERS,
    "absence": RAISES,
}
# For the forecast of the next deadline. Being excused from other work is never held against anyone.
DEADLINE_FEATURES = FEATURES | {
    "excused": LOWERS,
    "progress": EITHER,
    "class_withdrawn": EITHER,
    "days_left": EITHER,
    "class_in": EITHER,
}
# What takes a feature's place where events name no resource.
STAND_INS = {"resources": "clicks_all", "coverage": "active_all", "coverage_lately": "active_28"}
AT = {name: column for column, name in enumerate(FEATURES)}
# The features that come from clicks. They say much the same.
OF_ACTIVITY = [*range(AT["missed"]), *range(AT["regularity"], AT["lag"] + 1)]


class Sight(NamedTuple):
    """Which inputs a model looks at, besides the features. They are slow to work out."""

    sequences: bool
    term: bool


EVERYTHING = Sight(sequences=True, term=True)
_NO_DAYS = np.zeros((WINDOW, len(SEQUENCE_CHANNELS)), np.float32)
_NO_TERM = np.zeros((TERM_STEPS, len(TERM_CHANNELS)), np.float32)


class Inputs(NamedTuple):
    features: np.ndarray  # Rows x features.
    sequences: np.ndarray  # Rows x steps x channels.
    term: np.ndarray  # Rows x TERM_STEPS x TERM_CHANNELS.

    @staticmethod
    def of(features: np.ndarray, sequences: np.ndarray | None = None) -> "Inputs":
        """What is not given is blank, and takes no memory."""
        days, term = (np.broadcast_to(x, (len(features), *x.shape)) for x in (_NO_DAYS, _NO_TERM))
        return Inputs(features, days if sequences is None else sequences, term)

    def take(self, rows: np.ndarray | slice) -> "Inputs":
        return Inputs._make([part[rows] for part in self])

    def distinct(self) -> "tuple[Inputs, np.ndarray]":
        """The rows without repeats, and the place of every row among them."""
        features = np.ascontiguousarray(self.features)
        as_bytes = features.view(f"V{features.itemsize * features.shape[1]}").ravel()
        _, firsts, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
        originals = firsts[groups]
        # The sequences are far larger, so only those of rows with equal features are compared.
        (alike,) = (originals != np.arange(len(originals))).nonzero()
        for part in self.sequences, self.term:
            apart = alike[(part[alike] != part[originals[alike]]).any((1, 2))]
            originals[apart] = apart
        kept, places = np.unique(originals, return_inverse=True)
        return self.take(kept), places

    @staticmethod
    def join(parts: "list[Inputs]") -> "Inputs":
        return Inputs(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Examples:
    """Inputs with what became of each student."""

    inputs: Inputs
    classes: np.ndarray  # From 0; for a course, a place in BANDS.
    class_count: int
    scores: np.ndarray  # NaN where there is none.
    patterns_in: Callable[[np.ndarray], np.ndarray]  # The cells of sequences that the grid boxes.
    people: np.ndarray  # Numbers each student, who may have many rows.

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def failed(self) -> np.ndarray:
        return np.asarray(self.classes == 0)

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(
            self.inputs.take(rows),
            self.classes[rows],
            self.class_count,
            self.scores[rows],
            self.patterns_in,
            self.people[rows],
        )

    @staticmethod
    def join(parts: "list[Examples]") -> "Examples":
        classes, scores, people = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("classes", "scores", "people")
        )
        inputs = Inputs.join([part.inputs for part in parts])
        return replace(parts[0], inputs=inputs, classes=classes, scores=scores, people=people)


class Prediction(NamedTuple):
    classes: np.ndarray  # Rows x classes: probabilities.
    scores: np.ndarray  # NaN if the model was shown no scores.

    @property
    def risk(self) -> np.ndarray:
        return self.classes[:, 0]


SILENT_STRETCH_DAYS = 5


def risk_patterns(sequences: np.ndarray) -> np.ndarray:
    """Box labels, which the paper does not give: silent stretches and missed deadlines."""
    clicks, missed = slice(len(CHANNELS)), SEQUENCE_CHANNELS.index("missed")
    silent = (sequences[:, :, -1] > 0) & ~sequences[:, :, clicks].any(2)
    steps = sequences.shape[1] - SILENT_STRETCH_DAYS + 1
    starts = np.all([silent[:, at : at + steps] for at in range(SILENT_STRETCH_DAYS)], axis=0)
    patterns = np.zeros(sequences.shape, bool)
    for at in range(SILENT_STRETCH_DAYS):
        patterns[:, at : at + steps, clicks] |= starts[:, :, None]
    patterns[:, :, missed] = sequences[:, :, missed] > 0
    return patterns
