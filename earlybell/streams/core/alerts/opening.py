"""Opens cases: every clear one, and the riskiest doubtful ones that the budget allows."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import msgspec
import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.inputs import Inputs
from earlybell.models.online import online_logits
from earlybell.store.state.records import SILENCES, Alert
from earlybell.streams.core.alerts.caseload import Caseload, OpenCase, Policy, Quote
from earlybell.streams.core.alerts.following import as_heard
from earlybell.streams.core.alerts.reasons import Reason, reasons_from, with_each_concern_eased
from earlybell.streams.core.alerts.review import Review
from earlybell.streams.core.features.cohort import Cohort

_SPARE_CANDIDATES = 4


class Shortlist(NamedTuple):
    review: Review  # Highest risk first.
    cohort: Cohort
    caseload: Caseload
    online: Sequence[float] | np.ndarray
    can_wait: list[bool]  # For the budget.


def alert_id(course: str, student: str, day: int) -> str:
    return sha256(msgspec.json.encode([course, student, day])).hexdigest()[:20]


def shortlist(
    review: Review,
    cohort: Cohort,
    caseload: Caseload,
    policy: Policy,
    online: Sequence[float] | np.ndarray,
) -> Shortlist | None:
    rows, risk, is_clear = review.rows, review.risk, review.is_clear
    affordable = caseload.affordable(review.day)
    can_wait = ~is_clear & (risk < policy.urgent)
    is_worrying = policy.is_worrying(risk, review.concerns, is_clear)
    if not affordable:
        is_worrying &= ~can_wait
    (places,) = (cohort.roster.reachable[rows] & is_worrying).nonzero()
    # Rounded, so that equal students are taken in the order of their ids on any machine.
    places = places[np.argsort(-risk[places].round(4), kind="stable")]
    free = [at for at in places.tolist() if caseload.may_raise(int(rows[at]), review.day)]
    if not free:
        return None
    too_many = set([at for at in free if can_wait[at]][affordable + _SPARE_CANDIDATES :])
    chosen = [at for at in free if at not in too_many]
    return Shortlist(review.only(chosen), cohort, caseload, online, can_wait[chosen].tolist())


def open_cases(shortlists: list[Shortlist], blend: Blend) -> None:
    """Of different courses, whose reasons are all weighed in one call to the models."""
    if not shortlists:
        return
    asked = [with_each_concern_eased(each.cohort, each.review, blend.sight) for each in shortlists]
    sizes, inputs = [len(each.features) for each in asked], Inputs.join(asked)
    online = np.repeat([each.online for each in shortlists], sizes, 0)
    logits = blend.logits(inputs, online_logits(online, inputs.features))
    for each, own in zip(shortlists, np.split(logits, np.cumsum(sizes)[:-1]), strict=True):
        _open(each, reasons_from(each.cohort, each.review, own), blend.version)


def _open(listed: Shortlist, explained: list[list[Reason]], model: str) -> None:
    review, history, caseload = listed.review, listed.cohort.history, listed.caseload
    for at, can_wait in enumerate(listed.can_wait):
        if not explained[at] or (can_wait and not caseload.affordable(review.day)):
            continue
        row, day, risk = int(review.rows[at]), review.day, float(review.risk[at])
        student = history.students.names[row]
        case = OpenCase(alert_id(history.name, student, day), day)
        case.heard = as_heard(review, at, model)
        caseload.open(row, case, bool(review.is_clear[at]))
        kinds, texts = [each.kind for each in explained[at]], [each.text for each in explained[at]]
        for reason in explained[at]:
            if reason.quoted is not None:
                others = [text for text in texts if text != reason.text]
                caseload.quotes.append(Quote(case.id, row, reason.quoted, others))
        kind = next((kind for kind in kinds if kind in SILENCES), kinds[0])
        review.out.alerts.append(
            Alert(case.id, history.name, student, day, review.time, risk, kind, texts, model)
        )
