"""Follows open cases from close to close, and brings back those that get clearly worse."""

from collections.abc import Iterator
from functools import cache
from itertools import compress, repeat

import numpy as np

from earlybell.store.state.records import Worsening
from earlybell.streams.core.alerts.caseload import Caseload
from earlybell.streams.core.alerts.reasons import CONCERNS
from earlybell.streams.core.alerts.review import Review
from earlybell.streams.core.alerts.worsening import LastHeard
from earlybell.streams.core.features.summary import Column


def as_heard(review: Review, at: int, model: str) -> LastHeard:
    return LastHeard.on(*next(_states(review, [at], model)))


def bring_back(review: Review, caseload: Caseload, model: str) -> None:
    if not (cases := caseload.cases):
        return
    rows = review.rows.tolist()
    places = [at for at, row in enumerate(rows) if row in cases]
    for at, state in zip(places, _states(review, places, model), strict=True):
        if (case := cases[rows[at]]).day > review.day:
            continue
        if case.heard is None:  # From an earlier release, or from a course that joined this one.
            case.heard = LastHeard.on(*state)
        elif news := case.heard.news(*state):
            review.out.worsenings.append(Worsening(case.id, review.time, " and ".join(news)))


def _states(
    review: Review, places: list[int], model: str
) -> Iterator[tuple[int, float, str, int, tuple[str, ...]]]:
    at = np.array(places, np.intp)
    missed = map(int, review.summary[:, Column.MISSED][at].tolist())
    kinds = map(_kinds, map(tuple, review.concerns[at].tolist()))
    return zip(repeat(review.day), review.risk[at].tolist(), repeat(model), missed, kinds)


@cache
def _kinds(concerns: tuple[bool, ...]) -> tuple[str, ...]:
    return tuple(concern.kind for concern in compress(CONCERNS, concerns))
