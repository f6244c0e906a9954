"""What the models take: a table of features, and a sequence of recent days."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from earlybell.events import CHANNELS

WINDOW = 28
SEQUENCE_CHANNELS = (*CHANNELS, "submitted", "missed", "due", "class_active")
BANDS = ("low", "medium", "high")  # Low is a fail or a withdrawal.
TRAITS = ("previous_attempts", "credits", "prior_education")  # The only attributes a model sees.

RAISES, LOWERS, EITHER = 1, -1, 0
# Each feature, and which way more of it may move the risk. Stored models and each course's river
# weights follow this order: a change needs new format versions, and a new starter model.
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
}
AT = {name: column for column, name in enumerate(FEATURES)}


class Inputs(NamedTuple):
    features: np.ndarray  # Rows x features.
    sequences: np.ndarray  # Rows x steps x channels.

    def take(self, rows: np.ndarray | slice) -> "Inputs":
        return Inputs(self.features[rows], self.sequences[rows])

    def distinct(self) -> "tuple[Inputs, np.ndarray]":
        """The rows without repeats, and the place of every row among them."""
        features, sequences = np.ascontiguousarray(self.features), self.sequences
        as_bytes = features.view(f"V{features.itemsize * features.shape[1]}").ravel()
        _, firsts, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
        originals = firsts[groups]
        # The sequences are far larger, so only those of rows with equal features are compared.
        (alike,) = (originals != np.arange(len(originals))).nonzero()
        apart = alike[(sequences[alike] != sequences[originals[alike]]).any((1, 2))]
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
