"""Why a student is at risk: things that are true of them, and that the model leaned on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import SEQUENCE_CHANNELS, TERM_CHANNELS, Inputs, Sight
from earlybell.streams.core.alerts import evidence
from earlybell.streams.core.alerts.review import Review
from earlybell.streams.core.alerts.wording import class_marks, due_date, mark_text, titles_of
from earlybell.streams.core.features.attendance import LEAST_RUN_DAYS
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.marks import is_withheld
from earlybell.streams.core.features.model_inputs import feature_table, silence
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.features.work_summary import LOW_MARK, comparable_marks

_OTHERS_NAMED = 3  # Pieces of missed work, besides the latest.
_TYPICAL_OF_ROWS = 64
_FEW_DAYS_A_WEEK = 3


def _days(cohort: Cohort, row: int, s: np.ndarray, counted: float) -> int:
    """In a course that is used on Tuesdays, three counted days are up to three weeks."""
    if (a_week := int(s[Column.DAYS_A_WEEK])) > _FEW_DAYS_A_WEEK:
        return int(counted)
    submitted = cohort.work.of_student(row).submitted
    handed_in = cohort.history.days.of_each(submitted[submitted < math.inf]).max(initial=0)
    expected_from = max(int(s[Column.JOINED]), cohort.calendar.start)
    last_seen = max(int(s[Column.LAST_CLICK]), int(handed_in), expected_from - 1)
    return min(int(counted) // a_week * 7, cohort.day - last_seen)


def _all_count(cohort: Cohort, days: int) -> bool:
    """Whether each of so many last days counts, with no weekend, break or outage among them."""
    return bool(cohort.calendar.counted[-days:][0] > cohort.day - days)


def _class_lately(cohort: Cohort, s: np.ndarray) -> str:
    share, when = s[Column.CLASS_ACTIVE_7], "this week" if _all_count(cohort, 7) else "lately"
    return f"{'most' if share > 0.5 else f'{share:.0%}'} of the class was active {when}"


def _say_last_visit(s: np.ndarray) -> str:
    if not s[Column.LAST_CLICK]:
        return "has not opened the course; most of the class has"
    last = date.fromordinal(int(s[Column.LAST_CLICK]))
    return f"has not opened the course since {last.day} {last:%b}; most of the class has"


def _say_never_started(cohort: Cohort, row: int, s: np.ndarray) -> str:
    if s[Column.DAYS_UNVISITED]:
        return f"never started: {_say_last_visit(s)}"
    days, calendar = _days(cohort, row, s, s[Column.DAYS_SINCE_CLICK]), cohort.calendar
    if calendar.counted[0] > calendar.start + evidence.QUIET_DAYS:  # The feed began mid-term.
        return f"no activity in the {days} days on record; {_class_lately(cohort, s)}"
    return f"never started: no activity in {days} days; {_class_lately(cohort, s)}"


def _say_stopped(cohort: Cohort, row: int, s: np.ndarray) -> str:
    if s[Column.DAYS_UNVISITED]:
        return _say_last_visit(s)
    days = _days(cohort, row, s, float(silence(s)))
    register = cohort.register(row)
    came_since = register.days[register.came].max(initial=0) > s[Column.LAST_CLICK]
    # Their marks, or a register, show that they came.
    if came_since or not s[Column.CLICKS_ALL] + s[Column.SUBMITTED]:
        return f"no activity online in {days} days; {_class_lately(cohort, s)}"
    return f"stopped: no activity for {days} days; {_class_lately(cohort, s)}"


def _say_fading(cohort: Cohort, row: int, s: np.ndarray) -> str:
    days = int(s[Column.DAYS_28])
    span = f"last {days} days" if _all_count(cohort, days) else f"class's last {days} days of study"
    return (
        f"active on {int(s[Column.ACTIVE_28])} of the {span}; "
        f"{round(days * s[Column.CLASS_RATE_28])} is usual in this class"
    )


def _say_missed_classes(cohort: Cohort, row: int, s: np.ndarray) -> str:
    own = cohort.register(row)
    own = own.take(own.counts)
    came, classes = int(own.came.sum()), len(own.rows)
    run = int(own.came[::-1].argmax()) if came else classes
    # Rounded down, so that a rate just under the threshold does not read as equal to it.
    rate = f"came to {came} of {classes} classes ({100 * came // classes}%)"
    if threshold := s[Column.UNDER_THRESHOLD]:
        rate += f", under the {100 * threshold:.3g}% expected"
    if run < LEAST_RUN_DAYS:
        return f"{rate}; {own.turnouts.mean():.0%} of the class came"
    said = f"missed the last {run} classes; {own.turnouts[-run:].mean():.0%} of the class came"
    return said + f". In all, {rate}" * bool(threshold)


def _say_missed_work(cohort: Cohort, row: int, s: np.ndarray) -> str:
    work, titles = cohort.work, titles_of(cohort)
    own = work.cells.of_rows(row, row + 1)
    cells = own.start + work.missed[own].nonzero()[0]
    last, *earlier = work.cells.columns[cells].tolist()[::-1]
    named = titles[last]
    if (deadline := work.due.item(cells[-1])) < math.inf:
        due = due_date(cohort.history, deadline)
        named += f" (due {due.day} {due:%b})"
    if work.has_submissions[last]:
        said = f"has not handed in {named}; {work.met_by.item(last):.0%} of the class has"
    else:
        marked = (~np.isnan(work.in_assessment(last).marks[cohort.roster.enrolled])).mean()
        said = f"has no mark for {named}; {marked:.0%} of the class has one"
    for is_unsent, lack in (True, "not handed in"), (False, "with no mark"):
        if others := [each for each in earlier if work.has_submissions.item(each) == is_unsent]:
            listed = ", ".join(titles[each] for each in others[:_OTHERS_NAMED])
            more = len(others) - _OTHERS_NAMED
            said += f". Also {lack}: {listed}" + f" and {more} more" * (more > 0)
    return said


def _say_low_marks(cohort: Cohort, row: int, s: np.ndarray) -> str:
    work, worst = cohort.work.of_student(row), _worst_mark(cohort, row)
    is_raw = work.is_raw[worst]
    has_average = s[Column.MARKS] > 1 and not work.is_raw.any()
    average = f", and {s[Column.MARK]:.0%} on average" * bool(has_average)
    median = np.median(class_marks(cohort, worst, is_raw))
    return (
        f"scored {mark_text(work.marks[worst], is_raw)} in {titles_of(cohort)[worst]}"
        f"{average}; the class's median in it was {mark_text(median, is_raw)}"
    )


def _worst_mark(cohort: Cohort, row: int) -> int:
    """The column of their latest low mark or, with none, of their lowest."""
    work, marks = cohort.work, comparable_marks(cohort.work, cohort.roster.enrolled)
    (marked,) = ((work.cells.rows == row) & ~np.isnan(work.marks)).nonzero()
    failed = marked[marks[marked] < LOW_MARK]
    return int(work.cells.columns[failed[-1] if len(failed) else marked[marks[marked].argmin()]])


@dataclass(frozen=True)
class Concern:
    kind: str
    say: Callable[[Cohort, int, np.ndarray], str]
    # Where the concern shows: in the summary, the last days' sequence and the whole term.
    columns: slice
    channels: slice
    term_channels: slice


_ACTIVITY = (
    slice(Column.CLICKS_7, Column.DAYS_SINCE_CLICK + 1),
    slice(len(CHANNELS)),
    slice(TERM_CHANNELS.index("lag") + 1),
)
_HANDING_IN = slice(SEQUENCE_CHANNELS.index("submitted"), SEQUENCE_CHANNELS.index("missed") + 1)
CONCERNS = (
    Concern("never_started", _say_never_started, *_ACTIVITY),
    Concern("stopped", _say_stopped, *_ACTIVITY),
    Concern("fading", _say_fading, *_ACTIVITY),
    Concern(
        "missed_classes",
        _say_missed_classes,
        slice(Column.ABSENCE, Column.ABSENCE + 1),
        slice(0),
        slice(0),
    ),
    Concern(
        "missed_work",
        _say_missed_work,
        slice(Column.MISSED, Column.MISSED_LATELY + 1),
        _HANDING_IN,
        slice(TERM_CHANNELS.index("submitted"), TERM_CHANNELS.index("missed") + 1),
    ),
    Concern(
        "low_marks",
        _say_low_marks,
        slice(Column.MARK, Column.LOW_MARKS + 1),
        slice(0),
        slice(TERM_CHANNELS.index("marks"), TERM_CHANNELS.index("marks") + 1),
    ),
)
# A register says who was absent, so that holds though their clicks may be under another id.
_NAMES_THE_STUDENT = np.array([[concern.kind == "missed_classes"] for concern in CONCERNS])


class Reason(NamedTuple):
    kind: str
    text: str
    effect: float  # How far the risk's logit falls when the student is made usual in this.
    quoted: int | None  # The assessment whose mark the text gives.


def concerns_of(summary: np.ndarray) -> np.ndarray:
    """Rows x CONCERNS: which hold."""
    held = evidence.holding(summary.T)
    is_known = (summary[:, Column.MAY_BE_UNMATCHED] == 0) | _NAMES_THE_STUDENT
    return np.asarray(np.array([held[concern.kind] for concern in CONCERNS]) & is_known).T


def _clear_among(concerns: np.ndarray, summary: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Rows x CONCERNS: which of those that hold are clear."""
    if not concerns.any():
        return concerns
    clear = evidence.beyond_doubt(summary.T, risk)
    return np.asarray(concerns & np.array([clear[concern.kind] for concern in CONCERNS]).T)


def are_clear(concerns: np.ndarray, summary: np.ndarray, risk: np.ndarray) -> np.ndarray:
    return np.asarray(_clear_among(concerns, summary, risk).any(1))


def with_each_concern_eased(cohort: Cohort, review: Review, sight: Sight) -> Inputs:
    """The students as they are; then, for each concern of each, made usual in that."""
    rows, summary = review.rows, review.summary
    peers = cohort.rows[:: 1 + len(cohort.rows) // _TYPICAL_OF_ROWS]
    _, every, every_term = cohort.inputs(np.concatenate([rows, peers]), sight)
    sequences, usual_sequence = every[: len(rows)], every[len(rows) :].mean(0)
    term, usual_term = every_term[: len(rows)], every_term[len(rows) :].mean(0)
    usual = np.median(cohort.summary[peers], axis=0)
    usual[Column.MISSED : Column.MISSED_LATELY + 1] = usual[Column.DAYS_SINCE_CLICK] = 0

    who, which = review.concerns.nonzero()
    eased_summary, eased_sequences, eased_term = summary[who], sequences[who], term[who]
    for at, concern in enumerate(CONCERNS[number] for number in which):
        eased_summary[at, concern.columns] = usual[concern.columns]
        eased_sequences[at, :, concern.channels] = usual_sequence[:, concern.channels]
        eased_term[at, :, concern.term_channels] = usual_term[:, concern.term_channels]
    features = feature_table(np.concatenate([summary, eased_summary]), cohort.norms)
    return Inputs(
        features, np.concatenate([sequences, eased_sequences]), np.concatenate([term, eased_term])
    )


def reasons_from(cohort: Cohort, review: Review, logits: np.ndarray) -> list[list[Reason]]:
    """Each row's reasons, weightiest first, given the logits of `with_each_concern_eased`.

    A concern that did not raise the risk is left out, unless it is clear.
    """
    rows, (who, which) = review.rows.tolist(), review.concerns.nonzero()
    clear = _clear_among(review.concerns, review.summary, review.risk)
    reasons: list[list[Reason]] = [[] for _ in rows]
    for at, number, effect in zip(
        who.tolist(), which, logits[who] - logits[len(rows) :], strict=True
    ):
        concern, row, quoted = CONCERNS[number], rows[at], None
        if effect <= 0 and not clear[at, number]:
            continue
        if concern.kind == "low_marks":
            quoted = int(cohort.work.items[_worst_mark(cohort, row)])
            if is_withheld(cohort.history, row, quoted):  # Since the day under review.
                continue
        text = concern.say(cohort, row, review.summary[at])
        reasons[at].append(Reason(concern.kind, text, float(effect), quoted))
    return [sorted(own, key=lambda reason: -reason.effect) for own in reasons]
