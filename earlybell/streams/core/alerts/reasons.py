"""Why a student is at risk: things that are true of them, and that the model leaned on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import SEQUENCE_CHANNELS, TERM_CHANNELS
from earlybell.streams.core.alerts import evidence
from earlybell.streams.core.alerts.wording import class_marks, due_date, mark_text, titles_of
from earlybell.streams.core.features.attendance import EXCUSED, LEAST_RUN_DAYS
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.groups import medians
from earlybell.streams.core.features.model_inputs import silence
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.features.work_summary import LOW_MARK

_OTHERS_NAMED = 3  # Pieces of missed work, besides the latest.
_FEW_DAYS_A_WEEK = 3


def _days_handed_in(cohort: Cohort, row: int) -> np.ndarray:
    submitted = cohort.work.of_student(row).submitted
    return cohort.history.days.of_each(submitted[submitted < math.inf])


def _days(cohort: Cohort, row: int, s: np.ndarray, counted: float) -> int:
    """In a course that is used on Tuesdays, three counted days are up to three weeks."""
    if (a_week := int(s[Column.DAYS_A_WEEK])) > _FEW_DAYS_A_WEEK:
        return int(counted)
    handed_in = _days_handed_in(cohort, row).max(initial=0)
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
    came_since = s[Column.LAST_CLASS] > s[Column.LAST_CLICK]
    # Their marks, or a register, show that they came.
    if came_since or not s[Column.CLICKS_ALL] + s[Column.SUBMITTED]:
        return f"no activity online in {days} days; {_class_lately(cohort, s)}"
    return f"stopped: no activity for {days} days; {_class_lately(cohort, s)}"


def _say_fading(cohort: Cohort, row: int, s: np.ndarray) -> str:
    days = int(s[Column.DAYS_28])
    span = f"last {days} days" if _all_count(cohort, days) else f"class's last {days} days of study"
    # Active days are those with a click, and work can come with none, as from a gradebook.
    calendar, handed_in = cohort.calendar, _days_handed_in(cohort, row)
    clicked = calendar.click_days[cohort.history.clicks.daily[row, calendar.slots] > 0]
    if (np.setdiff1d(handed_in, clicked) >= calendar.counted[-days:][0]).any():
        span += ", apart from handing in work"
    return (
        f"active on {int(s[Column.ACTIVE_28])} of the {span}; "
        f"{round(days * s[Column.CLASS_RATE_28])} is usual in this class"
    )


def _say_missed_classes(cohort: Cohort, row: int, s: np.ndarray) -> str:
    own = cohort.register(row)
    presences, turnouts = own.came[own.counts].tolist(), own.turnouts[own.counts]
    came, classes = sum(presences), len(presences)
    run = presences[::-1].index(True) if came else classes
    # Rounded down, so that a rate just under the threshold does not read as equal to it.
    rate = f"came to {came} of {classes} classes ({100 * came // classes}%)"
    if threshold := s[Column.UNDER_THRESHOLD]:
        rate += f", under the {100 * threshold:.3g}% expected"
    if run < LEAST_RUN_DAYS:
        return f"{rate}; {turnouts.sum() / classes:.0%} of the class came"
    since = own.presences[own.counts.nonzero()[0][-run] :]
    said = f"missed the last {run} classes" + ", excused ones aside" * (EXCUSED in since)
    said += f"; {turnouts[-run:].sum() / run:.0%} of the class came"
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
        has_mark = (work.cells.columns == last) & ~np.isnan(work.marks)
        enrolled = cohort.roster.enrolled
        marked = np.count_nonzero(enrolled[work.cells.rows[has_mark]]) / enrolled.sum()
        said = f"has no mark for {named}; {marked:.0%} of the class has one"
    for is_unsent, lack in (True, "not handed in"), (False, "with no mark"):
        if others := [each for each in earlier if work.has_submissions.item(each) == is_unsent]:
            listed = ", ".join(titles[each] for each in others[:_OTHERS_NAMED])
            more = len(others) - _OTHERS_NAMED
            said += f". Also {lack}: {listed}" + f" and {more} more" * (more > 0)
    return said


def _say_low_marks(cohort: Cohort, row: int, s: np.ndarray) -> str:
    work, worst = cohort.work, worst_mark(cohort, row)
    is_raw, column = work.is_raw[worst], work.cells.columns.item(worst)
    has_average = s[Column.MARKS] > 1 and not work.is_raw[work.cells.of_rows(row, row + 1)].any()
    average = f", and {s[Column.MARK]:.0%} on average" * bool(has_average)
    median = float(medians(class_marks(cohort, column, is_raw)))
    return (
        f"scored {mark_text(work.marks[worst], is_raw)} in {titles_of(cohort)[column]}"
        f"{average}; the class's median in it was {mark_text(median, is_raw)}"
    )


def worst_mark(cohort: Cohort, row: int) -> int:
    """The cell of their latest low mark or, with none, of their lowest."""
    own, marks = cohort.work.cells.of_rows(row, row + 1), cohort.comparable_marks
    marked = own.start + (~np.isnan(cohort.work.marks[own])).nonzero()[0]
    failed = marked[marks[marked] < LOW_MARK]
    return int(failed[-1] if len(failed) else marked[marks[marked].argmin()])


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


def concerns_of(summary: np.ndarray) -> np.ndarray:
    """Rows x CONCERNS: which hold."""
    held = evidence.holding(summary.T)
    is_known = (summary[:, Column.MAY_BE_UNMATCHED] == 0) | _NAMES_THE_STUDENT
    return np.asarray(np.array([held[concern.kind] for concern in CONCERNS]) & is_known).T


def clear_among(concerns: np.ndarray, summary: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Rows x CONCERNS: which of those that hold are clear."""
    if not concerns.any():
        return concerns
    clear = evidence.beyond_doubt(summary.T, risk)
    return np.asarray(concerns & np.array([clear[concern.kind] for concern in CONCERNS]).T)


def are_clear(concerns: np.ndarray, summary: np.ndarray, risk: np.ndarray) -> np.ndarray:
    return np.asarray(clear_among(concerns, summary, risk).any(1))
