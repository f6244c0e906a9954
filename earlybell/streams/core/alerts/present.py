"""What is true now of each student who has an open case or is on the watch list.

Words need the class's gradebook, which is not kept between events. So they are made whenever the
class has been worked out, and a click only takes away those that it makes untrue.
"""

from itertools import compress

import msgspec

from earlybell.store.state.records import OF_ACTIVITY
from earlybell.streams.core.alerts.reasons import CONCERNS, concerns_of
from earlybell.streams.core.features.cohort import Cohort

Reasons = dict[str, str]  # By the concern's kind.

_STILL_FADING = "active on far fewer days lately than is usual in this class"


def in_words(cohort: Cohort, row: int, concerns: list[bool]) -> Reasons:
    """Every concern that holds, whether or not the model leaned on it."""
    own = cohort.summary[row]
    return {each.kind: each.say(cohort, row, own) for each in compress(CONCERNS, concerns)}


def concerns_in_words(cohort: Cohort, row: int, with_activity: bool = True) -> Reasons:
    """Of one student, whose concerns have not been worked out."""
    worded = in_words(cohort, row, concerns_of(cohort.summary[[row]])[0].tolist())
    return worded if with_activity else _without_activity(worded)


def _without_activity(worded: Reasons) -> Reasons:
    return {kind: text for kind, text in worded.items() if kind not in OF_ACTIVITY}


def as_stored(worded: Reasons, concerns: list[bool], has_clicked: bool) -> str | None:
    """Those that still hold, as JSON. None if a concern holds for which there are no words."""
    if has_clicked:
        worded = _without_activity(worded) | {"fading": _STILL_FADING}
    kinds = [concern.kind for concern in compress(CONCERNS, concerns)]
    if not all(kind in worded for kind in kinds):
        return None
    return msgspec.json.encode({kind: worded[kind] for kind in kinds}).decode()
