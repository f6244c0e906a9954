"""One course's open cases and alert budget."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from earlybell.settings import Settings
from earlybell.store.state.records import BY_HAND, USUAL_FLOOR
from earlybell.streams.core.alerts.worsening import LastHeard

REST_DAYS = 14  # After a case closes, before the same student can be raised again.
RECOVERY_SHARE_OF_FLOOR = 0.7
LEAST_WEEKLY_LIMIT = 2
WEEKS_SAVED = 3  # A term's first weeks give little to act on, and its first deadline a lot.
CATCH_UP = 1.25  # How much faster than it is earned the budget may be spent.


@dataclass(frozen=True)
class Policy:
    floor: float = USUAL_FLOOR
    budget: float = 0.02  # Alerts a week on doubtful evidence, as a share of the class.
    least_attendance: float = 0  # The institution's threshold, if it has one.

    @classmethod
    def of(cls, settings: Settings) -> "Policy":
        return cls(settings.alert_floor, settings.alert_budget, settings.attendance_threshold)

    @property
    def recovery(self) -> float:
        """A case closes well below the floor, so that a risk near it does not flap."""
        return self.floor * RECOVERY_SHARE_OF_FLOOR

    @property
    def urgent(self) -> float:
        """From this risk, a doubtful case does not wait, but borrows from later weeks."""
        return 1 - (1 - self.floor) / 4

    def is_worrying(
        self, risk: np.ndarray, concerns: np.ndarray, is_clear: np.ndarray
    ) -> np.ndarray:
        """Who should have a case. Clear evidence needs no risk, unless the floor is over a half."""
        return np.asarray(
            concerns.any(1) & (risk >= np.where(is_clear, 2 * self.floor - 1, self.floor))
        )


class OpenCase(Struct, array_like=True):
    id: str
    day: int
    announced: bool = False
    heard: LastHeard | None = None

    @property
    def is_by_hand(self) -> bool:
        return self.id.startswith(BY_HAND)

    def has_had(self, kind: str) -> bool:
        return self.heard is not None and kind in self.heard.concerns


class Quote(Struct, array_like=True):
    """A mark that a case's reasons give, and the reasons that it has without it."""

    case: str
    row: int
    assessment: int
    other_reasons: list[str]


class Caseload(Struct, array_like=True):
    credit: float = 1.0
    limit: int = LEAST_WEEKLY_LIMIT  # On doubtful alerts in any seven days.
    raised: list[int] = []  # The days of the latest doubtful alerts.
    cases: dict[int, OpenCase] = {}  # By row.
    resting: dict[int, int] = {}  # By row, until a day.
    quotes: list[Quote] = []  # Of this run's cases, open or closed.

    def earn(self, policy: Policy, class_size: int) -> None:
        """Add a day's share of the weekly budget. What is not spent carries over, for a while."""
        weekly = policy.budget * class_size
        self.limit = max(LEAST_WEEKLY_LIMIT, math.ceil(CATCH_UP * weekly))
        self.credit = min(self.credit + weekly / 7, max(LEAST_WEEKLY_LIMIT, WEEKS_SAVED * weekly))

    def affordable(self, day: int) -> int:
        self.raised = [raised for raised in self.raised if raised > day - 7]
        return max(0, min(int(self.credit + 1e-9), self.limit - len(self.raised)))

    def may_raise(self, row: int, day: int) -> bool:
        return row not in self.cases and self.resting.get(row, 0) < day

    def open(self, row: int, case: OpenCase, is_clear: bool) -> None:
        if not is_clear:
            self.credit -= 1
            self.raised.append(case.day)
        self.cases[row] = case

    def close(self, row: int, day: int) -> OpenCase:
        self.resting = {other: until for other, until in self.resting.items() if until >= day}
        self.resting[row] = day + REST_DAYS
        return self.cases.pop(row)

    def release(self, resolved: set[str], day: int) -> None:
        """A case that a tutor closed any other way is held, so that it is not raised again."""
        for row in [row for row, case in self.cases.items() if case.id in resolved]:
            if self.cases[row].is_by_hand:  # It may have been about something else altogether.
                del self.cases[row]
            else:
                self.close(row, day)

    def adopt(self, row: int, case: OpenCase) -> bool:
        """False if the student has another case already."""
        return self.cases.setdefault(row, case).id == case.id

    def drop(self, rows: list[int]) -> None:
        for row in rows:
            self.cases.pop(row, None)
            self.resting.pop(row, None)
        self.quotes = [quote for quote in self.quotes if quote.row not in rows]

    def announce(self) -> list[str]:
        """The ids of the open cases that have not been sent, which now count as sent."""
        unsent = [case for case in self.cases.values() if not case.announced]
        for case in unsent:
            case.announced = True
        return [case.id for case in unsent]
