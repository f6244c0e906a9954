"""Days in the institution's time zone. A day is a date's ordinal; an instant is Unix seconds."""

from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

import numpy as np

DAY_SECONDS = 86_400
ANYWHERE_ON_EARTH = timezone(timedelta(hours=-12))  # The last zone in which a day ends.


class Days:
    """Converts between instants and days, across daylight-saving changes."""

    def __init__(self, timezone: str) -> None:
        self.zone = ZoneInfo(timezone)
        self.start = cache(self._start)
        self._starts = lru_cache(4096)(self._starts_between)

    def of(self, instant: float) -> int:
        return datetime.fromtimestamp(instant, self.zone).toordinal()

    def of_each(self, instants: np.ndarray) -> np.ndarray:
        if not len(instants):
            return np.empty(0, np.intp)
        first = self.of(instants.min())
        starts = self._starts(first, self.of(instants.max()))
        return starts.searchsorted(instants, "right") + (first - 1)

    def among(self, instants: np.ndarray) -> list[int]:
        """The days on which any of these fall. They must be in order."""
        if not len(instants):
            return []
        first = self.of(instants[0])
        firsts = instants.searchsorted(self._starts(first, self.of(instants[-1]) + 1))
        return list(((firsts[1:] > firsts[:-1]).nonzero()[0] + first).tolist())

    def _starts_between(self, first: int, last: int) -> np.ndarray:
        return np.array([self.start(day) for day in range(first, last + 1)])

    def _start(self, day: int) -> float:
        return datetime.fromordinal(day).replace(tzinfo=self.zone).timestamp()

    def end(self, day: int) -> float:
        """The last instant of a day."""
        return self.start(day + 1) - 1e-6

    def moment(self, instant: float) -> datetime:
        return datetime.fromtimestamp(instant, self.zone)


@lru_cache(256)
def epoch_in(zone: tzinfo | None) -> datetime:
    """`(moment - epoch_in(moment.tzinfo)).total_seconds()` is its timestamp, but much quicker.

    Two times in one zone are subtracted without asking for its offset. That is right only for a
    fixed offset, so any other zone gets the epoch in UTC.
    """
    return datetime.fromtimestamp(0, zone if isinstance(zone, timezone) else UTC)


def iso(day: int) -> str:
    return date.fromordinal(day).isoformat()
