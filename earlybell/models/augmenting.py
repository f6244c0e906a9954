"""Shows a model the poorer courses that it will meet: no marks, or clicks of one kind only."""

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import AT, Examples

_COURSEWORK = slice(AT["missed"], AT["work_known"] + 1)  # All 0 where none is known.
_BY_CHANNEL = slice(AT["study_28"], AT["quiz_28"] + 1)
_CLICKS, _WORK = slice(len(CHANNELS)), slice(len(CHANNELS), -1)


def with_poorer_copies(examples: Examples) -> Examples:
    """Marks and deadlines outweigh clicks wherever they are known, so a model that never saw a
    course without them would take a silent student there for one with nothing missed. And one
    that only saw every channel in use would take an unused channel for silence.
    """
    (clicked,) = examples.inputs.features[:, AT["has_feed"]].nonzero()
    random = np.random.default_rng(0)
    copied = random.permutation(clicked)[: len(clicked) * 3 // 4]
    both = examples.take(np.concatenate([np.arange(len(examples)), copied]))
    features, sequences = both.inputs.take(slice(len(examples), None))
    unmarked, merged = slice(len(copied) * 2 // 3), np.arange(len(copied) // 2, len(copied))

    features[unmarked, _COURSEWORK] = sequences[unmarked, :, _WORK] = 0
    both.patterns[len(examples) :][unmarked, :, _WORK] = False

    total = np.expm1(2 * sequences[merged, :, _CLICKS].astype(np.float32)).sum(2)
    features[merged, _BY_CHANNEL] = sequences[merged, :, _CLICKS] = 0
    sequences[merged, :, random.integers(len(CHANNELS), size=len(merged))] = np.log1p(total) / 2
    return both
