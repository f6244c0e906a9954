"""Brings the risk table up to what courses have recorded, and marks the rows that change.

A member's click on an open day is added to their row. Anything else (a mark, a newcomer, a late
click, a deadline that has passed) has the class's summaries worked out again.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from earlybell.models.interface import sigmoid
from earlybell.streams.core.alerts.reasons import are_clear, concerns_of
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import Cohort, Cohorts, Earlier
from earlybell.streams.core.features.coursework import next_deadlines
from earlybell.streams.core.features.stack import Moment, end_of, moment_now, stackable
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.entries import COUNT_MASK, NOT_A_CLICK, ROW_SHIFT, channel_of
from earlybell.streams.core.history.facts import WHOLE_CLASS
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.full_blend import at_once, score
from earlybell.streams.core.scoring.last_close import last_closes_of, rows_of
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


def effort(course: Course) -> float:
    """Roughly what rescoring it will cost, in rows put through every model."""
    if course.known_close is None:
        return 5 + len(course.history.students)
    is_redone = course.all_changed or course.history.told
    return 2 + len(course.history.students) / 4 if is_redone else 0.1


def update_table(
    courses: list[Course], table: RiskTable, rules: Rules, now: float
) -> dict[Course, Update]:
    _score_afresh([each for each in courses if not _has_last_close(each, rules, now)], rules, now)
    renewed = {course for course in courses if course.all_changed}
    for course in renewed:
        _place(course, table)
    late = _add_clicks(courses, table)
    too_late = [
        course
        for course, rows in late.items()
        if len(rows) > RESCORE_SHARE * len(course.history.students)
    ]
    _score_afresh(too_late, rules, now)
    for course in too_late:
        _place(course, table)

    behind = [course for course in courses if _is_behind(course, rules, now)]
    updates = {course: Update(None, set()) for course in (*renewed, *too_late)}
    for together in stackable(behind, lambda course: course.history):
        updates.update(_summarise_again(together, late, table, rules, now))
    for course in updates:
        _count_clicks(course, table)
    return updates


def _last_closed(course: Course, rules: Rules, now: float) -> int:
    return course.standing_day() or rules.days.of(min(course.history.latest or now, now)) - 1


def _present(course: Course, rules: Rules, now: float) -> Moment:
    return moment_now(course.history, course.last_close.calendar, now, rules.grace)


def _has_last_close(course: Course, rules: Rules, now: float) -> bool:
    return (
        course.known_close is not None
        and course.known_close.calendar.day == _last_closed(course, rules, now)
        and WHOLE_CLASS not in course.history.told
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


def _place(course: Course, table: RiskTable) -> None:
    """Mark all the course's rows as dirty. Those of a new close enter the table here."""
    last_close, course.all_changed = course.last_close, False
    rows = table.rows[course.rows] if last_close.unplaced is None else last_close.unplaced
    _put(course, table, rows, dirty=True)
    last_close.unplaced = None


def _put(course: Course, table: RiskTable, rows: np.ndarray, dirty: np.ndarray | bool) -> None:
    rows["person"] = course.history.students.merged(np.arange(len(rows)))
    course.block = block = table.put(course.block, rows, dirty)
    course.rows = slice(block.start, block.start + len(rows))


def _add_clicks(courses: list[Course], table: RiskTable) -> dict[Course, set[int]]:
    """Add the clicks recorded since the last call. One that changes more is noted as news.

    Returns, by course, the rows that clicked on a closed day.
    """
    owners: list[Course] = []
    pieces, places = [], []
    for course in courses:
        block, calendar = course.rows, course.last_close.calendar
        for ledger_day in course.history.ledger.in_memory.values():
            if size := len(ledger_day.entries) - ledger_day.scored:
                # Where feeds overlap, a click may repeat one that has been counted.
                is_plain = (
                    calendar.day < ledger_day.day <= calendar.run.last and len(ledger_day.feeds) < 2
                )
                known = block.stop - block.start if is_plain else 0
                owners.append(course)
                pieces.append(ledger_day.entries[ledger_day.scored :])
                places.append((size, block.start, known, ledger_day.day, calendar.day))
                ledger_day.scored += size
    if not owners:
        return {}
    entries, (sizes, *columns) = np.frombuffer(b"".join(pieces), np.int64), np.array(places).T
    at = np.arange(len(owners)).repeat(sizes)[entries != NOT_A_CLICK]
    entries, (start, known, day, closed_day) = (
        entries[entries != NOT_A_CLICK],
        np.array(columns)[:, at],
    )
    own = entries >> ROW_SHIFT
    rows = start + table.rows["person"][start + np.where(own < known, own, 0)]
    adds = (own < known) & table.rows["member"][rows]
    table.add_clicks(rows[adds], day[adds], channel_of(entries[adds]), entries[adds] & COUNT_MASK)

    late_rows: defaultdict[Course, set[int]] = defaultdict(set)
    is_late = day <= closed_day
    for place, row, late in zip(
        *(each[~adds].tolist() for each in (at, own, is_late)), strict=True
    ):
        history = owners[place].history
        history.told.add(row := history.students.merges.get(row, row))
        if late:
            late_rows[owners[place]].add(row)
    return late_rows


def _summarise_again(
    courses: list[Course], late: dict[Course, set[int]], table: RiskTable, rules: Rules, now: float
) -> dict[Course, Update]:
    """Each class with its newer facts. One student's mark changes how all the others compare."""
    before = [table.rows[course.rows] for course in courses]
    earlier = [
        Earlier(own["summary"], course.last_close.norms, late.get(course, ()))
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
    for kept in "lift", "activity", "fresh", "last_fresh":
        rows[kept] = was[kept]
    rows["shown"] = np.where(has_moved, logits, was["shown"])
    more_missed = rows["summary"][:, _MISSED] - was["summary"][:, _MISSED]
    dirty |= has_moved | more_missed.any(1)

    updates, deadlines = {}, next_deadlines(cohorts.stack, cohorts.work).tolist()
    for course, cohort, deadline in zip(courses, classes, deadlines, strict=True):
        last_close, history, piece = course.last_close, course.history, cohort.piece
        _put(course, table, rows[piece], dirty[piece])
        last_close.roster, last_close.next_deadline = cohort.roster, deadline
        last_close.is_behind, last_close.present_norms = False, cohort.norms.copy()
        for row in history.told:  # Its words may quote a mark that has been taken back.
            last_close.reasons.pop(row, None)
        urgent = history.marked.union((more_missed[piece] > 0).any(1).nonzero()[0].tolist())
        updates[course], history.told, history.marked = Update(cohort, urgent), set(), set()
    return updates


def _evidence(summary: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """For each row: which concerns hold, and then whether any is clear."""
    concerns = concerns_of(summary)
    return np.column_stack([concerns, are_clear(concerns, summary, risk)])


def _count_clicks(course: Course, table: RiskTable) -> None:
    """Set its rows' clicks from the history, which knows of merged ids and overlapping feeds."""
    clicks, calendar, rows = (
        course.history.clicks,
        course.last_close.calendar,
        table.rows[course.rows],
    )
    days, slots = clicks.between(calendar.run.first, calendar.run.last)
    daily, later = (
        clicks.daily[: len(rows)].take(slots, 1),
        days.searchsorted(calendar.day, "right"),
    )
    activity = daily.sum(1)
    table.dirty[course.rows] |= (activity != rows["activity"]) & rows["member"]
    rows["activity"] = activity
    if later < len(days):
        rows["last_fresh"] = ((daily[:, later:] > 0) * days[later:]).max(1)
        rows["fresh"] = clicks.by_channel[: len(rows)].take(slots[later:], 1).sum(1)
