"""What the full blend made of a course's last scored day. Later events move risks from here."""

from collections.abc import Sequence

import numpy as np

from earlybell.streams.features.cohort import Cohort
from earlybell.streams.features.summary import Column

LIFT, ENROLLED, REACHABLE, ROSTERED = range(4)


class Baseline:
    def __init__(
        self,
        cohort: Cohort,
        model: str,
        lifts: np.ndarray,
        usual_lift: float,
        online: Sequence[float],
    ) -> None:
        """A row's lift is the blend's logit less the quick one. `lifts` follows `cohort.rows`."""
        history, end = cohort.history, cohort.history.days.end(cohort.day)
        self.cohort, self.model, self.online = cohort, model, np.array(online)
        self._lift, self._usual_lift = np.full(len(cohort.summary), usual_lift), usual_lift
        self._lift[cohort.rows] = lifts
        self._tabulate(end)
        has_newcomers = history.latest > end and not cohort.roster.member.all()
        self.is_behind = has_newcomers or history.facts.newest() > end

    def catch_up(self, late_rows: set[int], now: float, due_by: float) -> np.ndarray:
        """Take in what has come since. Returns the change in each known row's missed deadlines."""
        before = self.cohort.summary[:, Column.MISSED]
        self.cohort.catch_up(np.fromiter(late_rows, np.intp), max(now, due_by), due_by)
        newcomers = np.full(len(self.cohort.summary) - len(before), self._usual_lift)
        self._lift, self.is_behind = np.concatenate([self._lift, newcomers]), False
        self._tabulate(due_by)
        return np.asarray(self.cohort.summary[: len(before), Column.MISSED] - before)

    def _tabulate(self, due_by: float) -> None:
        """One matrix, so that a live event's rows are fetched in one step."""
        roster = self.cohort.roster
        self.table = np.array([self._lift, roster.enrolled, roster.reachable, roster.rostered]).T
        self.members = set(roster.member.nonzero()[0].tolist())
        self.next_deadline = self.cohort.work.next_deadline(due_by)
