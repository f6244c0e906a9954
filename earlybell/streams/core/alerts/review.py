"""Closes cases, given risks."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from earlybell.store.state.records import Checkpoint, Closure, high_risk
from earlybell.streams.core.alerts.caseload import Caseload, OpenCase, Policy
from earlybell.streams.core.alerts.evidence import is_quiet, missed_classes
from earlybell.streams.core.features.marks import withheld
from earlybell.streams.core.features.roster import Roster
from earlybell.streams.core.features.summary import Column
from earlybell.streams.core.history.history import History

COURSE_ENDED = "the course ended"
FINISHED = "the student has finished the course's work"
TAKEN_BACK = "a mark that it was raised on has been withheld or taken back"
UNQUOTED = "a mark that has since been withheld or taken back"
_KEEPING_UP = 0.75  # Of the days on which the median student is active.


def close_all(caseload: Caseload, day: int, time: float, out: Checkpoint) -> None:
    out.closures += [
        Closure(caseload.close(row, day).id, time, COURSE_ENDED)
        for row, case in list(caseload.cases.items())
        if not case.is_by_hand
    ]


class Review(NamedTuple):
    """Some of a course's students, as they stand at a close or between two."""

    rows: np.ndarray
    summary: np.ndarray
    concerns: np.ndarray
    is_clear: np.ndarray  # One of their concerns is.
    risk: np.ndarray
    day: int
    time: float
    out: Checkpoint

    def only(self, places: list[int]) -> "Review":
        return Review(
            self.rows[places],
            self.summary[places],
            self.concerns[places],
            self.is_clear[places],
            self.risk[places],
            self.day,
            self.time,
            self.out,
        )

    def take_back_marks(self, history: History, caseload: Caseload) -> None:
        """Strike a withheld mark from the case that gave it as a reason, and close the case.

        The student does not rest, since any other reason still stands.
        """
        if not (quotes := caseload.quotes.copy()):
            return
        for quote in compress(quotes, withheld(history, [(q.row, q.assessment) for q in quotes])):
            caseload.quotes.remove(quote)
            self.out.reworded.append((quote.case, [UNQUOTED, *quote.other_reasons]))
            for row in [row for row, case in caseload.cases.items() if case.id == quote.case]:
                self.out.closures.append(Closure(caseload.cases.pop(row).id, self.time, TAKEN_BACK))

    def close_cases(self, roster: Roster, caseload: Caseload, policy: Policy) -> None:
        cases, why = caseload.cases, dict[int, str]()
        if not cases:
            return
        may_be_over = (self.risk < high_risk(policy.floor)) & ~self.is_clear
        (places,) = (may_be_over | (self.summary[:, Column.FINISHED] > 0)).nonzero()
        for at, row in zip(places.tolist(), self.rows[places].tolist(), strict=True):
            if row in cases and (reason := self._why_over(at, cases[row], policy)):
                why[row] = reason
        for row in cases:
            if roster.reachable[row]:
                continue
            if not roster.member[row]:
                why[row] = "the id is no longer listed as a student of the course"
            elif not roster.enrolled[row]:
                why[row] = "the student withdrew"
            elif roster.has_outcome[row]:
                why[row] = "the student has a final result"
        # Yesterday is closed after today has begun, and knows nothing of today's cases.
        self.out.closures += [
            Closure(caseload.close(row, self.day).id, self.time, why[row])
            for row in why
            if cases[row].day <= self.day and not cases[row].is_by_hand
        ]

    def _why_over(self, at: int, case: OpenCase, policy: Policy) -> str | None:
        s = self.summary[at]
        if s[Column.FINISHED] and is_quiet(s) and not self.concerns[at].any():
            return FINISHED
        if self.is_clear[at] or self.risk[at] >= self._recovers_under(at, case, policy):
            return None
        # One class attended is too soon to say that a student is back.
        is_absent = case.has_had("missed_classes") and s[Column.ABSENT_LATELY]
        return None if is_absent or is_quiet(s) or missed_classes(s) else "the student recovered"

    def _recovers_under(self, at: int, case: OpenCase, policy: Policy) -> float:
        """A risk. The less there is left to ask the student about, the higher it may be."""
        if any(self.concerns[at].tolist()):
            return policy.recovery
        # The models remember a gap for weeks after the student is back.
        s = self.summary[at]
        usual_days = s[Column.CLASS_RATE_28] * s[Column.DAYS_7]
        keeps_up = s[Column.ACTIVE_7] >= _KEEPING_UP * usual_days
        is_back = keeps_up and case.heard is not None and case.heard.is_over
        return high_risk(policy.floor) if is_back else policy.floor
