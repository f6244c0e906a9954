"""Between closes: moves the risk of the students whom an event has touched."""

from itertools import repeat

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.interface import sigmoid
from earlybell.models.online import online_logits
from earlybell.store.records import Rescored, Standing
from earlybell.streams.alerts.opening import Shortlist, open_cases, shortlist
from earlybell.streams.alerts.reasons import concerns_of
from earlybell.streams.alerts.review import Review, close_all
from earlybell.streams.baseline import ENROLLED, LIFT, REACHABLE, ROSTERED, SUMMARY, TABLE_WIDTH
from earlybell.streams.changes import Changed, Changes
from earlybell.streams.closing import Rules
from earlybell.streams.features.activity import with_fresh_clicks
from earlybell.streams.features.summary import Column
from earlybell.streams.features.table import feature_table
from earlybell.streams.history.names import ERASED

OPEN_DAYS = 2  # Events further past the clock than this are a backfill that awaits its close.


def rescore(changes: Changes, blend: Blend, rules: Rules, now: float) -> list[Rescored]:
    """Each course's new standings, from one call to the model. Case decisions go to its `out`."""
    courses, rows = changes.courses, changes.rows
    owners = np.arange(len(courses)).repeat([each.rows.stop - each.rows.start for each in courses])
    table = np.array(changes.baselines, np.float32).reshape(-1, TABLE_WIDTH)
    fresh, last_fresh = changes.fresh_clicks()
    summary, enrolled = with_fresh_clicks(table[:, SUMMARY], fresh), table[:, ENROLLED] > 0
    features = feature_table(summary, np.array([each.baseline.norms for each in courses])[owners])
    risk, concerns = sigmoid(blend.quick_logits(features) + table[:, LIFT]), concerns_of(summary)
    online = np.array([each.baseline.online for each in courses])[owners]
    watch = (risk >= rules.policy.floor) & concerns.any(1) & (table[:, REACHABLE] > 0)
    watch[watch] = [_in_term(courses[owner]) for owner in owners[watch].tolist()]
    last_active = np.maximum(last_fresh, summary[:, Column.LAST_CLICK]).astype(int)
    owned = [courses[owner] for owner in owners.tolist()]
    columns = (
        [each.course.name for each in owned],
        [each.course.history.students.names[row] for each, row in zip(owned, rows, strict=True)],
        enrolled.tolist(),
        _where(enrolled, risk),
        _where(enrolled, sigmoid(online_logits(online, features))),
        changes.activity,
        _where(last_active > 0, last_active),
        watch.tolist(),
        (table[:, ROSTERED] > 0).tolist(),
        [each.baseline.calendar.day for each in owned],
        repeat(blend.version),
    )
    standings = list(map(Standing._make, zip(*columns, strict=False)))

    rescored, shortlists = [], []
    for each in courses:
        own, cases = each.rows, each.course.head.caseload.cases
        rescored.append(Rescored(each.course.name, standings[own], _unlisted(each)))
        if each.urgent or (
            cases and (each.is_whole or each.unlisted or not cases.keys().isdisjoint(rows[own]))
        ):
            about = np.array(rows[own], np.intp), summary[own], concerns[own], risk[own]
            shortlists += _review(each, about, rules, now)
    open_cases(shortlists, blend)
    return rescored


def _unlisted(changed: Changed) -> list[str]:
    if not changed.unlisted:
        return []
    names = changed.course.history.students.names
    return [names[row] for row in changed.unlisted if not names[row].startswith(ERASED)]


def _where(is_known: np.ndarray, values: np.ndarray) -> list[float | None]:
    known = values.astype(object)
    known[~is_known] = None
    return list(known.tolist())


def _in_term(changed: Changed) -> bool:
    return changed.baseline.calendar.in_term and not changed.course.has_ended()


def _review(
    changed: Changed,
    about: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    rules: Rules,
    now: float,
) -> list[Shortlist]:
    """`about` is its changed rows, and their summaries, concerns and risks."""
    course, baseline, closed = changed.course, changed.baseline, changed.baseline.calendar.day
    caseload, heard = course.head.caseload, min(course.history.latest, now)
    day = max(closed + 1, rules.days.of(heard))  # In the grace, two days are open.
    if course.has_ended():  # Its end has been moved into the past.
        close_all(caseload, day, rules.days.start(day), changed.out)
    if course.head.scored is None or day > closed + OPEN_DAYS:
        return []
    time = max(heard, rules.days.start(day))
    review = Review(*about, day, time, changed.out)
    review.close_cases(baseline.roster, caseload, rules.policy)
    is_today = rules.days.of(now) <= closed + OPEN_DAYS
    if not (changed.urgent and is_today and _in_term(changed)) or baseline.calendar.on_break(day):
        return []
    assert changed.cohort
    places = [at for at, row in enumerate(review.rows.tolist()) if row in changed.urgent]
    listed = shortlist(review.only(places), changed.cohort, caseload, rules.policy, baseline.online)
    return [listed] if listed else []
