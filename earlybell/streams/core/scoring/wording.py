"""Words the present reasons of classes that have just been scored, while they are at hand."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from earlybell.models.interface import sigmoid
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.streams.core.alerts.present import in_words
from earlybell.streams.core.alerts.reasons import are_clear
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
    summary, concerns, risk = scores.summary, scores.concerns, sigmoid(scores.logits) + _ROUNDING
    is_worrying = policy.is_worrying(risk, concerns, are_clear(concerns, summary, risk))
    rows, has_concern = scores.own_rows.tolist(), np.asarray(concerns.any(1)).tolist()
    for course, cohort, own in latest:
        cases = course.head.caseload.cases
        course.last_close.reasons = {
            row: in_words(cohort, row, concerns[at].tolist())
            for at in compress(range(own.start, own.stop), has_concern[own])
            if (row := rows[at]) in cases or is_worrying[at]
        }
