"""Shows a model the poorer courses that it will meet: no marks, no clicks, or no resources."""

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import AT, OF_ACTIVITY, STAND_INS, TERM_CHANNELS, Examples, Inputs

# Each of these is 0 where nothing of its kind is known.
_COURSEWORK = [*range(AT["missed"], AT["work_known"] + 1), AT["work_done"]]
_ACTIVITY = [*OF_ACTIVITY, AT["has_feed"]]
_BY_CHANNEL = slice(AT["study_28"], AT["quiz_28"] + 1)
_CLICKS, _WORK = slice(len(CHANNELS)), slice(len(CHANNELS), -1)
_TERM_RESOURCES = slice(TERM_CHANNELS.index("opened"), TERM_CHANNELS.index("submitted"))
_TERM_ACTIVITY, _TERM_WORK = slice(_TERM_RESOURCES.stop), slice(_TERM_RESOURCES.stop, None)


def poorer_copies(examples: Examples) -> Examples:
    """Marks and deadlines outweigh clicks wherever they are known, so a model that never saw a
    course without them would take a silent student there for one with nothing missed. One that
    only saw every channel in use would take an unused channel for silence. And one that always
    had clicks would make too little of a gradebook alone.
    """
    (clicked,) = examples.inputs.features[:, AT["has_feed"]].nonzero()
    random = np.random.default_rng(0)
    copied = random.permutation(clicked)[: len(clicked) * 3 // 4]
    copies = examples.take(copied)
    features, sequences, term = copies.inputs

    def share(first: float, last: float) -> slice:
        return slice(int(first * len(copied)), int(last * len(copied)))

    unmarked, merged, unnamed, unclicked = (
        *(share(0, 0.55), share(0.4, 0.75)),
        *(share(0.5, 0.6), share(0.75, 1)),
    )
    features[unmarked, _COURSEWORK] = sequences[unmarked, :, _WORK] = 0
    term[unmarked, :, _TERM_WORK] = 0

    clicks = np.multiply(sequences[merged, :, _CLICKS], 2, dtype=np.float32)
    total = np.expm1(clicks, out=clicks).sum(2)
    features[merged, _BY_CHANNEL] = sequences[merged, :, _CLICKS] = 0
    channels = random.integers(len(CHANNELS), size=len(total))
    sequences[merged][np.arange(len(total)), :, channels] = np.log1p(total) / 2

    for name, stand_in in STAND_INS.items():
        features[unnamed, AT[name]] = features[unnamed, AT[stand_in]]
    features[unnamed, AT["lag"]] = term[unnamed, :, _TERM_RESOURCES] = 0

    erase_clicks(copies.inputs.take(unclicked))
    return copies


def erase_clicks(inputs: Inputs) -> None:
    """Make these rows as they would be in a course with no click feed."""
    features, sequences, term = inputs
    features[:, _ACTIVITY] = term[:, :, _TERM_ACTIVITY] = 0
    sequences[:, :, _CLICKS] = sequences[:, :, -1] = 0
