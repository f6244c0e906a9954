"""Each student's whole term so far, against their class, as the networks see it."""

import numpy as np

from earlybell.models.inputs import TERM_CHANNELS, TERM_STEPS
from earlybell.streams.core.features.activity import clicks_by_counted_day
from earlybell.streams.core.features.coursework import Coursework
from earlybell.streams.core.features.groups import Groups, totals_in_turn
from earlybell.streams.core.features.resources import Opened, readers_in
from earlybell.streams.core.features.stack import Stack
from earlybell.streams.core.features.work_summary import against_class, comparable_marks


def term_of(stack: Stack, work: Coursework, enrolled: np.ndarray) -> np.ndarray:
    """Rows x TERM_STEPS x TERM_CHANNELS.

    A step is an equal part of the counted days. For `coverage` and `lag` it is a part of the
    class's resources, in the order in which the class came to them.
    """
    lengths = np.maximum((stack.counted > 0).sum(1), 1)
    by_class_step = Groups(
        (stack.owners[:, None] * TERM_STEPS + np.arange(TERM_STEPS)).ravel(),
        len(lengths) * TERM_STEPS,
    )

    def sums(rows: np.ndarray, steps: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(rows * TERM_STEPS + steps, values, stack.size * TERM_STEPS)

    def by_day(rows: np.ndarray, days: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        owners = stack.owners[rows]
        before = np.maximum(lengths[owners] - 1 - stack.counted_after(owners, days.clip(1)), 0)
        return sums(rows, before * TERM_STEPS // lengths[owners], values)

    def standard(values: np.ndarray, least_spread: float) -> np.ndarray:
        peers = enrolled.repeat(TERM_STEPS)
        return by_class_step.standard_scores(values.ravel(), peers, least_spread).clip(-4, 4)

    def of_work(times: np.ndarray, shows: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        shows = shows & (times < np.inf)
        days, own = stack.days.of_each(times[shows]), None if values is None else values[shows]
        return np.asarray(np.arcsinh(by_day(work.cells.rows[shows], days, own)))

    clicks, active = _clicks_by_step(stack)
    opened, has_mark = Opened(readers_in(stack, enrolled)), ~np.isnan(work.marks)
    readers, (steps, parts) = opened.by_student.of, _steps_of_resources(opened)
    steps, weights = steps[opened.which], opened.shares[opened.which]
    covered = sums(readers, steps, weights)
    marks, is_peer = comparable_marks(work, enrolled), enrolled[work.cells.rows]
    channels = {
        "clicks": standard(np.log1p(clicks), 0.25),
        "active": standard(active, 0.05),
        "opened": standard(np.log1p(by_day(readers, opened.days, None)), 0.25),
        "coverage": standard(covered / np.maximum(parts, 1e-9)[by_class_step.of], 0.05),
        "lag": sums(readers, steps, weights * opened.lags()) / (covered + 1),
        "submitted": of_work(work.submitted, work.done, None),
        "missed": of_work(work.due, work.missed, None),
        "marks": of_work(
            work.done_at, has_mark, against_class(work.cells, marks, has_mark, is_peer, 0.08)
        ),
    }
    table = np.array([channels[name] for name in TERM_CHANNELS], np.float32)
    return table.T.reshape(stack.size, TERM_STEPS, len(TERM_CHANNELS))


def _clicks_by_step(stack: Stack) -> np.ndarray:
    """Each row's clicks in each step, and the share of its days on which they were active."""
    both = np.zeros((2, stack.size, TERM_STEPS))
    for (history, calendar, *_), piece, own in stack.split(np.arange(stack.size)):
        if calendar.has_feed:
            daily = clicks_by_counted_day(history.clicks.daily, calendar, own, 0)
            days = len(calendar.counted)
            in_step = np.eye(TERM_STEPS)[np.arange(days) * TERM_STEPS // days]
            both[:, piece] = daily @ in_step, (daily > 0) @ in_step / in_step.sum(0).clip(1)
    return both


def _steps_of_resources(opened: Opened) -> tuple[np.ndarray, np.ndarray]:
    """Each resource's step; and by class and step, the sum of their shares."""
    owners, shares = np.arange(len(opened.resources)).repeat(opened.resources), opened.shares
    order, steps = np.lexsort((opened.usual_days, owners)), np.zeros(len(owners), np.intp)
    openers = opened.openers[order]  # Whole numbers, so that sums are exact.
    in_all = totals_in_turn(openers, opened.resources).astype(np.intp)
    earlier = openers.cumsum() - openers - (in_all.cumsum() - in_all)[owners]
    steps[order] = earlier * TERM_STEPS // in_all[owners]
    return steps, np.bincount(owners * TERM_STEPS + steps, shares, len(in_all) * TERM_STEPS)
