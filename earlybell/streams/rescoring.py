"""Between closes: moves the risk of the students whom an event has touched."""

from itertools import accumulate, islice

import numpy as np

from earlybell.models.interface import sigmoid
from earlybell.models.online import online_logits
from earlybell.store.records import Rescored, Standing
from earlybell.streams.alerts.reasons import concerns_of
from earlybell.streams.alerts.review import Review, close_all
from earlybell.streams.baseline import ENROLLED, LIFT, REACHABLE, ROSTERED
from earlybell.streams.changes import Changes, fresh_clicks
from earlybell.streams.closing import Rules
from earlybell.streams.course import judge_with
from earlybell.streams.features.activity import with_fresh_clicks
from earlybell.streams.features.summary import Column
from earlybell.streams.features.table import feature_table
from earlybell.streams.history.names import ERASED

OPEN_DAYS = 2  # Events further past the clock than this are a backfill that awaits its close.


def rescore(changes: list[Changes], rules: Rules, now: float) -> list[Rescored]:
    """Each course's new standings, from one call to the model. Case decisions go to its `out`."""
    sizes = [len(each.rows) for each in changes]
    starts = [0, *accumulate(sizes)]
    closed = np.concatenate([each.baseline.cohort.summary.take(each.rows, 0) for each in changes])
    table = np.concatenate([each.baseline.table[each.rows] for each in changes]).T
    fresh, last_fresh = fresh_clicks(changes, starts)
    summary = with_fresh_clicks(closed, fresh)
    features = feature_table(
        summary, np.repeat([each.baseline.cohort.norms for each in changes], sizes, 0)
    )
    risk = sigmoid(rules.blend.quick_logits(features) + table[LIFT])
    online = np.repeat([each.baseline.online for each in changes], sizes, 0)
    columns = (
        table[ENROLLED] > 0,
        np.where(table[ENROLLED], risk.astype(object), None),  # type: ignore[call-overload]
        np.where(table[ENROLLED], sigmoid(online_logits(online, features)).astype(object), None),  # type: ignore[call-overload]
        np.concatenate([each.activity for each in changes]),
        np.maximum(last_fresh, summary[:, Column.LAST_CLICK]).astype(int),
        (risk >= rules.policy.floor) & concerns_of(summary).any(1) & (table[REACHABLE] > 0),
        table[ROSTERED] > 0,
    )
    values, rescored = zip(*(column.tolist() for column in columns), strict=True), []
    for each, start, size in zip(changes, starts, sizes, strict=False):
        rows, names, course = (
            each.rows.tolist(),
            each.course.history.students.names,
            each.course.name,
        )
        day, model, in_term = each.baseline.cohort.day, each.baseline.model, _in_term(each)
        standings = [
            Standing._make(
                (course, names[row], *own, last or None, watch and in_term, listed, day, model)
            )
            for row, (*own, last, watch, listed) in zip(rows, islice(values, size), strict=True)
        ]
        unlisted = [names[row] for row in each.unlisted if not names[row].startswith(ERASED)]
        rescored.append(Rescored(course, standings, unlisted))
        cases = each.course.head.caseload.cases
        if each.urgent or (
            cases and not (in_term and cases.keys().isdisjoint([*rows, *each.unlisted]))
        ):
            _review(each, summary[start : start + size], risk[start : start + size], rules, now)
    return rescored


def _in_term(changes: Changes) -> bool:
    return changes.baseline.cohort.calendar.in_term and not changes.course.has_ended()


def _review(
    changes: Changes, summary: np.ndarray, risk: np.ndarray, rules: Rules, now: float
) -> None:
    course, cohort, rows = changes.course, changes.baseline.cohort, changes.rows
    caseload, heard = course.head.caseload, min(course.history.latest, now)
    day = max(cohort.day + 1, rules.days.of(heard))  # In the grace, two days are open.
    if course.has_ended():  # Its end has been moved into the past.
        close_all(caseload, day, rules.days.start(day), changes.out)
    if course.head.scored is None or day > cohort.day + OPEN_DAYS:
        return
    time = max(heard, rules.days.start(day))
    Review(cohort, rows, summary, risk, day, time).close_cases(caseload, rules.policy, changes.out)
    is_today = rules.days.of(now) <= cohort.day + OPEN_DAYS
    if changes.urgent and is_today and _in_term(changes) and not cohort.calendar.on_break(day):
        (at,) = np.isin(rows, list(changes.urgent)).nonzero()
        judge = judge_with(rules.blend, course.name, course.online_weights(rules.blend))
        review = Review(cohort, rows[at], summary[at], risk[at], day, time)
        review.open_cases(caseload, rules.policy, judge, rules.blend.version, changes.out)
