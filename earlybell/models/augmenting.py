"""Shows a model the poorer courses that it will meet: no marks, or clicks of one kind only."""

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import AT, Examples

_COURSEWORK = slice(AT["missed"], AT["work_known"] + 1)  # All 0 where none is known.
_BY_CHANNEL = slice(AT["study_28"], AT["quiz_28"] + 1)
_CLICKS, _WORK = slice(len(CHANNELS)), slice(len(CHANNELS), -1)


def poorer_copies(examples: Examples) -> Examples:
    """Marks and deadlines outweigh clicks wherever they are known, so a model that never saw a
    course without them would take a silent student there for one with nothing missed. And one
    that only saw every channel in use would take an unused channel for silence.
    """
    (clicked,) = examples.inputs.features[:, AT["has_feed"]].nonzero()
    random = np.random.default_rng(0)
    copied = random.permutation(clicked)[: len(clicked) * 3 // 4]
    copies = examples.take(copied)
    features, sequences = copies.inputs
    unmarked, merged = slice(len(copied) * 2 // 3), slice(len(copied) // 2, None)

    features[unmarked, _COURSEWORK] = sequences[unmarked, :, _WORK] = 0

    clicks = np.multiply(sequences[merged, :, _CLICKS], 2, dtype=np.float32)
    total = np.expm1(clicks, out=clicks).sum(2)
    features[merged, _BY_CHANNEL] = sequences[merged, :, _CLICKS] = 0
    channels = random.integers(len(CHANNELS), size=len(total))
    sequences[merged][np.arange(len(total)), :, channels] = np.log1p(total) / 2
    return copies
