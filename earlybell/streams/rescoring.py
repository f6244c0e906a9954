"""Between closes: moves the risk of the students whom an event has touched."""

from collections import defaultdict
from itertools import accumulate, repeat

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.interface import sigmoid
from earlybell.models.online import online_logits
from earlybell.store.records import Rescored, Standing
from earlybell.streams.alerts.opening import Shortlist, open_cases, shortlist
from earlybell.streams.alerts.reasons import concerns_of
from earlybell.streams.alerts.review import Review, close_all
from earlybell.streams.baseline import ENROLLED, LIFT, REACHABLE, ROSTERED, SUMMARY
from earlybell.streams.changes import Changes, fresh_clicks
from earlybell.streams.closing import Rules
from earlybell.streams.features.activity import with_fresh_clicks
from earlybell.streams.features.summary import Column
from earlybell.streams.features.table import feature_table
from earlybell.streams.history.names import ERASED
from earlybell.streams.scoring import pieces_between

OPEN_DAYS = 2  # Events further past the clock than this are a backfill that awaits its close.


def rescore(changes: list[Changes], rules: Rules, now: float) -> list[Rescored]:
    """Each course's new standings, in any order. Case decisions go to its `out`."""
    # After a swap, a course keeps its model until its turn comes to be scored afresh.
    by_blend = defaultdict(list)
    for each in changes:
        by_blend[each.baseline.blend].append(each)
    return [each for blend, own in by_blend.items() for each in _rescore(own, blend, rules, now)]


def _rescore(changes: list[Changes], blend: Blend, rules: Rules, now: float) -> list[Rescored]:
    sizes, baselines = [len(each.rows) for each in changes], [each.baseline for each in changes]
    starts, in_term = [0, *accumulate(sizes)], [_in_term(each) for each in changes]
    table = np.concatenate([each.baseline.table.take(each.rows, 0) for each in changes])
    fresh, last_fresh = fresh_clicks(changes, starts)
    summary, enrolled = with_fresh_clicks(table[:, SUMMARY], fresh), table[:, ENROLLED] > 0
    features = feature_table(summary, np.repeat([each.norms for each in baselines], sizes, 0))
    risk, concerns = sigmoid(blend.quick_logits(features) + table[:, LIFT]), concerns_of(summary)
    online = np.repeat([each.online for each in baselines], sizes, 0)
    is_worrying = (risk >= rules.policy.floor) & concerns.any(1) & (table[:, REACHABLE] > 0)
    last_active = np.maximum(last_fresh, summary[:, Column.LAST_CLICK]).astype(int)
    rows = np.concatenate([each.rows for each in changes]).tolist()
    owners = np.arange(len(changes)).repeat(sizes).tolist()
    names = [each.course.history.students.names for each in changes]
    columns = (
        [changes[owner].course.name for owner in owners],
        [names[owner][row] for owner, row in zip(owners, rows, strict=True)],
        enrolled.tolist(),
        _where(enrolled, risk),
        _where(enrolled, sigmoid(online_logits(online, features))),
        np.concatenate([each.activity for each in changes]).tolist(),
        _where(last_active > 0, last_active),
        (is_worrying & np.repeat(in_term, sizes)).tolist(),
        (table[:, ROSTERED] > 0).tolist(),
        [baselines[owner].calendar.day for owner in owners],
        repeat(blend.version),
    )
    standings = list(map(Standing._make, zip(*columns, strict=False)))

    rescored, shortlists = [], []
    for at, (each, own) in enumerate(zip(changes, pieces_between(starts), strict=True)):
        unlisted = [name for row in each.unlisted if (name := names[at][row])[0] != ERASED]
        rescored.append(Rescored(each.course.name, standings[own], unlisted))
        cases = each.course.head.caseload.cases.keys()
        if each.urgent or (
            cases and not (in_term[at] and cases.isdisjoint([*rows[own], *each.unlisted]))
        ):
            shortlists += _review(each, summary[own], concerns[own], risk[own], rules, now)
    open_cases(shortlists, blend)
    return rescored


def _where(is_known: np.ndarray, values: np.ndarray) -> list[float | None]:
    known = values.astype(object)
    known[~is_known] = None
    return list(known.tolist())


def _in_term(changes: Changes) -> bool:
    return changes.baseline.calendar.in_term and not changes.course.has_ended()


def _review(
    changes: Changes,
    summary: np.ndarray,
    concerns: np.ndarray,
    risk: np.ndarray,
    rules: Rules,
    now: float,
) -> list[Shortlist]:
    course, baseline, closed = changes.course, changes.baseline, changes.baseline.calendar.day
    caseload, heard = course.head.caseload, min(course.history.latest, now)
    day = max(closed + 1, rules.days.of(heard))  # In the grace, two days are open.
    if course.has_ended():  # Its end has been moved into the past.
        close_all(caseload, day, rules.days.start(day), changes.out)
    if course.head.scored is None or day > closed + OPEN_DAYS:
        return []
    time = max(heard, rules.days.start(day))
    review = Review(changes.rows, summary, concerns, risk, day, time, changes.out)
    review.close_cases(baseline.roster, caseload, rules.policy)
    is_today = rules.days.of(now) <= closed + OPEN_DAYS
    if not (changes.urgent and is_today and _in_term(changes)) or baseline.calendar.on_break(day):
        return []
    assert changes.cohort
    places = [at for at, row in enumerate(changes.rows.tolist()) if row in changes.urgent]
    listed = shortlist(review.only(places), changes.cohort, caseload, rules.policy, baseline.online)
    return [listed] if listed else []
