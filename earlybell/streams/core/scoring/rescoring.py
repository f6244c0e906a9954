"""Between closes: scores the risk table's dirty rows, and reviews their cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.interface import sigmoid
from earlybell.models.online import online_logits
from earlybell.store.state.records import STANDING_COLUMNS, Checkpoint, Rescored
from earlybell.streams.core.alerts.opening import Shortlist, open_cases, shortlist
from earlybell.streams.core.alerts.present import as_stored, concerns_in_words
from earlybell.streams.core.alerts.reasons import are_clear, concerns_of
from earlybell.streams.core.alerts.review import Review, close_all
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.activity import with_fresh_clicks
from earlybell.streams.core.features.attendance import attendance_rates
from earlybell.streams.core.features.model_inputs import (
    chances_of_missing,
    feature_table,
)
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.names import ERASED
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.risk_table import RiskTable
from earlybell.streams.core.scoring.updating import Update, is_calm, update_table

OPEN_DAYS = 2  # Events further past the clock than this are a backfill that awaits its close.
_ONLY_CLICKS = Update(None, set())


class Outputs(NamedTuple):
    """Where a partition takes what rescoring makes."""

    standings: Rescored
    decisions: Checkpoint


def rescore(due: Mapping[Course, Outputs], table: RiskTable, rules: Rules, now: float) -> None:
    updates = update_table([course for course in due if not is_calm(course)], table, rules, now)
    # After a model swap, a course keeps its own model until its turn comes to be scored afresh.
    by_blend: defaultdict[Blend, dict[int, Course]] = defaultdict(dict)
    for course in due:
        assert course.block and course.known_close
        by_blend[course.known_close.blend][course.block.number] = course
    for blend, by_block in by_blend.items():
        changed = _take_changed(by_block, table, due)
        scored = _score(changed.rows, table, blend, rules)
        with_cases = changed.with_cases(everyone := range(len(changed.rows)))
        reviewed = {changed.courses[at]: _ONLY_CLICKS for at in with_cases}
        for course, update in updates.items():
            has_cases = course.head.caseload.cases or course.head.caseload.quotes
            if course.last_close.blend is blend and (update.urgent or has_cases):
                reviewed[course] = update
        shortlists = []
        for course, update in reviewed.items():
            own = slice(*changed.rows.searchsorted([course.rows.start, course.rows.stop]).tolist())
            about = changed.rows[own] - course.rows.start, *(column[own] for column in scored[:4])
            shortlists += _review(course, update, due[course].decisions, about, rules, now)
        open_cases(shortlists, blend)

        # Reviews may have opened and closed cases.
        with_cases = changed.with_cases(everyone if shortlists else with_cases)
        reasons: list[str | None] = [None] * len(everyone)
        for at in {*with_cases, *scored.watch.nonzero()[0].tolist()}:
            course, row = changed.courses[at], changed.own[at]
            worded = course.last_close.reasons
            if cohort := updates.get(course, _ONLY_CLICKS).cohort:
                worded[row] = concerns_in_words(cohort, row)
            has_clicked = bool(table.last_fresh[changed.rows[at]])
            reasons[at] = as_stored(worded.get(row, {}), scored.concerns[at].tolist(), has_clicked)
        rows = _standings(changed, scored, reasons, blend.version)
        for course, standing in zip(changed.courses, rows, strict=True):
            due[course].standings.standings.append(standing)


class _Changed(NamedTuple):
    """The dirty rows of some courses' members. The fields run side by side."""

    rows: np.ndarray  # In the table, in order.
    courses: list[Course]
    own: list[int]  # The row in its course.

    def with_cases(self, places: Iterable[int]) -> list[int]:
        """Those of these places whose student has an open case."""
        _, courses, own = self
        return [at for at in places if own[at] in courses[at].head.caseload.cases]


class _Scored(NamedTuple):
    """Of some rows of the risk table."""

    summary: np.ndarray
    concerns: np.ndarray
    is_clear: np.ndarray
    risk: np.ndarray
    watch: np.ndarray
    figures: dict[str, np.ndarray]  # By column of their standings. NaN is null.


def _take_changed(
    by_block: Mapping[int, Course], table: RiskTable, due: Mapping[Course, Outputs]
) -> _Changed:
    """Those that are no member's are unlisted: merged ids, staff, students of an earlier run."""

    def located(rows: np.ndarray) -> _Changed:
        blocks = table.block_of[rows]
        own = rows - table.courses["start"][blocks]
        return _Changed(rows, [by_block[block] for block in blocks.tolist()], own.tolist())

    dirty = table.take_dirty([*by_block])
    is_member = table.rows["member"][dirty]
    for course, row in zip(*located(dirty[~is_member])[1:], strict=True):
        if not (id_ := course.history.students.names[row]).startswith(ERASED):
            due[course].standings.unlisted.append((course.name, id_))
    return located(dirty[is_member])


def _score(at: np.ndarray, table: RiskTable, blend: Blend, rules: Rules) -> _Scored:
    rows, of_course = table.rows.take(at), table.courses.take(table.block_of[at])
    summary = with_fresh_clicks(rows["summary"], table.fresh[at], of_course["has_only_visits"])
    features, concerns = feature_table(summary, of_course["norms"]), concerns_of(summary)
    risk = sigmoid(blend.quick_logits(features) + rows["lift"])

    is_clear = are_clear(concerns, summary, risk)
    watch = rules.policy.is_worrying(risk, concerns, is_clear)
    watch &= rows["reachable"] & of_course["in_term"]
    last_active = np.maximum(table.last_fresh[at], summary[:, Column.LAST_CLICK])
    rates, enrolled = attendance_rates(summary), rows["enrolled"]
    next_due = summary[:, Column.NEXT_DUE] * enrolled
    disengaging = sigmoid(online_logits(of_course["disengaging"], features))
    next_deadline = chances_of_missing(summary, features, of_course["deadline"])
    figures = {
        "enrolled": enrolled.astype(int),
        "risk": np.where(enrolled, risk, np.nan),
        "disengaging": np.where(enrolled, disengaging, np.nan),
        "activity": table.activity[at],
        "last_active": np.where(last_active > 0, last_active, np.nan),
        "watch": watch.astype(int),
        "rostered": rows["rostered"].astype(int),
        "as_of": of_course["as_of"],
        "attendance": np.where(rates >= 0, rates, np.nan),
        "next_deadline": np.where(next_due > 0, next_deadline, np.nan),
        "next_due": np.where(next_due > 0, next_due, np.nan),
        "missed": summary[:, Column.MISSED].astype(int),
    }
    return _Scored(summary, concerns, is_clear, risk, watch, figures)


def _standings(
    changed: _Changed, scored: _Scored, reasons: list[str | None], model: str
) -> Iterator[tuple[Any, ...]]:
    places = zip(changed.courses, changed.own, strict=True)
    columns = {name: values.tolist() for name, values in scored.figures.items()} | {
        "course": [course.name for course in changed.courses],
        "student": [course.history.students.names[row] for course, row in places],
        "model": [model] * len(reasons),
        "reasons": reasons,
    }
    return zip(*(columns[name] for name in STANDING_COLUMNS), strict=True)


def _review(
    course: Course,
    update: Update,
    out: Checkpoint,
    about: tuple[np.ndarray, ...],
    rules: Rules,
    now: float,
) -> list[Shortlist]:
    """`about` is its changed rows, and then the first four fields of `_Scored` for them."""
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
    may_alert = update.urgent and is_today and course.is_in_term()
    if not may_alert or last_close.calendar.on_break(day):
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
