"""Opens cases: every clear one, and the riskiest doubtful ones that the budget allows."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import msgspec
import numpy as np

from earlybell.models.blend import Blend
from earlybell.store.state.records import SILENCES, Alert
from earlybell.streams.core.alerts.caseload import Caseload, OpenCase, Policy, Quote
from earlybell.streams.core.alerts.following import as_heard
from earlybell.streams.core.alerts.reasons import Concern, worst_mark
from earlybell.streams.core.alerts.review import Review
from earlybell.streams.core.alerts.weighing import weighed
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.marks import withheld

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
    is_worrying = policy.is_worrying(review.risk, review.concerns, review.is_clear)
    (places,), day = is_worrying.nonzero(), review.day
    free = [
        at
        for at, row in zip(places.tolist(), review.rows[places].tolist(), strict=True)
        if caseload.may_raise(row, day) and cohort.roster.reachable[row]
    ]
    affordable = caseload.affordable(day)
    doubtful = {at for at in free if not review.is_clear[at] and review.risk[at] < policy.urgent}
    if not free or (len(doubtful) == len(free) and not affordable):
        return None
    # Rounded, so that equal students are taken in the order of their ids on any machine.
    free.sort(key=(-review.risk.round(4)).item)
    room = affordable + _SPARE_CANDIDATES if affordable else 0
    too_many = set([at for at in free if at in doubtful][room:])
    chosen = [at for at in free if at not in too_many]
    return Shortlist(
        review.only(chosen), cohort, caseload, online, [at in doubtful for at in chosen]
    )


def open_cases(shortlists: list[Shortlist], blend: Blend) -> None:
    """Of different courses, whose reasons are all weighed in one call to the models."""
    if not shortlists:
        return
    reviews, cohorts, _, online, _ = zip(*shortlists, strict=True)
    for each, own in zip(
        shortlists, weighed(cohorts, reviews, np.array(online), blend), strict=True
    ):
        _open(each, own, blend.version)


def _open(listed: Shortlist, concerns: list[list[Concern]], model: str) -> None:
    review, cohort, caseload, _, can_wait = listed
    history, day = cohort.history, review.day
    for at, (row, risk) in enumerate(zip(review.rows.tolist(), review.risk.tolist(), strict=True)):
        if can_wait[at] and not caseload.affordable(day):
            continue
        reasons = {each.kind: each.say(cohort, row, review.summary[at]) for each in concerns[at]}
        if "low_marks" in reasons:
            quoted = cohort.work.items.item(cohort.work.cells.columns[worst_mark(cohort, row)])
            if withheld(history, [(row, quoted)])[0]:  # Since the day under review.
                del reasons["low_marks"]
        if not reasons:
            continue
        student, kinds, texts = history.students.names[row], [*reasons], [*reasons.values()]
        case = OpenCase(
            alert_id(history.name, student, day), day, heard=as_heard(review, at, model)
        )
        caseload.open(row, case, bool(review.is_clear[at]))
        if reasons.pop("low_marks", None):
            caseload.quotes.append(Quote(case.id, row, quoted, [*reasons.values()]))
        kind = next((kind for kind in kinds if kind in SILENCES), kinds[0])
        review.out.alerts.append(
            Alert(case.id, history.name, student, day, review.time, risk, kind, texts, model)
        )
