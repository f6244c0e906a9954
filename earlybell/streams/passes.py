"""Rescores the courses of all of a worker's partitions, a pass at a time."""

import math
import time
from collections.abc import Collection
from functools import partial
from operator import attrgetter

from earlybell.store.checkpoints import Checkpoints
from earlybell.store.records import Rescored
from earlybell.streams.blame import Blame, suspects_apart
from earlybell.streams.changes import effort
from earlybell.streams.claim import Claim
from earlybell.streams.closing import Rules
from earlybell.streams.course import Course
from earlybell.streams.reporting import Reporter
from earlybell.streams.rescoring import Outputs, rescore
from earlybell.streams.shelf import READ_TOGETHER
from earlybell.streams.table import RiskTable
from earlybell.streams.write_behind import WriteBehind

# In rows put through every model, of about 40 µs each. After a pass, other work gets a turn.
PASS_ROWS, REFRESH_ROWS, READ_BACK_ROWS = 1_200, 250, 10
PROMPT_SECONDS = 0.07  # While live events wait longer than this, refreshing holds back,
HELD_BACK_SECONDS = 0.35  # but no longer than this.
LIVE_SECONDS = 1.0  # So soon after an event, another is likely, and refreshing takes short steps.


class Passes:
    def __init__(
        self,
        rules: Rules,
        checkpoints: Checkpoints,
        writes: WriteBehind,
        reporter: Reporter,
        suspects: Collection[str],
    ) -> None:
        self._rules, self._checkpoints = rules, checkpoints
        self._writes, self._reporter, self._suspects = writes, reporter, suspects
        self._table = RiskTable()
        self.unwritten = 0
        self.is_live = False  # If so, live courses get their baselines before any event comes.
        self._refreshed_at = self._pressed_at = 0.0

    def run(self, claims: list[Claim], now: float) -> None:
        started, chosen = time.perf_counter(), self._choose(claims, now)
        due: dict[Course, Outputs] = {}
        by_lease = {}
        for claim, courses in chosen.items():
            shelf = claim.partition.shelf
            by_lease[claim.lease] = own = Rescored([], [])
            due.update(dict.fromkeys(courses, Outputs(own, shelf.pending)))
            shelf.unsaved |= courses
        self._rescore(due, now)
        standings = [(lease, own) for lease, own in by_lease.items() if any(own)]
        receipts = []
        for claim in claims:
            if claim.receipts and not claim.partition.shelf.unscored:
                receipts += claim.receipts
                claim.cause, claim.receipts = claim.receipts[0][0] / 1000, []
        if not standings:
            self._reporter.scored(receipts)
            return

        def follow_up(_: None) -> None:
            self.unwritten -= 1
            self._reporter.scored(receipts)

        self._reporter.took("rescore", time.perf_counter() - started)
        self._writes.submit(partial(self._checkpoints.save_standings, standings), follow_up)
        self.unwritten += 1

    def _rescore(self, due: dict[Course, Outputs], now: float) -> None:
        with Blame() as blame:
            for together in suspects_apart([*due], attrgetter("name"), self._suspects):
                with blame.on(*map(attrgetter("name"), together)):
                    rescore({each: due[each] for each in together}, self._table, self._rules, now)

    def _choose(self, claims: list[Claim], now: float) -> dict[Claim, set[Course]]:
        """The courses for one pass: those that have waited longest, then some to refresh."""
        chosen: dict[Claim, set[Course]] = {claim: set() for claim in claims}
        budget = float(PASS_ROWS)
        for claim in sorted(claims, key=lambda claim: claim.receipts[:1] or [(math.inf, 0)]):
            unscored = claim.partition.shelf.unscored
            while unscored and budget > 0:
                chosen[claim].add(course := unscored.pop())
                budget -= effort(course)
        if self.is_live:
            budget = min(budget, self._rows_to_spare(claims, now))
        for claim in claims:
            budget = self._refresh(claim, chosen[claim], budget)
        return chosen

    def _needs_refreshing(self, course: Course) -> bool:
        with Blame() as blame, blame.on(course.name):
            is_awaited = self.is_live and course.baseline is None and course.is_watched()
            is_needed = is_awaited or course.needs_scoring(self._rules.blend.version)
        return is_needed

    def _rows_to_spare(self, claims: list[Claim], now: float) -> float:
        """How much refreshing may come before the next live events."""
        waits = (now - claim.receipts[0][0] / 1000 for claim in claims if claim.receipts)
        if max(waits, default=0) > PROMPT_SECONDS:
            self._pressed_at = time.monotonic()
        if time.monotonic() - min(self._pressed_at, self._refreshed_at) < HELD_BACK_SECONDS:
            return 0
        self._refreshed_at = time.monotonic()
        is_quiet = all(now - claim.applied_at > LIVE_SECONDS for claim in claims)
        return PASS_ROWS if is_quiet else REFRESH_ROWS

    def _refresh(self, claim: Claim, chosen: set[Course], budget: float) -> float:
        """Reads courses back, and chooses those to be scored afresh. Returns the budget left."""
        shelf, wanted = claim.partition.shelf, claim.partition.shelf.to_refresh
        while wanted and budget > 0:
            names = [wanted.pop() for _ in range(min(READ_TOGETHER, len(wanted)))]
            known = len(shelf.courses)
            shelf.read_back(names)
            budget -= READ_BACK_ROWS * (len(shelf.courses) - known)
            for course in filter(None, map(shelf.courses.get, names)):
                if budget <= 0 and chosen:
                    wanted.add(course.name)
                elif self._needs_refreshing(course):
                    course.baseline = None
                    chosen.add(course)
                    shelf.unscored.discard(course)
                    budget -= effort(course)
        return budget
