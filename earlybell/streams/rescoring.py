"""Between closes: moves the risk of the students whom an event has touched."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.inputs import FEATURES
from earlybell.models.interface import sigmoid
from earlybell.models.online import online_logits
from earlybell.store.records import Rescored, Standing
from earlybell.streams.alerts.opening import Shortlist, open_cases, shortlist
from earlybell.streams.alerts.reasons import concerns_of
from earlybell.streams.alerts.review import Review, close_all
from earlybell.streams.baseline import (
    ACTIVITY,
    ENROLLED,
    FRESH,
    LAST_FRESH,
    LIFT,
    REACHABLE,
    ROSTERED,
    SUMMARY,
    TABLE_WIDTH,
)
from earlybell.streams.changes import Changed, Changes
from earlybell.streams.closing import Rules
from earlybell.streams.course import Course
from earlybell.streams.features.activity import with_fresh_clicks
from earlybell.streams.features.summary import Column
from earlybell.streams.features.table import NORMS_SHAPE, feature_table
from earlybell.streams.history.names import ERASED

OPEN_DAYS = 2  # Events further past the clock than this are a backfill that awaits its close.


def rescore(changes: Changes, blend: Blend, rules: Rules, now: float) -> dict[int, Rescored]:
    """Each partition's new standings, from one model call. Case decisions go to its `out`."""
    found = [
        (
            *(baseline.table[row], baseline.norms, baseline.online, course.name),
            *(course.history.students.names[row], baseline.calendar.day),
        )
        for _, course, baseline, row in changes.rows
    ]
    own, norms, online, courses, students, days = zip(*found, strict=True) if found else [()] * 6
    table = _stacked(own, np.float64, TABLE_WIDTH)
    summary = with_fresh_clicks(*(table[:, part].astype(np.float32) for part in (SUMMARY, FRESH)))
    features = feature_table(summary, _stacked(norms, np.float32, *NORMS_SHAPE))
    risk, concerns = sigmoid(blend.quick_logits(features) + table[:, LIFT]), concerns_of(summary)
    weights = _stacked(online, np.float64, len(FEATURES) + 1)
    watch = (risk >= rules.policy.floor) & concerns.any(1) & (table[:, REACHABLE] > 0)
    watch[watch] = [_in_term(changes.rows[at][1]) for at in watch.nonzero()[0].tolist()]
    last_active = np.maximum(table[:, LAST_FRESH], summary[:, Column.LAST_CLICK]).astype(int)
    enrolled = table[:, ENROLLED] > 0
    columns = (
        *(courses, students, enrolled.tolist(), _where(enrolled, risk)),
        _where(enrolled, sigmoid(online_logits(weights, features))),
        table[:, ACTIVITY].astype(int).tolist(),
        _where(last_active > 0, last_active),
        *(watch.tolist(), (table[:, ROSTERED] > 0).tolist(), days, repeat(blend.version)),
    )
    rescored: defaultdict[int, Rescored] = defaultdict(lambda: Rescored([], []))
    for row, standing in zip(
        changes.rows, map(Standing._make, zip(*columns, strict=False)), strict=True
    ):
        rescored[row[0]].standings.append(standing)

    shortlists = []
    for each in changes.courses:
        names, cases = each.course.history.students.names, each.course.head.caseload.cases
        rescored[each.partition].unlisted.extend(
            (each.course.name, names[row]) for row in each.unlisted if names[row][0] != ERASED
        )
        rows = [row for *_, row in changes.rows[each.rows]]
        if each.urgent or (
            cases and (each.is_whole or each.unlisted or not cases.keys().isdisjoint(rows))
        ):
            about = (
                np.array(rows, np.intp),
                summary[each.rows],
                concerns[each.rows],
                risk[each.rows],
            )
            shortlists += _review(each, about, rules, now)
    open_cases(shortlists, blend)
    return rescored


def _stacked(arrays: Sequence[Any], kind: type, *shape: int) -> np.ndarray:
    """Joining bytes is several times quicker than `np.array`."""
    return np.frombuffer(b"".join(arrays), kind).reshape(-1, *shape)


def _where(is_known: np.ndarray, values: np.ndarray) -> list[float | None]:
    known = values.astype(object)
    known[~is_known] = None
    return list(known.tolist())


def _in_term(course: Course) -> bool:
    return course.founded.calendar.in_term and not course.has_ended()


def _review(
    changed: Changed,
    about: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    rules: Rules,
    now: float,
) -> list[Shortlist]:
    """`about` is its changed rows, and their summaries, concerns and risks."""
    course, baseline = changed.course, changed.course.founded
    closed = baseline.calendar.day
    caseload, heard = course.head.caseload, min(course.history.latest, now)
    day = max(closed + 1, rules.days.of(heard))  # In the grace, two days are open.
    if course.has_ended():  # Its end has been moved into the past.
        close_all(caseload, day, rules.days.start(day), changed.out)
    time = max(heard, rules.days.start(day))
    review = Review(*about, day, time, changed.out)
    review.take_back_marks(course.history, caseload)
    # A course known only from today's gradebook has a clock, but no day to score yet.
    if day > (course.head.scored or course.head.closed or 0) + OPEN_DAYS:
        return []
    review.close_cases(baseline.roster, caseload, rules.policy)
    is_today = rules.days.of(now) <= closed + OPEN_DAYS
    if not (changed.urgent and is_today and _in_term(course)) or baseline.calendar.on_break(day):
        return []
    assert changed.cohort
    urgent, work = changed.urgent, changed.cohort.work
    if course.head.live:  # The rest of today's marks may be on their way, so a blank waits a night.
        is_fresh = ~work.has_submissions & (work.last_marked > rules.days.end(closed))
        urgent = urgent - set(work.cells.rows[work.missed & is_fresh[work.cells.columns]].tolist())
    places = [at for at, row in enumerate(review.rows.tolist()) if row in urgent]
    listed = shortlist(review.only(places), changed.cohort, caseload, rules.policy, baseline.online)
    return [listed] if listed else []
