"""Brings the risk table up to what courses have recorded, and marks the rows that change.

The recorder adds a member's click on an open day to their row. Anything else (a mark, a newcomer, a
late click, a deadline that has passed) has the class's summaries worked out again here.
"""

from typing import NamedTuple

import numpy as np

from earlybell.models.interface import sigmoid
from earlybell.streams.core.alerts.reasons import are_clear, concerns_of
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import Cohort, Cohorts, Earlier
from earlybell.streams.core.features.coursework import next_deadlines
from earlybell.streams.core.features.stack import Moment, end_of, moment_now, stackable
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.facts import WHOLE_CLASS
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.full_blend import at_once, score
from earlybell.streams.core.scoring.last_close import last_closes_of, rows_of
from earlybell.streams.core.scoring.placing import place, place_last_close
from earlybell.streams.core.scoring.risk_table import RiskTable
from earlybell.streams.core.scoring.wording import word_reasons

RESCORE_SHARE = 0.1  # Late clicks by more of the class than this may change which days count.
UNSHOWN_LOGIT = 0.002  # A risk that has moved by under a quarter of this is not written again.
_NEXT = [Column.NEXT_DUE, Column.NEXT_ITEM]
_MISSED = [Column.MISSED, Column.CLASSES_MISSED]


class Update(NamedTuple):
    """A course of which more changed than its members' clicks."""

    cohort: Cohort | None  # Its class as it is now, if that has been worked out.
    urgent: set[int]  # Its rows with a new mark, or a newly missed deadline or class.


def is_calm(course: Course) -> bool:
    """Whether its rows in the risk table are up to date."""
    return course.history.latest < course.calm_until


def effort(course: Course) -> float:
    """Roughly what rescoring it will cost, in rows put through every model."""
    if course.known_close is None:
        return 5 + len(course.history.students)
    return 0.1 if is_calm(course) else 2 + len(course.history.students) / 4


def update_table(
    courses: list[Course], table: RiskTable, rules: Rules, now: float
) -> dict[Course, Update]:
    _score_afresh([each for each in courses if not _has_last_close(each, rules, now)], rules, now)
    updates = {}
    for course in courses:
        place_last_close(course, table)
        if course.all_changed:
            table.dirty[course.rows], course.all_changed = True, False
            updates[course] = Update(None, set())
    behind = [course for course in courses if _is_behind(course, rules, now)]
    for together in stackable(behind, lambda course: course.history):
        updates.update(_summarise_again(together, table, rules, now))
    for course in courses:
        _describe(course, table, rules)
    return updates


def _describe(course: Course, table: RiskTable, rules: Rules) -> None:
    """Note what its rows are scored by, and for how long that holds."""
    last_close, calendar = course.last_close, course.last_close.calendar
    assert course.block
    table.courses[course.block.number] = (
        *(*last_close.online, last_close.present_norms, course.rows.start, calendar.day),
        calendar.has_only_visits and not calendar.has_feed,
        course.is_in_term(),
    )
    # If its scores are not of the day on its clock, any click may move them to another day.
    is_on_time = course.head.scored and calendar.day == course.head.closed
    course.calm_until = last_close.next_deadline + rules.grace if is_on_time else 0


def _last_closed(course: Course, rules: Rules, now: float) -> int:
    return course.standing_day() or rules.days.of(min(course.history.latest or now, now)) - 1


def _present(course: Course, rules: Rules, now: float) -> Moment:
    return moment_now(course.history, course.last_close.calendar, now, rules.grace)


def _has_last_close(course: Course, rules: Rules, now: float) -> bool:
    return (
        course.known_close is not None
        and course.known_close.calendar.day == _last_closed(course, rules, now)
        and WHOLE_CLASS not in course.history.told
        and len(course.history.late) <= RESCORE_SHARE * len(course.history.students)
    )


def _is_behind(course: Course, rules: Rules, now: float) -> bool:
    last_close, history = course.last_close, course.history
    return bool(history.told or history.marked or last_close.is_behind) or (
        last_close.next_deadline <= history.latest
        and last_close.next_deadline <= _present(course, rules, now).due_by
    )


def _score_afresh(courses: list[Course], rules: Rules, now: float) -> None:
    """Put each course's last closed day through every model again."""
    for together in stackable(courses, lambda course: course.history):
        moments = [end_of(each.history, _last_closed(each, rules, now)) for each in together]
        classes = Cohorts(moments, (), rules.policy.least_attendance).each()
        online = [course.online_weights(rules.blend) for course in together]
        scores = at_once(score(classes, online, rules.blend))
        last_closes = last_closes_of(classes, scores, rules.blend, online)
        for course, last_close in zip(together, last_closes, strict=True):
            course.set_last_close(last_close)
        word_reasons(together, classes, scores, rules.policy)


def _summarise_again(
    courses: list[Course], table: RiskTable, rules: Rules, now: float
) -> dict[Course, Update]:
    """Each class with its newer facts. One student's mark changes how all the others compare."""
    before = [table.rows[course.rows] for course in courses]
    earlier = [
        Earlier(own["summary"], course.last_close.norms, course.history.late)
        for course, own in zip(courses, before, strict=True)
    ]
    moments = [_present(course, rules, now) for course in courses]
    cohorts = Cohorts(moments, earlier, rules.policy.least_attendance)
    classes, rows = cohorts.each(), rows_of(cohorts)
    was, dirty = rows.copy(), np.ones(len(rows), bool)  # A newcomer's row is dirty.
    features, logits = cohorts.features(np.arange(len(rows))), np.zeros(len(rows))
    blends = {course.last_close.blend for course in courses}
    by_blend = {blend: blend.quick_logits(features) for blend in blends}
    for course, own, piece in zip(courses, before, cohorts.stack.pieces, strict=True):
        was["lift"][piece] = course.last_close.usual_lift
        was[piece][: len(own)], dirty[piece][: len(own)] = own, table.dirty[course.rows]
        dirty[piece][[*course.history.told, *course.history.marked]] = True
        logits[piece] = by_blend[course.last_close.blend][piece]

    has_moved = (np.abs(logits - was["shown"]) > UNSHOWN_LOGIT) & rows["enrolled"]
    risk = sigmoid(logits + was["lift"])
    has_moved |= (_evidence(rows["summary"], risk) != _evidence(was["summary"], risk)).any(1)
    has_moved |= (rows["summary"][:, _NEXT] != was["summary"][:, _NEXT]).any(1)
    for flag in "member", "enrolled", "reachable", "rostered":
        has_moved |= rows[flag] != was[flag]
    rows["lift"] = was["lift"]
    rows["shown"] = np.where(has_moved, logits, was["shown"])
    more_missed = rows["summary"][:, _MISSED] - was["summary"][:, _MISSED]
    dirty |= has_moved | more_missed.any(1)

    updates, deadlines = {}, next_deadlines(cohorts.stack, cohorts.work).tolist()
    for course, cohort, deadline in zip(courses, classes, deadlines, strict=True):
        last_close, history, piece = course.last_close, course.history, cohort.piece
        place(course, table, rows[piece], dirty[piece])
        last_close.roster, last_close.next_deadline = cohort.roster, deadline
        last_close.is_behind, last_close.present_norms = False, cohort.norms.copy()
        for row in history.told:  # Its words may quote a mark that has been taken back.
            last_close.reasons.pop(row, None)
        urgent = history.marked.union((more_missed[piece] > 0).any(1).nonzero()[0].tolist())
        updates[course], history.told = Update(cohort, urgent), set()
        history.marked, history.late = set(), set()
    return updates


def _evidence(summary: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """For each row: which concerns hold, and then whether any is clear."""
    concerns = concerns_of(summary)
    return np.column_stack([concerns, are_clear(concerns, summary, risk)])
