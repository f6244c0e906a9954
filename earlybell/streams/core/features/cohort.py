"""Courses on a day. Live scoring, replay and training all get their features here."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from earlybell.models.inputs import EVERYTHING, Inputs, Sight
from earlybell.streams.core.features.activity import note_click_days, summarise_activity
from earlybell.streams.core.features.attendance import Register, register_of, summarise_attendance
from earlybell.streams.core.features.context import summarise_context
from earlybell.streams.core.features.coursework import Coursework, coursework_of
from earlybell.streams.core.features.model_inputs import (
    class_norms,
    feature_table,
    with_work_caught_up,
)
from earlybell.streams.core.features.resources import summarise_resources
from earlybell.streams.core.features.rhythm import summarise_rhythm
from earlybell.streams.core.features.roster import Roster, Spell, leave_of, roster_of
from earlybell.streams.core.features.sequences import sequences_of
from earlybell.streams.core.features.stack import Moment, Stack, end_of, moment_now
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.features.term import term_of
from earlybell.streams.core.features.upcoming import summarise_upcoming
from earlybell.streams.core.features.visits import summarise_visits
from earlybell.streams.core.features.work_summary import comparable_marks, summarise_coursework
from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.runs import FOREVER


class Earlier(NamedTuple):
    """A class as it was last worked out for the same day, whose norms and activity still hold."""

    summary: np.ndarray
    norms: np.ndarray
    late_rows: Collection[int] = ()  # These have since been given clicks of that day or before.


class Cohorts:
    """Many classes, worked out together. No class's numbers depend on the others."""

    def __init__(
        self,
        moments: Sequence[Moment],
        earlier: Sequence[Earlier] = (),
        least_attendance: float = 0,
    ) -> None:
        self.stack = stack = Stack(moments)
        self.in_order = [moment.history.students.in_order() for moment in moments]
        self.summary = summary = np.zeros((stack.size, len(Column)), np.float32, order="F")
        is_new = np.ones(stack.size, bool)
        for piece, (known, _, late_rows) in zip(stack.pieces, earlier, strict=False):
            summary[piece][: len(known)], is_new[piece][: len(known)] = known, False
            is_new[piece][list(late_rows)] = True
        note_click_days(summary, stack, is_new.nonzero()[0])

        self._leave = leave = leave_of(stack)
        self.roster = roster = _roster_of(stack, summary, leave)
        is_new |= (roster.joined != summary[:, Column.JOINED]) | (roster.away_until > 0)
        if is_new.any():
            (rows,) = is_new.nonzero()
            summarise_activity(summary, stack, roster.joined, leave, rows)
            summarise_resources(summary, stack, roster.enrolled, rows)
        self.work = coursework_of(stack, roster, leave)
        summarise_coursework(summary, stack, self.work, roster.enrolled)
        summarise_upcoming(summary, stack, self.work, roster.enrolled)
        summarise_context(summary, stack, roster, self.work)
        summarise_rhythm(summary, stack, roster, self.work)
        self.register = register_of(stack, roster, leave)
        summarise_attendance(summary, stack, self.register, least_attendance)
        summarise_visits(summary, stack, roster, self.work)
        if earlier:
            closed = np.array([each.norms for each in earlier])
            self.norms = with_work_caught_up(closed, summary, stack, roster.enrolled)
        else:
            self.norms = class_norms(summary, stack, roster.enrolled)

    def each(self) -> "list[Cohort]":
        return [Cohort(self, owner) for owner in range(len(self.stack.moments))]

    @cached_property
    def rows(self) -> np.ndarray:
        """Those enrolled: class by class, and by student id."""
        rows = np.concatenate(self.in_order) + self.stack.by_row(self.stack.starts)
        return np.asarray(rows[self.roster.enrolled[rows]])

    def features(self, rows: np.ndarray) -> np.ndarray:
        return self._features.T.take(rows, 1).T

    def inputs(self, rows: np.ndarray, sight: Sight = EVERYTHING) -> Inputs:
        """The rows must come class by class. What no model will look at is left blank."""
        inputs = Inputs.of(self.features(rows))
        if sight.sequences:
            sequences = sequences_of(self.stack, self.roster, self._leave, self.work, rows)
            inputs = inputs._replace(sequences=sequences)
        return inputs._replace(term=self._term[rows]) if sight.term else inputs

    @cached_property
    def _term(self) -> np.ndarray:
        return term_of(self.stack, self.work, self.roster.enrolled)

    @cached_property
    def _features(self) -> np.ndarray:
        """Of every row at once, which costs little more than one class's would."""
        return feature_table(self.summary, self.stack.by_row(self.norms.T).T)


class Cohort:
    """One class of a stack, with its rows numbered as its history numbers them."""

    def __init__(self, among: Cohorts, owner: int) -> None:
        self.among, self.owner, self.piece = among, owner, among.stack.pieces[owner]
        self.history, self.calendar, self.until, _ = among.stack.moments[owner]
        self.day, self.roster = self.calendar.day, among.roster.take(self.piece)
        self.summary, self.norms = among.summary[self.piece], among.norms[owner]

    @cached_property
    def rows(self) -> np.ndarray:
        """Those enrolled, by student id."""
        rows = self.among.in_order[self.owner]
        return np.asarray(rows[self.roster.enrolled[rows]])

    @cached_property
    def work(self) -> Coursework:
        return self.among.work.of_class(self.owner, self.piece)

    @cached_property
    def comparable_marks(self) -> np.ndarray:
        return comparable_marks(self.work, self.roster.enrolled)

    def register(self, row: int | None = None) -> Register:
        """The class's, or one student's."""
        first = self.piece.start
        start, stop = (first, self.piece.stop) if row is None else (first + row, first + row + 1)
        found = self.among.register.of_rows(start, stop)
        return found._replace(rows=found.rows - first)

    def features(self, rows: np.ndarray) -> np.ndarray:
        return self.among.features(rows + self.piece.start)

    def inputs(self, rows: np.ndarray, sight: Sight = EVERYTHING) -> Inputs:
        return self.among.inputs(rows + self.piece.start, sight)

    def caught_up(self, now: float, grace: float, least_attendance: float = 0) -> "Cohort":
        """With the facts that have come since its day ended."""
        moment = moment_now(self.history, self.calendar, now, grace)
        return Cohort(Cohorts([moment], [Earlier(self.summary, self.norms)], least_attendance), 0)


def cohort_on(history: History, day: int) -> Cohort:
    """Sees only what was known by the end of the day."""
    return Cohort(Cohorts([end_of(history, day)]), 0)


def roster_on(moment: Moment) -> Roster:
    """Far quicker than the whole class."""
    stack = Stack([moment])
    summary = np.zeros((stack.size, len(Column)), np.float32, order="F")
    note_click_days(summary, stack, np.arange(stack.size))
    return _roster_of(stack, summary, leave_of(stack))


def _roster_of(stack: Stack, summary: np.ndarray, leave: list[Spell]) -> Roster:
    """Of the summary, only the days of the first and last click are needed."""
    seen = summary[:, Column.FIRST_CLICK].astype(np.intp)
    for owner in (stack.until > stack.closed).nonzero()[0].tolist():
        (history, calendar, *_), own = stack.moments[owner], seen[stack.pieces[owner]]
        (unseen,) = (own == FOREVER).nonzero()
        later = history.clicks.between(calendar.day + 1, calendar.run.last)[1]
        own[unseen[history.clicks.daily[unseen[:, None], later].any(1)]] = calendar.day + 1
    return roster_of(stack, seen, summary[:, Column.LAST_CLICK], leave)
