"""Follows open cases from close to close, and brings back those that get clearly worse."""

from itertools import compress

from earlybell.store.state.records import Worsening
from earlybell.streams.core.alerts.caseload import Caseload
from earlybell.streams.core.alerts.reasons import CONCERNS
from earlybell.streams.core.alerts.review import Review
from earlybell.streams.core.alerts.worsening import LastHeard
from earlybell.streams.core.features.summary import Column

_KINDS = [concern.kind for concern in CONCERNS]


def as_heard(review: Review, at: int, model: str) -> LastHeard:
    return LastHeard.on(*_state(review, at, model))


def bring_back(review: Review, caseload: Caseload, model: str) -> None:
    if not caseload.cases:
        return
    for at, row in enumerate(review.rows.tolist()):
        if (case := caseload.cases.get(row)) is None or case.day > review.day:
            continue
        if case.heard is None:  # From an earlier release, or from a course that joined this one.
            case.heard = as_heard(review, at, model)
        elif news := case.heard.news(*_state(review, at, model)):
            review.out.worsenings.append(Worsening(case.id, review.time, " and ".join(news)))


def _state(review: Review, at: int, model: str) -> tuple[int, float, str, int, list[str]]:
    missed = int(review.summary.item(at, Column.MISSED))
    kinds = list(compress(_KINDS, review.concerns[at].tolist()))
    return review.day, review.risk.item(at), model, missed, kinds
