"""Weighs each student's silence against their own rhythm and their class's.

A day is a chance to come in so far as the class came. If most of the class comes on Tuesdays and
nobody in between, three weeks are three chances. Only alerts go by this: no model sees it.
"""

import numpy as np

from earlybell.streams.core.features.coursework import Coursework
from earlybell.streams.core.features.groups import clipped
from earlybell.streams.core.features.model_inputs import silence
from earlybell.streams.core.features.roster import Roster
from earlybell.streams.core.features.stack import Stack, right_aligned
from earlybell.streams.core.features.summary import Column

# A student's habit is taken for their class's until they have made about so many visits. It takes
# more to show a busier habit, since that makes a short silence look worse.
_PRIOR_VISITS = 6, 24
_PRIOR_WEEKS = 4  # Likewise for how often a student skips a week,
_PRIOR_CLASS_WEEKS = 60  # and one skipped week does not make a small class irregular.
_CATCHING_UP_DAYS = 14
_SUREST_VISIT = 0.95
_PROBABLY_GONE = 2.5  # A surprise.
_MOST_GONE = 0.55  # When more of a class goes quiet, that says little about any one student.
_CARRYING_ON_DAYS = 5
_MARKING_DAYS = 2


def summarise_rhythm(summary: np.ndarray, stack: Stack, roster: Roster, work: Coursework) -> None:
    """Fill in the rhythm columns of every row, from those of activity and context."""
    out, totals, width = summary.T, stack.by_class.totals, stack.counted.shape[1]
    quiet = silence(summary).astype(np.intp)
    is_peer = roster.member & (out[Column.ACTIVE_ALL] > 0)
    active = right_aligned([calendar.active for calendar in stack.calendars])
    came, went = clipped(np.array([roster.joined, roster.withdrew]), 1, stack.day.max())
    joins, leaves = stack.places_after(stack.owners, np.array([came - 1, went]))
    joined = _count_by_day(stack, joins, is_peer)

    def missed_with(leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        present = joined - _count_by_day(stack, leaves, is_peer)
        return _missed(summary, stack, quiet, active / np.maximum(present, active + 1e-9))

    # Those who have gone would make the class's days look like poor chances, so leave them out.
    chances, surprise = missed_with(leaves)
    is_gone = is_peer & roster.enrolled & (surprise >= _PROBABLY_GONE)
    is_gone &= stack.by_row(totals(is_gone) <= _MOST_GONE * totals(is_peer & roster.enrolled))
    if is_gone.any():
        chances, surprise = missed_with(np.where(is_gone, width - quiet, leaves))
    out[Column.CHANCES_MISSED], out[Column.SURPRISE] = chances, surprise
    out[Column.SURPRISE_BY_WEEKS] = _surprise_by_weeks(summary, stack, quiet, is_peer)
    out[Column.DAYS_A_WEEK] = stack.by_row(_days_a_week(stack))
    out[Column.CLASS_AWAY] = stack.by_row(np.array([own.days_away for own in stack.calendars]))
    out[Column.FINISHED] = _have_finished(summary, stack, roster, work)
    out[Column.CATCHING_UP] = _are_catching_up(summary, work)


def _count_by_day(stack: Stack, places: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Classes x counted days: how many of these rows have their place on or before each."""
    classes, width = stack.counted.shape
    counts = np.bincount(stack.owners * (width + 1) + places, rows, classes * (width + 1))
    return counts.reshape(classes, -1)[:, :width].cumsum(1)


def _missed(
    summary: np.ndarray, stack: Stack, quiet: np.ndarray, turnout: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chances in each row's silence, and minus the log of the probability of missing all."""
    s, owners = summary.T, stack.owners
    latest = np.zeros((2, len(turnout), turnout.shape[1] + 1))  # Sums over the last so many days.
    latest[:, :, 1:] = np.array([turnout, turnout**2])[:, :, ::-1].cumsum(2)
    visits, squares = latest[:, owners, quiet]
    earlier = latest[0, owners, s[Column.DAYS_ALL].astype(np.intp)] - visits
    habit = np.minimum(
        *((s[Column.ACTIVE_ALL] + prior) / (earlier + prior) for prior in _PRIOR_VISITS)
    )
    # Busy and slack days together stand for so many equal chances, each with this turnout.
    usual = squares / (visits + 1e-9)
    chances = visits / (usual + 1e-9)
    return chances, -chances * np.log1p(-np.minimum(habit * usual, _SUREST_VISIT))


def _surprise_by_weeks(
    summary: np.ndarray, stack: Stack, quiet: np.ndarray, is_peer: np.ndarray
) -> np.ndarray:
    """People study in bursts. Where they often skip a week and come back, a silence says less."""
    s, totals = summary.T, stack.by_class.totals
    weeks = np.maximum(s[Column.DAYS_IN_TERM] - quiet, 0) // 7 * is_peer
    skipped = np.minimum(np.maximum(s[Column.WEEKS_MISSED] - quiet // 7, 0), weeks)
    usual = stack.by_row(totals(skipped) / (totals(weeks) + _PRIOR_CLASS_WEEKS))
    own = (skipped + _PRIOR_WEEKS * usual) / (weeks + _PRIOR_WEEKS)
    return np.asarray(-quiet / 7 * np.log(own + 1e-9))


def _days_a_week(stack: Stack) -> np.ndarray:
    """On how many weekdays each class's days usually count. 7 until it has run for two weeks."""
    counted, classes = stack.counted, len(stack.sizes)
    weekdays = np.arange(classes)[:, None] * 7 + counted % 7
    counts = np.bincount(weekdays.ravel(), (counted > 0).ravel(), classes * 7).reshape(-1, 7)
    most = counts.max(1)
    return np.where(most >= 3, (3 * counts > most[:, None]).sum(1), 7)


def _have_finished(
    summary: np.ndarray, stack: Stack, roster: Roster, work: Coursework
) -> np.ndarray:
    """Has done all the work, in a class where those who have done it all come no more."""
    cells, totals, is_required = work.cells, stack.by_class.totals, work.is_required
    settled = cells.by_student.totals((work.done | work.excused) & is_required[cells.columns])
    did_all = (settled > 0) & (settled >= stack.by_row(work.by_class.totals(is_required)))
    did_all &= roster.enrolled & (summary[:, Column.LOW_MARKS] < 0.5)
    if not did_all.any():
        return np.asarray(did_all)
    last_work = cells.by_student.most(np.where(work.done_at < np.inf, work.done_at, 0))
    did_all &= last_work > 0
    stayed = np.zeros(stack.size)
    stayed[did_all] = summary[did_all, Column.LAST_CLICK] - stack.days.of_each(last_work[did_all])
    is_the_end = 2 * totals(stayed > _CARRYING_ON_DAYS) < totals(did_all)
    # A gradebook's marks are dated by its download, which says nothing of when a student finished.
    was_there = (stayed >= -_MARKING_DAYS) | (summary[:, Column.SUBMITTED] >= settled)
    return np.asarray(did_all & was_there & stack.by_row(is_the_end))


def _are_catching_up(summary: np.ndarray, work: Coursework) -> np.ndarray:
    """Lately handed work in, and lacks only later work that has no deadline: slow, not missing."""
    s, cells, by_student = summary.T, work.cells, work.cells.by_student
    idle = np.minimum(s[Column.DAYS_SINCE_SUBMISSION], s[Column.DAYS_IN_TERM])
    is_working = (s[Column.ACTIVE_7] > 0) & (idle < _CATCHING_UP_DAYS)
    is_undated = work.missed & (work.due == np.inf)
    if not is_undated.any():
        return np.asarray(is_working & (s[Column.MISSED] == 0))
    reached = by_student.most(work.done * (cells.columns + 1.0))[cells.rows]
    is_ahead = is_undated & work.has_submissions[cells.columns] & (cells.columns >= reached)
    return np.asarray(is_working & (s[Column.MISSED] == by_student.totals(is_ahead)))
