"""Words the present reasons of classes that have just been scored, while they are at hand."""

from collections.abc import Sequence

import numpy as np

from earlybell.models.interface import sigmoid
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.streams.core.alerts.present import in_words
from earlybell.streams.core.alerts.reasons import are_clear, concerns_of
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.scoring.full_blend import Scores

_ROUNDING = 1e-4  # The watch list goes by a risk that is worked out again.


def word_reasons(
    courses: Sequence[Course], classes: Sequence[Cohort], scores: Scores, policy: Policy
) -> None:
    """For those who have a case or will be watched, on the last day that each course has closed."""
    # A class with newer facts is about to be worked out again, and is worded then.
    latest = [
        (course, cohort, own)
        for course, cohort, own in zip(courses, classes, scores.pieces, strict=True)
        if (known := course.known_close)
        and known.calendar is cohort.calendar
        and not known.is_behind
    ]
    if not latest:  # As in most stacks of a backfill.
        return
    summary, risk = classes[0].among.summary[scores.rows], sigmoid(scores.logits) + _ROUNDING
    concerns = concerns_of(summary)
    is_worrying = policy.is_worrying(risk, concerns, are_clear(concerns, summary, risk))
    has_concern = np.asarray(concerns.any(1))
    for course, cohort, own in latest:
        last_close, cases = course.last_close, course.head.caseload.cases
        rows, high = cohort.rows.tolist(), is_worrying[own]
        places = [
            at for at in has_concern[own].nonzero()[0].tolist() if high[at] or rows[at] in cases
        ]
        last_close.reasons = in_words(cohort, [rows[at] for at in places], concerns[own][places])
