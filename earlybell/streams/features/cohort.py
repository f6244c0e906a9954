"""A course on a day. Live scoring, replay and training all get their features here."""

import math
from functools import cached_property

import numpy as np

from earlybell.events import CHANNELS
from earlybell.models.inputs import SEQUENCE_CHANNELS, WINDOW, Inputs
from earlybell.streams.features.activity import (
    expected_days,
    note_click_days,
    recent_clicks,
    summarise_activity,
)
from earlybell.streams.features.calendar import calendar_on
from earlybell.streams.features.coursework import coursework_at, summarise_coursework
from earlybell.streams.features.roster import roster_at
from earlybell.streams.features.summary import TRAIT_COLUMNS, Column
from earlybell.streams.features.table import class_norms, feature_table
from earlybell.streams.history.course import History
from earlybell.streams.history.runs import FOREVER

USUAL_LENGTH_DAYS = 240  # Stands in for the length of a course with no end date.
LEAST_UNMATCHED = 3
_SUBMITTED, _MISSED, _DUE, _CLASS_ACTIVE = range(len(CHANNELS), len(SEQUENCE_CHANNELS))


class Cohort:
    """Sees only what was known by the end of its day, until `catch_up` is called."""

    def __init__(self, history: History, day: int) -> None:
        self.history, self.day = history, day
        end = history.days.end(day)
        self.calendar = calendar_on(history, day, end)
        self.summary = np.zeros((0, len(Column)), np.float32)
        self.catch_up(np.empty(0, np.intp), end, end)
        self.norms = class_norms(self.summary[self.rows])

    def catch_up(self, late_rows: np.ndarray, until: float, due_by: float) -> None:
        """Take in the facts known by `until`, new rows, and late clicks by `late_rows`."""
        history, calendar, clicks = self.history, self.calendar, self.history.clicks
        known, size = len(self.summary), len(history.students)
        summary = np.zeros((size, len(Column)), np.float32)
        summary[:known] = self.summary
        rows = np.concatenate([late_rows[late_rows < known], np.arange(known, size)])
        note_click_days(summary, clicks, calendar, rows)

        seen = summary[:, Column.FIRST_CLICK].astype(np.intp)
        if until > history.days.end(self.day):
            later = clicks.between(self.day + 1, calendar.run.last)[1]
            seen[(seen == FOREVER) & clicks.daily[:size, later].any(1)] = self.day + 1
        previous = getattr(self, "roster", None)
        self.roster = roster = roster_at(history, calendar, until, seen)
        if previous:
            rejoined = (previous.joined != roster.joined[:known]).nonzero()[0]
            away = [row for row, _, _ in {*previous.leave} ^ {*roster.leave}]
            rows = np.unique(np.concatenate([rows, rejoined, np.array(away, np.intp)]))
        summarise_activity(summary, clicks, calendar, roster, rows)

        self.work = coursework_at(history, calendar, roster, until, due_by)
        summarise_coursework(summary, self.work, roster.enrolled)
        self._summarise_context(summary)
        self.summary = summary
        self.__dict__.pop("rows", None)

    @cached_property
    def rows(self) -> np.ndarray:
        """Those enrolled, by student id, so that no result depends on who was seen first."""
        rows = self.roster.enrolled.nonzero()[0].tolist()
        return np.array(sorted(rows, key=self.history.students.names.__getitem__), np.intp)

    @property
    def began(self) -> np.ndarray:
        """The class: its members, but for those who withdrew before the start."""
        return np.asarray(self.roster.member & (self.roster.withdrew >= self.calendar.start))

    def features(self, rows: np.ndarray) -> np.ndarray:
        return feature_table(self.summary[rows], self.norms)

    def inputs(self, rows: np.ndarray) -> Inputs:
        return Inputs(self.features(rows), self.sequences(rows))

    def sequences(self, rows: np.ndarray) -> np.ndarray:
        """Rows x the last WINDOW counted days x SEQUENCE_CHANNELS, padded with zeros in front."""
        calendar, work = self.calendar, self.work
        sequences = np.zeros((len(rows), WINDOW, len(SEQUENCE_CHANNELS)), np.float32)
        shown = min(WINDOW, len(calendar.counted))
        if not shown:
            return sequences
        if calendar.has_feed:
            clicks = recent_clicks(self.history.clicks, calendar, rows)
            sequences[:, -shown:, : len(CHANNELS)] = np.log1p(clicks) / 2
            share = calendar.active[-shown:] / max(1, self.roster.member.sum())
            expected = expected_days(calendar, self.roster, rows)[:, -shown:]
            sequences[:, -shown:, _CLASS_ACTIVE] = expected * np.sqrt(share)
        since = self.history.days.start(int(calendar.counted[-shown]))
        for channel, times, shows in (
            (_SUBMITTED, work.submitted[rows], work.submitted[rows] < math.inf),
            (_MISSED, work.due[rows], work.missed[rows]),
            (_DUE, work.due[rows], work.owed[rows]),
        ):
            at = (shows & (times >= since)).nonzero()
            places = calendar.place(self.history.days.of_each(times[at]))
            sequences[at[0], places - len(calendar.counted), channel] = 1
        return sequences

    def _summarise_context(self, summary: np.ndarray) -> None:
        calendar, roster, out = self.calendar, self.roster, summary.T
        last = self.work.submitted.max(1, where=self.work.submitted < math.inf, initial=0)
        out[Column.DAYS_SINCE_SUBMISSION] = FOREVER
        since = calendar.counted.searchsorted(self.history.days.of_each(last[last > 0]), "right")
        out[Column.DAYS_SINCE_SUBMISSION, last > 0] = len(calendar.counted) - since

        given = ~np.isnan(roster.traits)
        traits = np.where(given, np.clip(roster.traits, -1e6, 1e6), 0)
        peers = given & roster.enrolled[:, None]
        count = np.maximum(peers.sum(0), 1)
        gap = (traits - (traits * peers).sum(0) / count) * given
        summary[:, TRAIT_COLUMNS] = np.clip(
            gap / np.sqrt((gap**2 * peers).sum(0) / count + 0.25), -3, 3
        )
        out[Column.PREVIOUS_ATTEMPTS] = traits[:, 0]

        run = calendar.run
        length = USUAL_LENGTH_DAYS if run.end is None else run.end - calendar.start + 1
        out[Column.HAS_FEED] = calendar.has_feed
        out[Column.PROGRESS] = min(max((self.day - calendar.start) / max(length, 1), 0), 1)
        out[Column.CLASS_WITHDRAWN] = 1 - (roster.enrolled.sum() + 1) / (self.began.sum() + 1)
        unseen = roster.enrolled & (out[Column.CLICKS_ALL] == 0) & (out[Column.SUBMITTED] == 0)
        unmatched = (roster.enrolled & ~roster.rostered).sum()
        out[Column.MAY_BE_UNMATCHED] = unseen & (
            unmatched >= max(LEAST_UNMATCHED, unseen.sum() / 2)
        )
        if len(peers := summary[roster.enrolled]):
            out[Column.CLASS_ACTIVE_7] = (peers[:, Column.ACTIVE_7] > 0).sum() / len(peers)
            rates = np.sort(peers[:, Column.ACTIVE_28] / np.maximum(peers[:, Column.DAYS_28], 1))
            out[Column.CLASS_RATE_28] = rates[len(rates) // 2]
