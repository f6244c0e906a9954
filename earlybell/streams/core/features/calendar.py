"""Which of a course's days count. Breaks, declared or not, and days with no feed do not."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.runs import Run

HORIZON_DAYS = 400
EARLY_DAYS = 28  # Activity this long before the start says something.
DORMANT_DAYS = 60  # After such a gap, a course without dates has begun again.
COVERED_SHARE_OF_PEAK = 0.05
PEAK_OF_DAYS = 56
LULL_SHARE = 0.3  # A week with under this share of the usual visits is a break.
LULL_LEAST_VISITS = 20  # In a usual week. With fewer, a lull may be chance.
LULL_LEAST_DAYS = 14  # Before then, nothing is usual yet.
_WEEK = np.ones(7)


@dataclass(slots=True)
class Calendar:
    """A course as it stood at the end of `day`."""

    run: Run
    day: int
    start: int  # As announced or, without dates, as its events suggest.
    has_feed: bool  # Whether clicks are known at all. If not, every teaching day counts.
    counted: np.ndarray  # The days that count, in order.
    active: np.ndarray  # How many students were active on each.
    click_days: np.ndarray  # Every day with a click, counted or not,
    slots: np.ndarray  # and its slot in the history's clicks.
    has_only_visits: bool  # Its latest activity is known only from students' last-access times.
    days_away: int = 0  # So many of the last counted days may yet turn out to begin a break.

    @property
    def in_term(self) -> bool:
        return self.start <= self.day and (self.run.end is None or self.day < self.run.end)

    @property
    def day_counts(self) -> bool:
        return bool(len(self.counted)) and bool(self.counted[-1] == self.day)

    def on_break(self, day: int) -> bool:
        return any(own.start.toordinal() <= day <= own.end.toordinal() for own in self.run.breaks)


def calendar_on(history: History, day: int, known_by: float) -> Calendar:
    run = history.run_on(day, known_by)
    start = _apparent_start(history, day) if run.start is None else run.start
    first = max(run.first, start - EARLY_DAYS, day - HORIZON_DAYS)
    clicks = history.clicks
    days, slots = clicks.between(first, day)
    active = np.minimum(clicks.daily, 1).sum(0, clicks.daily.dtype)[slots].astype(np.intp)
    counts, sizes = ~in_break(run, days), active.tolist()
    if has_only_visits := bool(clicks.visit_days):
        counts &= ~np.isin(days, list(clicks.visit_days))
        has_only_visits = not sizes or days.item(-1) in clicks.visit_days
    if sizes and min(sizes) < COVERED_SHARE_OF_PEAK * max(sizes):
        padded = np.concatenate([np.zeros(PEAK_OF_DAYS - 1, active.dtype), active])
        counts &= active >= COVERED_SHARE_OF_PEAK * sliding_window_view(padded, PEAK_OF_DAYS).max(1)
    slack_days = 0
    if len(days) > 2 and day - days.item(0) >= LULL_LEAST_DAYS:
        turnout, usual = _turnouts(days, active, day)
        counts &= ~_in_lull(turnout, usual)[days - days.item(0)]
        slack_days = _slack_days_lately(turnout, usual)
    if counts.any():
        counted, active = days[counts], active[counts]
        away = int((counted > day - slack_days).sum()) if slack_days else 0
        return Calendar(run, day, start, True, counted, active, days, slots, has_only_visits, away)
    teaching = np.arange(max(start, first), day + 1)
    teaching = teaching[~in_break(run, teaching)]
    return Calendar(
        run, day, start, False, teaching, np.zeros_like(teaching), days, slots, has_only_visits
    )


def in_break(run: Run, days: np.ndarray) -> np.ndarray:
    inside = np.zeros(len(days), bool)
    for pause in run.breaks:
        inside |= (pause.start.toordinal() <= days) & (days <= pause.end.toordinal())
    return inside


def _turnouts(days: np.ndarray, active: np.ndarray, today: int) -> tuple[np.ndarray, np.ndarray]:
    """For each day from the first of these: how many came, and how many usually do.

    A weekday's usual turnout is its second best of the four weeks before. So one busy week sets no
    standard, and a class that stays small is in term again after three weeks.
    """
    padded = np.zeros(28 + today - days.item(0) + 1)
    padded[days + (28 - days.item(0))] = active
    # The second best of four, from the worse and better of two pairs: quicker than a sort.
    worse, better = np.minimum(padded[:-14], padded[7:-7]), np.maximum(padded[:-14], padded[7:-7])
    usual = np.maximum(np.maximum(worse[:-14], worse[14:]), np.minimum(better[:-14], better[14:]))
    return padded[28:], usual


def _in_lull(turnout: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which days lie in a break that nobody declared."""
    came, expected = np.correlate(turnout, _WEEK), np.correlate(usual, _WEEK)
    is_slack_week = (came < LULL_SHARE * expected) & (expected >= LULL_LEAST_VISITS)
    if not is_slack_week.any():
        return np.zeros(len(turnout), bool)
    return np.asarray((np.convolve(is_slack_week, _WEEK) > 0) & (2 * turnout <= usual))


def _slack_days_lately(turnout: np.ndarray, usual: np.ndarray) -> int:
    """For how many last days, short of a week, the class has been as scarce as in a break."""
    came = expected = slack_days = 0
    latest_first = zip(turnout[:-7:-1].tolist(), usual[:-7:-1].tolist(), strict=True)
    for days, (own, usually) in enumerate(latest_first, 1):
        came, expected = came + own, expected + usually
        is_slack = came < LULL_SHARE * expected and 2 * expected >= LULL_LEAST_VISITS
        if is_slack and 2 * own <= usually:
            slack_days = days
    return slack_days


def _apparent_start(history: History, day: int) -> int:
    eventful = history.eventful_days(last=day)
    if not eventful or day - eventful[-1] >= DORMANT_DAYS:  # Its next event begins it.
        return day
    (gaps,) = (np.diff(eventful) > DORMANT_DAYS).nonzero()
    return eventful[gaps[-1] + 1 if len(gaps) else 0]
