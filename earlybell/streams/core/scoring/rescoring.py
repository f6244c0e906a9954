"""Between closes: scores the risk table's dirty rows, and reviews their cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.inputs import DEADLINE_FEATURES, FEATURES
from earlybell.models.interface import sigmoid
from earlybell.models.online import online_logits
from earlybell.store.state.records import Checkpoint, Rescored, Standing
from earlybell.streams.core.alerts.caseload import Caseload
from earlybell.streams.core.alerts.opening import Shortlist, open_cases, shortlist
from earlybell.streams.core.alerts.present import as_stored, concerns_in_words
from earlybell.streams.core.alerts.reasons import are_clear, concerns_of
from earlybell.streams.core.alerts.review import Review, close_all
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.activity import with_fresh_clicks
from earlybell.streams.core.features.attendance import attendance_rates
from earlybell.streams.core.features.model_inputs import (
    NORMS_SHAPE,
    chances_of_missing,
    feature_table,
)
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.names import ERASED
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.risk_table import RiskTable
from earlybell.streams.core.scoring.updating import Update, update_table

OPEN_DAYS = 2  # Events further past the clock than this are a backfill that awaits its close.
_ONLY_CLICKS = Update(None, set())


class Outputs(NamedTuple):
    """Where a partition takes what rescoring makes."""

    standings: Rescored
    decisions: Checkpoint


def rescore(due: Mapping[Course, Outputs], table: RiskTable, rules: Rules, now: float) -> None:
    updates = update_table([*due], table, rules, now)
    dirty = table.take_dirty()
    # After a model swap, a course keeps its own model until its turn comes to be scored afresh.
    by_blend: defaultdict[Blend, list[Course]] = defaultdict(list)
    for course in sorted(due, key=attrgetter("rows.start")):
        by_blend[course.last_close.blend].append(course)
    for blend, courses in by_blend.items():
        changed, unlisted = _dirty_rows_of(courses, dirty, table)
        for course, row in unlisted:
            if not (id_ := course.history.students.names[row]).startswith(ERASED):
                due[course].standings.unlisted.append((course.name, id_))
        scores, standings = _score(changed, blend, rules)
        shortlists = []
        bounds = changed.owners.searchsorted(np.arange(len(courses) + 1)).tolist()
        for course, (start, stop) in zip(courses, pairwise(bounds), strict=True):
            update, own = updates.get(course), changed.own[start:stop]
            if _needs_review(course.head.caseload, update, own):
                about = np.array(own, np.intp), *(column[start:stop] for column in scores)
                out = due[course].decisions
                shortlists += _review(course, update or _ONLY_CLICKS, out, about, rules, now)
        open_cases(shortlists, blend)

        for at, (course, standing) in enumerate(zip(changed.course_of, standings, strict=True)):
            if standing.watch or changed.own[at] in course.head.caseload.cases:
                reasons = _reasons(changed, at, scores[1][at], updates.get(course, _ONLY_CLICKS))
                standing = standing._replace(reasons=reasons)
            due[course].standings.standings.append(standing)


class _Changed(NamedTuple):
    """The dirty rows of some courses' members. The fields after the first run side by side."""

    courses: list[Course]
    rows: np.ndarray
    owners: np.ndarray  # Places among the courses.
    course_of: list[Course]
    own: list[int]  # The row in its course.


def _dirty_rows_of(
    courses: list[Course], dirty: np.ndarray, table: RiskTable
) -> tuple[_Changed, list[tuple[Course, int]]]:
    """Also those that are no member's: merged ids, staff, and students of an earlier run.

    The courses must come in the order of their blocks.
    """
    starts, stops = np.array([(course.rows.start, course.rows.stop) for course in courses]).T
    owners = starts.searchsorted(dirty, "right") - 1
    is_theirs = (owners >= 0) & (dirty < stops[owners])
    dirty, owners = dirty[is_theirs], owners[is_theirs]
    own, is_member = dirty - starts[owners], table.rows["member"][dirty]
    others = zip(owners[~is_member].tolist(), own[~is_member].tolist(), strict=True)
    owners, rows = owners[is_member], table.rows.take(dirty[is_member])
    course_of = [courses[owner] for owner in owners.tolist()]
    changed = _Changed(courses, rows, owners, course_of, own[is_member].tolist())
    return changed, [(courses[owner], row) for owner, row in others]


def _score(
    changed: _Changed, blend: Blend, rules: Rules
) -> tuple[tuple[np.ndarray, ...], Iterator[Standing]]:
    """The rows' summaries, concerns and risks, and their standings."""
    _, rows, owners, courses, own = changed
    last_closes = [course.last_close for course in changed.courses]
    norms = _stacked([each.present_norms for each in last_closes], np.float32, *NORMS_SHAPE)[owners]
    disengaging, deadline = zip(*(each.online for each in last_closes), strict=True)
    online = _stacked(disengaging, np.float64, len(FEATURES) + 1)[owners]
    forecast = _stacked(deadline, np.float64, len(DEADLINE_FEATURES) + 1)[owners]
    calendars = (each.calendar for each in last_closes)
    are_visits = np.array([each.has_only_visits and not each.has_feed for each in calendars], bool)
    summary = with_fresh_clicks(rows["summary"], rows["fresh"], are_visits[owners])
    features, concerns = feature_table(summary, norms), concerns_of(summary)
    risk = sigmoid(blend.quick_logits(features) + rows["lift"])

    is_clear = are_clear(concerns, summary, risk)
    watch = rules.policy.is_worrying(risk, concerns, is_clear) & rows["reachable"]
    watch[watch] = [_in_term(courses[at]) for at in watch.nonzero()[0].tolist()]
    last_active = np.maximum(rows["last_fresh"], summary[:, Column.LAST_CLICK]).astype(int)
    rates = attendance_rates(summary)
    next_due = summary[:, Column.NEXT_DUE].astype(int) * rows["enrolled"]
    columns = (
        [course.name for course in courses],
        [course.history.students.names[row] for course, row in zip(courses, own, strict=True)],
        *(rows["enrolled"].tolist(), _where(rows["enrolled"], risk)),
        _where(rows["enrolled"], sigmoid(online_logits(online, features))),
        *(rows["activity"].tolist(), _where(last_active > 0, last_active)),
        *(watch.tolist(), rows["rostered"].tolist()),
        np.array([each.calendar.day for each in last_closes])[owners].tolist(),
        *(repeat(blend.version), repeat(None), _where(rates >= 0, rates)),
        _where(next_due > 0, chances_of_missing(summary, features, forecast)),
        *(_where(next_due > 0, next_due), summary[:, Column.MISSED].astype(int).tolist()),
    )
    return (summary, concerns, is_clear, risk), map(Standing._make, zip(*columns, strict=False))


def _reasons(changed: _Changed, at: int, concerns: np.ndarray, update: Update) -> str | None:
    row, worded = changed.own[at], changed.course_of[at].last_close.reasons
    if cohort := update.cohort:
        worded[row] = concerns_in_words(cohort, row)
    has_clicked = bool(changed.rows["last_fresh"][at])
    return as_stored(worded.get(row, {}), concerns.tolist(), has_clicked)


def _stacked(arrays: Sequence[Any], kind: type, *shape: int) -> np.ndarray:
    """Joining bytes is several times quicker than `np.array`."""
    return np.frombuffer(b"".join(arrays), kind).reshape(-1, *shape)


def _where(is_known: np.ndarray, values: np.ndarray) -> list[float | None]:
    known = values.astype(object)
    known[~is_known] = None
    return list(known.tolist())


def _in_term(course: Course) -> bool:
    return course.last_close.calendar.in_term and not course.has_ended()


def _needs_review(caseload: Caseload, update: Update | None, rows: list[int]) -> bool:
    if update:
        return bool(update.urgent or caseload.cases or caseload.quotes)
    return not caseload.cases.keys().isdisjoint(rows)


def _review(
    course: Course,
    update: Update,
    out: Checkpoint,
    about: tuple[np.ndarray, ...],
    rules: Rules,
    now: float,
) -> list[Shortlist]:
    """`about` is its changed rows, and their summaries, concerns and risks."""
    last_close = course.last_close
    closed = last_close.calendar.day
    caseload, heard = course.head.caseload, min(course.history.latest, now)
    day = max(closed + 1, rules.days.of(heard))  # In the grace, two days are open.
    if course.has_ended():  # Its end has been moved into the past.
        close_all(caseload, day, rules.days.start(day), out)
    time = max(heard, rules.days.start(day))
    rows, summary, concerns, is_clear, risk = about
    review = Review(rows, summary, concerns, is_clear, risk, day, time, out)
    review.take_back_marks(course.history, caseload)
    # A course known only from today's gradebook has a clock, but no day to score yet.
    if day > (course.standing_day() or course.head.closed or 0) + OPEN_DAYS:
        return []
    review.close_cases(last_close.roster, caseload, rules.policy)
    is_today = rules.days.of(now) <= closed + OPEN_DAYS
    if not (update.urgent and is_today and _in_term(course)) or last_close.calendar.on_break(day):
        return []
    assert update.cohort
    urgent, work = update.urgent, update.cohort.work
    if course.head.live:  # The rest of today's marks may be on their way, so a blank waits a night.
        is_fresh = ~work.has_submissions & (work.last_marked > rules.days.end(closed))
        urgent = urgent - set(work.cells.rows[work.missed & is_fresh[work.cells.columns]].tolist())
    places = [at for at, row in enumerate(review.rows.tolist()) if row in urgent]
    listed = shortlist(
        review.only(places), update.cohort, caseload, rules.policy, last_close.online.disengaging
    )
    return [listed] if listed else []
